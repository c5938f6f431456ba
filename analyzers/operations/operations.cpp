#include "analyzers/operations/operations.h"

#include "analyzers/operations/links.h"
#include "analyzers/operations/rounds.h"
#include "base/numbers.h"
#include "frameworks/devices/kernel_names.h"
#include "frameworks/frameworks.h"
#include "trace/model/marks.h"

namespace gapscope::analyzers {
namespace {

/// The sample ends with the step that takes it beyond this many host events.
constexpr size_t kEnoughEvents = 40'000;
/// A single step is cut short at this many.
constexpr size_t kMostEvents = 400'000;
constexpr int64_t kCallingCostNs = 2 * kMicrosecondNs;

/// Whole steps inside the windows, the last ones first in line as they are the warmest; failing
/// that, the windows themselves.
void choose_stretches(const Rank& rank, Operations& sample) {
  double& steps = sample.steps;
  const Timeline& timeline = rank.timeline;
  const auto windows = timeline.windows(rank.steps.process);
  std::vector<Interval> candidates = rank.steps.known;
  std::erase_if(candidates, [&](Interval step) {
    return step.empty() ||
           (timeline.trace().capture.windowed && covered_ns(windows, step) < step.duration_ns());
  });
  const bool are_steps = !candidates.empty();
  if (!are_steps) {
    for (const Interval window : overlapping(windows, rank.steps.steady))
      candidates.push_back(window.within(rank.steps.steady));
  }
  steps = 0;
  for (size_t events = 0; !candidates.empty() && events < kEnoughEvents; candidates.pop_back()) {
    Interval stretch = candidates.back();
    const Interval whole = are_steps ? stretch : rank.steps.steady;
    const int64_t count = are_steps ? 1 : rank.steps.count;
    for (const TrackId thread : timeline.threads(rank.steps.process)) {
      const auto inside = timeline.starting_in(thread, stretch);
      if (inside.size() > kMostEvents) stretch.end_ns = timeline[inside[kMostEvents]].start_ns;
      events += inside.size();
    }
    sample.stretches.push_back({stretch, whole, count});
    sample.has_whole_steps = are_steps && stretch == candidates.back();
    steps += ratio(stretch.duration_ns(), whole.duration_ns() / count);
  }
  if (steps <= 0) steps = 1;
  std::ranges::reverse(sample.stretches);
}

OperatorClass class_of_kernel(const Label& kernel) {
  switch (kernel.role) {
    case Role::elementwise: return OperatorClass::pointwise;
    case Role::reduction:
    case Role::softmax:
    case Role::normalization: return OperatorClass::reduction;
    case Role::matmul:
    case Role::convolution:
    case Role::attention: return OperatorClass::product;
    default: return OperatorClass::other;
  }
}

class OperationGatherer {
 public:
  OperationGatherer(const Rank& rank, Operations& out)
      : rank_(&rank),
        timeline_(&rank.timeline),
        out_(&out),
        has_gpu_(rank.timeline.has_gpu(rank.steps.process)) {
    // A window may close before the gradients are stored, but the pass itself tells.
    for (const EventIndex pass : timeline_->scopes(rank.steps.thread, {Role::backward})) {
      const Event& event = (*timeline_)[pass];
      out.stores_gradients |=
          rank.steady.holds(event.start_ns) && event.correlation != kReturnsGradients;
    }
  }

  void collect(TrackId thread, Interval stretch, uint32_t step) {
    const auto events = timeline_->starting_in(thread, stretch);
    Enclosing enclosing;
    optimizer_steps_.clear();
    // A window may open in the middle of one.
    const std::vector<EventIndex>& updates = timeline_->outermost(thread, Role::optimizer_step);
    const auto later =
        std::ranges::lower_bound(updates, stretch.start_ns, {},
                                 [&](EventIndex event) { return (*timeline_)[event].start_ns; });
    if (later != updates.begin() && (*timeline_)[*std::prev(later)].end_ns() > stretch.start_ns)
      optimizer_steps_.push_back(optimizer_step_of(*std::prev(later)));
    for (size_t first = 0; first < events.size();) {
      const EventIndex event = events[first];
      const Interval at = timeline_->interval(event);
      if (at.start_ns >= enclosing.until_ns) enclosing = {};
      std::erase_if(optimizer_steps_,
                    [&](const OptimizerStep& open) { return open.until_ns <= at.start_ns; });
      size_t end = first + 1;
      const Label& label = timeline_->label(event);
      const bool is_skipped = label.kind == EventKind::compile;
      if (is_skipped || is_operation(events.subspan(first), enclosing)) {
        while (end < events.size() && (*timeline_)[events[end]].start_ns < at.end_ns &&
               !(label.role == Role::compiled_call && leaves_compiled_code(event, events[end]))) {
          ++end;
        }
        if (!is_skipped && rank_->lane.thread_at(at.start_ns) == thread) {
          add(events.subspan(first, end - first), enclosing, step);
          if (end < events.size() && label.role == Role::compiled_call) {
            int64_t& end_ns = out_->all.back().at.end_ns;
            end_ns = std::min(end_ns, (*timeline_)[events[end]].start_ns);
          }
        }
      } else if (enclosing.phase == Phase::forward && label.role == Role::optimizer_step) {
        optimizer_steps_.push_back(optimizer_step_of(event));
      } else if (enclosing.phase == Phase::forward) {
        enclosing = enclosing_of(event);
      }
      if (enclosing.phase == Phase::backward && label.kind == EventKind::op) {
        // The engine's event for a node may leave the number to the node's own.
        if (enclosing.correlation == 0) enclosing.correlation = (*timeline_)[event].correlation;
        enclosing.stores_gradient |= traits_of((*timeline_)[event].label).stores_gradient;
        out_->stores_gradients |= enclosing.stores_gradient;
      }
      first = end;
    }
  }

 private:
  struct Enclosing {
    Phase phase = Phase::forward;
    int64_t until_ns = INT64_MAX;
    int64_t correlation = 0;
    bool stores_gradient = false;
  };

  struct OptimizerStep {
    EventIndex event = kNoEvent;
    int64_t until_ns = 0;
    /// From the first backward pass in it to the last.
    Interval backward = kNoInterval;
  };

  [[nodiscard]] OptimizerStep optimizer_step_of(EventIndex index) const {
    OptimizerStep step{index, (*timeline_)[index].end_ns()};
    for (const TrackId thread : timeline_->threads(rank_->steps.process)) {
      // Beside a GPU it has a thread of its own. Another thread that steps has its own passes.
      if (!has_gpu_ && thread != (*timeline_)[index].track) continue;
      for (const EventIndex inner : timeline_->starting_in(thread, timeline_->interval(index))) {
        if (timeline_->label(inner).role == Role::backward)
          step.backward.cover(timeline_->interval(inner));
      }
    }
    return step;
  }

  /// Lightning and LBFGS run the model inside the optimizer's step, as a closure. Between two calls
  /// of that, only their line tells the optimizer's operators from the model's.
  [[nodiscard]] bool is_optimizers(const Operation& op, const OptimizerStep& step) const {
    if (op.at.start_ns >= step.backward.end_ns) return true;
    return op.at.start_ns >= step.backward.start_ns && is_set(op.call_site.site) &&
           op.call_site.site == timeline_->call_site(step.event).site;
  }

  [[nodiscard]] Enclosing enclosing_of(EventIndex index) const {
    const Event& event = (*timeline_)[index];
    switch (timeline_->label(index).role) {
      case Role::backward: return {Phase::backward, event.end_ns(), event.correlation};
      case Role::data_loading: return {Phase::loading, event.end_ns()};
      default: return {};
    }
  }

  /// What follows a graph break runs inside the call of the code before it, at a line of its own.
  [[nodiscard]] bool leaves_compiled_code(EventIndex call, EventIndex inner) const {
    const Trace& trace = timeline_->trace();
    return timeline_->label(inner).role == Role::compiled_call ||
           (timeline_->label(inner).kind == EventKind::op &&
            trace.frames[timeline_->call_site(inner).site].line !=
                trace.frames[timeline_->call_site(call).site].line);
  }

  frameworks::OperatorTraits traits_of(LabelId label) {
    const auto [entry, is_new] = traits_.try_emplace(label);
    if (is_new) entry.value() = frameworks::traits_of_operator(timeline_->trace().name(label));
    return entry->second;
  }

  OperatorClass class_of(LabelId label) { return traits_of(label).type; }

  bool is_operation(std::span<const EventIndex> from_here, const Enclosing& enclosing) {
    const Event& event = (*timeline_)[from_here.front()];
    const Label& label = timeline_->label(from_here.front());
    if (label.kind == EventKind::api)
      return has_gpu_ && !rank_->graph.launched_by(from_here.front()).empty();
    if (label.kind != EventKind::op) return false;
    if (label.role == Role::compiled_call || class_of(event.label) != OperatorClass::none)
      return true;
    // A function under a name of its own is a dispatch, unless it only wraps tensor operators.
    if (label.role != Role::none || enclosing.phase == Phase::backward) return false;
    for (const EventIndex inner : from_here.subspan(1)) {
      if ((*timeline_)[inner].start_ns >= event.end_ns()) break;
      if (timeline_->label(inner).kind == EventKind::op &&
          class_of((*timeline_)[inner].label) != OperatorClass::none)
        return false;
    }
    return true;
  }

  const Signature* signature(DetailId detail) {
    const auto [entry, is_new] = out_->signatures.try_emplace(detail);
    if (is_new) entry->second = signature_of(timeline_->trace(), detail);
    return &entry->second;
  }

  /// `events` are the operation and all inside it.
  void add(std::span<const EventIndex> events, const Enclosing& enclosing, uint32_t step) {
    const Trace& trace = timeline_->trace();
    const Event& event = (*timeline_)[events.front()];
    const bool is_call = trace.kind(event) == EventKind::api;
    Operation op{.event = events.front(),
                 .events = events,
                 .at = timeline_->interval(events.front()),
                 .call_site = timeline_->call_site(events.front()),
                 .label = event.label,
                 .detail = is_call ? DetailId{} : event.detail,
                 .traits = traits_of(event.label),
                 .type = class_of(event.label),
                 .phase = enclosing.phase,
                 .is_compiled = trace.role(event) == Role::compiled_call,
                 .step = step,
                 .correlation = enclosing.phase == Phase::backward || is_call
                                    ? enclosing.correlation
                                    : event.correlation};
    op.line_key = line_key_of(trace, op.call_site);
    op.use = op.traits.use;
    op.stores_gradient = enclosing.stores_gradient;
    if (!optimizer_steps_.empty()) {
      op.optimizer_step = optimizer_steps_.back().event;
      if (op.phase == Phase::forward && is_optimizers(op, optimizer_steps_.back()))
        op.phase = Phase::optimizer;
    }
    op.signature = signature(op.detail);
    if (is_call) return add_kernels(op);
    op.is_dispatch = op.type == OperatorClass::none;
    if (op.is_dispatch && !op.is_compiled) op.type = op.traits.dispatched_type;

    bool copies = false;
    for (const EventIndex inner : events.subspan(1)) {
      if (timeline_->label(inner).kind == EventKind::op) {
        ++op.nested_operators;
        const frameworks::OperatorTraits traits = traits_of((*timeline_)[inner].label);
        copies = copies || traits.copies_elements;
        if (op.use == OperatorUse::other &&
            (traits.has_formula || traits.use == OperatorUse::dense_lookup_gradient))
          op.use = traits.use;
      } else if (timeline_->label(inner).kind == EventKind::api) {
        for (const WorkIndex work : rank_->graph.launched_by(inner)) {
          if (has_gpu_) op.work.push_back(work);
          op.kernel_ns += rank_->graph[work].at.duration_ns();
        }
      }
    }
    if (op.type == OperatorClass::view && copies) op.type = OperatorClass::pointwise;
    if (op.type == OperatorClass::cast && !copies) op.type = OperatorClass::view;
    out_->all.push_back(std::move(op));
  }

  void add_kernels(Operation call) {
    for (const WorkIndex work : rank_->graph.launched_by(call.event)) {
      const Event& kernel = (*timeline_)[rank_->graph[work].event];
      call.label = kernel.label;
      call.traits = traits_of(kernel.label);
      call.type = class_of_kernel(timeline_->trace().labels[kernel.label]);
      call.work = {work};
      call.kernel_ns = kernel.duration_ns;
      out_->all.push_back(call);
    }
  }

  const Rank* rank_;
  const Timeline* timeline_;
  Operations* out_;
  bool has_gpu_;
  FlatMap<LabelId, frameworks::OperatorTraits> traits_;
  std::vector<OptimizerStep> optimizer_steps_;  // the open ones, the innermost last
};

void compare_like_operations(std::vector<Operation>& all) {
  std::map<std::tuple<FrameId, LabelId, DetailId>, std::vector<OperationIndex>> groups;
  for (OperationIndex index = 0; index < all.size(); ++index)
    groups[{all[index].call_site.site, all[index].label, all[index].detail}].push_back(index);
  for (const auto& [key, group] : groups) {
    std::vector<int64_t> durations_ns;
    std::vector<int64_t> kernels_ns;
    std::map<uint32_t, int32_t> in_step;
    for (const OperationIndex index : group) {
      durations_ns.push_back(all[index].at.duration_ns());
      if (all[index].kernel_ns > 0) kernels_ns.push_back(all[index].kernel_ns);
      ++in_step[all[index].step];
    }
    const int64_t typical_ns = median(durations_ns);
    const int64_t typical_kernel_ns = kernels_ns.empty() ? 0 : median(kernels_ns);
    OperationIndex previous = kNoOperation;
    for (const OperationIndex index : group) {
      Operation& op = all[index];
      op.repeats = in_step[op.step];
      if (previous != kNoOperation && all[previous].step == op.step) op.previous_like = previous;
      previous = index;
      // Without shapes, one line's operators may be of any size.
      op.typical_ns = op.signature->known() ? typical_ns : op.at.duration_ns();
      // An executor on the CPU shares its cores, so single runs are held up by chance.
      if (!op.on_device() && op.kernel_ns > 0 && op.signature->known())
        op.kernel_ns = typical_kernel_ns;
      if (!op.on_device() && op.computes() && op.kernel_ns == 0)
        op.kernel_ns = std::max<int64_t>(0, op.typical_ns - kCallingCostNs);
    }
  }
}

}  // namespace

std::string shown_name(const Trace& trace, const Operation& op) {
  const std::string_view name = trace.name(op.label);
  return runs_on_device(trace.labels[op.label].kind) ? frameworks::readable_kernel_name(name)
                                                     : std::string(name);
}

Operations::Operations(const Rank& rank) {
  OperationGatherer gatherer(rank, *this);
  uint32_t step = 0;
  int64_t last_end_ns = INT64_MIN;
  choose_stretches(rank, *this);
  for (const SampledStretch& stretch : stretches) {
    step += stretch.at.start_ns == last_end_ns ? 1 : 2;
    last_end_ns = stretch.at.end_ns;
    for (const TrackId thread : rank.timeline.threads(rank.steps.process))
      gatherer.collect(thread, stretch.at, step);
  }
  merge_runs_by(all, [](const Operation& op) { return op.at.start_ns; });
  compare_like_operations(all);
  link_by_tensors(rank.timeline.trace(), *this);
  pair_with_forward(all);
  rounds = rounds_in_one_call(rank, *this);
}

}  // namespace gapscope::analyzers
