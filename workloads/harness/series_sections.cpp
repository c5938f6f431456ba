#include "workloads/harness/series_sections.h"

#include <fmt/format.h>

#include "base/numbers.h"
#include "base/quantities.h"
#include "workloads/harness/phrases.h"

namespace gapscope::workloads {
namespace {

using enum render::Column::Style;

/// Whether its kernels take longer than calling them; nothing if that is not known.
std::optional<bool> is_compute_bound(const Entry& entry) {
  const std::optional<analyzers::Ledger> ledger =
      entry.is_measured() ? step_ledger(entry) : std::nullopt;
  if (!ledger || entry.variant.is_floor || !entry.profile->findings.saw_operators) return {};
  return (*ledger)[analyzers::Category::compute] + (*ledger)[analyzers::Category::fusion_gap] >
         (*ledger)[analyzers::Category::framework_overhead];
}

std::string crossover_phrase(std::span<const Case> cases, size_t position) {
  const std::string& name = cases.front().entries[position].variant.name;
  const Case* last_overhead_bound = nullptr;
  for (const Case& each : cases) {
    const std::optional<bool> is_bound = is_compute_bound(each.entries[position]);
    if (!is_bound) return {};
    if (!*is_bound) last_overhead_bound = &each;
  }
  if (last_overhead_bound == nullptr) return name + ": compute outweighs overhead throughout.";
  const std::string& value = last_overhead_bound->arguments.back();
  if (last_overhead_bound == &cases.back())
    return fmt::format("{}: overhead still outweighs compute at {}.", name, value);
  return fmt::format("{}: overhead gives way to compute between {} and {}.", name, value,
                     std::next(last_overhead_bound)->arguments.back());
}

std::string sweep_cell(const Entry& entry) {
  if (!entry.is_measured()) return {};
  std::string time = step_time(step_ns(entry).expected);
  const std::optional<analyzers::Ledger> ledger = step_ledger(entry);
  if (!ledger) return time;
  return fmt::format(
      "{} ({:.0f}%)", time,
      100 * ratio((*ledger)[analyzers::Category::framework_overhead], ledger->total_ns()));
}

/// From 0 to the longest, so that noise does not look like a change.
std::string sparkline(const render::Plot::Series& series) {
  constexpr std::array kBlocks = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  double longest_ns = 0;
  for (const auto& point : series.points)
    longest_ns = std::max(longest_ns, point ? point->expected : 0);
  std::string line;
  for (const auto& point : series.points) {
    line +=
        point ? kBlocks[static_cast<size_t>(std::lround(7 * point->expected / longest_ns))] : " ";
  }
  return line;
}

std::string change_phrase(const Estimate& before, const Estimate& after) {
  const bool overlaps = after.low <= before.high && before.low <= after.high;
  const double change = after.expected / before.expected - 1;
  // A change that is beyond the noise must not read as none.
  return fmt::format("{:+.{}f}%{}", 100 * change, !overlaps && std::abs(change) < 0.0095 ? 2 : 0,
                     overlaps ? ", within noise" : "");
}

std::vector<std::string> version_changes(const Trend& trend) {
  std::vector<std::string> changes;
  Variables known;
  for (const Trend::Run& run : trend.runs) {
    Variables changed;
    for (const auto& [name, version] : run.versions) {
      if (known.contains(name) && known[name] != version) changed[name] = version;
      known[name] = version;
    }
    if (!changed.empty()) changes.push_back(fmt::format("From {}: {}.", run.time, listed(changed)));
  }
  return changes;
}

}  // namespace

render::Section sweep_section(std::span<const Case> cases) {
  const Words& arguments = cases.front().arguments;
  const std::string& option = arguments[arguments.size() - 2];
  render::Section section{
      .heading = fmt::format("{} by {}: a step, and the share of it that is overhead",
                             cases.front().workload, option),
      .columns = {{"variant"}}};
  render::Plot plot{.title = "Step time by " + option, .is_joined = true};
  for (const Case& each : cases) {
    section.columns.push_back({each.arguments.back(), number});
    plot.ticks.push_back(each.arguments.back());
  }
  for (size_t position = 0; position < cases.front().entries.size(); ++position) {
    const std::string& name = cases.front().entries[position].variant.name;
    render::Row row{.cells = {name}};
    render::Plot::Series series{name};
    for (const Case& each : cases) {
      const Entry& entry = each.entries[position];
      const std::optional<Comparison> distance = against_reference(each, entry);
      const bool is_refused = distance && !distance->refusal.empty();
      row.cells.push_back(is_refused ? "refused" : sweep_cell(entry));
      series.points.push_back(entry.is_measured() && !is_refused ? std::optional(step_ns(entry))
                                                                 : std::nullopt);
    }
    if (std::ranges::none_of(series.points, [](const auto& point) { return point.has_value(); }))
      continue;
    section.rows.push_back(std::move(row));
    plot.series.push_back(std::move(series));
    if (std::string phrase = crossover_phrase(cases, position); !phrase.empty())
      section.paragraphs.push_back(std::move(phrase));
  }
  section.plots = {plot};
  return section;
}

render::Plot plot_of(const Trend& trend) {
  render::Plot plot{.title = fmt::format("Step time over {} on this hardware",
                                         counted(std::ssize(trend.runs), "run")),
                    .is_joined = true};
  for (const Trend::Run& run : trend.runs) {
    std::string tick = run.time.substr(0, std::string_view("2025-01-31T12:00").size());
    std::ranges::replace(tick, 'T', ' ');
    plot.ticks.push_back(tick);
  }
  for (const std::string& variant : trend.variants) {
    render::Plot::Series& series = plot.series.emplace_back(render::Plot::Series{variant});
    for (const Trend::Run& run : trend.runs) {
      const auto found = run.step_ns.find(variant);
      series.points.push_back(found != run.step_ns.end() ? std::optional(found->second)
                                                         : std::nullopt);
    }
  }
  return plot;
}

render::Section trend_section(const Trend& trend) {
  render::Section section{
      .heading = fmt::format("{}{} on {} ({})", trend.name,
                             trend.source.empty() ? "" : " of " + trend.source, trend.device,
                             trend.hardware),
      .columns = {{"variant"}, {"latest", number}, {"against the run before"}, {"runs", code}},
      .paragraphs = version_changes(trend),
      .plots = {plot_of(trend)}};
  for (const render::Plot::Series& series : section.plots.front().series) {
    std::vector<Estimate> known;
    for (const auto& point : series.points) {
      if (point) known.push_back(*point);
    }
    if (known.empty()) continue;
    section.rows.push_back(
        {.cells = {series.name, step_time(known.back().expected),
                   known.size() > 1 ? change_phrase(known[known.size() - 2], known.back()) : "",
                   sparkline(series)}});
  }
  return section;
}

}  // namespace gapscope::workloads
