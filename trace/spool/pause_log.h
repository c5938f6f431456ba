// When a run is not to be recorded: a file in its spool folder, to which anyone may append.
//
// It alone decides what the trace leaves out. The collector follows it only to save the cost, and
// goes on writing marks, so that one that notices late can never hide the bound of a step.
#pragma once

#include <algorithm>
#include <vector>

#include "trace/spool/host.h"

namespace gapscope::inline trace::spool {

/// Collectors wake this long before a pause ends, where they can know of its end.
constexpr int64_t kWakingNs = 100 * kMillisecondNs;

class PauseLog {
 public:
  /// `begin` and `end` are those of --delay and --duration, which `resume` does not override.
  /// Blocks are counted apart from `pause`. `resume` ends them too, as their process may have died.
  enum class Action : int64_t { pause, resume, enter_block, leave_block, begin, end };
  struct Entry {
    int64_t time_ns;
    Action action;
  };

  explicit PauseLog(const std::string& folder) : path_(folder + "/pauses") {
    switches_.reserve(kUsualSwitches);
  }

  [[nodiscard]] bool append(Entry entry) const {
    const int file = open(path_.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    const bool written = file >= 0 && write(file, &entry, sizeof(entry)) == sizeof(entry);
    if (file >= 0) close(file);
    return written;
  }

  /// Takes in what has been appended since the last call.
  void read() {
    const int file = open(path_.c_str(), O_RDONLY | O_CLOEXEC);
    if (file < 0) return;
    for (Entry entry{}; pread(file, &entry, sizeof(entry), read_bytes_) == sizeof(entry);) {
      read_bytes_ += sizeof(entry);
      if (entry.action == Action::begin) begin_ns_ = entry.time_ns;
      if (entry.action == Action::end) end_ns_ = entry.time_ns;
      if (entry.action < Action::begin) insert(entry);
    }
    close(file);
  }

  [[nodiscard]] bool is_scheduled(int64_t time_ns) const {
    return time_ns >= begin_ns_ && time_ns < end_ns_;
  }

  [[nodiscard]] bool is_paused(int64_t time_ns) const {
    const State state = state_before(first_after(time_ns));
    return !is_scheduled(time_ns) || state.is_switched_off || state.open_blocks > 0;
  }

  /// The first later time at which `is_paused` may change, or INT64_MAX.
  [[nodiscard]] int64_t next_change_ns(int64_t time_ns) const {
    const auto next = first_after(time_ns);
    int64_t next_ns = next != switches_.end() ? next->time_ns : INT64_MAX;
    for (const int64_t edge_ns : {begin_ns_, end_ns_}) {
      if (edge_ns > time_ns) next_ns = std::min(next_ns, edge_ns);
    }
    return next_ns;
  }

  /// Keeps only what is needed to answer for that time and later ones.
  void forget_before(int64_t time_ns) {
    const auto next = first_after(time_ns);
    first_state_ = state_before(next);
    switches_.erase(switches_.begin(), next);
  }

 private:
  /// So that the collector's thread, which reads the log, seldom has to allocate.
  static constexpr size_t kUsualSwitches = 64;

  struct State {
    bool is_switched_off = false;
    int64_t open_blocks = 0;
  };
  struct Switch : Entry {
    State after;
  };
  using Position = std::vector<Switch>::const_iterator;

  [[nodiscard]] Position first_after(int64_t time_ns) const {
    return std::ranges::upper_bound(switches_, time_ns, {}, &Entry::time_ns);
  }

  [[nodiscard]] State state_before(Position next) const {
    return next == switches_.begin() ? first_state_ : std::prev(next)->after;
  }

  void insert(Entry entry) {
    auto each = switches_.insert(first_after(entry.time_ns), {entry, {}});
    for (State state = state_before(each); each != switches_.end(); ++each) {
      if (each->action == Action::pause) state.is_switched_off = true;
      if (each->action == Action::resume) state = {};
      if (each->action == Action::enter_block) ++state.open_blocks;
      if (each->action == Action::leave_block && state.open_blocks > 0) --state.open_blocks;
      each->after = state;
    }
  }

  std::string path_;
  off_t read_bytes_ = 0;
  int64_t begin_ns_ = 0;
  int64_t end_ns_ = INT64_MAX;
  State first_state_;
  std::vector<Switch> switches_;  // by time
};

}  // namespace gapscope::inline trace::spool
