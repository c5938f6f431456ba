#include "render/sections/findings.h"

#include <fmt/format.h>
#include <algorithm>
#include <cmath>
#include <span>

#include "base/numbers.h"
#include "base/quantities.h"
#include "render/json/described.h"
#include "render/sections/efficiency.h"
#include "render/sections/sections.h"

namespace gapscope::render {
namespace {

using Style = Column::Style;

constexpr size_t kMostFindings = 5;
constexpr size_t kMostOtherLines = 4;
constexpr double kComputeBound = 0.8;
constexpr double kNegligible = 0.05;
constexpr double kTooLargeToPassOver = 0.25;

/// "saves 41% (33-47%), 1.7x faster"
std::string saving_phrase(const Estimate& saving) {
  if (saving.high < 0.01) return "saves nothing";
  // Near 100%, one point doubles the factor, so only its least is worth stating.
  const std::string faster =
      saving.expected > 0.9
          ? fmt::format("over {:.0f}x", std::floor(1 / (1 - saving.low)))
          : fmt::format("{:.{}f}x", 1 / (1 - saving.expected), saving.expected < 0.1 ? 2 : 1);
  return fmt::format("saves {:.0f}% ({:.0f}-{:.0f}%), {} faster",
                     std::min(99.0, 100 * saving.expected), std::min(99.0, 100 * saving.low),
                     std::min(99.0, 100 * saving.high), faster);
}

double run_saving_of(const analyzers::Report& report, const analyzers::Finding& finding) {
  const int64_t profilers_ns = report.steady.ledger[analyzers::Category::profiler];
  return ratio(std::llround(finding.saved_ns.expected + finding.outside_ns),
               report.run_ns() - profilers_ns);
}

std::string explanation_of(const analyzers::Finding& finding, const LocationNamer& name) {
  std::string text = fmt::format("{}. {}", finding.summary, fmt::join(finding.evidence, " "));
  std::vector<std::string> others;
  for (const analyzers::SourceLocation& place : finding.other_places) {
    if (others.size() < kMostOtherLines) others.push_back(name(place));
  }
  return others.empty() ? text : fmt::format("{} Also at {}.", text, fmt::join(others, ", "));
}

std::vector<std::string> notes_on(const analyzers::Report& report,
                                  const analyzers::Finding& finding, const LocationNamer& name) {
  std::vector<std::string> notes = {explanation_of(finding, name)};
  if (shows_phases(report)) {
    const int64_t run_ns = report.run_ns() / std::ssize(report.ranks);
    const auto [before, after] =
        durations(static_cast<double>(run_ns),
                  static_cast<double>(run_ns) * (1 - run_saving_of(report, finding)));
    notes.push_back(fmt::format("Estimated: the run would take {} instead of {}.", after, before));
  }
  std::string& advice = notes.emplace_back(finding.advice);
  if (finding.fix_at)
    advice += fmt::format(" Change it at {}: {}", name(*finding.fix_at), finding.fix_at->source);
  return notes;
}

std::string cleared_phrase(const analyzers::ClearedSuspect& suspect, const LocationNamer& name) {
  const std::string counted_there =
      suspect.counted_at.known()
          ? fmt::format(" It waits for work launched at {}, and is counted there.",
                        name(suspect.counted_at))
          : " Its time is counted as what it waits for.";
  return suspect.summary + counted_there;
}

Section predictions_table(const analyzers::Report& report) {
  const analyzers::Findings& findings = report.findings;
  if (nothing_to_gain_phrase(report).starts_with("Nothing")) return {};
  Section section{.heading = "What if", .columns = {{}, {}}, .is_detail = true};
  for (const auto& [change, saved_ns] : {std::pair("all fixes together", findings.all_fixes_ns),
                                         std::pair("fully compiled", findings.fully_compiled_ns),
                                         std::pair("as a CUDA graph", findings.cuda_graph_ns)}) {
    if (saved_ns) section.rows.push_back({{change, saving_phrase(saving_of(report, *saved_ns))}});
  }
  return section;
}

std::vector<Section> findings_tables(const ReportContext& context) {
  return {what_to_fix_table(context.report, context.name), predictions_table(context.report),
          cleared_table(context.report, context.name)};
}

Json saving_json(const analyzers::Report& report, const std::optional<Estimate>& saved_ns) {
  if (!saved_ns) return {};
  const Estimate saving = saving_of(report, *saved_ns);
  const auto to_four_places = [](double share) { return std::round(1e4 * share) / 1e4; };
  return {{"saving", to_four_places(saving.expected)},
          {"saving_low", to_four_places(saving.low)},
          {"saving_high", to_four_places(saving.high)}};
}

Json finding_json(const analyzers::Report& report, const analyzers::Finding& finding) {
  Json json = json_of(finding);
  insert_after(json, "evidence", saving_json(report, finding.saved_ns));
  insert_after(json, "saving_high",
               {{"run_saving", std::round(1e4 * run_saving_of(report, finding)) / 1e4}});
  if (finding.ranks.empty()) json.erase("ranks");
  return json;
}

Json findings_json(const ReportContext& context) {
  const analyzers::Report& report = context.report;
  const analyzers::Findings& findings = report.findings;
  Json ranked = Json::array();
  for (const analyzers::Finding& finding : findings.ranked)
    ranked.push_back(finding_json(report, finding));
  Json cleared = Json::array();
  for (const analyzers::ClearedSuspect& suspect : findings.cleared)
    cleared.push_back(
        joined(json_of(suspect), {{"summary", cleared_phrase(suspect, context.name)}}));
  return {{"findings", ranked},
          {"nothing_to_gain", known(nothing_to_gain_phrase(report))},
          {"what_if",
           {{"all_fixes", saving_json(report, findings.all_fixes_ns)},
            {"fully_compiled", saving_json(report, findings.fully_compiled_ns)},
            {"cuda_graph", saving_json(report, findings.cuda_graph_ns)}}},
          {"cleared", cleared}};
}

}  // namespace

const ReportSection kFindingsSection{findings_tables, findings_json};

Estimate saving_of(const analyzers::Report& report, const Estimate& saved_ns) {
  return share_of(
      saved_ns,
      static_cast<double>(report.steady_ns - report.steady.ledger[analyzers::Category::profiler]));
}

std::string examples_phrase(std::span<const std::string_view> kinds) {
  std::string phrase = "For code before and after: gapscope explain";
  for (auto kind = kinds.begin(); kind != kinds.end(); ++kind) {
    if (std::find(kinds.begin(), kind, *kind) == kind) phrase += fmt::format(" {}", *kind);
  }
  return phrase;
}

std::string nothing_to_gain_phrase(const analyzers::Report& report) {
  const analyzers::Findings& findings = report.findings;
  if (!findings.ranked.empty() || report.steady_ns == 0) return "";
  const analyzers::Ledger& ledger = report.steady.ledger;
  const bool is_compute_bound =
      ratio(ledger[analyzers::Category::compute],
            report.steady_ns - ledger[analyzers::Category::profiler]) >= kComputeBound;
  if (!findings.saw_operators) {
    return fmt::format(
        "No finding, but no operator was recorded in the steady state, so most causes "
        "could not be looked for.{}",
        report.steps().source == analyzers::StepSource::whole_run
            ? " gapscope.step() tells steps from set-up."
            : "");
  }
  if (is_compute_bound &&
      saving_of(report, findings.fully_compiled_ns.value_or(Estimate{})).expected < kNegligible) {
    return kernels_verdict(report);
  }
  if (report.steps().source == analyzers::StepSource::whole_run) {
    return "No finding. With no steps, set-up cannot be told from the loop, so only a dominant "
           "cause would be named; call gapscope.step() to mark them.";
  }
  for (const analyzers::Category category : all_values<analyzers::Category>()) {
    const double share = ratio(ledger[category], report.steady_ns);
    if (category != analyzers::Category::compute && share >= kTooLargeToPassOver) {
      return fmt::format(
          "No finding, although {} is {} of the step: no cause of a known kind was recognised in "
          "it. The report by line and by operator shows where it goes.",
          spoken(category), percent(share));
    }
  }
  return "No finding: no single fix of a known kind would save 3% of the step.";
}

Section what_to_fix_table(const analyzers::Report& report, const LocationNamer& name) {
  const std::vector<analyzers::Finding>& ranked = report.findings.ranked;
  if (ranked.empty()) {
    return report.steady_ns > 0 ? Section{.paragraphs = {nothing_to_gain_phrase(report)}}
                                : Section{};
  }
  Section section{"What to fix",
                  {{"", Style::number},
                   {"", Style::code},
                   {},
                   {shows_phases(report) ? "estimated, for the steady steps" : "estimated"}}};
  std::vector<std::string_view> kinds;
  for (const analyzers::Finding& finding :
       std::span(ranked).first(std::min(ranked.size(), kMostFindings))) {
    kinds.push_back(name_of(finding.kind));
    section.rows.push_back(
        {.cells = {fmt::format("{}.", section.rows.size() + 1),
                   finding.place.known() ? name(finding.place) : "(no line)", spoken(finding.kind),
                   saving_phrase(saving_of(report, finding.saved_ns))},
         .quote = finding.place.source,
         .notes = notes_on(report, finding, name)});
  }
  if (ranked.size() > kMostFindings) {
    section.paragraphs = {fmt::format("JSON has {} more.", ranked.size() - kMostFindings)};
  }
  section.paragraphs.push_back(examples_phrase(kinds));
  return section;
}

Section cleared_table(const analyzers::Report& report, const LocationNamer& name) {
  Section section{"Not a problem"};
  for (const analyzers::ClearedSuspect& suspect : report.findings.cleared) {
    section.paragraphs.push_back(fmt::format("{}{}{}", name(suspect.place),
                                             suspect.place.known() ? ": " : "",
                                             cleared_phrase(suspect, name)));
  }
  return section;
}

}  // namespace gapscope::render
