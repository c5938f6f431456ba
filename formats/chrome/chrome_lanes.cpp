#include "formats/chrome/chrome_lanes.h"

#include <algorithm>
#include <tuple>

#include "formats/input/numbers.h"

namespace gapscope::formats {
namespace {

/// Above every pid that Linux hands out.
constexpr int64_t kFirstWordNumber = 10'000'000;

template <typename Key>
Key most_counted(const std::map<Key, int64_t>& counts) {
  return std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })
      ->first;
}

template <typename Key>
std::string find_or(const std::map<Key, std::string>& names, const Key& key,
                    const std::string& other) {
  const auto found = names.find(key);
  return found != names.end() ? found->second : other;
}

}  // namespace

int64_t ChromeLanes::number(std::string_view id) {
  if (id.empty()) return 0;
  if (const auto value = parse_integer(id)) return *value;
  if (const auto found = numbers_of_words_.find(id); found != numbers_of_words_.end()) {
    return found->second;
  }
  const int64_t value = kFirstWordNumber + std::ssize(words_);
  words_[value] = builder_.text(id);
  return numbers_of_words_[std::string(id)] = value;
}

TrackId ChromeLanes::lane(const Lane& lane) {
  if (const auto found = lane_ids_.find(lane); found != lane_ids_.end()) return found->second;
  if (lane.device != kUnknown) device_pids_.insert(lane.pid);
  return lane_ids_[lane] = lanes_.add(lane);
}

void ChromeLanes::name_process(int64_t pid, std::string_view name) {
  process_names_[pid] = builder_.text(name);
}

void ChromeLanes::name_thread(int64_t pid, int64_t tid, std::string_view name) {
  thread_names_[{pid, tid}] = builder_.text(name.substr(0, name.find_last_not_of(' ') + 1));
}

std::string ChromeLanes::process_name(int64_t pid) const {
  return find_or(process_names_, pid, find_or(words_, pid, ""));
}

std::string ChromeLanes::thread_name(int64_t pid, int64_t tid) const {
  return find_or(thread_names_, {pid, tid}, find_or(words_, tid, ""));
}

void ChromeLanes::merge_stray_calls(const std::vector<uint32_t>& external_ids) {
  Trace& trace = builder_.trace;
  std::vector<bool> only_calls(lanes_.id_limit(), true);
  for (const Event& event : trace.events) {
    if (trace.kind(event) != EventKind::api) only_calls[index_of(event.track)] = false;
  }
  constexpr size_t kWitnessesPerLane = 1000;
  std::vector<size_t> witness_counts(lanes_.id_limit());
  FlatMap<uint32_t, const Event*> witnesses;
  for (size_t i = 0; i < trace.events.size(); ++i) {
    const size_t lane = index_of(trace.events[i].track);
    if (only_calls[lane] && external_ids[i] != 0 && witness_counts[lane]++ < kWitnessesPerLane) {
      witnesses[external_ids[i]] = &trace.events[i];
    }
  }
  if (witnesses.empty()) return;

  std::map<TrackId, std::map<TrackId, int64_t>> votes;
  for (size_t i = 0; i < trace.events.size(); ++i) {
    const Event& op = trace.events[i];
    const auto found = witnesses.find(external_ids[i]);
    if (found == witnesses.end() || trace.kind(op) > EventKind::op) continue;
    const Event& call = *found->second;
    if (op.start_ns <= call.start_ns && call.end_ns() <= op.end_ns() &&
        lanes_[op.track].pid == lanes_[call.track].pid) {
      ++votes[call.track][op.track];
    }
  }
  FlatMap<TrackId, TrackId> moves;
  for (const auto& [stray, counts] : votes) moves[stray] = most_counted(counts);
  for (Event& event : trace.events) {
    if (const auto found = moves.find(event.track); found != moves.end()) {
      event.track = found->second;
    }
  }
}

std::vector<int64_t> ChromeLanes::owner_pids() const {
  const Trace& trace = builder_.trace;
  std::vector<int64_t> counts(lanes_.id_limit());
  std::vector<bool> only_python(lanes_.id_limit(), true);
  for (const Event& event : trace.events) {
    ++counts[index_of(event.track)];
    if (trace.kind(event) != EventKind::call) only_python[index_of(event.track)] = false;
  }
  // PyTorch writes pid 0 for a Python thread that ran no operator.
  const auto is_ownerless = [&](TrackId id) {
    return lanes_[id].device != kUnknown || (lanes_[id].pid == 0 && only_python[index_of(id)]);
  };
  std::map<int64_t, int64_t> events_by_pid;
  for (const TrackId id : lanes_.ids()) {
    if (!is_ownerless(id) && counts[index_of(id)] > 0) {
      events_by_pid[lanes_[id].pid] += counts[index_of(id)];
    }
  }
  const int64_t busiest_pid = events_by_pid.empty() ? 0 : most_counted(events_by_pid);
  std::vector<int64_t> owners(lanes_.id_limit());
  for (const TrackId id : lanes_.ids()) {
    owners[index_of(id)] = is_ownerless(id) ? busiest_pid : lanes_[id].pid;
  }
  if (events_by_pid.size() > 1) assign_streams_by_launch(owners);
  return owners;
}

void ChromeLanes::assign_streams_by_launch(std::vector<int64_t>& owners) const {
  const Trace& trace = builder_.trace;
  std::vector<const Event*> calls;
  for (const Event& event : trace.events) {
    if (trace.kind(event) == EventKind::api && event.correlation != 0) calls.push_back(&event);
  }
  const auto key = [](const Event* event) {
    return std::pair(event->correlation, event->start_ns);
  };
  std::ranges::sort(calls, {}, key);
  // Processes reuse each other's ids, so each device event votes for the last call before it.
  std::map<TrackId, std::map<int64_t, int64_t>> votes;
  for (const Event& event : trace.events) {
    if (!runs_on_device(trace.kind(event))) continue;
    const auto after = std::ranges::upper_bound(calls, key(&event), {}, key);
    if (after != calls.begin() && (*std::prev(after))->correlation == event.correlation) {
      ++votes[event.track][lanes_[(*std::prev(after))->track].pid];
    }
  }
  for (const auto& [stream, counts] : votes) owners[index_of(stream)] = most_counted(counts);
}

void ChromeLanes::settle() {
  Trace& trace = builder_.trace;
  const std::vector<int64_t> owners = owner_pids();
  std::vector<bool> used(lanes_.id_limit());
  for (const Event& event : trace.events) used[index_of(event.track)] = true;
  for (const Sync& sync : trace.syncs) {
    used[index_of(sync.stream)] = used[index_of(sync.awaited_stream)] = true;
  }

  // Sorted, so that ids do not depend on the order of the events.
  std::vector<TrackId> ids = lanes_.ids();
  std::ranges::sort(ids, {}, [&](TrackId id) {
    return std::tuple(owners[index_of(id)], lanes_[id].device, lanes_[id].tid, lanes_[id].pid);
  });
  std::map<int64_t, ProcessId> processes;
  const auto process_of = [&](TrackId id) {
    const int64_t pid = owners[index_of(id)];
    ProcessId& process = processes[pid];
    if (!is_set(process)) process = trace.processes.add({.pid = pid, .command = process_name(pid)});
    return process;
  };
  std::vector<TrackId> tracks(lanes_.id_limit());
  for (const TrackId id : ids) {
    if (!used[index_of(id)]) continue;
    const Lane& lane = lanes_[id];
    const bool is_stream = lane.device != kUnknown;
    tracks[index_of(id)] =
        trace.tracks.add({process_of(id), is_stream ? TrackKind::stream : TrackKind::thread,
                          lane.tid, lane.device, is_stream ? "" : thread_name(lane.pid, lane.tid)});
  }
  for (Event& event : trace.events) event.track = tracks[index_of(event.track)];

  // Until now a sync's `process` is a lane of its device, and only a stream with work has an owner.
  std::map<int64_t, ProcessId> device_owners;
  for (const Event& event : trace.events) {
    const Track& track = trace.tracks[event.track];
    if (track.kind == TrackKind::stream) device_owners.try_emplace(track.device, track.process);
  }
  for (Sync& sync : trace.syncs) {
    const auto lane = static_cast<TrackId>(sync.process);
    const auto owner = device_owners.find(lanes_[lane].device);
    sync.process = owner != device_owners.end() ? owner->second : process_of(lane);
    sync.stream = tracks[index_of(sync.stream)];
    sync.awaited_stream = tracks[index_of(sync.awaited_stream)];
  }
}

}  // namespace gapscope::formats
