#include "analyzers/report/compiles.h"

#include "trace/model/attributes.h"

namespace gapscope::analyzers {
namespace {

class CompileGatherer {
 public:
  explicit CompileGatherer(const Rank& rank)
      : timeline_(&rank.timeline), trace_(&rank.timeline.trace()), steady_(rank.steady) {}

  void add_thread(TrackId thread) {
    open_.clear();
    for (const EventIndex event : timeline_->events(thread)) {
      if (timeline_->label(event).kind == EventKind::compile) add(event);
    }
  }

  Compiles finish() && {
    // A compile is one event around its phases, or one event for each phase, side by side.
    for (const auto& [key, rounds] : rounds_) {
      CompiledFunction& function = *key.first;
      function.count = std::max(function.count, rounds.all);
      function.steady_count = std::max(function.steady_count, rounds.steady);
    }
    for (auto& [key, function] : compiles_.functions) {
      std::erase_if(function.phases_ns,
                    [](const auto& phase) { return phase.first.empty() || phase.second <= 0; });
    }
    return std::move(compiles_);
  }

 private:
  struct Open {
    int64_t end_ns;
    std::string phase;
  };
  struct Rounds {
    int64_t all = 0;
    int64_t steady = 0;
  };

  void add(EventIndex index) {
    const Event& event = (*timeline_)[index];
    const std::string_view name = trace_->name(event.label);
    const SourceLocation place = location_of(*trace_, timeline_->call_site(index).site);
    if (name == kGraphBreakName) {
      ++compiles_.graph_breaks[{place, text_attribute(*trace_, event, "reason")}];
      return;
    }
    while (!open_.empty() && open_.back().end_ns <= event.start_ns) open_.pop_back();
    std::string phase = text_attribute(*trace_, event, "phase");
    if (open_.empty()) {
      const std::string function = text_attribute(*trace_, event, "function");
      outermost_ = &compiles_.functions[{function.empty() ? std::string(name) : function, place}];
      add_outermost(index, phase);
    } else {
      if (phase.empty()) phase = open_.back().phase;
      outermost_->phases_ns[open_.back().phase] -= event.duration_ns;
    }
    outermost_->phases_ns[phase] += event.duration_ns;
    open_.push_back({event.end_ns(), std::move(phase)});
  }

  void add_outermost(EventIndex index, const std::string& phase) {
    const Interval at = timeline_->interval(index);
    const int64_t steady_ns = at.within(steady_).duration_ns();
    outermost_->duration_ns += at.duration_ns();
    outermost_->steady_ns += steady_ns;
    Rounds& rounds = rounds_[{outermost_, phase}];
    ++rounds.all;
    rounds.steady += steady_ns > 0 ? 1 : 0;
    const std::string reason = text_attribute(*trace_, (*timeline_)[index], "reason");
    if (!reason.empty()) outermost_->add({reason, 1});
  }

  const Timeline* timeline_;
  const Trace* trace_;
  Interval steady_;
  Compiles compiles_;
  std::vector<Open> open_;
  CompiledFunction* outermost_ = nullptr;
  std::map<std::pair<CompiledFunction*, std::string>, Rounds> rounds_;
};

}  // namespace

Compiles compiles_of(const Rank& rank) {
  CompileGatherer gatherer(rank);
  for (const TrackId thread : rank.timeline.threads(rank.steps.process))
    gatherer.add_thread(thread);
  return std::move(gatherer).finish();
}

}  // namespace gapscope::analyzers
