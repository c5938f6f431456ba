#include "analyzers/report/caveats.h"

#include <fmt/format.h>

#include "analyzers/report/unattributed.h"
#include "analyzers/results/warnings.h"
#include "analyzers/steps/passes.h"
#include "base/numbers.h"
#include "base/quantities.h"
#include "frameworks/devices/runtimes.h"
#include "frameworks/frameworks.h"

namespace gapscope::analyzers {
namespace {

void note_host(const Rank& rank, const Breakdown& breakdown, CaptureSummary& capture) {
  const int64_t steady_ns = rank.steady_ns();
  std::vector<std::string>& warnings = capture.warnings;
  if (const auto clocks = rank.timeline.clocks_over(rank.steps.thread, rank.steady)) {
    capture.run_queue_ns = clocks->run_queue_ns;
    if ((rank.graph.work().empty() || !rank.steps.device_is_recorded) &&
        ratio(breakdown.activities[Activity::launch], steady_ns) > 0.01) {
      warnings.emplace_back(
          "the program uses a GPU whose work was not recorded, so waiting for it shows as launch "
          "overhead; NVIDIA GPUs are recorded through CUPTI, and others need another profiler's "
          "trace");
    }
  } else if (rank.timeline.trace().capture.source == "gapscope") {
    warnings.emplace_back(
        fmt::format("no process used a framework, so only the duration is known; {} is "
                    "recorded if it is the command itself, or once it calls gapscope.step()",
                    frameworks::kProgramsWithoutFramework));
  }
}

/// Those that returned before work that they must have waited for had ended.
int64_t early_synchronizations(const Rank& rank) {
  constexpr int64_t kSlackNs = 10 * kMicrosecondNs;
  const Timeline& timeline = rank.timeline;
  const auto streams = timeline.streams(rank.steps.process);
  const auto device_of = [&](TrackId stream) { return timeline.trace().tracks[stream].device; };
  if (streams.empty() || device_of(streams.front()) != device_of(streams.back())) return 0;
  return std::ranges::count_if(timeline.events(rank.steps.thread), [&](EventIndex call) {
    if (timeline.label(call).role != Role::synchronize) return false;
    const Sync* sync = rank.graph.sync_of(call);
    const bool awaits_all =
        frameworks::awaits_whole_device(timeline.trace().name(timeline[call].label)) ||
        (sync != nullptr && sync->kind == SyncKind::stream && streams.size() == 1 &&
         sync->stream == streams.front());
    const Interval at = timeline.interval(call);
    // Another thread's launch that was still under way need not have been waited for.
    const auto was_launched = [&](WorkIndex work) {
      const EventIndex launch = rank.graph[work].launch;
      return launch != kNoEvent ? timeline[launch].end_ns() <= at.start_ns
                                : rank.graph[work].at.start_ns < at.start_ns;
    };
    return awaits_all &&
           std::ranges::any_of(
               rank.graph.ending_in({at.end_ns + kSlackNs, rank.graph.drained_after(at.start_ns)}),
               was_launched);
  });
}

void note_device(const Rank& rank, CaptureSummary& capture) {
  // At a window's edges, CUPTI sees some work and not its launch.
  capture.work_without_launch =
      rank.steps.around_window ? std::ranges::count_if(rank.graph.ending_in(rank.steady),
                                                       [&](WorkIndex work) {
                                                         return rank.graph[work].launch == kNoEvent;
                                                       })
                               : rank.graph.work_without_launch();
  capture.work_before_launch = rank.graph.work_before_launch();
  capture.early_synchronizations = early_synchronizations(rank);
  const auto ended = rank.graph.ending_in({rank.steady.start_ns, INT64_MAX});
  const auto last_kernel = std::find_if(ended.rbegin(), ended.rend(), [&](WorkIndex work) {
    return rank.timeline.label(rank.graph[work].event).kind == EventKind::kernel;
  });
  if (last_kernel == ended.rend() || !rank.timeline.has_gpu(rank.steps.process)) return;
  const int64_t last_ns = rank.graph[*last_kernel].at.end_ns;
  const int64_t without = std::ranges::count_if(
      rank.steps.known, [&](Interval step) { return step.start_ns > last_ns; });
  if (ratio(without, rank.steps.count) > kNotableShare) {
    capture.warnings.push_back(
        fmt::format("no kernel is recorded in the last {} of {}; if any ran, the profiler missed "
                    "them, and the device was less idle than it seems",
                    with_commas(without), counted(rank.steps.count, "step")));
  }
}

}  // namespace

void note_ending(const Process& process, CaptureSummary& capture) {
  const std::string who = process.rank == kUnknown
                              ? fmt::format("process {}", process.pid)
                              : fmt::format("rank {} (process {})", process.rank, process.pid);
  if (process.end == ProcessEnd::killed) {
    capture.warnings.push_back(
        who + " crashed or was killed; the trace holds what it recorded until then");
  } else if (process.end == ProcessEnd::running) {
    capture.warnings.push_back(who + " was still running when the trace was last written");
  } else {
    return;
  }
  capture.complete = false;
}

void note_gaps_in_modules(const Rank& rank, Report& report) {
  if (report.modules.empty()) return;
  const bool lacks_backward = std::ranges::all_of(
      report.modules, [](const auto& row) { return row.second.backward_ns == 0; });
  if (lacks_backward && report.phases.contains(std::string(kBackwardPhase)) &&
      rank.timeline.trace().capture.windowed &&
      covered_ns(rank.timeline.windows(rank.steps.process), rank.steady) < rank.steady_ns() / 2) {
    report.capture.warnings.emplace_back(
        "no window held a whole forward and backward pass, so modules have no backward time; "
        "--full records all");
  }
  if (omits_passes(rank.timeline, rank.steps.process)) {
    report.capture.warnings.emplace_back(
        "modules were called too fast for each call to be recorded, so their times are too low");
  }
}

CaptureSummary capture_of(const Trace& trace) {
  CaptureSummary capture{trace.capture.source, trace.capture.complete, trace.capture.dropped};
  for (const auto& [message, count] : trace.capture.warnings) {
    capture.warnings.push_back(count > 1 ? fmt::format("{} ({} times)", message, with_commas(count))
                                         : message);
  }
  if (capture.dropped > 0 && capture.source == "gapscope") {
    capture.warnings.push_back(fmt::format("{} could not be kept, so events or samples are missing",
                                           counted(capture.dropped, "record")));
  }
  if (trace.metadata.contains("python_tracing")) {
    capture.warnings.emplace_back(
        "every Python call was traced, which inflates host time by an unknown amount; a line may "
        "be the first of its function");
  }
  return capture;
}

CaptureSummary capture_of(const Rank& rank, const Charges& charges, const Breakdown& breakdown) {
  int64_t windowed_ns = 0;
  for (const Interval busy : gaps_between(rank.steps.idle, rank.steady))
    windowed_ns += covered_ns(rank.timeline.windows(rank.steps.process), busy);
  CaptureSummary capture{
      .windowed_ns = rank.timeline.trace().capture.windowed ? windowed_ns : rank.steady_ns(),
      .sampled_ns = charges.sampled_ns,
      .samples = charges.samples,
      .guessed_ns = charges.guessed_ns};
  note_ending(rank.timeline.trace().processes[rank.steps.process], capture);
  note_host(rank, breakdown, capture);
  note_device(rank, capture);
  for (std::string& note : notes_on_unattributed(rank, charges))
    capture.warnings.push_back(std::move(note));
  return capture;
}

}  // namespace gapscope::analyzers
