#include "analyzers/steps/requests.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <tuple>
#include <utility>

#include "analyzers/steps/generation.h"
#include "analyzers/steps/marked_steps.h"
#include "analyzers/steps/passes.h"
#include "analyzers/steps/served_loop.h"
#include "analyzers/timeline/nearby_samples.h"
#include "analyzers/timeline/stack_signs.h"
#include "base/numbers.h"
#include "trace/model/marks.h"

namespace gapscope::analyzers {
namespace {

constexpr size_t kLeastRequests = 3;

struct WorkMoment {
  int64_t time_ns = 0;
  TrackId thread{};
};

bool is_at_work(const Trace& trace, const Sample& sample) {
  return !sample.blocked && sample.activity != Activity::importing &&
         is_set(trace.stacks[sample.stack].user_frame);
}

/// The calls of its models, or without any, the samples of its code.
std::vector<WorkMoment> work_of(const Timeline& timeline, ProcessId process) {
  std::vector<WorkMoment> passes;
  std::vector<WorkMoment> samples;
  for (const TrackId thread : timeline.threads(process)) {
    for (const EventIndex pass : passes_of(timeline, thread))
      passes.push_back({timeline[pass].start_ns, thread});
    for (const Sample& sample : timeline.samples(thread)) {
      if (is_at_work(timeline.trace(), sample)) samples.push_back({sample.time_ns, thread});
    }
  }
  return passes.size() >= kLeastRequests ? passes : samples;
}

std::vector<Interval> busy_time_of(std::span<const ServedRequest> requests) {
  std::vector<Interval> busy;
  busy.reserve(requests.size());
  for (const ServedRequest& request : requests) busy.push_back(request.at);
  return union_of(std::move(busy));
}

/// A handler may leave the work to another thread, while a job or a task has to do it itself.
bool holds_the_work(std::span<const ServedRequest> jobs, std::span<const WorkMoment> work,
                    bool on_any_thread) {
  Interval span = kNoInterval;
  std::map<TrackId, std::vector<Interval>> by_thread;
  std::vector<int64_t> lengths_ns;
  for (const ServedRequest& job : jobs) {
    span.cover(job.at);
    by_thread[on_any_thread ? TrackId{} : job.thread].push_back(job.at);
    lengths_ns.push_back(job.at.duration_ns());
  }
  // Those are workers with a loop of their own.
  if (jobs.size() < kLeastRequests ||
      (!on_any_thread && 5 * median(lengths_ns) > 2 * span.duration_ns()))
    return false;
  for (auto& [thread, intervals] : by_thread) intervals = union_of(std::move(intervals));
  int64_t meanwhile = 0;
  int64_t inside = 0;
  for (const auto [time_ns, thread] : work) {
    meanwhile += span.holds(time_ns) ? 1 : 0;
    inside +=
        overlapping(by_thread[on_any_thread ? TrackId{} : thread], {time_ns, time_ns + 1}).empty()
            ? 0
            : 1;
  }
  return 2 * inside > meanwhile && 5 * inside >= std::ssize(work);
}

/// Tasks overlap on one thread, so only the stacks tell a client's from those that do the work.
int64_t samples_under(const Timeline& timeline, TrackId thread, std::string_view function) {
  const Trace& trace = timeline.trace();
  return std::ranges::count_if(timeline.samples(thread), [&](const Sample& sample) {
    for (StackId at = sample.blocked ? StackId{} : sample.stack; is_set(at);
         at = trace.stacks[at].caller) {
      const std::string_view name = trace.strings[trace.frames[trace.stacks[at].frame].function];
      if (name.substr(name.rfind('.') + 1) == function) return true;
    }
    return false;
  });
}

/// Tasks that only wait may be requests that a long-lived one serves, and then the loop is idle
/// between them. Or they fetch the next batch for a loop that is no service.
bool are_served_tasks(const Timeline& timeline, std::span<const ServedRequest> tasks,
                      int64_t samples_in_tasks) {
  constexpr int64_t kTellingSamples = 10;
  const std::vector<Interval> busy = busy_time_of(tasks);
  if (busy.empty()) return false;
  StackSigns signs(timeline.trace());
  int64_t working = 0;
  int64_t idle = 0;
  for (const Sample& sample : samples_in(timeline.samples(tasks.front().thread),
                                         busy.front().start_ns, busy.back().end_ns)) {
    const bool is_inside = any_holds(busy, sample.time_ns);
    working += is_inside && !sample.blocked ? 1 : 0;
    idle += !is_inside && signs.awaits_events(sample) ? 1 : 0;
  }
  return working < kTellingSamples || 5 * samples_in_tasks >= working || idle >= kTellingSamples;
}

std::vector<ServedRequest> recorded_requests(const Timeline& timeline, ProcessId process) {
  const Trace& trace = timeline.trace();
  std::map<LabelId, std::vector<ServedRequest>> groups;
  for (const TrackId thread : timeline.threads(process)) {
    for (const EventIndex job :
         timeline.scopes(thread, {Role::request, Role::pool_job, Role::task}))
      groups[timeline[job].label].push_back({timeline.interval(job), thread});
  }
  if (groups.empty()) return {};
  const std::vector<WorkMoment> work = work_of(timeline, process);
  std::vector<ServedRequest> best;
  std::tuple<bool, bool, int64_t, size_t> best_merit;
  for (auto& [label, jobs] : groups) {
    const Role role = trace.labels[label].role;
    const bool is_cut_short = std::ranges::any_of(groups, [&](const auto& other) {
      return trace.labels[other.first].role == role &&
             trace.name(other.first) == kPassesOmittedName;
    });
    if (is_cut_short || !holds_the_work(jobs, work, role == Role::request)) continue;
    const std::tuple merit(
        role == Role::request, role == Role::pool_job,
        role == Role::task ? samples_under(timeline, jobs.front().thread, trace.name(label)) : 0,
        jobs.size());
    if (merit <= best_merit ||
        (role == Role::task && !are_served_tasks(timeline, jobs, std::get<2>(merit))))
      continue;
    best_merit = merit;
    best = std::move(jobs);
  }
  return best;
}

/// Those in which a step was marked; and how many marks they hold.
std::pair<std::vector<ServedRequest>, size_t> with_marks(const Timeline& timeline,
                                                         std::span<const ServedRequest> requests,
                                                         std::span<const EventIndex> marks) {
  std::vector<ServedRequest> marked;
  std::vector<bool> is_held(marks.size());
  const auto start_of = [&](EventIndex mark) { return timeline[mark].start_ns; };
  for (const ServedRequest& request : requests) {
    const auto first = std::ranges::lower_bound(marks, request.at.start_ns, {}, start_of);
    const auto end = std::ranges::lower_bound(marks, request.at.end_ns, {}, start_of);
    if (first == end) continue;
    marked.push_back(request);
    std::fill(is_held.begin() + (first - marks.begin()), is_held.begin() + (end - marks.begin()),
              true);
  }
  return {marked, std::ranges::count(is_held, true)};
}

Steps one_for_each(std::span<const ServedRequest> requests, ProcessId process, TrackId thread) {
  const std::vector<Interval> busy = busy_time_of(requests);
  std::vector<int64_t> ends_ns;
  ends_ns.reserve(requests.size());
  for (const ServedRequest& request : requests) ends_ns.push_back(request.at.end_ns);
  std::ranges::sort(ends_ns);
  Steps steps{process, thread, StepSource::request, {busy.front().start_ns, busy.back().end_ns}};
  int64_t start_ns = INT64_MIN;
  for (const int64_t end_ns : ends_ns) {
    start_ns = std::max(start_ns, overlapping(busy, {end_ns - 1, end_ns}).front().start_ns);
    steps.known.push_back({std::exchange(start_ns, end_ns), end_ns});
  }
  steps.count = std::ssize(steps.known);
  steps.unit = "request";
  return steps;
}

}  // namespace

std::vector<ServedRequest> find_requests(const Timeline& timeline, ProcessId process) {
  std::vector<ServedRequest> requests = recorded_requests(timeline, process);
  if (requests.empty()) requests = requests_of_served_loops(timeline, process);
  std::erase_if(requests, [](const ServedRequest& request) { return request.at.empty(); });
  std::ranges::stable_sort(requests, {},
                           [](const ServedRequest& request) { return request.at.start_ns; });
  if (requests.size() < kLeastRequests) requests.clear();
  return requests;
}

std::optional<Steps> request_steps(const Timeline& timeline, ProcessId process) {
  std::vector<ServedRequest> requests = find_requests(timeline, process);
  if (requests.empty()) return {};
  const auto threads = timeline.threads(process);
  const auto main =
      std::ranges::find_if(threads, [&](TrackId each) { return timeline.is_main(each); });
  const TrackId thread = main != threads.end() ? *main : requests.front().thread;
  const std::vector<EventIndex> marks = marks_of_all_threads(timeline, process);
  const auto [marked, held] = with_marks(timeline, requests, marks);
  if (marks.size() >= 2 && 2 * held < marks.size()) return {};
  std::optional<Steps> steps;
  if (2 * held > 3 * marked.size()) steps = steps_between_marks(timeline, thread, marks);
  if (!steps) {
    const bool is_marked = marked.size() >= 2;
    if (is_marked) requests = marked;
    steps = one_for_each(requests, process, thread);
    if (is_marked) steps->source = StepSource::marks;
  }
  const std::vector<Interval> busy = busy_time_of(requests);
  steps->idle = gaps_between(busy, {busy.front().start_ns, busy.back().end_ns});
  steps->requests = std::move(requests);
  for (const TrackId each : threads)
    std::ranges::move(find_sequences(timeline, each), std::back_inserter(steps->sequences));
  return steps;
}

}  // namespace gapscope::analyzers
