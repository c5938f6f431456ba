#pragma once

#include "analyzers/device/blocking.h"
#include "analyzers/device/exposed_work.h"
#include "analyzers/device/host_lane.h"
#include "analyzers/steps/steps.h"

namespace gapscope::analyzers {

/// One process that runs steps, with its dependency graph.
struct Rank {
  Rank(const Timeline& whole, Steps found)
      : timeline(whole),
        steps(std::move(found)),
        lane(whole, steps),
        graph(whole, steps.process),
        blocking(find_blocking_calls(whole, graph, steps.process)),
        steady(steps.source == StepSource::whole_run || steps.is_service()
                   ? steps.steady
                   : with_device_work(steps.steady)),
        exposed(exposed_work(whole, graph, steady.end_ns)) {}

  /// A step lasts until the device has done what the host submitted in it, so the next one begins
  /// only then.
  [[nodiscard]] Interval with_device_work(Interval on_host) const {
    return {graph.drained_after(on_host.start_ns), graph.drained_after(on_host.end_ns)};
  }

  /// The time that the ledger explains, which a service's idle time is no part of.
  [[nodiscard]] int64_t steady_ns() const {
    return steady.duration_ns() - covered_ns(steps.idle, steady);
  }

  /// What the phases cover.
  [[nodiscard]] Interval run() const {
    Interval all = steps.run;
    if (steps.source != StepSource::whole_run && !all.empty())
      all.end_ns = graph.drained_after(all.end_ns);
    all.cover(steady);
    return all;
  }

  const Timeline& timeline;
  Steps steps;
  HostLane lane;
  DeviceGraph graph;
  std::vector<BlockingCall> blocking;
  Interval steady;
  std::vector<Exposure> exposed;
};

}  // namespace gapscope::analyzers
