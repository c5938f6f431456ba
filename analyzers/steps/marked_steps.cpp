#include "analyzers/steps/marked_steps.h"

#include <iterator>
#include <map>
#include <tuple>
#include <utility>

#include "analyzers/steps/passes.h"
#include "analyzers/timeline/stack_signs.h"
#include "base/numbers.h"

namespace gapscope::analyzers {
namespace {

std::vector<Interval> between_bounds(const std::vector<int64_t>& bounds_ns) {
  std::vector<Interval> steps;
  for (size_t i = 1; i < bounds_ns.size(); ++i) steps.push_back({bounds_ns[i - 1], bounds_ns[i]});
  return steps;
}

/// Steps, and the call that ends the last of them.
struct Marked {
  std::vector<Interval> steps;
  EventIndex call = kNoEvent;
};

Marked between_marks(const Timeline& timeline, std::span<const EventIndex> marks) {
  std::vector<int64_t> bounds_ns;
  bounds_ns.reserve(marks.size());
  for (const EventIndex mark : marks) bounds_ns.push_back(timeline[mark].start_ns);
  return {between_bounds(bounds_ns), marks.empty() ? kNoEvent : marks.back()};
}

Marked from_user_marks(const Timeline& timeline, TrackId thread) {
  return between_marks(timeline, timeline.outermost(thread, Role::step_mark));
}

size_t work_in(const Timeline& timeline, TrackId thread, Interval step) {
  const auto events = timeline.events(thread);
  const auto start_of = [&](EventIndex event) { return timeline[event].start_ns; };
  return static_cast<size_t>(std::count_if(
      std::ranges::lower_bound(events, step.start_ns, {}, start_of),
      std::ranges::lower_bound(events, step.end_ns, {}, start_of),
      [&](EventIndex event) { return timeline.label(event).kind != EventKind::call; }));
}

Marked from_profiler_steps(const Timeline& timeline, TrackId thread) {
  const std::vector<EventIndex>& marks = timeline.outermost(thread, Role::profiler_step);
  std::vector<int64_t> bounds_ns;
  bounds_ns.reserve(marks.size() + 1);
  for (const EventIndex mark : marks) bounds_ns.push_back(timeline[mark].start_ns);
  if (!marks.empty()) bounds_ns.push_back(timeline[marks.back()].end_ns());
  std::vector<Interval> steps = between_bounds(bounds_ns);
  // Stopping the profiler closes one more step, in which the program did next to nothing.
  if (steps.size() > 1 && 4 * work_in(timeline, thread, steps.back()) <
                              work_in(timeline, thread, steps[steps.size() - 2])) {
    steps.pop_back();
  }
  return {steps};
}

using Calls = std::vector<EventIndex>;

Interval span_of(const Timeline& timeline, const Calls& calls) {
  return {timeline[calls.front()].start_ns, timeline[calls.back()].end_ns()};
}

Calls in_order(const Timeline& timeline, const std::map<int64_t, Calls>& by_identity) {
  Calls all;
  for (const auto& [identity, calls] : by_identity)
    all.insert(all.end(), calls.begin(), calls.end());
  std::ranges::stable_sort(all, {}, [&](EventIndex call) { return timeline[call].start_ns; });
  return all;
}

/// As an actor and its critic do, and unlike clients that each train for a while.
bool take_turns(const Timeline& timeline, const std::map<int64_t, Calls>& by_identity) {
  constexpr size_t kLongestTurn = 6;
  if (by_identity.size() < 2) return false;
  std::map<int64_t, int64_t> identities;  // by time
  for (const auto& [identity, calls] : by_identity) {
    for (const EventIndex call : calls) identities[timeline[call].start_ns] = identity;
  }
  size_t turns = 0;
  int64_t last = kUnknown;
  for (const auto& [start_ns, identity] : identities)
    turns += std::exchange(last, identity) != identity ? 1U : 0U;
  return identities.size() <= kLongestTurn * turns;
}

/// The calls of each optimizer or function at each line. Optimizers that follow one another at a
/// line, as in cross-validation, count as one.
std::vector<Calls> calls_by_callee(const Timeline& timeline, TrackId thread,
                                   std::span<const EventIndex> all) {
  const std::vector<EventIndex> scopes = timeline.scopes(thread, {Role::optimizer_step});
  std::map<std::pair<LabelId, FrameId>, std::map<int64_t, Calls>> by_line;
  for (const EventIndex call : all) {
    const auto inside =
        std::ranges::lower_bound(scopes, timeline[call].start_ns, {},
                                 [&](EventIndex scope) { return timeline[scope].start_ns; });
    const bool is_known =
        inside != scopes.end() && timeline.interval(call).holds(timeline[*inside].start_ns);
    by_line[{timeline[call].label, timeline.call_site(call).site}]
           [is_known ? timeline[*inside].correlation : 0]
               .push_back(call);
  }
  std::vector<Calls> callees;
  for (auto& [line, by_identity] : by_line) {
    if (!take_turns(timeline, by_identity)) {
      callees.push_back(in_order(timeline, by_identity));
      continue;
    }
    std::map<std::pair<int64_t, int64_t>, Calls*> by_start;
    for (auto& [identity, calls] : by_identity)
      by_start[{timeline[calls.front()].start_ns, identity}] = &calls;
    const auto first = static_cast<ptrdiff_t>(callees.size());
    for (const auto& [start, calls] : by_start) {
      const auto ended = std::find_if(callees.begin() + first, callees.end(),
                                      [&, start_ns = start.first](const Calls& earlier) {
                                        return timeline[earlier.back()].end_ns() <= start_ns;
                                      });
      Calls& joined = ended != callees.end() ? *ended : callees.emplace_back();
      joined.insert(joined.end(), calls->begin(), calls->end());
    }
  }
  return callees;
}

/// Of loops that follow one another, the longest has the steps. In it, a step is one round of the
/// call that is made most often.
Calls calls_of_main_loop(const Timeline& timeline, TrackId thread,
                         std::span<const EventIndex> all) {
  const std::vector<Calls> callees = calls_by_callee(timeline, thread, all);
  if (callees.empty()) return {};
  size_t most = 0;
  for (const Calls& calls : callees) most = std::max(most, calls.size());
  // A few calls of a warm-up may lie far apart.
  const auto length_ns = [&](const Calls& calls) {
    constexpr size_t kLeastRounds = 8;
    if (calls.size() < std::min(most, kLeastRounds)) return int64_t{-1};
    return timeline[calls.back()].end_ns() - timeline[calls[calls.size() / kLeastRounds]].end_ns();
  };
  const Interval loop = span_of(timeline, *std::ranges::max_element(callees, {}, length_ns));
  return *std::ranges::max_element(callees, {}, [&](const Calls& calls) {
    const bool is_inside = !span_of(timeline, calls).within(loop).empty();
    return std::tuple(is_inside, calls.size(), timeline[calls.back()].end_ns());
  });
}

Marked from_training_calls(const Timeline& timeline, TrackId thread) {
  constexpr size_t kLeastCalls = 3;
  const Calls calls =
      calls_of_main_loop(timeline, thread, timeline.scopes(thread, {Role::training_call}));
  if (calls.size() < kLeastCalls) return {};
  std::vector<int64_t> bounds_ns;
  bounds_ns.reserve(calls.size());
  for (const EventIndex call : calls) bounds_ns.push_back(timeline[call].end_ns());
  return {between_bounds(bounds_ns), calls.back()};
}

Marked from_optimizer(const Timeline& timeline, TrackId thread) {
  const Calls calls =
      calls_of_main_loop(timeline, thread, timeline.outermost(thread, Role::optimizer_step));
  std::vector<int64_t> gaps_ns;
  for (size_t i = 1; i < calls.size(); ++i) {
    gaps_ns.push_back(timeline[calls[i]].start_ns - timeline[calls[i - 1]].end_ns());
  }
  // A loop over optimizers leaves no time for a forward and a backward pass between them.
  const int64_t back_to_back_ns = std::min(150 * kMicrosecondNs, quantile(gaps_ns, 0.9) / 4);
  std::vector<int64_t> bounds_ns;
  for (size_t i = 0; i < calls.size(); ++i) {
    if (i == gaps_ns.size() || gaps_ns[i] >= back_to_back_ns) {
      bounds_ns.push_back(timeline[calls[i]].end_ns());
    }
  }
  return {between_bounds(bounds_ns), calls.empty() ? kNoEvent : calls.back()};
}

std::string unit_of(const Timeline& timeline, const Steps& steps, EventIndex call) {
  if (steps.source == StepSource::optimizer) return "optimizer step";
  if (steps.source != StepSource::training_call) return "step";
  StackSigns signs(timeline.trace());
  int64_t balance = 0;
  for (const Sample& sample : timeline.samples(steps.thread)) {
    if (steps.steady.holds(sample.time_ns))
      balance += signs.has(sample, Sign::draws_samples) ? 1 : -1;
  }
  return balance > 0 ? "sample"
                     : std::string(timeline.trace().name(timeline[call].label)) + "() call";
}

std::optional<Steps> steps_from(const Timeline& timeline, TrackId thread, StepSource source,
                                Marked marked) {
  if (marked.steps.empty()) return {};
  Steps steps{timeline.trace().tracks[thread].process,
              thread,
              source,
              {marked.steps.front().start_ns, marked.steps.back().end_ns},
              std::move(marked.steps)};
  steps.count = std::ssize(steps.known);
  steps.site = timeline.call_site(marked.call).site;
  steps.unit = unit_of(timeline, steps, marked.call);
  return steps.steady.empty() ? std::nullopt : std::optional(std::move(steps));
}

}  // namespace

std::optional<Steps> marked_steps(const Timeline& timeline, ProcessId process) {
  for (const auto& [source, find] : {std::pair(StepSource::marks, &from_user_marks),
                                     {StepSource::profiler_step, &from_profiler_steps},
                                     {StepSource::optimizer, &from_optimizer},
                                     {StepSource::training_call, &from_training_calls}}) {
    Marked best;
    TrackId best_thread{};
    for (const TrackId thread : timeline.threads(process)) {
      Marked marked = find(timeline, thread);
      if (marked.steps.size() <= best.steps.size()) continue;
      best_thread = thread;
      best = std::move(marked);
    }
    if (auto steps = steps_from(timeline, best_thread, source, std::move(best))) return steps;
  }
  return {};
}

std::vector<EventIndex> marks_of_all_threads(const Timeline& timeline, ProcessId process) {
  std::vector<EventIndex> marks;
  for (const TrackId thread : timeline.threads(process))
    std::ranges::copy(timeline.outermost(thread, Role::step_mark), std::back_inserter(marks));
  std::ranges::stable_sort(marks, {}, [&](EventIndex mark) { return timeline[mark].start_ns; });
  return marks;
}

std::optional<Steps> steps_between_marks(const Timeline& timeline, TrackId thread,
                                         std::span<const EventIndex> marks) {
  return steps_from(timeline, thread, StepSource::marks, between_marks(timeline, marks));
}

}  // namespace gapscope::analyzers
