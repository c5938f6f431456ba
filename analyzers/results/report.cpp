#include "analyzers/results/report.h"

#include "base/numbers.h"

namespace gapscope::analyzers {
namespace {

template <typename Map>
void add_each(Map& sums, const Map& parts) {
  for (const auto& [key, part] : parts) sums[key] += part;
}

void merge(Totals& totals, const Totals& other) {
  totals.kernels += other.kernels;
  totals.memsets += other.memsets;
  add_each(totals.copies, other.copies);
  for (const auto& [number, device] : other.devices) {
    // Each host numbers its devices from 0, so a number that is taken moves to the next free one.
    int64_t free_number = number;
    while (totals.devices.contains(free_number)) ++free_number;
    totals.devices[free_number] = device;
  }
}

void merge(CaptureSummary& capture, const CaptureSummary& other) {
  if (capture.source.empty()) capture.source = other.source;
  capture.complete = capture.complete && other.complete;
  capture.dropped += other.dropped;
  capture.windowed_ns += other.windowed_ns;
  capture.sampled_ns += other.sampled_ns;
  capture.samples += other.samples;
  capture.paused_ns = std::max(capture.paused_ns, other.paused_ns);
  capture.thinned_ns += other.thinned_ns;
  capture.guessed_ns += other.guessed_ns;
  capture.run_queue_ns += other.run_queue_ns;
  capture.work_without_launch += other.work_without_launch;
  capture.work_before_launch += other.work_before_launch;
  capture.early_synchronizations += other.early_synchronizations;
  for (const std::string& warning : other.warnings) {
    if (std::ranges::count(capture.warnings, warning) == 0) capture.warnings.push_back(warning);
  }
}

}  // namespace

Breakdown& Breakdown::operator+=(const Breakdown& other) {
  ledger += other.ledger;
  activities += other.activities;
  for (const auto& [place, part] : other.lines) lines[place] += part;
  for (const auto& [name, part] : other.operators) operators[name] += part;
  return *this;
}

void merge(Report& report, Report other) {
  report.startup_ns += other.startup_ns;
  report.steady_ns += other.steady_ns;
  report.trailing_ns += other.trailing_ns;
  report.steady += other.steady;
  add_each(report.calls_per_step, other.calls_per_step);
  std::ranges::move(other.ranks, std::back_inserter(report.ranks));
  std::ranges::stable_sort(report.ranks, {}, &RankSummary::rank);
  std::ranges::move(other.waits, std::back_inserter(report.waits));
  std::ranges::stable_sort(report.waits, std::greater(), &Wait::host_ns);
  report.device.steady_ns += other.device.steady_ns;
  report.device.idle_ns += other.device.idle_ns;
  report.device.starved += other.device.starved;
  add_each(report.device.kernels, other.device.kernels);
  add_each(report.device.copies, other.device.copies);
  report.compiles += other.compiles;
  report.findings += other.findings;
  report.slow_steps += other.slow_steps;
  merge(report.totals, other.totals);
  merge(report.capture, other.capture);
  report.job.world_size = std::max(report.job.world_size, other.job.world_size);
}

const StepStats& Report::steps() const {
  const auto pace = [](const RankSummary& rank) { return rank.steps.median_ns; };
  return std::ranges::max_element(ranks, {}, pace)->steps;
}

int64_t Report::step_count() const {
  int64_t count = 0;
  for (const RankSummary& rank : ranks) count += rank.steps.count;
  return count;
}

int64_t Report::number_of(const RankSummary& rank) const {
  const bool numbered = ranks.front().rank != kUnknown &&
                        std::ranges::adjacent_find(ranks, {}, &RankSummary::rank) == ranks.end();
  return numbered ? rank.rank : &rank - ranks.data();
}

double Report::coverage() const {
  return steady_ns > 0 ? ratio(capture.windowed_ns, steady_ns) : 1;
}

}  // namespace gapscope::analyzers
