#include "analyzers/report/device_use.h"

#include <algorithm>
#include <bit>
#include <iterator>
#include <set>
#include <utility>

#include "analyzers/ledger/hidden_cost.h"
#include "analyzers/ledger/ledger.h"
#include "analyzers/report/breakdown.h"
#include "frameworks/devices/kernel_names.h"

namespace gapscope::analyzers {
namespace {

EventSum one(const Trace& trace, const Event& event) {
  return {1, event.duration_ns, trace.details[event.detail].bytes};
}

CopyGroup group_of(const Detail& copy) {
  const int size_class =
      copy.bytes == kUnknown
          ? -1
          : static_cast<int>(std::bit_width(static_cast<uint64_t>(copy.bytes) / 1024) + 4) / 5;
  return {copy.direction, copy.host_memory, size_class};
}

/// Where nothing is running or, with `counting_queued`, even waiting to run.
std::vector<Interval> idle_intervals(const Rank& rank, bool counting_queued) {
  std::vector<Interval> occupied;
  occupied.reserve(rank.graph.work().size());
  for (const Work& work : rank.graph.work()) {
    Interval at = work.at;
    if (counting_queued) {
      const bool launched = work.launch != kNoEvent;
      const int64_t queued_ns = launched ? rank.timeline[work.launch].end_ns() : work.submitted_ns;
      at.start_ns = std::min(at.start_ns, std::max(queued_ns, rank.steady.start_ns));
    }
    occupied.push_back(at);
  }
  return gaps_between(union_of(std::move(occupied)), rank.steady);
}

void leave_out_recording(int64_t recording_ns, Charges& charges) {
  charge_hidden_cost(recording_ns, charges);
  for (const auto& [cause, ns] : std::exchange(charges.ns, {})) {
    if (cause.activity != Activity::profiler) charges.add(cause, ns);
  }
}

}  // namespace

Totals totals_of(const Timeline& timeline) {
  const Trace& trace = timeline.trace();
  Totals totals;
  std::map<int64_t, std::vector<Interval>> busy;
  std::map<int64_t, std::set<int64_t>> streams;
  for (const TrackId id : trace.tracks.ids()) {
    const Track& track = trace.tracks[id];
    if (track.kind != TrackKind::stream) continue;
    std::vector<Interval> on_stream;
    for (const EventIndex index : timeline.events(id)) {
      const Event& event = timeline[index];
      const EventKind kind = trace.kind(event);
      if (!runs_on_device(kind)) continue;
      on_stream.push_back(timeline.interval(index));
      if (kind == EventKind::kernel) totals.kernels += one(trace, event);
      if (kind == EventKind::memset) totals.memsets += one(trace, event);
      if (kind == EventKind::copy)
        totals.copies[trace.details[event.detail].direction] += one(trace, event);
    }
    if (on_stream.empty()) continue;
    streams[track.device].insert(track.number);
    busy[track.device].insert(busy[track.device].end(), on_stream.begin(), on_stream.end());
  }
  for (auto& [device, intervals] : busy) {
    Interval span = kNoInterval;
    for (const Interval each : intervals) span.cover(each);
    const auto name = trace.device_names.find(device);
    totals.devices[device] = {name != trace.device_names.end() ? name->second : "",
                              covered_ns(union_of(std::move(intervals)), span), span.duration_ns(),
                              std::ssize(streams[device])};
  }
  return totals;
}

DeviceUse device_use_of(const Rank& rank) {
  if (!rank.steps.device_is_recorded || rank.graph.work().empty()) return {};
  const Trace& trace = rank.timeline.trace();
  DeviceUse use;
  if (rank.timeline.has_gpu(rank.steps.process)) {
    const auto while_serving = [&](const std::vector<Interval>& stretches) {
      std::vector<Interval> kept;
      for (const Interval stretch : stretches)
        std::ranges::copy(gaps_between(rank.steps.idle, stretch), std::back_inserter(kept));
      return kept;
    };
    const int64_t idle_ns = covered_ns(while_serving(idle_intervals(rank, false)), rank.steady);
    Charges starved = charge_host_during(rank, while_serving(idle_intervals(rank, true)));
    // What recording has added to the steps, it has added to the device's idle time.
    const int64_t recording_ns = std::min(idle_ns, rank.steps.recording_ns());
    if (recording_ns > 0) leave_out_recording(recording_ns, starved);
    use = {rank.steady_ns() - recording_ns, idle_ns - recording_ns, break_down(trace, starved)};
  }
  FlatMap<LabelId, EventSum> kernels;
  for (const Work& work : rank.graph.work()) {
    if (work.at.end_ns <= rank.steady.start_ns || work.at.start_ns > rank.steady.end_ns) continue;
    const Event& event = rank.timeline[work.event];
    if (trace.kind(event) == EventKind::kernel) kernels[event.label] += one(trace, event);
    if (trace.kind(event) == EventKind::copy)
      use.copies[group_of(trace.details[event.detail])] += one(trace, event);
  }
  for (const auto& [label, events] : kernels) {
    use.kernels[{frameworks::readable_kernel_name(trace.name(label)), trace.labels[label].role}] +=
        events;
  }
  return use;
}

}  // namespace gapscope::analyzers
