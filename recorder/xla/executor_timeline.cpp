#include "recorder/xla/executor_timeline.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "trace/model/cpu_executor.h"

namespace gapscope::recorder {
namespace {

using State = spool::XlaProgressRecord::State;

/// XLA makes a caller wait rather than queue more runs than this.
constexpr size_t kMostQueuedRuns = 32;
constexpr size_t kMostHeldRuns = 256;
constexpr size_t kMostRememberedLengths = size_t{1} << 16U;
/// A caller that was off its core for this long was waiting for the executor.
constexpr int64_t kBlockedNs = 50'000;
constexpr int64_t kClockSlackNs = 5'000;
constexpr int64_t kCopiedBytesPerNs = 4;
constexpr int64_t kLeastDeferredCopyBytes = 100 << 10;
/// Apart from the numbers that CUPTI gives in the same process.
constexpr int64_t kFirstCorrelation = int64_t{1} << 48U;

// Streams below these are lanes for kernels that overlap.
constexpr int64_t kCopyStream = 1000;
constexpr int64_t kCallersStream = 1001;

int64_t end_of(std::span<const Event> work) {
  return std::ranges::max(work, {}, &Event::end_ns).end_ns();
}

int64_t scaled_ns(int64_t ns, double scale) {
  return static_cast<int64_t>(std::min(static_cast<double>(ns) * scale, 1e15));
}

template <typename Key>
void learn(std::map<Key, int64_t>& usual_ns, const Key& key, int64_t measured_ns) {
  if (usual_ns.size() >= kMostRememberedLengths) usual_ns.clear();
  int64_t& usual = usual_ns.try_emplace(key, measured_ns).first->second;
  usual += (measured_ns - usual) / 4;
}

}  // namespace

std::string comparable_name(std::string_view name) {
  std::string kept(name);
  std::erase_if(kept, [](char c) { return std::isalnum(static_cast<unsigned char>(c)) == 0; });
  return "jit" + kept;
}

void ExecutorTimeline::add_run(const spool::XlaRunRecord& record, Call call) {
  Run run{record, std::move(call)};
  const bool blocked = record.end_ns - record.handed_over_ns > kBlockedNs;
  if (record.finished != 0 && !blocked) {
    run.latest_end_ns = record.end_ns;
    if (window_opened_ns_) immediate_.push_back(std::move(run));
    return;
  }
  const bool was_busy =
      !queued_.empty() && queued_.back().earliest_end_ns > 0 && !queued_.back().was_sighted;
  queued_.push_back(std::move(run));
  if (record.finished != 0) {
    sight(queued_.size() - 1, record.end_ns, true);
  } else {
    // Uploads take no place in XLA's queue.
    size_t index = queued_.size();
    size_t programs = 0;
    while (index > 0 && programs <= kMostQueuedRuns) {
      programs += queued_[--index].call.program.empty() ? 0 : 1;
    }
    if (programs > kMostQueuedRuns && queued_[index].latest_end_ns == kNever) {
      queued_[index].latest_end_ns = record.end_ns;
      if (blocked && was_busy) sight(index, record.end_ns, true);
    }
  }
  settle_sighted();
}

void ExecutorTimeline::add_progress(const spool::XlaProgressRecord& record) {
  if (queued_.empty() || queued_.back().was_sighted) return;
  switch (record.state) {
    case State::unfinished: queued_.back().earliest_end_ns = record.time_ns; break;
    case State::finished: sight(queued_.size() - 1, record.time_ns, false); break;
    case State::just_finished: sight(queued_.size() - 1, record.time_ns, true); break;
    case State::earlier_just_finished:
      queued_.back().earliest_end_ns = record.time_ns;
      sight_nearest(record.time_ns);
  }
  settle_sighted();
}

void ExecutorTimeline::sight(size_t index, int64_t time_ns, bool is_exact) {
  Run& run = queued_[index];
  run.ends_at_latest = is_exact && time_ns <= run.latest_end_ns;
  run.was_sighted = true;
  run.latest_end_ns = std::min(run.latest_end_ns, time_ns);
  for (; index > 0 && !queued_[index - 1].was_sighted; --index) {
    queued_[index - 1].latest_end_ns = std::min(queued_[index - 1].latest_end_ns, time_ns);
  }
}

/// Nothing tells which run was waited for, but it is the one that should have ended then.
void ExecutorTimeline::sight_nearest(int64_t time_ns) {
  std::optional<size_t> nearest;
  int64_t least_miss_ns = kNever;
  int64_t free_ns = free_ns_;
  for (size_t index = 0; index + 1 < queued_.size(); ++index) {
    const Run& run = queued_[index];
    free_ns = run.ends_at_latest ? run.latest_end_ns
                                 : std::min(place(run, free_ns, 1).end_ns, run.latest_end_ns);
    if (run.latest_end_ns >= time_ns && std::abs(free_ns - time_ns) < least_miss_ns) {
      least_miss_ns = std::abs(free_ns - time_ns);
      nearest = index;
    }
  }
  if (nearest) sight(*nearest, time_ns, true);
}

ExecutorTimeline::Placement ExecutorTimeline::place(const Run& run, int64_t free_ns,
                                                    double scale) const {
  const auto usual = [&](const std::map<Key, int64_t>& measured, int64_t estimate_ns) {
    const auto found = measured.find(run.key());
    return scaled_ns(found != measured.end() ? found->second : estimate_ns, scale);
  };
  const bool only_uploads = run.call.program.empty();
  Placement placed{.copied_ns = run.record.handed_over_ns};
  if (!run.copies.empty()) {
    placed.copied_ns = end_of(run.copies);
  } else if (only_uploads) {
    placed.copied_ns += scaled_ns(1 + run.record.upload_bytes / kCopiedBytesPerNs, scale);
  } else if (run.record.upload_bytes > 0 && !run.start_is_known) {
    placed.copied_ns += usual(usual_copy_ns_, 0);
  }
  placed.start_ns = std::max({free_ns, placed.copied_ns, run.record.handed_over_ns + wake_up_ns_});
  if (run.start_is_known) placed.start_ns = run.kernels.front().start_ns;
  if (!run.kernels.empty())
    placed.start_ns = std::min(placed.start_ns, run.kernels.front().start_ns);

  placed.end_ns = placed.start_ns + (only_uploads ? 0 : usual(usual_ns_, run.call.estimated_ns));
  if (!run.kernels.empty()) {
    placed.end_ns = std::max(run.end_is_known ? 0 : placed.end_ns, end_of(run.kernels));
  }
  return placed;
}

/// The scale nearest to 1 at which the first `count` runs end when the last is known to have.
double ExecutorTimeline::scale_to_fit(size_t count) const {
  const Run& last = queued_[count - 1];
  const auto end_ns = [&](double scale) {
    int64_t free_ns = free_ns_;
    for (size_t index = 0; index + 1 < count; ++index) {
      free_ns =
          std::min(place(queued_[index], free_ns, scale).end_ns, queued_[index].latest_end_ns);
    }
    return place(last, free_ns, scale).end_ns;
  };
  const int64_t usual_end_ns = end_ns(1);
  const int64_t target_ns =
      last.ends_at_latest
          ? last.latest_end_ns
          : std::min(std::max(usual_end_ns, last.earliest_end_ns), last.latest_end_ns);
  if (target_ns == usual_end_ns) return 1;
  double low = 1e-6;
  double high = 1e9;
  while (high > 1.002 * low) {
    const double middle = std::sqrt(low * high);
    (end_ns(middle) <= target_ns ? low : high) = middle;
  }
  return low;
}

void ExecutorTimeline::open_window(int64_t time_ns) { window_opened_ns_ = time_ns; }

void ExecutorTimeline::close_window(int64_t time_ns, std::vector<Observed> observed) {
  if (!window_opened_ns_) return;
  size_t first_candidate = 0;
  for (Observed& each : observed) {
    if (each.program.empty()) {
      match_copy(each.work.front());
    } else {
      first_candidate = match_kernels(each, first_candidate, first_candidate == 0);
    }
  }
  for (std::deque<Run>* runs : {&queued_, &immediate_}) {
    for (Run& run : *runs) {
      if (run.kernels.empty()) continue;
      // The thread that finishes a copy may go on to run the program, and counts that as copying.
      for (Event& copy : run.copies) {
        copy.duration_ns =
            std::clamp<int64_t>(run.kernels.front().start_ns - copy.start_ns, 0, copy.duration_ns);
      }
    }
  }
  learn_from_window(time_ns);
  for (Run& run : std::exchange(immediate_, {})) emit(run, {});
  window_opened_ns_.reset();
  settle_sighted();
}

/// A copy is not queued behind programs, so it belongs to the latest call with an upload.
void ExecutorTimeline::match_copy(const Event& copy) {
  Run* owner = nullptr;
  for (std::deque<Run>* runs : {&queued_, &immediate_}) {
    for (Run& run : *runs) {
      if (run.record.time_ns > copy.start_ns) break;
      const bool is_later = owner == nullptr || run.record.time_ns > owner->record.time_ns;
      if (run.record.upload_bytes > 0 && is_later) owner = &run;
    }
  }
  if (owner != nullptr && copy.end_ns() <= owner->latest_end_ns + kClockSlackNs) {
    owner->copies.push_back(copy);
  }
}

/// Returns the first of the queued runs that later kernels can belong to.
size_t ExecutorTimeline::match_kernels(Observed& observed, size_t first_candidate, bool is_first) {
  const int64_t start_ns = observed.work.front().start_ns;
  const auto could_be = [&](const Run& run) {
    return run.kernels.empty() && run.call.program == observed.program &&
           run.record.time_ns <= start_ns + kClockSlackNs &&
           run.latest_end_ns >= observed.work.back().start_ns - kClockSlackNs;
  };
  // The marker of a kernel's end can be written after the run's results were seen.
  const auto give_to = [&](Run& run) {
    run.kernels = std::move(observed.work);
    for (Event& kernel : run.kernels) {
      kernel.duration_ns =
          std::clamp<int64_t>(run.latest_end_ns - kernel.start_ns, 0, kernel.duration_ns);
    }
  };
  const auto later = std::ranges::upper_bound(immediate_, start_ns, {},
                                              [](const Run& run) { return run.record.time_ns; });
  if (later != immediate_.begin() && could_be(*std::prev(later))) {
    give_to(*std::prev(later));
    return first_candidate;
  }
  std::optional<size_t> match;
  int64_t free_ns = free_ns_;
  for (size_t index = first_candidate; index < queued_.size(); ++index) {
    const Run& run = queued_[index];
    if (run.record.time_ns > start_ns + kClockSlackNs) break;
    if (is_first) free_ns = std::min(place(run, free_ns, 1).end_ns, run.latest_end_ns);
    if (!could_be(run)) continue;
    match = index;
    // Of the runs that were queued before the window, some have ended before it too.
    if (!is_first || free_ns > start_ns || run.record.end_ns > *window_opened_ns_) break;
  }
  if (!match) return first_candidate;
  Run& run = queued_[*match];
  give_to(run);
  run.start_is_known = !is_first || run.record.end_ns > *window_opened_ns_;
  return *match + 1;
}

void ExecutorTimeline::learn_from_window(int64_t closed_ns) {
  bool later_one_ran = false;
  for (size_t index = queued_.size(); index-- > 0;) {
    Run& run = queued_[index];
    if (run.kernels.empty() || end_of(run.kernels) < *window_opened_ns_) continue;
    const int64_t start_ns = run.kernels.front().start_ns;
    run.end_is_known = std::exchange(later_one_ran, true) || run.latest_end_ns <= closed_ns;
    if (run.end_is_known) {
      run.latest_end_ns = end_of(run.kernels);
      sight(index, run.latest_end_ns, true);
    }
    const int64_t delay_ns = start_ns - run.record.handed_over_ns;
    if (index > 0 && !queued_[index - 1].end_is_known) {
      // A run that started late was waiting for the one before it.
      sight(index - 1, start_ns,
            run.start_is_known && delay_ns > 4 * kBlockedNs && run.copies.empty());
    }
    if (!run.start_is_known) continue;
    if (run.end_is_known) {
      learn(usual_ns_, run.key(), run.latest_end_ns - start_ns);
      learn(kernels_ns_, run.key(), run.latest_end_ns - start_ns);
    }
    if (run.record.upload_bytes > 0) {
      // Older releases do not tell of the copy that an idle executor makes before it starts.
      const bool was_idle = index == 0 || queued_[index - 1].latest_end_ns <= run.record.end_ns;
      if (run.copies.empty() && was_idle && delay_ns > 4 * kBlockedNs &&
          run.record.upload_bytes > kLeastDeferredCopyBytes) {
        run.copies = {{.start_ns = run.record.handed_over_ns, .duration_ns = delay_ns}};
      }
      const int64_t copied_ns = run.copies.empty() ? 0 : end_of(run.copies);
      learn(usual_copy_ns_, run.key(), std::max<int64_t>(0, copied_ns - run.record.handed_over_ns));
    } else if (delay_ns < 4 * kBlockedNs) {
      wake_up_ns_ += (std::max<int64_t>(0, delay_ns) - wake_up_ns_) / 8;
    }
  }
}

void ExecutorTimeline::settle_sighted() {
  if (window_opened_ns_) return;
  for (size_t index = 0; index < queued_.size(); ++index) {
    if (!queued_[index].was_sighted) continue;
    settle(index + 1);
    index = SIZE_MAX;
  }
  if (queued_.size() >= kMostHeldRuns) settle(kMostHeldRuns / 2);
}

/// Waking up varies by more than a short program takes, so a wait is no measure of that.
void ExecutorTimeline::leave_out_handover(const Run& run, Placement& placed) const {
  const auto seen = kernels_ns_.find(run.key());
  if (seen == kernels_ns_.end() || seen->second > kLongestHandoverNs) return;
  const int64_t excess_ns = placed.end_ns - placed.start_ns - std::max<int64_t>(1, seen->second);
  placed.start_ns += std::clamp<int64_t>(excess_ns, 0, kLongestHandoverNs);
}

void ExecutorTimeline::settle(size_t count) {
  Run& last = queued_[count - 1];
  if (last.ends_at_latest && !last.end_is_known && count == queued_.size()) {
    // The waiting thread took as long to wake up as the executor does.
    last.latest_end_ns = std::max(last.latest_end_ns - wake_up_ns_,
                                  std::min(last.latest_end_ns, last.earliest_end_ns + 1));
  }
  const double scale = scale_to_fit(count);
  for (size_t left = count; left > 0; --left, queued_.pop_front()) {
    Run& run = queued_.front();
    Placement placed = place(run, free_ns_, scale);
    placed.end_ns = std::max(placed.end_ns, run.earliest_end_ns);
    if (run.ends_at_latest || placed.end_ns > run.latest_end_ns) placed.end_ns = run.latest_end_ns;
    placed.end_ns = std::max({placed.end_ns, free_ns_, run.record.handed_over_ns + 1});
    placed.start_ns = std::max(std::min(placed.start_ns, placed.end_ns - 1), free_ns_);
    placed.copied_ns = std::min(placed.copied_ns, placed.start_ns);
    if (count == 1 && run.ends_at_latest && run.kernels.empty() && run.record.upload_bytes == 0) {
      leave_out_handover(run, placed);
      learn(usual_ns_, run.key(), placed.end_ns - placed.start_ns);
    }
    free_ns_ = placed.end_ns;
    emit(run, placed);
  }
}

void ExecutorTimeline::emit(Run& run, std::optional<Placement> placed) {
  const auto between = [](int64_t start_ns, int64_t end_ns) {
    return Event{.start_ns = start_ns, .duration_ns = end_ns - start_ns};
  };
  const bool only_uploads = run.call.program.empty();
  if (placed && run.copies.empty() && placed->copied_ns > run.record.handed_over_ns) {
    run.copies = {between(run.record.handed_over_ns, placed->copied_ns)};
  }
  if (placed && !only_uploads) {
    const bool unseen = run.kernels.empty();
    std::vector<Event> rest = {
        between(placed->start_ns, unseen ? placed->end_ns : run.kernels.front().start_ns)};
    if (!unseen) rest.push_back(between(end_of(run.kernels), placed->end_ns));
    for (Event& part : rest) {
      if (!unseen && part.duration_ns <= 0) continue;
      part.label = run.call.whole_label;
      part.detail = trace_->details.intern(
          {.attributes = trace_->strings.intern(R"({"whole_program":true})")});
      run.kernels.insert(std::ranges::lower_bound(run.kernels, part.start_ns, {}, &Event::start_ns),
                         part);
    }
  }
  if (run.kernels.empty() && run.copies.empty()) return;

  Event launch{.start_ns = std::min(run.record.handed_over_ns, run.record.end_ns - 1),
               .correlation = kFirstCorrelation + ++last_correlation_,
               .label = trace_->label(EventKind::api, only_uploads ? Role::copy_call : Role::launch,
                                      only_uploads ? "XLA copy" : "XLA launch"),
               .track = run.call.thread};
  const auto add = [&](Event work, TrackId track) {
    launch.start_ns = std::min(launch.start_ns, work.start_ns);
    work.correlation = launch.correlation;
    work.track = track;
    trace_->events.push_back(work);
  };
  for (Event& copy : run.copies) {
    copy.label = trace_->label(EventKind::copy, Role::none, "Memcpy HtoH");
    // Which copy is which argument's is not told.
    copy.detail = trace_->details.intern({.bytes = run.record.upload_bytes / std::ssize(run.copies),
                                          .direction = CopyDirection::HtoH});
    add(copy, stream(kCopyStream, "copies"));
  }
  for (const Event& kernel : run.kernels) {
    add(kernel, placed ? lane_for(kernel) : stream(kCallersStream, "during the call"));
  }
  trace_->events.push_back(launch);
  // A call that returned only when its run had finished has waited for it.
  if (placed && run.record.finished != 0) {
    Event wait = between(launch.start_ns + 1, run.record.end_ns - 1);
    wait.label = trace_->label(EventKind::api, Role::synchronize, "waiting for XLA");
    wait.track = launch.track;
    trace_->events.push_back(wait);
  }
}

TrackId ExecutorTimeline::stream(int64_t number, std::string_view name) {
  TrackId& id = streams_[number];
  if (is_set(id)) return id;
  trace_->device_names[kCpuExecutorDevice] = "XLA's CPU executor";
  return id = trace_->tracks.add(
             {process_, TrackKind::stream, number, kCpuExecutorDevice, std::string(name)});
}

/// Independent kernels run side by side, and each goes to the first lane that is free.
TrackId ExecutorTimeline::lane_for(const Event& kernel) {
  auto lane =
      std::ranges::find_if(lanes_free_ns_, [&](int64_t ns) { return ns <= kernel.start_ns; });
  if (lane == lanes_free_ns_.end()) {
    lane =
        std::ssize(lanes_free_ns_) < kCopyStream ? lanes_free_ns_.emplace(lane) : std::prev(lane);
  }
  *lane = kernel.end_ns();
  return stream(lane - lanes_free_ns_.begin(), "");
}

void ExecutorTimeline::finish(int64_t end_ns) {
  window_opened_ns_.reset();
  if (!queued_.empty() && !queued_.back().was_sighted) sight(queued_.size() - 1, end_ns, false);
  settle_sighted();
}

}  // namespace gapscope::recorder
