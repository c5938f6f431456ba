#include "analyzers/segments/report_sum.h"

#include <functional>
#include <tuple>

#include "analyzers/collectives/log_collectives.h"
#include "analyzers/results/sums.h"
#include "base/numbers.h"

namespace gapscope::analyzers {
namespace {

constexpr size_t kTrendPoints = 240;
constexpr size_t kMostFindings = 50;
constexpr size_t kMostWaits = 10;
constexpr size_t kMostNotes = 20;
constexpr size_t kMostTableRows = 300;

/// At most `points` runs of equally many steps.
std::vector<StepRun> evened(std::span<const StepRun> runs, size_t points) {
  double steps = 0;
  for (const StepRun& run : runs) steps += run.steps;
  if (!(steps >= 1)) return {};
  std::vector<StepRun> even(static_cast<size_t>(std::min(steps, static_cast<double>(points))));
  const double each = steps / static_cast<double>(even.size());
  size_t next = 0;
  for (const StepRun& run : runs) {
    for (double left = run.steps; left > 0;) {
      const bool is_last = next + 1 == even.size();
      const double taken = is_last ? left : std::min(left, each - even[next].steps);
      even[next].steps += taken;
      even[next].ns += taken * run.ns / run.steps;
      left -= taken;
      if (!is_last && left > 0) ++next;
    }
  }
  std::erase_if(even, [](const StepRun& run) { return !(run.steps > 0); });
  return even;
}

void extend(StepHistory& history, const StepHistory& later) {
  add_fields(history, later);
  if (history.runs.size() > 4 * kTrendPoints) history.runs = evened(history.runs, 2 * kTrendPoints);
}

int64_t median_of(const StepHistory& history) {
  int64_t all = 0;
  for (const auto& [median_ns, count] : history.counts) all += count;
  int64_t passed = 0;
  for (const auto& [median_ns, count] : history.counts) {
    passed += count;
    if (passed >= all - passed) return median_ns;
  }
  return 0;
}

double calls_in_a_step(const Report& report) {
  double calls = 0;
  for (const auto& [name, count] : report.calls_per_step) calls += count;
  return calls;
}

/// A segment may have another period than the rest, as that of one layer. Its steps are then
/// counted by their operators, as those between windows are.
void count_in_steps_of(const Report& model, Report& other) {
  const double factor = calls_in_a_step(other) / calls_in_a_step(model);
  if (!std::isnormal(factor) || std::abs(factor - 1) < 0.25) return;
  for (RankSummary& rank : other.ranks) {
    rank.steps.count = scaled(rank.steps.count, factor);
    rank.steps.estimated = true;
  }
  for (auto& [name, calls] : other.calls_per_step) calls /= factor;
}

void extend(RankSummary& rank, const RankSummary& later) {
  StepStats& steps = rank.steps;
  if (later.steps.count > steps.count) steps.margin_ns = later.steps.margin_ns;
  steps.count += later.steps.count;
  steps.warm_up += later.steps.warm_up;
  steps.outside_window += later.steps.outside_window;
  steps.recording_ns += later.steps.recording_ns;
  steps.apart_ns += later.steps.apart_ns;
  if (later.steps.source < steps.source || steps.unit == StepStats().unit) {
    steps.unit = later.steps.unit;
    steps.place = later.steps.place;
    steps.batches = later.steps.batches;
  }
  steps.source = std::min(steps.source, later.steps.source);
  steps.estimated = steps.estimated || later.steps.estimated;
  rank.ledger += later.ledger;
  rank.steady.cover(later.steady);
  append_collectives(rank, later);
}

/// Gives calls of one kind one group again, and keeps the longest calls and the costliest groups.
void regroup(std::vector<Wait>& longest_first) {
  const auto kind_of = [](const Wait& wait) {
    return std::tuple(wait.name, wait.outer_operator, wait.place, wait.has_copy);
  };
  std::map<decltype(kind_of(Wait{})), EventSum> groups;
  for (const Wait& wait : longest_first) {
    if (wait.leads_group) groups[kind_of(wait)] += wait.group;
  }
  std::vector<Wait> kept;
  size_t leaders = 0;
  auto unled = groups;
  for (Wait& wait : longest_first) {
    if (const auto group = groups.find(kind_of(wait)); group != groups.end())
      wait.group = group->second;
    wait.leads_group = unled.erase(kind_of(wait)) > 0 && ++leaders <= 3 * kMostWaits;
    if (wait.leads_group || kept.size() < kMostWaits) kept.push_back(std::move(wait));
  }
  longest_first = std::move(kept);
}

/// Returns the sum of the rows that were dropped.
template <typename Key, typename Value, typename Weight>
Value keep_heaviest(std::map<Key, Value>& table, const Weight& weight_of) {
  Value rest{};
  if (table.size() <= 2 * kMostTableRows) return rest;
  std::vector<std::pair<Key, Value>> rows(table.begin(), table.end());
  std::ranges::stable_sort(rows, std::greater(),
                           [&](const auto& row) { return std::invoke(weight_of, row.second); });
  for (const auto& [key, value] : std::span(rows).subspan(kMostTableRows)) {
    rest += value;
    table.erase(key);
  }
  return rest;
}

/// What is dropped counts as the time with no line, or no operator.
void shorten(Breakdown& breakdown) {
  const auto fold = [](auto& table) {
    const Ledger rest = keep_heaviest(table, &Ledger::total_ns);
    if (rest.total_ns() > 0) table[{}] += rest;
  };
  fold(breakdown.lines);
  fold(breakdown.operators);
}

/// The totals keep what is dropped.
template <typename Table>
void drop_lighter_half(Table& table, const auto& weight_of) {
  if (table.size() <= 4 * kMostTableRows) return;
  std::vector<int64_t> weights;
  weights.reserve(table.size());
  for (const auto& [key, row] : table) weights.push_back(weight_of(row));
  const int64_t least = median(weights);
  std::erase_if(table, [&](const auto& row) { return weight_of(row.second) <= least; });
}

void shorten(Efficiency& efficiency) {
  drop_lighter_half(efficiency.operators,
                    [](const OperatorEfficiency& row) { return std::llround(row.totals.ns); });
  drop_lighter_half(efficiency.modules,
                    [](const KernelTotals& row) { return std::llround(row.ns); });
}

void shorten_whole_run(Report& report) {
  constexpr double kLeastCallShare = 0.003;
  report.calls.prune(kLeastCallShare);
  drop_lighter_half(report.modules, [](const ModuleTime& time) { return time.total_ns(); });
  while (report.phases.size() > kMostTableRows) {
    auto least =
        report.phases.extract(std::ranges::min_element(report.phases, {}, [](const auto& row) {
          return row.first == kOtherPhase ? INT64_MAX : row.second.total_ns();
        }));
    report.phases[std::string(kOtherPhase)].ledger += least.mapped().ledger;
  }
}

template <typename Row>
void keep_first(std::vector<Row>& rows, size_t most) {
  if (rows.size() > most) rows.resize(most);
}

}  // namespace

ReportSum ReportSum::of(Report segment) {
  ReportSum sum{std::move(segment)};
  for (RankSummary& rank : sum.report.ranks) {
    StepHistory& history = sum.histories[rank.pid];
    if (rank.steps.count == 0) continue;
    if (std::ssize(rank.steps.trend_ns) == rank.steps.count && rank.steps.outside_window == 0) {
      for (const int64_t step_ns : rank.steps.trend_ns) ++history.counts[to_three_digits(step_ns)];
    } else {
      history.counts[to_three_digits(rank.steps.median_ns)] = rank.steps.count;
    }
    const double steps = ratio(rank.steps.count, std::ssize(rank.steps.trend_ns));
    for (const int64_t mean_ns : std::exchange(rank.steps.trend_ns, {}))
      history.runs.push_back({steps, steps * static_cast<double>(mean_ns)});
  }
  return sum;
}

StepSource ReportSum::source() const {
  StepSource best = StepSource::whole_run;
  for (const RankSummary& rank : report.ranks) best = std::min(best, rank.steps.source);
  return best;
}

void ReportSum::append(ReportSum later) {
  if (later.empty()) return;
  if (empty()) {
    *this = std::move(later);
    return;
  }
  Report& other = later.report;
  const bool is_longer = report.steady_ns >= other.steady_ns;
  if (source() == StepSource::period && later.source() == StepSource::period)
    count_in_steps_of(is_longer ? report : other, is_longer ? other : report);
  const double later_share = ratio(other.step_count(), report.step_count() + other.step_count());
  if (!other.calls_per_step.empty() && !report.calls_per_step.empty()) {
    for (auto& [name, calls] : report.calls_per_step) calls *= 1 - later_share;
    for (auto& [name, calls] : other.calls_per_step) calls *= later_share;
  }
  for (const auto& [pid, history] : later.histories) extend(histories[pid], history);
  std::erase_if(other.ranks, [&](const RankSummary& part) {
    const auto same = std::ranges::find(report.ranks, part.pid, &RankSummary::pid);
    if (same != report.ranks.end()) extend(*same, part);
    return same != report.ranks.end();
  });
  // A finding has the words of the segment that comes first in the sum.
  if (!is_longer) std::swap(report.findings, other.findings);
  report.trailing_ns = 0;
  merge(report, std::move(other));
  regroup(report.waits);
  shorten(report.steady);
  shorten_whole_run(report);
  shorten(report.device.starved);
  shorten(report.efficiency);
  keep_first(report.settings, kMostFindings);
  keep_heaviest(report.calls_per_step, std::identity());
  keep_first(report.findings.ranked, kMostFindings);
  keep_first(report.findings.cleared, kMostNotes);
  keep_first(report.capture.warnings, kMostNotes);
}

void ReportSum::forget_steps() {
  for (RankSummary& rank : report.ranks) rank.steps.count = 0;
  histories.clear();
  report.calls_per_step.clear();
}

Report ReportSum::total() const {
  Report all = report;
  for (RankSummary& rank : all.ranks) {
    StepStats& steps = rank.steps;
    steps.count = steps.source == StepSource::whole_run ? 1 : std::max<int64_t>(1, steps.count);
    const auto history = histories.find(rank.pid);
    if (steps.source == StepSource::whole_run || steps.estimated || history == histories.end()) {
      steps.median_ns = (rank.ledger.total_ns() - steps.apart_ns) / steps.count;
      continue;
    }
    if (history->second.counts.size() > 1) steps.median_ns = median_of(history->second);
    for (const StepRun& run : evened(history->second.runs, kTrendPoints))
      steps.trend_ns.push_back(std::llround(run.ns / run.steps));
  }
  const auto unprofiled_ns =
      static_cast<double>(all.steady_ns - all.steady.ledger[Category::profiler]);
  // A finding of one segment may be next to nothing in the whole run.
  std::erase_if(all.findings.ranked, [&](const Finding& finding) {
    return finding.saved_ns.expected < kLeastSaving * unprofiled_ns;
  });
  if (all.findings.ranked.size() < 2) all.findings.all_fixes_ns.reset();
  return all;
}

void SumsByStepSource::add(ReportSum later) {
  if (later.empty()) return;
  // Without steps there are no ranks either, and one process stands for the run.
  const auto same = std::ranges::find_if(sums, [&](const ReportSum& sum) {
    return sum.source() == later.source() &&
           (sum.source() != StepSource::whole_run ||
            sum.report.ranks.front().pid == later.report.ranks.front().pid);
  });
  (same != sums.end() ? *same : sums.emplace_back()).append(std::move(later));
}

const ReportSum* SumsByStepSource::best() const {
  int64_t all_ns = 0;
  for (const ReportSum& sum : sums) all_ns += sum.report.steady_ns;
  const auto found = std::ranges::min_element(sums, {}, [&](const ReportSum& sum) {
    // A loop that is a small part of the run is not its step.
    const bool is_chance = sum.source() == StepSource::period && sum.report.steady_ns < all_ns / 5;
    return std::tuple(is_chance, sum.source(), sum.report.capture.samples == 0,
                      -sum.report.steady_ns);
  });
  return found != sums.end() ? &*found : nullptr;
}

void append(Totals& totals, const Totals& later) {
  totals.kernels += later.kernels;
  totals.memsets += later.memsets;
  for (const auto& [direction, events] : later.copies) totals.copies[direction] += events;
  for (const auto& [number, device] : later.devices) {
    DeviceTotals& sum = totals.devices[number];
    sum = {device.name, sum.busy_ns + device.busy_ns, sum.span_ns + device.span_ns,
           std::max(sum.streams, device.streams)};
  }
}

}  // namespace gapscope::analyzers
