#include "analyzers/steps/interludes.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <utility>

#include "analyzers/results/phases.h"
#include "analyzers/steps/bursts.h"
#include "analyzers/steps/checkpoints.h"
#include "analyzers/steps/passes.h"
#include "analyzers/timeline/nearby_samples.h"
#include "analyzers/timeline/stack_signs.h"
#include "trace/model/shapes.h"

namespace gapscope::analyzers {
namespace {

std::vector<Interval> training_of(const Timeline& timeline, TrackId thread) {
  std::vector<EventIndex> events = timeline.scopes(thread, {Role::backward, Role::training_call});
  std::ranges::copy(timeline.outermost(thread, Role::optimizer_step), std::back_inserter(events));
  return union_of(intervals_of(timeline, events));
}

class InterludeFinder {
 public:
  InterludeFinder(const Timeline& timeline, const Steps& steps)
      : timeline_(&timeline),
        trace_(&timeline.trace()),
        steps_(&steps),
        samples_(timeline.samples(steps.thread)),
        signs_(timeline.trace()),
        training_(training_of(timeline, steps.thread)),
        checkpoints_(find_checkpoints(timeline, steps.thread, signs_)) {}

  std::vector<Interlude> run() {
    std::vector<Interlude> found;
    if (training_.size() >= 2) {
      gaps_ = gaps_between(training_, steps_->run);
      bursts_ = find_bursts(*timeline_, *steps_, gaps_, signs_);
    }
    if (!bursts_.empty()) note_code();
    for (size_t i = 0; i < bursts_.size(); ++i) {
      Interval room = overlapping(gaps_, bursts_[i].at).front();
      if (!found.empty()) room.start_ns = std::max(room.start_ns, found.back().at.end_ns);
      if (i + 1 < bursts_.size()) room.end_ns = std::min(room.end_ns, bursts_[i + 1].at.start_ns);
      found.push_back({phase_of(bursts_[i]), widened(bursts_[i].at, room)});
    }
    std::vector<Interval> taken = training_;
    for (const Interlude& interlude : found) taken.push_back(interlude.at);
    taken = union_of(std::move(taken));
    for (const Interval checkpoint : checkpoints_) {
      // A sample's share of the time may reach past the next step, if steps are short.
      const std::vector<Interval> free = gaps_between(taken, checkpoint.within(steps_->run));
      if (!free.empty())
        found.push_back({kCheckpointPhase, std::ranges::max(free, {}, &Interval::duration_ns)});
    }
    std::ranges::sort(found, {}, [](const Interlude& interlude) { return interlude.at.start_ns; });
    return found;
  }

 private:
  void add_with_callers(StackId stack, std::set<StackId>& code) const {
    while (is_set(stack) && code.insert(stack).second) stack = trace_->stacks[stack].caller;
  }

  void note_code() {
    std::vector<Interval> inside;
    std::vector<Interval> around;
    for (const Burst& burst : bursts_) {
      inside.push_back(burst.at);
      around.push_back(overlapping(gaps_, burst.at).front());
      SignSet& signs = signs_by_call_[burst.call];
      for (const Sample& sample : samples_in(samples_, burst.at.start_ns, burst.at.end_ns))
        signs |= signs_.of(sample.stack);
      Interval& span = span_by_call_.try_emplace(burst.call, burst.at).first->second;
      span.cover(burst.at);
    }
    around = union_of(std::move(around));
    for (const Sample& sample : samples_) {
      if (any_holds(inside, sample.time_ns)) {
        add_with_callers(sample.stack, burst_code_);
      } else if (!any_holds(around, sample.time_ns) && steps_->steady.holds(sample.time_ns)) {
        add_with_callers(sample.stack, training_code_);
      }
      if (any_holds(training_, sample.time_ns)) add_with_callers(sample.stack, training_code_);
      if (any_holds(training_, sample.time_ns)) training_signs_ |= signs_.of(sample.stack);
    }
    passes_ = sort_passes(*timeline_, steps_->thread).training;
    loading_ = union_of(
        intervals_of(*timeline_, timeline_->outermost(steps_->thread, Role::data_loading)));
  }

  /// By the innermost of its calls that any burst has too.
  [[nodiscard]] bool belongs_to_burst(const Sample& sample) const {
    if (any_holds(checkpoints_, sample.time_ns)) return false;
    StackId at = sample.stack;
    while (is_set(at) && !burst_code_.contains(at)) at = trace_->stacks[at].caller;
    return is_set(at) && !training_code_.contains(at);
  }

  [[nodiscard]] Interval widened(Interval burst, Interval room) const {
    // Samples lie too far apart to show the ends of a short one.
    if (room.duration_ns() < kLongestLookNs) return burst;
    const auto index_at = [&](int64_t time_ns) {
      return static_cast<size_t>(std::ranges::lower_bound(samples_, time_ns, {}, &Sample::time_ns) -
                                 samples_.begin());
    };
    const auto start_of = [&](EventIndex pass) { return (*timeline_)[pass].start_ns; };
    if (const auto next = std::ranges::lower_bound(passes_, burst.end_ns, {}, start_of);
        next != passes_.end())
      room.end_ns = std::min(room.end_ns, start_of(*next));
    Interval wide = burst;
    const auto joins = [&](size_t i) {
      return room.holds(samples_[i].time_ns) && belongs_to_burst(samples_[i]);
    };
    for (size_t i = index_at(burst.start_ns); i > 0 && joins(i - 1); --i)
      wide.cover(time_around(samples_, i - 1));
    for (size_t i = index_at(burst.end_ns); i < samples_.size() && joins(i); ++i)
      wide.cover(time_around(samples_, i));
    return wide.within(room);
  }

  /// A policy acts on a few states at once, where an evaluation has batches as large as training's.
  [[nodiscard]] bool has_small_batches(const Burst& burst) const {
    if (burst.example == kNoEvent || passes_.empty()) return false;
    const auto rows_of = [&](EventIndex pass) {
      const std::vector<TensorShape> given = input_shapes_of(*trace_, (*timeline_)[pass].detail);
      // One state may come without an axis for the batch.
      return given.empty() || given.front().sizes.size() < 2 ? 1 : given.front().sizes.front();
    };
    return rows_of(burst.example) < rows_of(passes_.front());
  }

  std::string_view phase_of(const Burst& burst) {
    SignSet own;
    for (const Sample& sample : samples_in(samples_, burst.at.start_ns, burst.at.end_ns))
      own |= signs_.of(sample.stack);
    for (const SignSet signs : {own, signs_by_call_[burst.call]}) {
      const auto tells = [&](Sign sign) { return signs.has(sign) && !training_signs_.has(sign); };
      if (tells(Sign::named_evaluation)) return kEvalPhase;
      if (tells(Sign::named_rollout) || tells(Sign::environment)) return kRolloutPhase;
    }
    const Interval span = span_by_call_[burst.call];
    const bool feeds_training = span.start_ns < training_.front().start_ns &&
                                span.end_ns < training_.back().end_ns &&
                                span.end_ns > training_.front().start_ns;
    return feeds_training && overlapping(loading_, burst.at).empty() && has_small_batches(burst)
               ? kRolloutPhase
               : kEvalPhase;
  }

  const Timeline* timeline_;
  const Trace* trace_;
  const Steps* steps_;
  std::span<const Sample> samples_;
  StackSigns signs_;
  std::vector<Interval> training_;
  std::vector<Interval> checkpoints_;
  std::vector<Interval> gaps_;
  std::vector<Burst> bursts_;
  std::vector<EventIndex> passes_;
  std::vector<Interval> loading_;
  std::set<StackId> burst_code_;
  std::set<StackId> training_code_;
  SignSet training_signs_;
  std::map<PassKey, SignSet> signs_by_call_;
  std::map<PassKey, Interval> span_by_call_;
};

}  // namespace

std::vector<Interlude> find_interludes(const Timeline& timeline, const Steps& steps) {
  return InterludeFinder(timeline, steps).run();
}

}  // namespace gapscope::analyzers
