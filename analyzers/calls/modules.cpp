#include "analyzers/calls/modules.h"

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "analyzers/steps/passes.h"
#include "base/numbers.h"
#include "frameworks/libraries/frame_signs.h"

namespace gapscope::analyzers {
namespace {

/// Enough backward passes are found among so many of the last events.
constexpr size_t kEventsForBackward = 400'000;

/// A position in `ModuleTally::paths_`.
using ModuleId = uint32_t;
using OwnTimes = std::map<ModuleId, int64_t>;

struct ModuleCall {
  Interval at;
  ModuleId module = 0;
  bool is_outermost = false;
};

/// The outermost calls of one module in one phase.
struct PassGroup {
  int64_t all_ns = 0;
  /// Of those whose inner modules are known.
  OwnTimes detailed;
};

class ModuleTally {
 public:
  ModuleTally(const Rank& rank, const RunPath& path, const PhaseLane& phases)
      : rank_(&rank), timeline_(&rank.timeline), path_(&path), phases_(&phases) {
    for (const ServedRequest& request : rank.steps.requests)
      serving_threads_.insert(request.thread);
  }

  void add_thread(TrackId thread) {
    const std::vector<ModuleCall> calls = calls_on(thread);
    if (calls.empty()) return;
    compiling_ = compiling_of(*timeline_, thread);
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
    for (const auto& [name, type] : paths_) {
      if (const auto found = modules_.find(key_of(name)); found != modules_.end())
        found->second.type = type;
    }
    return std::move(modules_);
  }

 private:
  static std::pair<std::string, std::string> key_of(std::string_view path) {
    const size_t dot = std::min(path.find('.'), path.size());
    return {std::string(path.substr(0, dot)),
            std::string(path.substr(std::min(dot + 1, path.size())))};
  }

  /// And each module that it lies in, also one that is never called itself, as a list of layers.
  void credit(ModuleId module, int64_t ModuleTime::*which, int64_t ns) {
    for (std::string_view path = paths_[module].first; ns > 0 && !path.empty();) {
      modules_[key_of(path)].*which += ns;
      path = path.substr(0, path.rfind('.') == std::string_view::npos ? 0 : path.rfind('.'));
    }
  }

  std::optional<ModuleId> id_of(LabelId label, std::optional<ModuleId> outer) {
    const auto [named, is_new_label] = names_.try_emplace(label);
    if (is_new_label) named->second = frameworks::module_of(timeline_->trace(), label);
    const std::optional<frameworks::ModuleName>& name = named->second;
    if (!name) return {};
    if (!name->is_relative) outer.reset();
    const auto [entry, is_new] =
        ids_.try_emplace({label, outer.value_or(UINT32_MAX)}, paths_.size());
    if (is_new)
      paths_.emplace_back((outer ? paths_[*outer].first + "." : "") + std::string(name->path),
                          name->type);
    return entry->second;
  }

  std::vector<ModuleCall> calls_on(TrackId thread) {
    const bool is_traced = timeline_->trace().metadata.contains("python_tracing");
    std::vector<ModuleCall> calls;
    std::vector<ModuleCall> open;
    for (const EventIndex event :
         is_traced ? timeline_->events(thread) : timeline_->scopes(thread)) {
      const Interval at = timeline_->interval(event);
      while (!open.empty() && open.back().at.end_ns <= at.start_ns) open.pop_back();
      const std::optional<ModuleId> module =
          id_of((*timeline_)[event].label,
                open.empty() ? std::nullopt : std::optional(open.back().module));
      if (!module) continue;
      calls.push_back({open.empty() ? at : at.within(open.back().at), *module, open.empty()});
      open.push_back(calls.back());
    }
    return calls;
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
    std::vector<ModuleCall> open;
    for (const EventIndex index : events) {
      const Event& event = (*timeline_)[index];
      if (event.correlation <= 0 || timeline_->label(index).kind != EventKind::op ||
          !overlapping(backward, {event.start_ns, event.start_ns + 1}).empty())
        continue;
      for (; !calls.empty() && calls.front().at.start_ns <= event.start_ns;
           calls = calls.subspan(1)) {
        if (calls.front().at.end_ns > event.start_ns) open.push_back(calls.front());
      }
      while (!open.empty() && open.back().at.end_ns <= event.start_ns) open.pop_back();
      modules[event.correlation] = open.empty() ? std::nullopt : std::optional(open.back().module);
    }
    return modules;
  }

  void add_backward(std::span<const ModuleCall> calls) {
    const std::vector<Interval> backward = backward_passes(*rank_);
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
  std::set<TrackId> serving_threads_;
  /// Whether the thread at hand is one that a service's handlers leave their work to.
  bool is_helper_ = false;
  std::vector<Interval> compiling_;
  std::vector<HostSpan> spans_;
  std::map<LabelId, std::optional<frameworks::ModuleName>> names_;
  std::map<std::pair<LabelId, ModuleId>, ModuleId> ids_;
  std::vector<std::pair<std::string, std::string>> paths_;  // with their types
  std::map<std::pair<ModuleId, uint32_t>, PassGroup> groups_;
  Modules modules_;
};

}  // namespace

Modules modules_of(const Rank& rank, const RunPath& path, const PhaseLane& phases) {
  if (phases.spans.empty()) return {};
  ModuleTally tally(rank, path, phases);
  for (const TrackId thread : rank.timeline.threads(rank.steps.process)) tally.add_thread(thread);
  return tally.finish();
}

}  // namespace gapscope::analyzers
