#pragma once

#include "base/interval.h"
#include "trace/model/trace.h"
#include "trace/spool/pause_log.h"

namespace gapscope::recorder {

/// Tells which rows fall into the run's pauses, and writes the pauses into the trace.
class PauseFilter {
 public:
  explicit PauseFilter(const std::string& spool_folder) : log_(spool_folder) {}

  /// To be called after the spools have been read, so that it knows of all that concerns them.
  void refresh();

  /// Sorted and disjoint; those to come are among them, and one without an end lasts for ever.
  [[nodiscard]] std::span<const Interval> pauses() const { return pauses_; }

  /// Removes the paused samples and synchronizations, and says of each event whether it stays.
  std::vector<bool> filter(Trace& trace, int64_t now_ns);

  /// Adds the pauses that began before `until_ns` and that the trace lacks. They are events, which
  /// follow all others.
  void describe(int64_t until_ns, Trace& trace) const;

  void forget_before(int64_t time_ns);

 private:
  [[nodiscard]] bool is_paused(Interval range) const;

  spool::PauseLog log_;
  int64_t remembered_from_ns_ = 0;
  std::vector<Interval> pauses_;
  /// The device's work comes after its launch, and stays if that did.
  std::map<ProcessId, int64_t> last_kept_calls_;
};

}  // namespace gapscope::recorder
