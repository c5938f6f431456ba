#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "formats/events/builder.h"

namespace gapscope::formats {

/// The rows of a Chrome trace. What a row is (a thread, a stream, a repeat of other rows) and whose
/// shows only at the end of the file, so until `settle` the ids in events and syncs are of lanes.
class ChromeLanes {
 public:
  struct Lane {
    int64_t pid = 0;
    int64_t tid = 0;            // for a stream, its id
    int64_t device = kUnknown;  // set for streams
    bool operator==(const Lane&) const = default;
  };

  explicit ChromeLanes(TraceBuilder& builder) : builder_(builder) {}

  /// A pid or tid as a number; one that is a word gets a number of its own.
  int64_t number(std::string_view id);
  TrackId lane(const Lane& lane);
  const Lane& operator[](TrackId id) const { return lanes_[id]; }

  [[nodiscard]] bool is_device(int64_t pid) const { return device_pids_.contains(pid); }

  void name_process(int64_t pid, std::string_view name);
  void name_thread(int64_t pid, int64_t tid, std::string_view name);
  [[nodiscard]] std::string process_name(int64_t pid) const;
  [[nodiscard]] std::string thread_name(int64_t pid, int64_t tid) const;

  /// Moves the runtime calls of a lane without operators to the thread that made them, where the
  /// id that each shares with an operator around it proves which. `external_ids` is by event.
  void merge_stray_calls(const std::vector<uint32_t>& external_ids);

  /// Creates the processes and tracks, and points events and syncs at them.
  void settle();

 private:
  [[nodiscard]] std::vector<int64_t> owner_pids() const;
  void assign_streams_by_launch(std::vector<int64_t>& owners) const;

  TraceBuilder& builder_;
  Table<TrackId, Lane> lanes_;
  FlatMap<Lane, TrackId> lane_ids_;
  std::set<int64_t> device_pids_;
  std::map<std::string, int64_t, std::less<>> numbers_of_words_;
  std::map<int64_t, std::string> words_;
  std::map<int64_t, std::string> process_names_;
  std::map<std::pair<int64_t, int64_t>, std::string> thread_names_;
};

}  // namespace gapscope::formats
