#include "analyzers/steps/steps.h"

#include <tuple>

#include "analyzers/steps/device_steps.h"
#include "analyzers/steps/generation.h"
#include "analyzers/steps/interludes.h"
#include "analyzers/steps/marked_steps.h"
#include "analyzers/steps/passes.h"
#include "analyzers/steps/period.h"
#include "analyzers/steps/requests.h"
#include "base/numbers.h"
#include "frameworks/collectives.h"

namespace gapscope::analyzers {
namespace {

using Busyness = std::tuple<bool, int64_t, int64_t, int64_t>;

/// How much a thread drives the program. Backward operators do not count: another thread may run
/// them while the driving one waits.
Busyness busyness_of(const Timeline& timeline, TrackId thread) {
  int64_t operators = 0;
  int64_t calls = 0;
  bool runs_users_operators = false;  // unlike a thread that only prepares data
  int64_t backward_until_ns = INT64_MIN;
  for (const EventIndex event : timeline.events(thread)) {
    const Label& label = timeline.label(event);
    if (label.role == Role::backward) {
      backward_until_ns = std::max(backward_until_ns, timeline[event].end_ns());
    }
    if (timeline[event].start_ns < backward_until_ns) continue;
    operators += label.kind == EventKind::op ? timeline[event].duration_ns : 0;
    runs_users_operators |= label.kind == EventKind::op && is_set(timeline.call_site(event).site);
    calls += label.kind != EventKind::api || label.role != Role::none ? 1 : 0;
  }
  // OpenMP's workers run operators too, but never under a line of the user's.
  const auto& stacks = timeline.trace().stacks;
  const int64_t users_samples =
      std::ranges::count_if(timeline.samples(thread), [&](const Sample& s) {
        return !s.blocked && s.activity != Activity::importing &&
               is_set(stacks[s.stack].user_frame);
      });
  return {runs_users_operators && users_samples > 0, users_samples, operators, calls};
}

TrackId busiest_thread(const Timeline& timeline, ProcessId process) {
  TrackId busiest{};
  Busyness most{false, -1, -1, -1};
  for (const TrackId thread : timeline.threads(process)) {
    if (const auto work = busyness_of(timeline, thread); work > most) {
      most = work;
      busiest = thread;
    }
  }
  return busiest;
}

/// Whether the thread ran on after its last sample, as when the program takes the sampler's signal.
bool outran_samples(const Timeline& timeline, TrackId thread, int64_t end_ns) {
  constexpr int64_t kMostUnsampledCpuNs = 100 * kMillisecondNs;
  int64_t last_ns = INT64_MIN;
  for (const Sample& sample : timeline.samples(thread)) {
    if (!sample.blocked) last_ns = sample.time_ns;
  }
  if (last_ns == INT64_MIN) return false;
  const std::optional<ThreadClock> since = timeline.clocks_over(thread, {last_ns, end_ns});
  return since && since->cpu_ns > kMostUnsampledCpuNs;
}

/// From the end of the imports to the last of the user's own code, before the interpreter exits.
Interval sampled_run(const Timeline& timeline, TrackId thread) {
  const auto& stacks = timeline.trace().stacks;
  std::vector<Sample> users;
  for (const Sample& sample : timeline.samples(thread)) {
    if (is_set(stacks[sample.stack].user_frame)) users.push_back(sample);
  }
  const int64_t working = std::ranges::count_if(
      users, [](const Sample& sample) { return sample.activity != Activity::importing; });
  if (working == 0) return kNoInterval;
  // A late import, as of an optimizer's helpers, is start-up too if little has happened before it.
  Interval run{users.front().time_ns, users.back().time_ns + 1};
  int64_t passed = 0;
  for (const Sample& sample : users) {
    if (sample.activity == Activity::importing) {
      run.start_ns = sample.time_ns;
    } else if (sample.activity != Activity::gc && sample.activity != Activity::profiler &&
               10 * ++passed > working + 50) {
      break;
    }
  }
  const int64_t end_ns = timeline.lifetime(timeline.trace().tracks[thread].process).end_ns;
  if (outran_samples(timeline, thread, end_ns)) run.end_ns = end_ns;
  return run;
}

Interval run_of(const Timeline& timeline, ProcessId process, TrackId thread) {
  Interval work = kNoInterval;
  for (const auto tracks : {timeline.threads(process), timeline.streams(process)}) {
    for (const TrackId track : tracks) {
      for (const EventIndex event : timeline.events(track)) {
        const Label& label = timeline.label(event);
        if (label.kind != EventKind::call && label.kind != EventKind::gc &&
            label.role != Role::profiler) {
          work.cover(timeline.interval(event));
        }
      }
    }
  }
  for (const TrackId each : timeline.threads(process)) {
    for (const EventIndex pass : passes_of(timeline, each)) work.cover(timeline.interval(pass));
  }
  Interval run = is_set(thread) ? sampled_run(timeline, thread) : kNoInterval;
  const bool began_with_imports =
      run != kNoInterval && std::ranges::any_of(timeline.samples(thread), [](const Sample& s) {
        return s.activity == Activity::importing;
      });
  run.cover({began_with_imports ? run.start_ns : work.start_ns, work.end_ns});
  return run.empty() ? timeline.lifetime(process) : run;
}

/// Leaves out the first few steps up to the last that is far slower than the later ones ever are.
void drop_warm_up(Steps& steps) {
  constexpr size_t kMostWarmUpSteps = 10;
  const size_t early = std::min(kMostWarmUpSteps, steps.known.size() / 3);
  std::vector<int64_t> later_ns;
  for (const Interval step : std::span(steps.known).subspan(early))
    later_ns.push_back(step.duration_ns());
  const int64_t slow_ns = scaled(quantile(later_ns, 0.95), 2);
  ptrdiff_t dropped = 0;
  for (size_t i = 0; i < early; ++i) {
    if (steps.known[i].duration_ns() > slow_ns) dropped = static_cast<ptrdiff_t>(i) + 1;
  }
  if (dropped == 0 || steps.steady.start_ns != steps.known.front().start_ns) return;
  // Not the next known step's start, which may lie in a later window, behind unseen steps.
  steps.steady.start_ns = std::next(steps.known.begin(), dropped - 1)->end_ns;
  steps.known.erase(steps.known.begin(), steps.known.begin() + dropped);
  steps.count -= dropped;
  steps.warm_up += dropped;
}

/// Where each thread marks only a step or two, as when one is started for each.
std::optional<Steps> steps_across_threads(const Timeline& timeline, ProcessId process,
                                          size_t on_one_thread) {
  const std::vector<EventIndex> marks = marks_of_all_threads(timeline, process);
  if (on_one_thread >= 2 || marks.size() <= on_one_thread + 2) return {};
  return steps_between_marks(timeline, busiest_thread(timeline, process), marks);
}

std::optional<Steps> counted_steps(const Timeline& timeline, ProcessId process) {
  std::optional<Steps> marked = marked_steps(timeline, process);
  if (marked && marked->source != StepSource::marks) return marked;
  if (auto served = request_steps(timeline, process)) return served;
  if (auto across = steps_across_threads(timeline, process, marked ? marked->known.size() : 0))
    return across;
  if (!marked) return token_steps(timeline, process);
  if (timeline.scopes(marked->thread, {Role::backward}).empty())
    marked->sequences = find_sequences(timeline, marked->thread);
  return marked;
}

Steps steps_of(const Timeline& timeline, ProcessId process) {
  std::optional<Steps> steps = counted_steps(timeline, process);
  const TrackId thread = steps ? steps->thread : busiest_thread(timeline, process);
  const Interval run = run_of(timeline, process, thread);
  if (!steps && is_set(thread)) steps = periodic_steps(timeline, thread, run);
  if (!steps) steps = Steps{process, thread, StepSource::whole_run, run, {run}};
  steps->run = run;
  steps->run.cover(steps->steady);
  if (steps->source != StepSource::whole_run) {
    // The other profiler's schedule has left the warm-up out already.
    if (steps->source != StepSource::profiler_step) drop_warm_up(*steps);
    steps->work_end_ns = run.end_ns;
    // Where only the end of a step is seen, the first has no start.
    const bool has_starts = steps->source == StepSource::profiler_step ||
                            steps->source == StepSource::token || steps->unit == "request";
    steps->warm_up += has_starts ? 0 : 1;
  }
  if (is_set(thread) && !steps->is_service()) steps->interludes = find_interludes(timeline, *steps);
  return *steps;
}

bool uses_device(const Timeline& timeline, const Steps& steps) {
  return !timeline.streams(steps.process).empty();
}

bool runs_collectives(const Timeline& timeline, const Steps& steps) {
  const std::vector<std::optional<CollectiveKind>> kinds =
      frameworks::collective_kinds(timeline.trace());
  const auto is_collective = [&](EventIndex event) {
    return kinds[index_of(timeline[event].label)].has_value();
  };
  return !kinds.empty() &&
         std::ranges::any_of(timeline.threads(steps.process), [&](TrackId thread) {
           return std::ranges::any_of(timeline.events(thread), is_collective);
         });
}

/// A forked helper can inherit a profiler's step and nothing else.
bool does_more_than_step(const Timeline& timeline, const Steps& steps) {
  const auto is_work = [&](EventIndex event) {
    return timeline.label(event).role != Role::profiler_step;
  };
  return std::ranges::any_of(timeline.threads(steps.process), [&](TrackId thread) {
    return !timeline.samples(thread).empty() ||
           std::ranges::any_of(timeline.events(thread), is_work);
  });
}

/// How surely a process is a rank. Only those that are surest are taken.
int rank_certainty(const Timeline& timeline, const Steps& steps) {
  const Process& process = timeline.trace().processes[steps.process];
  if (process.role == ProcessRole::worker) return 0;
  if (uses_device(timeline, steps)) return 4;
  // A helper may serve or generate for the process that trains.
  if (steps.source == StepSource::request || steps.source == StepSource::token)
    return runs_collectives(timeline, steps) ? 4 : 3;
  if (steps.source < StepSource::period && does_more_than_step(timeline, steps)) return 4;
  if (runs_collectives(timeline, steps)) return steps.source <= StepSource::period ? 4 : 3;
  if (steps.source <= StepSource::period) return 3;
  return is_set(steps.thread) ? 2 : 1;
}

}  // namespace

std::vector<Steps> find_ranks(const Timeline& timeline) {
  const Trace& trace = timeline.trace();
  std::vector<Steps> ranks;
  int best = 0;
  for (const ProcessId process : trace.processes.ids()) {
    keep_while_device_is_recorded(timeline, ranks.emplace_back(steps_of(timeline, process)));
    best = std::max(best, rank_certainty(timeline, ranks.back()));
  }
  std::erase_if(ranks, [&](const Steps& steps) { return rank_certainty(timeline, steps) < best; });
  if (best < 3 && !ranks.empty()) {
    // With no steps anywhere, one process stands for the run: the one that did the most.
    return {*std::ranges::max_element(ranks, {}, [&](const Steps& steps) {
      return std::pair(is_set(steps.thread) ? busyness_of(timeline, steps.thread) : Busyness{},
                       steps.steady.duration_ns());
    })};
  }
  std::ranges::stable_sort(ranks, {}, [&](const Steps& steps) {
    return std::pair(trace.processes[steps.process].rank, trace.processes[steps.process].pid);
  });
  return ranks;
}

}  // namespace gapscope::analyzers
