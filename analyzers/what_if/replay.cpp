#include "analyzers/what_if/replay.h"

#include "analyzers/ledger/hidden_cost.h"
#include "base/numbers.h"

namespace gapscope::analyzers {
namespace {

constexpr size_t kMostWork = 50'000;
/// Work that starts within this many launch latencies of another's end was waiting for it.
constexpr int64_t kHandoverLatencies = 4;
constexpr int64_t kClockSlackNs = 5 * kMicrosecondNs;
/// Between two queued kernels, where a stream never had any.
constexpr double kUsualGapNs = 1500;

Interval replayed_range(const Rank& rank) {
  const auto ended = rank.graph.ending_in(rank.steady);
  if (ended.size() <= kMostWork) return rank.steps.steady;
  const auto middle = ended.subspan((ended.size() - kMostWork) / 2, kMostWork);
  const Interval range =
      Interval{rank.graph[middle.front()].at.end_ns, rank.graph[middle.back()].at.end_ns}.within(
          rank.steps.steady);
  Interval whole_steps = kNoInterval;
  for (const Interval step : overlapping(rank.steps.known, range)) {
    if (step.within(range) == step) whole_steps.cover(step);
  }
  return 2 * whole_steps.duration_ns() > range.duration_ns() ? whole_steps : range;
}

struct Mean {
  double sum = 0;
  double count = 0;
  void add(int64_t value) {
    sum += static_cast<double>(value);
    ++count;
  }
  [[nodiscard]] double or_else(double usual) const { return count > 0 ? sum / count : usual; }
};

}  // namespace

class Replay::Builder {
 public:
  Builder(const Rank& rank, Replay& out)
      : rank_(&rank),
        timeline_(&rank.timeline),
        graph_(&rank.graph),
        out_(&out),
        latency_ns_(rank.graph.launch_latency_ns()),
        now_ns_(out.on_host_.start_ns) {
    for (const BlockingCall& blocked : rank.blocking) {
      if (out.on_host_.holds((*timeline_)[blocked.call].start_ns))
        released_by_[blocked.call] = blocked.released_by;
    }
    find_submissions();
    find_waits();
    std::ranges::stable_sort(moments_, {}, [&](const Moment& moment) {
      const bool waits = moment.work == kNoWork;
      return std::tuple(moment.time_ns, waits, waits ? 0 : (*graph_)[moment.work].at.start_ns);
    });
    for (const Moment& moment : moments_) moment.work != kNoWork ? submit(moment) : wait(moment);
    act({host_end_ns()}, {});
    set_latencies();
    out.host_ = HostWork(rank, stretches_);
  }

 private:
  /// In the recording, a call submits work, or with kNoWork begins to wait.
  struct Moment {
    int64_t time_ns = 0;
    EventIndex call = kNoEvent;
    WorkIndex work = kNoWork;
  };
  /// How a task started in the recording.
  struct Start {
    int64_t delay_ns;
    /// How long before it was ready to run it had been submitted.
    int64_t queued_ns;
  };

  [[nodiscard]] double relative(int64_t time_ns) const {
    return static_cast<double>(time_ns - out_->on_host_.start_ns);
  }

  /// A run without steps lasts until its device work ends, which the host need not have seen.
  [[nodiscard]] int64_t host_end_ns() const {
    const Interval range = out_->on_host_;
    if (rank_->steps.source != StepSource::whole_run || range != rank_->steps.steady)
      return range.end_ns;
    int64_t end_ns = range.start_ns;
    for (const TrackId thread : timeline_->threads(rank_->steps.process)) {
      for (const EventIndex event : timeline_->starting_in(thread, range))
        end_ns = std::max(end_ns, (*timeline_)[event].end_ns());
      if (!timeline_->samples(thread).empty())
        end_ns = std::max(end_ns, timeline_->samples(thread).back().time_ns);
    }
    return std::min(end_ns, range.end_ns);
  }

  /// A call that is still running when its work starts has handed it over at some point before.
  [[nodiscard]] int64_t handed_over_ns(WorkIndex index) const {
    const Work& work = (*graph_)[index];
    if (work.launch == kNoEvent) return out_->on_host_.start_ns;
    const Interval call = timeline_->interval(work.launch);
    if (call.end_ns <= work.at.start_ns) return call.end_ns;
    const auto release = released_by_.find(work.launch);
    const bool was_queued =
        (release != released_by_.end() && release->second == index) ||
        (work.previous != kNoWork &&
         work.at.start_ns - (*graph_)[work.previous].at.end_ns <= 2 * latency_ns_);
    return was_queued ? call.start_ns : std::max(call.start_ns, work.at.start_ns - latency_ns_);
  }

  void find_submissions() {
    const auto ended = graph_->ending_in({out_->with_device_.start_ns, out_->with_device_.end_ns});
    std::vector<WorkIndex> in_stream_order(ended.begin(), ended.end());
    std::ranges::sort(in_stream_order);
    for (const WorkIndex index : in_stream_order) {
      const Work& work = (*graph_)[index];
      if (work.launch != kNoEvent && !out_->on_host_.holds((*timeline_)[work.launch].start_ns))
        continue;
      int64_t time_ns = std::min(handed_over_ns(index), out_->on_host_.end_ns);
      if (!moments_.empty() && moments_.back().work == work.previous)
        time_ns = std::max(time_ns, moments_.back().time_ns);
      moments_.push_back({time_ns, work.launch, index});
    }
  }

  /// A synchronization that found nothing to wait for may well find something after an edit.
  void find_waits() {
    for (const TrackId thread : timeline_->threads(rank_->steps.process)) {
      for (const EventIndex call : timeline_->starting_in(thread, out_->on_host_)) {
        const Label& label = timeline_->label(call);
        const bool waits = label.role == Role::synchronize ||
                           (label.kind == EventKind::api && released_by_.contains(call));
        const int64_t start_ns = (*timeline_)[call].start_ns;
        if (waits && rank_->lane.thread_at(start_ns) == thread)
          moments_.push_back({start_ns, call});
      }
    }
  }

  void act(const Moment& moment, Action action) {
    const Interval at{now_ns_, std::max(now_ns_, moment.time_ns)};
    stretches_.push_back({at, last_call_, moment.call});
    action.host_ns = static_cast<double>(at.duration_ns());
    out_->actions_.push_back(action);
    now_ns_ = at.end_ns;
    last_call_ = moment.call;
  }

  [[nodiscard]] uint32_t task_of(WorkIndex work) const {
    const auto found = tasks_.find(work);
    return found != tasks_.end() ? found->second : kNone;
  }

  void submit(const Moment& moment) {
    const Work& work = (*graph_)[moment.work];
    Task task{.work = moment.work, .duration_ns = static_cast<double>(work.at.duration_ns())};
    int64_t ready_ns = moment.time_ns;
    const auto follow = [&](size_t slot, WorkIndex other) {
      if (other == kNoWork) return;
      const int64_t end_ns = (*graph_)[other].at.end_ns;
      ready_ns = std::max(ready_ns, end_ns);
      task.after.at(slot) = task_of(other);
      if (task.after.at(slot) == kNone)
        task.not_before_ns = std::max(task.not_before_ns, relative(end_ns));
    };
    follow(0, work.previous);
    follow(1, work.awaited);
    if (work.at.start_ns - ready_ns > 2 * latency_ns_) {
      const auto ended = graph_->ending_in(
          {std::max(ready_ns, work.at.start_ns - kHandoverLatencies * latency_ns_),
           work.at.start_ns});
      if (!ended.empty() && task_of(ended.back()) != kNone) follow(2, ended.back());
    }
    const auto index = static_cast<uint32_t>(out_->tasks_.size());
    tasks_[moment.work] = index;
    last_on_stream_[(*timeline_)[work.event].track] = moment.work;
    starts_.push_back({work.at.start_ns - ready_ns, ready_ns - moment.time_ns});
    out_->tasks_.push_back(task);
    // Another thread may submit while the stepping one waits.
    act(moment, {.task = index,
                 .offset_ns = static_cast<double>(std::min<int64_t>(0, moment.time_ns - now_ns_))});
  }

  void wait_for(const Moment& moment, WorkIndex work) {
    const int64_t end_ns = (*graph_)[work].at.end_ns;
    const int64_t released_ns = std::min(end_ns, (*timeline_)[moment.call].end_ns());
    const uint32_t task = task_of(work);
    act(moment, {.task = task,
                 .waiting_call = moment.call,
                 .offset_ns = task != kNone ? static_cast<double>(released_ns - end_ns)
                                            : relative(released_ns)});
    now_ns_ = std::clamp(released_ns, now_ns_, std::max(now_ns_, out_->on_host_.end_ns));
  }

  void wait(const Moment& moment) {
    const auto release = released_by_.find(moment.call);
    if (release != released_by_.end()) wait_for(moment, release->second);
    if (timeline_->label(moment.call).role != Role::synchronize) return;
    const Sync* sync = graph_->sync_of(moment.call);
    TrackId named{};
    if (sync != nullptr && sync->kind == SyncKind::stream) named = sync->stream;
    if (sync != nullptr && sync->kind == SyncKind::event) named = sync->awaited_stream;
    if (!last_on_stream_.contains(named)) named = {};
    for (const auto& [stream, work] : last_on_stream_) {
      const bool had_ended =
          (*graph_)[work].at.end_ns <= (*timeline_)[moment.call].end_ns() + kClockSlackNs;
      if (had_ended && (!is_set(named) || stream == named)) wait_for(moment, work);
    }
  }

  /// The nodes of a graph follow each other sooner than launched kernels do.
  [[nodiscard]] std::pair<TrackId, bool> queue_of(const Task& task) const {
    const Work& work = (*graph_)[task.work];
    return {(*timeline_)[work.event].track,
            work.launch != kNoEvent && timeline_->label(work.launch).role == Role::graph_launch};
  }

  void set_latencies() {
    std::map<std::pair<TrackId, bool>, std::pair<Mean, Mean>> means;
    for (size_t i = 0; i < starts_.size(); ++i) {
      if (starts_[i].delay_ns > 2 * latency_ns_) continue;
      auto& [gap, latency] = means[queue_of(out_->tasks_[i])];
      if (starts_[i].queued_ns >= latency_ns_) gap.add(starts_[i].delay_ns);
      if (starts_[i].queued_ns == 0) latency.add(starts_[i].delay_ns);
    }
    for (size_t i = 0; i < starts_.size(); ++i) {
      Task& task = out_->tasks_[i];
      const auto& [gap, latency] = means[queue_of(task)];
      task.gap_ns = gap.or_else(kUsualGapNs);
      task.latency_ns = latency.or_else(static_cast<double>(latency_ns_));
      if (starts_[i].delay_ns > 2 * latency_ns_) {
        task.stall_ns = static_cast<double>(starts_[i].delay_ns) -
                        (starts_[i].queued_ns > 0 ? task.gap_ns : task.latency_ns);
      }
    }
  }

  const Rank* rank_;
  const Timeline* timeline_;
  const DeviceGraph* graph_;
  Replay* out_;
  int64_t latency_ns_;
  int64_t now_ns_;
  EventIndex last_call_ = kNoEvent;
  FlatMap<EventIndex, WorkIndex> released_by_;
  FlatMap<WorkIndex, uint32_t> tasks_;
  std::map<TrackId, WorkIndex> last_on_stream_;
  std::vector<Moment> moments_;
  std::vector<Start> starts_;  // for each task
  std::vector<BetweenCalls> stretches_;
};

Replay::Replay(const Rank& rank)
    : on_host_(replayed_range(rank)),
      with_device_(on_host_ == rank.steps.steady ? rank.steady : rank.with_device_work(on_host_)) {
  const Builder builder(rank, *this);
  if (rank.steps.recording_ns() > 0)
    take_out_hidden_cost(ratio(rank.steps.recording_ns(), rank.steady_ns()));
}

void Replay::take_out_hidden_cost(double share_of_time) {
  constexpr int kHalvings = 8;
  const double wanted_ns = duration_ns({}, false).expected * (1 - share_of_time);
  const HostWork recorded = host_;
  const auto duration_with = [&](double share) {
    host_ = recorded.with_hidden_cost(share);
    return duration_ns({}).expected;
  };
  // Where the host is not what the steps wait for, the difference is not its overhead's.
  const double reachable_ns = duration_with(kMostHiddenCost);
  const double aim_ns = std::max(wanted_ns, reachable_ns * 1.01);
  double low = 0;
  double high = kMostHiddenCost;
  for (int halving = 0; halving < kHalvings; ++halving) {
    const double middle = (low + high) / 2;
    (duration_with(middle) > aim_ns ? low : high) = middle;
  }
  host_ = recorded.with_hidden_cost(low);
}

std::vector<WorkIndex> Replay::work() const {
  std::vector<WorkIndex> all;
  all.reserve(tasks_.size());
  for (const Task& task : tasks_) all.push_back(task.work);
  return all;
}

Estimate Replay::duration_ns(const Fix& fix, bool without_profiler) const {
  const std::vector<Estimate> host_saved_ns = host_.saved_ns(fix, without_profiler);
  std::vector<WorkSaving> savings(tasks_.size());
  for (size_t i = 0; fix.work && i < tasks_.size(); ++i) savings[i] = fix.work(tasks_[i].work);
  // The steps begin when the device has finished the ones before.
  const auto begin_ns = static_cast<double>(with_device_.start_ns - on_host_.start_ns);

  Estimate duration;
  std::vector<double> end_ns(tasks_.size());
  for (const auto level : kEstimateLevels) {
    double host_ns = 0;
    double device_ns = begin_ns;
    for (size_t i = 0; i < actions_.size(); ++i) {
      const Action& action = actions_[i];
      host_ns += std::max(0.0, action.host_ns - host_saved_ns[i].*level);
      if (action.waiting_call != kNoEvent) {
        if (fix.unblocks && fix.unblocks(action.waiting_call)) continue;
        host_ns =
            std::max(host_ns, action.offset_ns + (action.task != kNone ? end_ns[action.task] : 0));
      } else if (action.task != kNone) {
        const Task& task = tasks_[action.task];
        const WorkSaving& saving = savings[action.task];
        double ready_ns = task.not_before_ns;
        for (const uint32_t other : task.after) {
          if (other != kNone) ready_ns = std::max(ready_ns, end_ns[other]);
        }
        const double start_ns = std::max(ready_ns + task.gap_ns * (1 - saving.gap.*level),
                                         host_ns + action.offset_ns + task.latency_ns);
        end_ns[action.task] =
            start_ns + task.stall_ns + task.duration_ns * (1 - saving.duration.*level);
        device_ns = std::max(device_ns, end_ns[action.task]);
      }
    }
    duration.*level = std::max(host_ns, device_ns) - begin_ns;
  }
  return duration;
}

}  // namespace gapscope::analyzers
