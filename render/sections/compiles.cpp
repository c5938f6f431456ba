// What was compiled and why, and where a graph was broken.

#include <fmt/format.h>
#include <algorithm>

#include "base/numbers.h"
#include "base/quantities.h"
#include "render/json/described.h"
#include "render/sections/sections.h"

namespace gapscope::render {
namespace {

using Style = Column::Style;

constexpr size_t kMostCompileRows = 5;
constexpr size_t kMostReasons = 3;

/// What a reason is about: "argument x" of "argument x: 1 became 2", else all but its numbers.
std::string subject_of(std::string text) {
  if (text.find(" became ") != std::string::npos) text = text.substr(0, text.find(": "));
  std::erase_if(text, [](char c) { return (c >= '0' && c <= '9') || c == '.' || c == '-'; });
  return text;
}

/// Reasons about one thing are one cause, and the first stands for it.
std::vector<std::string> reason_notes(const std::vector<analyzers::RecompileReason>& reasons) {
  struct Cause {
    std::string pattern;
    std::string example;
    int64_t count = 0;
    bool varies = false;
  };
  std::vector<Cause> causes;
  for (const analyzers::RecompileReason& reason : reasons) {
    std::string pattern = subject_of(reason.text);
    const auto known = std::ranges::find(causes, pattern, &Cause::pattern);
    if (known == causes.end()) {
      causes.push_back({std::move(pattern), reason.text, reason.count});
    } else {
      known->count += reason.count;
      known->varies = true;
    }
  }
  std::ranges::stable_sort(causes, std::greater(), &Cause::count);
  std::vector<std::string> notes;
  int64_t unnamed = 0;
  for (const Cause& cause : causes) {
    if (notes.size() == kMostReasons) {
      unnamed += cause.count;
      continue;
    }
    notes.push_back(fmt::format("Recompiled {}: {}{}.",
                                cause.count == 1 ? "once" : counted(cause.count, "time"),
                                cause.example, cause.varies ? ", and so on" : ""));
  }
  if (unnamed > 0) notes.push_back(fmt::format("And {} for other reasons.", with_commas(unnamed)));
  return notes;
}

std::string summary_of(const analyzers::Compiles& compiles, size_t functions_shown,
                       bool has_steps) {
  analyzers::CompiledFunction all;
  for (const auto& [key, function] : compiles.functions) all += function;
  std::string sentence =
      fmt::format("{} took {}", counted(all.count, "compile"), duration(all.duration_ns));
  if (functions_shown < compiles.functions.size()) sentence += ", those not shown included";
  if (has_steps) {
    sentence += all.steady_count == 0
                    ? "; none of these fell into the steps"
                    : fmt::format("; {} ({}) fell into the steps", with_commas(all.steady_count),
                                  duration(all.steady_ns));
  }
  std::vector<std::string> phases;
  for (const auto* phase : costliest_first(all.phases_ns, std::identity())) {
    const double share = ratio(phase->second, all.duration_ns);
    if (share >= 0.01) phases.push_back(fmt::format("{} {}", phase->first, percent(share)));
  }
  if (phases.size() > 1) sentence += fmt::format(". By phase: {}", fmt::join(phases, ", "));
  return sentence + ".";
}

/// Those that cost the steady state most come first, then those that cost the start-up most.
auto costliest_compiles_first(const analyzers::Compiles& compiles) {
  return costliest_first(compiles.functions, [](const analyzers::CompiledFunction& function) {
    return std::pair(function.steady_ns, function.duration_ns);
  });
}

Section compiled_functions_table(const analyzers::Report& report, const LocationNamer& name) {
  const bool has_steps = report.steps().source != analyzers::StepSource::whole_run;
  analyzers::Compiles compiles{report.compiles.functions};
  std::erase_if(compiles.functions, [](const auto& entry) {
    return entry.first.first == analyzers::kDeviceLoadingName && entry.second.steady_ns == 0;
  });
  if (compiles.functions.empty()) return {};
  Section section{"Compiles",
                  {{"time", Style::number},
                   {"function", Style::code},
                   {"called at", Style::code},
                   {"compiles", Style::number},
                   {"in the steps", Style::number}}};
  for (const auto* entry : costliest_compiles_first(compiles)) {
    const auto& [key, function] = *entry;
    if (section.rows.size() == kMostCompileRows) break;
    section.rows.push_back(
        {.cells = {duration(function.duration_ns), key.first, name(key.second),
                   with_commas(function.count), with_commas(function.steady_count)},
         .notes = reason_notes(function.reasons)});
  }
  if (!has_steps) section.columns.pop_back();
  section.paragraphs = {summary_of(compiles, section.rows.size(), has_steps)};
  return section;
}

Section graph_breaks_table(const analyzers::Compiles& compiles, const LocationNamer& name) {
  Section section{"Graph breaks", {{"met", Style::number}, {"line", Style::code}}};
  for (const auto* entry : costliest_first(compiles.graph_breaks, std::identity())) {
    const auto& [place, reason] = entry->first;
    if (section.rows.size() == kMostCompileRows) break;
    Row& row = section.rows.emplace_back(
        Row{.cells = {with_commas(entry->second), place.known() ? name(place) : "(no line)"},
            .quote = place.source});
    if (!reason.empty()) row.notes = {reason};
  }
  if (const int64_t more = std::ssize(compiles.graph_breaks) - std::ssize(section.rows); more > 0)
    section.paragraphs = {fmt::format("The JSON report has {} more.", with_commas(more))};
  return section;
}

std::vector<Section> compiles_tables(const ReportContext& context) {
  return {compiled_functions_table(context.report, context.name),
          graph_breaks_table(context.report.compiles, context.name)};
}

Json compiles_json(const ReportContext& context) {
  const analyzers::Compiles& compiles = context.report.compiles;
  Json functions = Json::array();
  for (const auto* entry : costliest_compiles_first(compiles)) {
    const auto& [name, place] = entry->first;
    functions.push_back(joined(joined({{"name", name}}, json_of(place)), json_of(entry->second)));
  }
  Json breaks = Json::array();
  for (const auto* entry : costliest_first(compiles.graph_breaks, std::identity())) {
    const auto& [place, reason] = entry->first;
    breaks.push_back(joined(json_of(place), {{"reason", known(reason)}, {"count", entry->second}}));
  }
  return {{"compiles", functions}, {"graph_breaks", breaks}};
}

}  // namespace

const ReportSection kCompilesSection{compiles_tables, compiles_json};

}  // namespace gapscope::render
