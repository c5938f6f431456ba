#include "analyzers/ledger/ledger.h"

#include <iterator>
#include <map>
#include <utility>

#include "analyzers/ledger/hidden_cost.h"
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

void charge_device(const Rank& rank, const PathSegment& segment, int64_t ns,
                   const OperationSavings& fusion_gaps, Charges& charges) {
  const bool is_kernel = segment.activity == Activity::kernel;
  charge_kernel(cause_of(rank, segment), ns,
                is_kernel ? fusion_gaps.of_duration(segment.work).expected : 0, charges);
}

void add_device_to_host(const Rank& rank, const Charges& on_device,
                        const OperationSavings& fusion_gaps, Charges& charges) {
  // An executor on the CPU runs kernels as the host does.
  const bool has_gpu = rank.timeline.has_gpu(rank.steps.process);
  if (has_gpu) split_host_kernels(fusion_gaps, charges);
  for (const auto& [cause, ns] : on_device.ns) charges.add(cause, ns);
  if (!has_gpu) split_host_kernels(fusion_gaps, charges);
}

void add_to_threads(const Rank& rank, PartSpan stretch, std::vector<HostSpan>& scratch,
                    SpansByThread& of_threads) {
  scratch.clear();
  rank.lane.split(stretch.at, scratch);
  for (const HostSpan& span : scratch) of_threads[span.thread].push_back({span.at, stretch.part});
}

}  // namespace

Charges charge_steady_state(const Rank& rank, const OperationSavings& fusion_gaps) {
  Charges charges = charge_path(rank, rank.steady, fusion_gaps, rank.steps.idle);
  charge_hidden_cost(rank.steps.recording_ns(), charges);
  return charges;
}

Charges charge_path(const Rank& rank, Interval part, const OperationSavings& fusion_gaps,
                    std::span<const Interval> left_out) {
  Charges on_device;
  std::vector<Interval> on_host;
  walk_steady_path(rank, [&](const PathSegment& segment) {
    const Interval at = segment.at.within(part);
    if (at.empty()) return;
    if (segment.work != kNoWork)
      return charge_device(rank, segment, at.duration_ns() - covered_ns(left_out, at), fusion_gaps,
                           on_device);
    if (left_out.empty()) return on_host.push_back(at);
    std::ranges::reverse_copy(gaps_between(left_out, at), std::back_inserter(on_host));
  });
  std::ranges::reverse(on_host);
  Charges charges = charge_host_during(rank, on_host);
  add_device_to_host(rank, on_device, fusion_gaps, charges);
  return charges;
}

std::vector<Ledger> ledgers_of_parts(const Rank& rank, const RunPath& path,
                                     std::span<const PartSpan> spans, size_t parts,
                                     const OperationSavings& fusion_gaps) {
  std::vector<Charges> on_device(parts);
  SpansByThread of_threads;
  std::vector<HostSpan> scratch;
  for (const PartSpan& span : spans) {
    for (const Interval stretch : overlapping(path.on_host(), span.at))
      add_to_threads(rank, {stretch.within(span.at), span.part}, scratch, of_threads);
    for (const RunPath::Launched& work : path.launched_in(span.at))
      charge_device(rank, work.segment, work.segment.at.duration_ns(), fusion_gaps,
                    on_device[span.part]);
  }
  std::vector<Charges> charges(parts);
  charge_hosts(rank.timeline, of_threads, rank.steps.is_service(), charges);
  std::vector<Ledger> ledgers(parts);
  for (size_t part = 0; part < parts; ++part) {
    add_device_to_host(rank, on_device[part], fusion_gaps, charges[part]);
    for (const auto& [cause, ns] : charges[part].ns)
      ledgers[part][category_of(cause.activity)] += ns;
  }
  return ledgers;
}

Charges charge_host_during(const Rank& rank, std::span<const Interval> stretches) {
  Charges charges;
  charge_hosts(rank.timeline, by_thread(rank, stretches), rank.steps.is_service(), {&charges, 1});
  return charges;
}

Cause cause_of(const Rank& rank, const PathSegment& segment) {
  // Why a device stood idle is unknown, so the work that came next is not to blame for it.
  const CallSite launch = rank.timeline.call_site(
      segment.activity == Activity::device_gap ? kNoEvent : rank.graph[segment.work].launch);
  return {segment.activity, launch.site, launch.outer_operator};
}

SpansByThread by_thread(const Rank& rank, std::span<const Interval> stretches) {
  SpansByThread of_threads;
  std::vector<HostSpan> scratch;
  for (const Interval stretch : stretches) add_to_threads(rank, {stretch}, scratch, of_threads);
  return of_threads;
}

}  // namespace gapscope::analyzers
