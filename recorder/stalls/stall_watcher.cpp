#include "recorder/stalls/stall_watcher.h"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>

#include "analyzers/segments/stored_stall.h"
#include "base/numbers.h"
#include "recorder/stalls/standing.h"

namespace gapscope::recorder {
namespace {

constexpr int64_t kLeastStallNs = 10 * kSecondNs;
constexpr int64_t kLeastStallWithoutPaceNs = 2 * kSecondNs;
constexpr int64_t kLongestSleepOfAStepNs = 8 * kSecondNs;
constexpr int64_t kStallSteps = 20;
constexpr int64_t kLeastTrainingSteps = 3;
constexpr size_t kRecentSteps = 64;
/// Beyond those of a wait with a time-out, which wakes at most once in a look.
constexpr int64_t kLeastWakings = 4;
constexpr int64_t kLookNs = kSecondNs;
/// Threads that only poll, with what sampling them costs, stay below these.
constexpr double kBusyShare = 0.08;
constexpr int64_t kBusyReadBytes = 1'000'000;
constexpr int64_t kBusyWrittenBytes = 100'000;
/// A job that is killed or interrupted may unwind, or save, for this long.
constexpr int64_t kLongestEndingNs = 10 * kSecondNs;
constexpr size_t kMostThreadsShown = 16;
constexpr size_t kMostProcessesShown = 24;

bool is_step(const Label& label) {
  return label.role == Role::step_mark || label.role == Role::training_call ||
         (label.role == Role::optimizer_step && label.kind == EventKind::scope);
}

/// Watchdogs go on asking the device, and loggers go on with their jobs.
bool is_work(const Label& label) {
  return label.kind != EventKind::api && label.kind != EventKind::gc &&
         label.kind != EventKind::call && label.role != Role::profiler &&
         label.role != Role::task && label.role != Role::pool_job && label.role != Role::request;
}

bool has_ended(const Trace& trace, ProcessId process) {
  return trace.processes[process].end != ProcessEnd::running;
}

}  // namespace

void StallWatcher::take_events(const Trace& trace) {
  for (const Event& event : trace.events) {
    const Label& label = trace.labels[event.label];
    if (!is_work(label)) continue;
    const ProcessId process = trace.tracks[event.track].process;
    // What was open when its process died has ended only in the trace.
    if (!has_ended(trace, process)) progress_ns_ = std::max(progress_ns_, event.end_ns());
    const bool is_backward = label.role == Role::backward && label.kind == EventKind::scope;
    if (!is_step(label) && !is_backward) continue;
    Marks& marks = is_backward ? processes_[process].backward_passes : processes_[process].steps;
    // The first may have compiled.
    if (++marks.count > 2) marks.recent_lengths_ns.push_back(event.end_ns() - marks.last_ns);
    if (marks.recent_lengths_ns.size() > kRecentSteps) marks.recent_lengths_ns.pop_front();
    marks.last_ns = event.end_ns();
    marks.thread = event.track;
    has_seen_pace_ = has_seen_pace_ || marks.count >= kLeastTrainingSteps;
    ++steps_since_stall_;
  }
}

void StallWatcher::take_samples(const Trace& trace) {
  std::vector<int64_t> times_ns;
  for (const Sample& sample : trace.samples) {
    SeenThread& thread = threads_[sample.track];
    if (sample.time_ns > thread.last.time_ns) {
      const FrameId line = trace.stacks[sample.stack].user_frame;
      const FrameId last_line = trace.stacks[thread.last.stack].user_frame;
      if (may_step_unseen(trace, sample.track) && is_set(line) && is_set(last_line) &&
          line != last_line)
        progress_ns_ = std::max(progress_ns_, sample.time_ns);
      thread.last = sample;
    }
    if (!sample.blocked) {
      ++thread.running_samples;
      thread.spinning_samples +=
          sample.activity == Activity::launch || sample.activity == Activity::communication ? 1 : 0;
    }
    if (sample.time_ns > now_ns_) times_ns.push_back(sample.time_ns);
  }
  std::ranges::sort(times_ns);
  for (const int64_t time_ns : times_ns) {
    // The run was paused or stopped.
    if (time_ns - now_ns_ > kSecondNs) progress_ns_ = std::max(progress_ns_, time_ns);
    if (first_ns_ == 0) first_ns_ = progress_ns_ = time_ns;
    now_ns_ = time_ns;
  }
  for (const ThreadClock& clock : trace.thread_clocks) {
    SeenThread& thread = threads_[clock.track];
    if (clock.time_ns <= thread.clock.time_ns) continue;
    if (is_attached_ && thread.clock.time_ns == 0) thread.clock = clock;  // it has all its past
    if (clock.operators != thread.clock.operators)
      progress_ns_ = std::max(progress_ns_, clock.time_ns);
    thread.wakings += clock.cpu_ns > thread.clock.cpu_ns && thread.last.blocked ? 1 : 0;
    thread.cpu_ns += clock.cpu_ns - thread.clock.cpu_ns;
    thread.clock = clock;
  }
}

void StallWatcher::look_for_work(const Trace& trace) {
  const int64_t elapsed_ns = now_ns_ - looked_ns_;
  if (elapsed_ns < kLookNs) return;
  looked_ns_ = now_ns_;
  bool is_busy = false;
  for (auto& [track, thread] : threads_) {
    // To wait for a GPU or a peer, a thread may spin.
    is_busy = is_busy || (ratio(thread.cpu_ns, elapsed_ns) >= kBusyShare &&
                          ratio(thread.spinning_samples, thread.running_samples) < 0.8);
    // A loop that mostly waits cannot be told from one that polls, and gets the benefit of the
    // doubt.
    const bool goes_round =
        thread.wakings >= (thread.last.activity == Activity::sleep ? 1 : kLeastWakings);
    is_busy = is_busy || (goes_round && may_step_unseen(trace, track) &&
                          may_be_users(trace, thread.last) && !awaits_children(trace, thread.last));
    thread.wakings = thread.cpu_ns = thread.running_samples = thread.spinning_samples = 0;
    processes_.try_emplace(trace.tracks[track].process);
  }
  std::erase_if(threads_, [&](const auto& row) {
    // The clocks of a live thread are read every second.
    const int64_t seen_ns = std::max(row.second.clock.time_ns, row.second.last.time_ns);
    return now_ns_ - seen_ns > 3 * kSecondNs || has_ended(trace, trace.tracks[row.first].process);
  });
  std::erase_if(processes_, [&](const auto& row) { return has_ended(trace, row.first); });
  if (is_busy || now_ns_ - progress_ns_ < kLookNs) {
    if (is_busy) progress_ns_ = std::max(progress_ns_, now_ns_);
    return;
  }
  for (auto& [id, process] : processes_) {
    std::ifstream counts(fmt::format("/proc/{}/io", trace.processes[id].pid));
    std::string name;
    int64_t read_bytes = 0;
    int64_t written_bytes = 0;
    if (!(counts >> name >> read_bytes >> name >> written_bytes)) continue;
    if (process.read_bytes != kUnknown &&
        (read_bytes - process.read_bytes >= kBusyReadBytes ||
         written_bytes - process.written_bytes >= kBusyWrittenBytes))
      progress_ns_ = now_ns_;
    process.read_bytes = read_bytes;
    process.written_bytes = written_bytes;
  }
}

bool StallWatcher::may_step_unseen(const Trace& trace, TrackId track) const {
  const Process& process = trace.processes[trace.tracks[track].process];
  return lacks_pace() && trace.tracks[track].number == process.pid &&
         process.role != ProcessRole::worker;
}

bool StallWatcher::has_recorded_child(const Trace& trace, int64_t pid) const {
  return std::ranges::any_of(
      processes_, [&](const auto& row) { return trace.processes[row.first].parent_pid == pid; });
}

bool StallWatcher::may_wait_by_design(const Trace& trace, const Sample& main) const {
  using analyzers::StalledOn;
  const StalledOn awaited = standing_of(trace, main).waits_for;
  const bool is_beside_server = std::ranges::any_of(threads_, [&](const auto& row) {
    return trace.tracks[row.first].process == trace.tracks[main.track].process &&
           is_serving(trace, row.second.last);
  });
  return is_meant_to_wait(trace, main) ||
         (is_beside_server && (awaited == StalledOn::thread || awaited == StalledOn::sleep)) ||
         (awaited == StalledOn::sleep && now_ns_ - progress_ns_ < kLongestSleepOfAStepNs);
}

int64_t StallWatcher::least_stall_ns(const Trace& trace) const {
  if (lacks_pace()) return std::max(kLeastStallWithoutPaceNs, 2 * (progress_ns_ - first_ns_));
  int64_t step_ns = -1;
  for (const auto& [id, process] : processes_) {
    const Marks& pace = process.pace();
    if (pace.count < kLeastTrainingSteps || has_ended(trace, id)) continue;
    // The very longest have an evaluation in them.
    const std::vector lengths_ns(pace.recent_lengths_ns.begin(), pace.recent_lengths_ns.end());
    step_ns = std::max({step_ns, quantile(lengths_ns, 0.9), int64_t{0}});
  }
  if (step_ns < 0) return INT64_MAX;
  return std::max({kLeastStallNs, kStallSteps * step_ns, 2 * longest_survived_ns_});
}

std::vector<analyzers::StalledProcess> StallWatcher::stalled_processes(const Trace& trace) const {
  std::vector<analyzers::StalledProcess> found;
  bool has_stepper = false;
  const bool is_any_in_collective = std::ranges::any_of(threads_, [&](const auto& row) {
    return row.second.last.activity == Activity::communication &&
           may_be_users(trace, row.second.last);
  });
  for (const auto& [id, seen] : processes_) {
    const Process& process = trace.processes[id];
    analyzers::StalledProcess stalled{process.rank,
                                      process.pid,
                                      process.role == ProcessRole::worker,
                                      lacks_pace() ? 0 : seen.pace().count,
                                      progress_ns_,
                                      now_ns_ - progress_ns_};
    // If the thread that trained has ended, the program has gone on to something else.
    for (const auto& [track, thread] : threads_) {
      if (trace.tracks[track].process != id || !is_set(thread.last.track)) continue;
      bool makes_steps = seen.pace().count >= kLeastTrainingSteps && track == seen.pace().thread;
      if (makes_steps && is_meant_to_wait(trace, thread.last)) return {};
      if (may_step_unseen(trace, track)) {
        const bool is_launcher =
            awaits_children(trace, thread.last) && has_recorded_child(trace, process.pid);
        // Whatever a rank waits for, it holds up those that are in a collective.
        makes_steps =
            !is_launcher && (is_any_in_collective || !may_wait_by_design(trace, thread.last));
      }
      if (!may_be_users(trace, thread.last) ||
          (!makes_steps && stalled.threads.size() >= kMostThreadsShown))
        continue;
      stalled.threads.push_back(standing_of(trace, thread.last));
      stalled.threads.back().makes_steps = makes_steps;
      has_stepper = has_stepper || makes_steps;
    }
    // A launcher only waits for the others, and so does a worker that has made its batches.
    const auto matters = [](const analyzers::StalledThread& each) {
      return each.makes_steps || each.makes_batch;
    };
    if (std::ranges::any_of(stalled.threads, matters)) found.push_back(std::move(stalled));
  }
  if (!has_stepper) found.clear();
  // A parent comes before its helpers, and a rank that is in no collective is never cut off.
  std::ranges::sort(found, {}, [](const analyzers::StalledProcess& each) {
    const auto waits_for_peers = [](const analyzers::StalledThread& thread) {
      return thread.waits_for == analyzers::StalledOn::collective;
    };
    return std::tuple(std::ranges::any_of(each.threads, waits_for_peers), each.rank, each.pid);
  });
  found.resize(std::min(found.size(), kMostProcessesShown));
  return found;
}

bool StallWatcher::observe(Trace& trace) {
  take_events(trace);
  take_samples(trace);
  look_for_work(trace);
  if (!stall_ && steps_since_stall_ > 0)
    trace.metadata.erase(analyzers::kStallKey);  // a predecessor's
  if (stall_ && progress_ns_ > stall_->start_ns) {
    if (!lacks_pace() && steps_since_stall_ < kLeastTrainingSteps &&
        now_ns_ - stall_->end_ns < kLongestEndingNs)
      return false;
    longest_survived_ns_ = stall_->duration_ns();
    trace.metadata.erase(analyzers::kStallKey);
    stall_.reset();
  }
  if (now_ns_ - progress_ns_ < least_stall_ns(trace)) return false;
  // Its threads are noted once, since they move as it is killed.
  const bool is_new = !stall_;
  if (is_new) {
    stalled_ = stalled_processes(trace);
    if (stalled_.empty()) return false;
  }
  stall_ = {progress_ns_, now_ns_};
  steps_since_stall_ = 0;
  for (analyzers::StalledProcess& process : stalled_) process.duration_ns = stall_->duration_ns();
  trace.metadata[analyzers::kStallKey] = analyzers::stored_form(stalled_);
  return is_new;
}

}  // namespace gapscope::recorder
