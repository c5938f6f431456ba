#include "render/live/live.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/text.h"
#include "render/sections/findings.h"
#include "render/sections/memory.h"
#include "render/sections/stall.h"

namespace gapscope::render {
namespace {

using analyzers::Ledger;
using analyzers::Report;

constexpr size_t kMostLiveRows = 8;
constexpr size_t kLeastColumnsForBars = 72;
constexpr double kLeastLiveShare = 0.01;

bool has_steps(const Report& report) {
  return report.steady_ns > 0 && report.steps().source != analyzers::StepSource::whole_run;
}

std::string trouble_of(const ReportContext& context) {
  std::string failure = out_of_memory_phrase(context);
  if (!failure.empty()) return failure;
  // Or a slow step would be announced before the view has seen one end.
  const bool is_early = is_all_stall(context.report.stalled) &&
                        context.report.stalled[0].duration_ns < 10 * kSecondNs;
  return is_early ? "" : stall_phrase(context);
}

/// The tables of the steps would then describe what is over.
bool have_steps_stopped(const Report& report) {
  return has_steps(report) && steps_per_second(report) == 0;
}

std::string pace_phrase(const Report& report) {
  const double rate = steps_per_second(report);
  if (!has_steps(report)) return "No steps are seen.";
  const analyzers::StepStats& steps = report.steps();
  if (rate == 0)
    return fmt::format("No {} for {}.", steps.unit,
                       duration(report.trailing_ns / std::ssize(report.ranks)));
  return fmt::format("{}{} {}s a second, {} each.", steps.estimated ? "About " : "",
                     rate < 10 ? fmt::format("{:.2f}", rate) : rounded(rate), steps.unit,
                     duration(std::llround(kSecondNs / rate)));
}

Section history_of(std::span<const double> rates, size_t columns) {
  constexpr std::array kLevels = {"_", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  constexpr size_t kLabelColumns = 26;
  rates = rates.last(std::min(rates.size(), std::max(columns, kLabelColumns + 1) - kLabelColumns));
  const double most = rates.empty() ? 0 : std::ranges::max(rates);
  if (most == 0) return {};
  std::string line;
  for (const double rate : rates) line += kLevels[static_cast<size_t>(std::ceil(8 * rate / most))];
  return {.paragraphs = {fmt::format("{} up to {} a second", line, rounded(most))}};
}

Section shares_table(std::string heading, int64_t whole_ns) {
  using enum Column::Style;
  return {std::move(heading), {{}, {"", bar}, {"", number}, {"", code}}, {}, whole_ns};
}

void add_share(Section& section, std::string name, const Ledger& cost, std::string note = "") {
  const double share = ratio(cost.total_ns(), section.bar_whole_ns);
  if (share >= kLeastLiveShare && section.rows.size() < kMostLiveRows)
    section.rows.push_back({{std::move(name), "", percent(share), std::move(note)}, cost});
}

Section live_phases(const Report& report) {
  Section section = shares_table("Phases", report.run_ns());
  for (const auto* entry : costliest_first(report.phases, &analyzers::PhaseTime::total_ns))
    add_share(section, entry->first, entry->second.ledger);
  return section;
}

Section live_ledger(const Report& report) {
  Section section = shares_table("Where the time goes", report.steady_ns);
  for (const analyzers::Category category : report.steady.ledger.ranked()) {
    Ledger part;
    part[category] = report.steady.ledger[category];
    add_share(section, spoken(category), part);
  }
  return section;
}

Section live_lines(const ReportContext& context) {
  Section section = shares_table("Hottest lines", context.report.steady_ns);
  for (const auto* entry : costliest_first(context.report.steady.lines, &Ledger::total_ns)) {
    if (entry->first.known())
      add_share(section, context.name(entry->first), entry->second, entry->first.source);
  }
  return section;
}

Section live_findings(const ReportContext& context) {
  Section section{"What to fix", {{}, {}, {}}};
  for (const analyzers::Finding& finding : context.report.findings.ranked) {
    section.rows.push_back(
        {{finding.place.known() ? context.name(finding.place) : "(no line)", spoken(finding.kind),
          "saves about " + percent(saving_of(context.report, finding.saved_ns).expected)}});
  }
  return section;
}

/// Of all ranks, with their workers.
int64_t resident_bytes(const Report& report) {
  int64_t bytes = 0;
  for (const analyzers::ProcessMemory& process : report.memory.processes) {
    if (!process.over_time.empty())
      bytes += std::max(process.over_time.back().most_bytes, process.over_time.back().outer_bytes);
  }
  return bytes;
}

Section live_memory(const Report& report) {
  Section section{"Memory", {{}, {"", Column::Style::number}, {}}};
  if (const int64_t bytes = resident_bytes(report); bytes > 0)
    section.rows.push_back({{"in RAM", byte_size(bytes), ""}});
  for (const analyzers::DeviceMemory* device : report.memory.fullest()) {
    if (device->over_time.empty()) continue;
    section.rows.push_back(
        {{"tensors on " + device_phrase(report, device->device, device->rank),
          byte_size(device->over_time.back().most_bytes), device->peak_is_exact ? "" : "or more"}});
  }
  return section;
}

Section live_ranks(const Report& report) {
  if (report.ranks.size() < 2) return {};
  Section section{"Ranks", {{}, {"", Column::Style::number}, {}}};
  for (const analyzers::RankSummary& rank : report.ranks) {
    const bool steps = rank.steps.source != analyzers::StepSource::whole_run;
    section.rows.push_back(
        {{fmt::format("{} (process {})", report.number_of(rank), rank.pid),
          steps ? duration(rank.steps.median_ns) : "no steps", main_categories(rank.ledger)}});
  }
  return section;
}

void remove_bars(Section& section) {
  if (section.bar_whole_ns == 0) return;
  section.columns.erase(section.columns.begin() + 1);
  for (Row& row : section.rows) row.cells.erase(row.cells.begin() + 1);
}

/// From the longest table, or the last of those. False if there is none left.
bool remove_one_row(Document& document) {
  const auto longest = std::max_element(
      document.sections.rbegin(), document.sections.rend(),
      [](const Section& one, const Section& other) { return one.rows.size() < other.rows.size(); });
  if (longest->rows.empty()) return false;
  longest->rows.pop_back();
  return true;
}

}  // namespace

double steps_per_second(const Report& report) {
  if (!has_steps(report)) return 0;
  const analyzers::StepStats& steps = report.steps();
  if (report.trailing_ns / std::ssize(report.ranks) > std::max(2 * kSecondNs, 3 * steps.median_ns))
    return 0;
  const std::span<const int64_t> trend_ns = steps.trend_ns;
  const auto latest_ns = trend_ns.last((trend_ns.size() + 7) / 8);
  return latest_ns.empty() ? ratio(kSecondNs, steps.median_ns)
                           : ratio(kSecondNs * std::ssize(latest_ns),
                                   std::accumulate(latest_ns.begin(), latest_ns.end(), int64_t{0}));
}

std::string live_screen(const Report& report, std::span<const double> rates, ScreenSize size) {
  const ReportContext context(report);
  const std::string trouble = trouble_of(context);
  Document document{.headline = trouble.empty() ? pace_phrase(report) : trouble,
                    .sections = {history_of(rates, size.columns)}};
  if (!trouble.empty()) {
    std::ranges::move(kStallSection.tables(context), std::back_inserter(document.sections));
  } else if (have_steps_stopped(report)) {
    document.sections.push_back(live_phases(report));
  } else {
    document.sections.insert(document.sections.end(),
                             {live_ledger(report), live_lines(context), live_findings(context),
                              live_ranks(report), live_phases(report)});
  }
  document.sections.push_back(live_memory(report));
  if (size.columns < kLeastColumnsForBars) std::ranges::for_each(document.sections, remove_bars);
  for (;;) {
    std::string text = to_text(document, false, size.columns);
    // A blank line before each table costs a small terminal too much.
    for (size_t at = 0; size.rows < 40 && (at = text.find("\n\n", at)) != std::string::npos;)
      text.erase(at, 1);
    size_t end = 0;
    for (size_t row = 0; row < size.rows && end < text.size(); ++row)
      end = text.find('\n', end) + 1;
    if (end == text.size() || !remove_one_row(document)) return text.substr(0, end);
  }
}

std::string live_line(const Report& report) {
  const ReportContext context(report);
  if (const std::string trouble = trouble_of(context); !trouble.empty()) return printable(trouble);
  if (have_steps_stopped(report)) return printable(pace_phrase(report));
  std::vector<std::string> parts = {pace_phrase(report)};
  if (const std::string causes = main_categories(report.steady.ledger); !causes.empty())
    parts.push_back(fmt::format("Time: {}.", causes));
  if (const Section lines = live_lines(context); !lines.rows.empty())
    parts.push_back(
        fmt::format("Hottest: {} ({}).", lines.rows[0].cells[0], lines.rows[0].cells[2]));
  if (const Section findings = live_findings(context); !findings.rows.empty())
    parts.push_back(fmt::format("Fix: {}.", fmt::join(findings.rows[0].cells, ", ")));
  if (const int64_t bytes = resident_bytes(report); bytes > 0)
    parts.push_back(fmt::format("RAM: {}.", byte_size(bytes)));
  return printable(fmt::format("{}", fmt::join(parts, " ")));
}

}  // namespace gapscope::render
