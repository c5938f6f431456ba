// Makes a device's timeline of what was seen of XLA's CPU executor, which runs programs in order.
//
// Inside a kernel window a run's kernels are known. Any other run becomes one kernel: it starts
// when it was handed over or the run before it ended, and it ends between the last time that its
// results were seen unfinished and the first time that they were seen finished. Where a wait ended
// with it, that is exact; runs with no sighting between them share their time as their usual
// lengths do.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <span>

#include "trace/model/trace.h"
#include "trace/spool/xla_records.h"

namespace gapscope::recorder {

class ExecutorTimeline {
 public:
  /// A program as the host called it.
  struct Call {
    std::string program;  // a name from `comparable_name`; empty for an upload
    LabelId whole_label{};
    TrackId thread{};
    int64_t estimated_ns = 0;
  };

  /// The kernels of one run, by start; or, with no program, one copy from the host.
  struct Observed {
    std::string program;
    std::vector<Event> work;
  };

  ExecutorTimeline(Trace& trace, ProcessId process) : trace_(&trace), process_(process) {}

  void add_run(const spool::XlaRunRecord& record, Call call);
  void add_progress(const spool::XlaProgressRecord& record);

  void open_window(int64_t time_ns);
  /// `observed` is in order of starts.
  void close_window(int64_t time_ns, std::vector<Observed> observed);

  void finish(int64_t end_ns);

 private:
  static constexpr int64_t kNever = kTimeLimitNs;
  using Key = std::pair<LabelId, uint64_t>;

  struct Run {
    spool::XlaRunRecord record;
    Call call;
    int64_t earliest_end_ns = 0;
    int64_t latest_end_ns = kNever;
    bool ends_at_latest = false;
    bool was_sighted = false;  // nothing learnt later can move it or those before it
    std::vector<Event> copies;
    std::vector<Event> kernels;
    // Whether the window saw the run's first kernel, and its last.
    bool start_is_known = false;
    bool end_is_known = false;

    [[nodiscard]] Key key() const { return {call.whole_label, record.signature}; }
  };

  struct Placement {
    int64_t copied_ns;
    int64_t start_ns;
    int64_t end_ns;
  };

  void sight(size_t index, int64_t time_ns, bool is_exact);
  void sight_nearest(int64_t time_ns);
  /// Where the run lies if the executor is free at `free_ns`, and all takes `scale` times as long
  /// as usual.
  [[nodiscard]] Placement place(const Run& run, int64_t free_ns, double scale) const;
  [[nodiscard]] double scale_to_fit(size_t count) const;

  void match_copy(const Event& copy);
  size_t match_kernels(Observed& observed, size_t first_candidate, bool is_first);
  void learn_from_window(int64_t closed_ns);

  void settle_sighted();
  void leave_out_handover(const Run& run, Placement& placed) const;
  void settle(size_t count);
  void emit(Run& run, std::optional<Placement> placed);
  TrackId stream(int64_t number, std::string_view name);
  TrackId lane_for(const Event& kernel);

  Trace* trace_;
  ProcessId process_;
  std::deque<Run> queued_;
  /// Runs that finished inside their call. They matter only if a window saw their kernels.
  std::deque<Run> immediate_;
  std::optional<int64_t> window_opened_ns_;
  int64_t free_ns_ = 0;
  int64_t last_correlation_ = 0;

  // What has been measured.
  std::map<Key, int64_t> usual_ns_;
  std::map<Key, int64_t> kernels_ns_;  // in kernel windows alone
  std::map<Key, int64_t> usual_copy_ns_;
  int64_t wake_up_ns_ = 20'000;

  std::map<int64_t, TrackId> streams_;
  std::vector<int64_t> lanes_free_ns_;
};

/// XLA keeps only some of the characters of a function's name, and puts "jit_" before it.
std::string comparable_name(std::string_view name);

}  // namespace gapscope::recorder
