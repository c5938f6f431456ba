#include "analyzers/calls/modules.h"

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "analyzers/calls/module_calls.h"
#include "analyzers/calls/named_scopes.h"
#include "analyzers/steps/passes.h"
#include "base/numbers.h"

namespace gapscope::analyzers {
namespace {

/// Enough backward passes are found among so many of the last events.
constexpr size_t kEventsForBackward = 400'000;

using OwnTimes = std::map<ModuleId, int64_t>;

/// The outermost calls of one module in one phase.
struct PassGroup {
  int64_t all_ns = 0;
  /// Of those whose inner modules are known.
  OwnTimes detailed;
};

class ModuleTally {
 public:
  ModuleTally(const Rank& rank, const RunPath& path, const PhaseLane& phases)
      : rank_(&rank),
        timeline_(&rank.timeline),
        path_(&path),
        phases_(&phases),
        names_(rank.timeline) {
    for (const ServedRequest& request : rank.steps.requests)
      serving_threads_.insert(request.thread);
  }

  void add_thread(TrackId thread) {
    const std::vector<ModuleCall> calls = names_.calls_on(thread);
    if (calls.empty()) return;
    compiling_ = timeline_->compiling(thread);
    is_helper_ = !serving_threads_.empty() && !serving_threads_.contains(thread);
    for (size_t first = 0, end = 1; first < calls.size(); first = end++) {
      while (end < calls.size() && !calls[end].is_outermost) ++end;
      add_pass(thread, std::span(calls).subspan(first, end - first));
    }
    if (thread == rank_->steps.thread) add_backward(calls);
  }

  Modules finish() {
    std::map<ModuleId, OwnTimes> in_any_phase;
    for (const auto& [key, group] : groups_) {
      for (const auto& [module, ns] : group.detailed) in_any_phase[key.first][module] += ns;
    }
    for (const auto& [key, group] : groups_) {
      OwnTimes shares = group.detailed.empty() ? in_any_phase[key.first] : group.detailed;
      if (shares.empty()) shares[key.first] = 1;
      int64_t whole_ns = 0;
      for (const auto& [module, ns] : shares) whole_ns += ns;
      for (const auto& [module, ns] : shares)
        credit(module, &ModuleTime::forward_ns, scaled(group.all_ns, ratio(ns, whole_ns)));
    }
    names_.fill_in_types(modules_);
    return std::move(modules_);
  }

 private:
  void credit(ModuleId module, int64_t ModuleTime::*which, int64_t ns) {
    if (ns <= 0) return;
    for (const ModuleKey& key : enclosing_modules(names_.path_of(module)))
      modules_[key].*which += ns;
  }

  /// Only while the run is held up by this thread, and without compiling.
  int64_t cost_ns(TrackId thread, Interval at) {
    at = at.within(path_->run());
    spans_.clear();
    rank_->lane.split(at, spans_);
    int64_t ns = 0;
    for (const HostSpan& span : spans_) {
      const bool serves = is_helper_ && overlapping(rank_->steps.idle, span.at).empty();
      if (span.thread == thread || serves)
        ns += path_->cost_ns(span.at) - covered_ns(compiling_, span.at);
    }
    return std::max<int64_t>(0, ns);
  }

  void add_pass(TrackId thread, std::span<const ModuleCall> calls) {
    const ModuleCall& pass = calls.front();
    PassGroup& group = groups_[{pass.module, phases_->phase_at(pass.at.start_ns)}];
    group.all_ns += cost_ns(thread, pass.at);
    if (calls.size() == 1) return;
    std::vector<ModuleCall> open;
    for (const ModuleCall& call : calls) {
      while (!open.empty() && open.back().at.end_ns <= call.at.start_ns) open.pop_back();
      const int64_t ns = cost_ns(thread, call.at);
      group.detailed[call.module] += ns;
      if (!open.empty()) group.detailed[open.back().module] -= ns;
      open.push_back(call);
    }
  }

  /// By the number that ties an operator to its backward one; the last to have it has used it.
  [[nodiscard]] FlatMap<int64_t, std::optional<ModuleId>> modules_of_operators(
      std::span<const ModuleCall> calls, std::span<const EventIndex> events,
      std::span<const Interval> backward) const {
    FlatMap<int64_t, std::optional<ModuleId>> modules;
    ModuleCursor cursor(calls);
    for (const EventIndex index : events) {
      const Event& event = (*timeline_)[index];
      if (event.correlation <= 0 || timeline_->label(index).kind != EventKind::op ||
          any_holds(backward, event.start_ns))
        continue;
      modules[event.correlation] = cursor.at(event.start_ns);
    }
    return modules;
  }

  void add_backward(std::span<const ModuleCall> calls) {
    const std::vector<Interval>& backward = phases_->backward_passes;
    auto events = timeline_->events(rank_->steps.thread);
    if (backward.empty() || events.empty()) return;
    events = events.last(std::min(events.size(), kEventsForBackward));
    const auto modules = modules_of_operators(calls, events, backward);
    const auto cost_of = [&](Interval at) {
      return std::max<int64_t>(
          0, path_->cost_ns(at.within(path_->run())) - covered_ns(compiling_, at));
    };
    int64_t all_ns = 0;
    int64_t seen_ns = 0;
    OwnTimes seen;
    int64_t since_ns = timeline_->lifetime(rank_->steps.process).start_ns;
    for (const Interval pass : backward) {
      all_ns += cost_of(pass);
      // With its forward pass, which lies after the backward pass before it.
      const auto forward = std::ranges::lower_bound(
          calls, since_ns, {}, [](const ModuleCall& call) { return call.at.start_ns; });
      const Interval whole{
          std::min(pass.start_ns, forward != calls.end() ? forward->at.start_ns : INT64_MAX),
          pass.end_ns};
      since_ns = pass.end_ns;
      const bool is_cut = events.size() == kEventsForBackward &&
                          whole.start_ns < (*timeline_)[events.front()].start_ns;
      if (is_cut ||
          covered_ns(timeline_->windows(rank_->steps.process), whole) < whole.duration_ns())
        continue;
      seen_ns += cost_of(pass);
      for (const TrackId thread : timeline_->threads(rank_->steps.process)) {
        // The engine's event for a node may leave the number to the operator inside it.
        Interval node;
        for (const EventIndex event : timeline_->starting_in(thread, pass)) {
          if (timeline_->label(event).role == Role::backward) node = timeline_->interval(event);
          if (node.empty() || timeline_->label(event).kind != EventKind::op ||
              (*timeline_)[event].correlation <= 0)
            continue;
          const auto found = modules.find((*timeline_)[event].correlation);
          const std::optional<ModuleId> module =
              found != modules.end() ? found->second : std::nullopt;
          if (module) seen[*module] += cost_of(node);
          node = {};
        }
      }
    }
    for (const auto& [module, ns] : seen)
      credit(module, &ModuleTime::backward_ns, scaled(all_ns, ratio(ns, seen_ns)));
  }

  const Rank* rank_;
  const Timeline* timeline_;
  const RunPath* path_;
  const PhaseLane* phases_;
  ModuleNames names_;
  std::set<TrackId> serving_threads_;
  /// Whether the thread at hand is one that a service's handlers leave their work to.
  bool is_helper_ = false;
  std::span<const Interval> compiling_;
  std::vector<HostSpan> spans_;
  std::map<std::pair<ModuleId, uint32_t>, PassGroup> groups_;
  Modules modules_;
};

}  // namespace

Modules modules_of(const Rank& rank, const RunPath& path, const PhaseLane& phases) {
  if (phases.spans.empty()) return {};
  ModuleTally tally(rank, path, phases);
  for (const TrackId thread : rank.timeline.threads(rank.steps.process)) tally.add_thread(thread);
  Modules modules = tally.finish();
  modules.merge(named_scopes_of(rank, path));
  return modules;
}

}  // namespace gapscope::analyzers
