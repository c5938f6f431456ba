#include "analyzers/ledger/ledger.h"

#include <map>
#include <utility>

#include "analyzers/ledger/host_charges.h"
#include "base/numbers.h"

namespace gapscope::analyzers {
namespace {

void charge_kernel(Cause cause, int64_t ns, double on_intermediates, Charges& charges) {
  const int64_t gap_ns = scaled(ns, on_intermediates);
  charges.add(cause, ns - gap_ns);
  cause.activity = Activity::intermediates;
  charges.add(cause, gap_ns);
}

void split_host_kernels(const OperationSavings& fusion_gaps, Charges& charges) {
  int64_t kernels_ns = 0;
  int64_t gaps_ns = 0;
  for (const auto& [cause, ns] : std::exchange(charges.ns, {})) {
    const bool is_kernel = cause.activity == Activity::kernel;
    const double share = is_kernel ? fusion_gaps.of_host_kernels(cause).expected : 0;
    charge_kernel(cause, ns, share, charges);
    if (!is_kernel || is_set(cause.outer_operator)) continue;
    kernels_ns += ns;
    gaps_ns += scaled(ns, share);
  }
  Ledger& outside = charges.outside_windows;
  const int64_t moved_ns = scaled(outside[Category::compute], ratio(gaps_ns, kernels_ns));
  outside[Category::compute] -= moved_ns;
  outside[Category::fusion_gap] += moved_ns;
}

}  // namespace

Charges charge_steady_state(const Rank& rank, const OperationSavings& fusion_gaps) {
  return charge_path(rank, rank.steady, fusion_gaps);
}

Charges charge_path(const Rank& rank, Interval part, const OperationSavings& fusion_gaps) {
  Charges on_device;
  std::vector<Interval> on_host;
  walk_steady_path(rank, [&](const PathSegment& segment) {
    const Interval at = segment.at.within(part);
    if (at.empty()) return;
    if (segment.work == kNoWork) return on_host.push_back(at);
    const bool is_kernel = segment.activity == Activity::kernel;
    charge_kernel(cause_of(rank, segment), at.duration_ns(),
                  is_kernel ? fusion_gaps.of_work(segment.work).duration.expected : 0, on_device);
  });
  std::ranges::reverse(on_host);
  Charges charges = charge_host_during(rank, on_host);
  // An executor on the CPU runs kernels as the host does.
  const bool has_gpu = rank.timeline.has_gpu(rank.steps.process);
  if (has_gpu) split_host_kernels(fusion_gaps, charges);
  for (const auto& [cause, ns] : on_device.ns) charges.add(cause, ns);
  if (!has_gpu) split_host_kernels(fusion_gaps, charges);
  return charges;
}

Charges charge_host_during(const Rank& rank, std::span<const Interval> stretches) {
  Charges charges;
  for (const auto& [thread, of_thread] : by_thread(rank, stretches))
    charge_host(rank.timeline, thread, of_thread, charges);
  return charges;
}

Cause cause_of(const Rank& rank, const PathSegment& segment) {
  // Why a device stood idle is unknown, so the work that came next is not to blame for it.
  const CallSite launch = rank.timeline.call_site(
      segment.activity == Activity::device_gap ? kNoEvent : rank.graph[segment.work].launch);
  return {segment.activity, launch.site, launch.outer_operator};
}

std::map<TrackId, std::vector<Interval>> by_thread(const Rank& rank,
                                                   std::span<const Interval> stretches) {
  std::map<TrackId, std::vector<Interval>> of_threads;
  std::vector<HostSpan> spans;
  for (const Interval stretch : stretches) {
    spans.clear();
    rank.lane.split(stretch, spans);
    for (const HostSpan& span : spans) of_threads[span.thread].push_back(span.at);
  }
  return of_threads;
}

}  // namespace gapscope::analyzers
