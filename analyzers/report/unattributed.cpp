#include "analyzers/report/unattributed.h"

#include <fmt/format.h>

#include "analyzers/device/critical_path.h"
#include "analyzers/results/warnings.h"
#include "base/numbers.h"
#include "frameworks/libraries/profilers.h"

namespace gapscope::analyzers {
namespace {

/// The longest that neither launches, copies, allocates nor waits; kNoEvent if there is none.
EventIndex longest_plain_runtime_call(const Rank& rank) {
  const Timeline& timeline = rank.timeline;
  EventIndex longest = kNoEvent;
  if (!is_set(rank.steps.thread)) return longest;
  for (const EventIndex event : timeline.starting_in(rank.steps.thread, rank.steady)) {
    if (timeline.label(event).kind == EventKind::api && timeline.label(event).role == Role::none &&
        (longest == kNoEvent || timeline[event].duration_ns > timeline[longest].duration_ns))
      longest = event;
  }
  return longest;
}

std::string note_on_runtime_call(const Rank& rank, EventIndex call) {
  const Timeline& timeline = rank.timeline;
  const bool is_first =
      call == *std::ranges::find_if(timeline.events(rank.steps.thread), [&](EventIndex event) {
        return timeline.label(event).kind == EventKind::api;
      });
  return fmt::format("unattributed time lies in one call of {}, {}",
                     timeline.trace().name(timeline[call].label),
                     is_first ? "the first into the device's runtime, which starts the driver; "
                                "start the profiler after a warm-up step to leave that out"
                              : "inside the device's runtime; `gapscope run` samples native stacks "
                                "there");
}

std::string note_on_gaps_of_host(const Trace& trace) {
  const std::string_view option = trace.metadata.contains("python_tracing")
                                      ? ""
                                      : frameworks::option_for_host_time(trace.capture.source);
  return fmt::format(
      "unattributed time lies on the host outside any recorded operator, as Python, sleep and I/O "
      "do; to see it, use `gapscope run`{}{}",
      option.empty() ? "" : ", or record with ", option);
}

std::string note_on_gaps_of_device(const Rank& rank) {
  const Timeline& timeline = rank.timeline;
  int64_t graphs_lead_ns = 0;
  std::string_view runtime_call;
  walk_steady_path(rank, [&](const PathSegment& segment) {
    if (segment.activity != Activity::device_gap) return;
    const EventIndex launch = rank.graph[segment.work].launch;
    const bool is_graphs = launch != kNoEvent && timeline.label(launch).role == Role::graph_launch;
    graphs_lead_ns += is_graphs ? segment.at.duration_ns() : -segment.at.duration_ns();
    if (launch != kNoEvent) runtime_call = timeline.trace().name(timeline[launch].label);
  });
  return fmt::format(
      "unattributed time lies where the device shows no work although some is queued{}: the "
      "profiler missed kernels, another process had the device, or the work waited for something "
      "that is not recorded; to tell which, record with `{}`",
      graphs_lead_ns > 0 ? ", mostly ahead of work that a graph launched" : "",
      frameworks::command_for_device_gaps(runtime_call));
}

}  // namespace

std::vector<std::string> notes_on_unattributed(const Rank& rank, const Charges& charges) {
  const Trace& trace = rank.timeline.trace();
  if (trace.capture.source.empty()) return {};
  const auto is_notable = [&](int64_t ns) { return ratio(ns, rank.steady_ns()) > kNotableShare; };
  const auto is_operator = [&](LabelId label) {
    return is_set(label) && trace.labels[label].kind == EventKind::op;
  };
  int64_t on_device_ns = 0;
  int64_t outside_ns = 0;
  std::map<LabelId, int64_t> inside_ns;
  for (const auto& [cause, ns] : charges.ns) {
    if (cause.activity == Activity::device_gap) on_device_ns += ns;
    if (cause.activity == Activity::unknown)
      (is_operator(cause.outer_operator) ? inside_ns[cause.outer_operator] : outside_ns) += ns;
  }
  std::vector<std::string> notes;
  if (trace.capture.source == "gapscope") {
    if (is_notable(on_device_ns)) {
      notes.emplace_back(
          "the GPU often ran none of this program's work although some was queued, as when another "
          "process shares it; `nvidia-smi` lists those");
    }
    return notes;
  }
  if (const EventIndex call = longest_plain_runtime_call(rank); call != kNoEvent) {
    const LabelId around = rank.timeline.call_site(call).outer_operator;
    int64_t& there_ns = is_operator(around) ? inside_ns[around] : outside_ns;
    const int64_t in_call_ns = std::min(there_ns, rank.timeline[call].duration_ns);
    there_ns -= in_call_ns;
    if (is_notable(in_call_ns)) notes.push_back(note_on_runtime_call(rank, call));
  }
  if (is_notable(outside_ns)) notes.push_back(note_on_gaps_of_host(trace));
  int64_t all_inside_ns = 0;
  for (const auto& [label, ns] : inside_ns) all_inside_ns += ns;
  if (is_notable(all_inside_ns)) {
    const auto most =
        std::ranges::max_element(inside_ns, {}, [](const auto& e) { return e.second; });
    notes.push_back(fmt::format(
        "unattributed time lies on the host inside operators, most of all {}, as when a library "
        "loads or tunes its kernels; `gapscope run` samples native stacks there",
        trace.name(most->first)));
  }
  if (is_notable(on_device_ns)) notes.push_back(note_on_gaps_of_device(rank));
  return notes;
}

}  // namespace gapscope::analyzers
