// Keeps a trace within its size, and free of what happened while the run was paused.
//
// Rows are stored until the file nears --max-size, `ulimit -f` or the end of the disk. From then on
// they are analysed a few seconds at a time, and only the sum of those reports is stored.
//
//   run:    |-- events --|  paused  |-- events --|-- events, after the trace is full --|
//   trace:  |-- rows ----|  a pause |-- rows ----|-- one summary ----------------------|
#pragma once

#include <deque>

#include "recorder/output/trace_file.h"
#include "recorder/retention/pause_filter.h"
#include "recorder/retention/thinner.h"

namespace gapscope::recorder {

/// Decides what becomes of decoded rows: they are stored, summarised once the trace is full, or
/// dropped if the run was paused.
class Retention {
 public:
  /// `trace` is the description of the file at `output`.
  Retention(const std::filesystem::path& output, const std::string& spool_folder, Trace& trace);

  /// What the next event's position is to the tensor edges that come with it.
  [[nodiscard]] int64_t next_position() const { return next_position_; }

  /// Leaves in the trace only the rows that are to be written.
  void filter_rows(int64_t now_ns);

  /// Throws InputError, and may then be called again.
  void write();

  /// For when `write` keeps failing: what only the summary holds is left in the spool folder, for
  /// whoever finishes the trace. Rows that were not written are still in their spools.
  void leave_summary(int64_t read_until_ns);

  /// To be called after `write`. What was recorded before `read_until_ns` has all been decoded.
  void summarise(int64_t read_until_ns, bool is_last_call);

  [[nodiscard]] TraceFile& file() { return file_; }

 private:
  /// From that position on, events are this far before it in the file, or with none, not in it.
  struct Shift {
    int64_t from;
    std::optional<int64_t> by;
  };

  void thin_if_full(const std::vector<bool>& stays);
  void remove_events(const std::vector<bool>& stays);
  [[nodiscard]] int64_t stored_position(int64_t position) const;

  Trace* trace_;
  std::filesystem::path left_summary_;
  TraceFile file_;
  PauseFilter pauses_;
  bool is_attached_;
  std::optional<Thinner> thinner_;
  int64_t next_position_;
  int64_t stored_events_;
  int64_t stored_until_ns_ = 0;
  std::deque<Shift> shifts_;
};

}  // namespace gapscope::recorder
