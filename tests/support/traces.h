// Looks at a Trace from outside, for tests and fuzzers.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/text.h"
#include "trace/model/trace.h"

namespace gapscope::test {

inline std::string user_line(const Trace& trace, const Event& event) {
  const Frame& frame = trace.frames[trace.stacks[event.stack].user_frame];
  return is_set(frame.file) ? fmt::format("{}:{}", trace.strings[frame.file], frame.line) : "";
}

inline std::string place(const Trace& trace, TrackId id) {
  const Track& track = trace.tracks[id];
  return fmt::format("{}/{}/{}", trace.processes[track.process].pid, track.device, track.number);
}

/// Every event and sync as a line without ids, sorted: equal for traces that mean the same.
inline std::vector<std::string> contents(const Trace& trace) {
  std::vector<std::string> lines;
  for (const Event& event : trace.events) {
    const Detail& detail = trace.details[event.detail];
    lines.push_back(fmt::format(
        "{} {} {} {}+{} #{} {} {} {} {} {} {} {} {}", name_of(trace.kind(event)),
        name_of(trace.role(event)), trace.name(event.label), event.start_ns, event.duration_ns,
        event.correlation, place(trace, event.track), user_line(trace, event),
        trace.strings[detail.shapes], trace.strings[detail.dtypes], detail.bytes,
        name_of(detail.direction), name_of(detail.host_memory), trace.strings[detail.attributes]));
  }
  for (const Sync& sync : trace.syncs) {
    lines.push_back(fmt::format("sync {} #{} {} {} #{}", name_of(sync.kind), sync.correlation,
                                place(trace, sync.stream), place(trace, sync.awaited_stream),
                                sync.record_correlation));
  }
  std::ranges::sort(lines);
  return lines;
}

inline bool is_sound(const Trace& trace, const MemoryLog& log) {
  const auto is_size = [](int64_t bytes) { return bytes >= 0 && bytes < kMemoryLimitBytes; };
  const auto is_sound_owner = [&](const MemoryOwner& owner) {
    return owner.line < log.lines.size() && is_size(owner.peak_bytes) && is_size(owner.last_bytes);
  };
  const auto is_sound_reading = [&](const MemoryReading& reading) {
    return is_size(reading.least_bytes) && is_size(reading.most_bytes) &&
           is_size(reading.reserved_bytes) && std::ranges::all_of(reading.floors, is_size);
  };
  return is_set(log.process) && index_of(log.process) < trace.processes.id_limit() &&
         is_size(log.peak_bytes) && is_size(log.most_activation_bytes) &&
         (!log.failure || log.failure->line < log.lines.size()) &&
         log.readings.size() <= kMostMemoryReadings &&
         std::ranges::all_of(log.owners, is_sound_owner) &&
         std::ranges::all_of(log.readings, is_sound_reading);
}

/// The first of the model's promises that the trace breaks, or nothing.
inline std::string broken_promise(const Trace& trace) {
  for (size_t id = 0; id < trace.strings.id_limit(); ++id) {
    const std::string_view text = trace.strings[static_cast<StringId>(id)];
    if (valid_utf8(text) != text) return "a string is not UTF-8";
  }
  for (const Event& event : trace.events) {
    if (event.start_ns <= -kTimeLimitNs || event.start_ns >= kTimeLimitNs ||
        event.duration_ns < 0 || event.duration_ns >= kTimeLimitNs) {
      return "a time is out of range";
    }
    if (!is_set(event.track) || index_of(event.track) >= trace.tracks.id_limit() ||
        index_of(event.label) >= trace.labels.id_limit() ||
        index_of(event.stack) >= trace.stacks.id_limit() ||
        index_of(event.detail) >= trace.details.id_limit()) {
      return "an event refers to a missing row";
    }
    if (!is_set(trace.tracks[event.track].process)) return "a track has no process";
  }
  for (const Sync& sync : trace.syncs) {
    if (!is_set(sync.process) || index_of(sync.process) >= trace.processes.id_limit() ||
        index_of(std::max(sync.stream, sync.awaited_stream)) >= trace.tracks.id_limit()) {
      return "a sync refers to a missing row";
    }
  }
  for (const MemoryLog& log : trace.memory) {
    if (!is_sound(trace, log)) return "a log of memory is out of range";
  }
  return "";
}

/// The first event with this name.
inline const Event& event_named(const Trace& trace, std::string_view name) {
  for (const Event& event : trace.events) {
    if (trace.name(event.label) == name) return event;
  }
  throw std::out_of_range(fmt::format("no event is named {}", name));
}

}  // namespace gapscope::test
