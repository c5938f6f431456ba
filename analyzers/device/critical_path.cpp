#include "analyzers/device/critical_path.h"

#include "trace/model/cpu_executor.h"

namespace gapscope::analyzers {
namespace {

/// Work that starts within this many launch latencies of another's end was waiting for it.
constexpr int64_t kHandoverLatencies = 4;

class Walk {
 public:
  Walk(const Rank& rank, Interval range, const PathVisitor& visit)
      : rank_(&rank),
        graph_(&rank.graph),
        visit_(&visit),
        start_ns_(range.start_ns),
        now_ns_(range.end_ns) {
    const auto end_of = [&](const BlockingCall& b) { return rank.timeline[b.call].end_ns(); };
    calls_left_ = static_cast<size_t>(std::ranges::upper_bound(rank.blocking, now_ns_, {}, end_of) -
                                      rank.blocking.begin());
    exposures_left_ = static_cast<size_t>(
        std::ranges::upper_bound(rank.exposed, now_ns_, {}, &Exposure::until_ns) -
        rank.exposed.begin());
  }

  // Every step moves to work that starts earlier or stands earlier on its stream, or uses up a
  // blocking call or an exposure, so the walk ends even on times that contradict each other.
  void run(WorkIndex work) {
    while (now_ns_ > start_ns_) work = work == kNoWork ? cross_host() : cross_work(work);
  }

 private:
  void go_back_to(int64_t time_ns, WorkIndex work, Activity activity) {
    time_ns = std::max(time_ns, start_ns_);
    if (time_ns >= now_ns_) return;
    (*visit_)({{time_ns, now_ns_}, work, activity});
    now_ns_ = time_ns;
  }

  /// The latest blocking call on the host's lane whose wait was over by now.
  std::optional<Exposure> last_release() {
    for (; calls_left_ > 0; --calls_left_) {
      const BlockingCall& blocked = rank_->blocking[calls_left_ - 1];
      const Event& call = rank_->timeline[blocked.call];
      if (call.end_ns() <= start_ns_) break;
      const int64_t released_ns = std::min((*graph_)[blocked.released_by].at.end_ns, call.end_ns());
      if (released_ns <= now_ns_ && rank_->lane.thread_at(call.start_ns) == call.track) {
        return Exposure{released_ns, blocked.released_by};
      }
    }
    return {};
  }

  WorkIndex cross_host() {
    while (exposures_left_ > 0 && rank_->exposed[exposures_left_ - 1].until_ns > now_ns_)
      --exposures_left_;
    Exposure back_to{start_ns_, kNoWork};
    const std::optional<Exposure> release = last_release();
    if (exposures_left_ > 0 &&
        (!release || rank_->exposed[exposures_left_ - 1].until_ns > release->until_ns)) {
      back_to = rank_->exposed[--exposures_left_];
    } else if (release) {
      --calls_left_;
      back_to = *release;
    }
    go_back_to(back_to.until_ns, kNoWork, Activity::unknown);
    return back_to.work;
  }

  /// When the host had handed the work over. A call still running at its start did so at some
  /// point.
  [[nodiscard]] int64_t launched_ns(const Work& work) const {
    if (work.launch == kNoEvent) return INT64_MIN;
    const Event& call = rank_->timeline[work.launch];
    return call.end_ns() <= work.at.start_ns ? call.end_ns()
                                             : std::min(call.start_ns, work.at.start_ns);
  }

  [[nodiscard]] bool is_on_cpu(const Work& work) const {
    return is_cpu_executor(rank_->timeline.trace().tracks[rank_->timeline[work.event].track]);
  }

  /// Most traces do not record event waits. Work that stood idle and then started right after other
  /// work ended, on any stream, is taken to have waited for it.
  [[nodiscard]] WorkIndex inferred_wait(const Work& work, int64_t ready_ns) const {
    const int64_t earliest_ns =
        is_on_cpu(work) ? ready_ns
                        : work.at.start_ns - kHandoverLatencies * graph_->launch_latency_ns();
    const auto ended = graph_->ending_in({std::max(ready_ns, earliest_ns), work.at.start_ns});
    return !ended.empty() && (*graph_)[ended.back()].at.start_ns < work.at.start_ns ? ended.back()
                                                                                    : kNoWork;
  }

  WorkIndex cross_work(WorkIndex index) {
    const Work& work = (*graph_)[index];
    go_back_to(work.at.start_ns, index, activity_of_work(rank_->timeline.label(work.event)));

    WorkIndex cause = kNoWork;
    int64_t ready_ns = launched_ns(work);
    const auto consider = [&](WorkIndex other) {
      if (other == kNoWork || (*graph_)[other].at.end_ns < ready_ns) return;
      cause = other;
      ready_ns = (*graph_)[other].at.end_ns;
    };
    consider(work.previous);
    consider(work.awaited);
    const int64_t latency_ns = graph_->launch_latency_ns();
    if (ready_ns < work.at.start_ns - 2 * latency_ns) consider(inferred_wait(work, ready_ns));

    if (cause == kNoWork && work.launch != kNoEvent) {
      ready_ns = std::min(rank_->timeline[work.launch].end_ns(), work.at.start_ns);
    }
    // With neither a launch nor earlier work, all before is beyond the trace's knowledge.
    const int64_t usual_ns = ready_ns == INT64_MIN ? 0 : 2 * latency_ns;
    // Between kernels, an executor on the CPU is itself at work: waking threads, and allocating.
    go_back_to(ready_ns + usual_ns, index,
               is_on_cpu(work) ? Activity::launch : Activity::device_gap);
    go_back_to(ready_ns, index, cause == kNoWork ? Activity::launch : Activity::kernel_gap);
    return cause;
  }

  const Rank* rank_;
  const DeviceGraph* graph_;
  const PathVisitor* visit_;
  int64_t start_ns_;
  int64_t now_ns_;
  size_t calls_left_ = 0;
  size_t exposures_left_ = 0;
};

}  // namespace

void walk_critical_path(const Rank& rank, Interval range, WorkIndex last,
                        const PathVisitor& visit) {
  Walk(rank, range, visit).run(last);
}

void walk_steady_path(const Rank& rank, const PathVisitor& visit) {
  const auto at_the_end = rank.graph.ending_in({rank.steady.end_ns - 1, rank.steady.end_ns});
  walk_critical_path(rank, rank.steady, at_the_end.empty() ? kNoWork : at_the_end.back(), visit);
}

Activity activity_of_work(const Label& label) {
  if (label.kind == EventKind::copy) return Activity::copy;
  return label.role == Role::communication ? Activity::communication : Activity::kernel;
}

}  // namespace gapscope::analyzers
