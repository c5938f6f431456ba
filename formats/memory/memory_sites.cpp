#include "formats/memory/memory_sites.h"

#include <algorithm>
#include <utility>

#include "frameworks/libraries/frame_signs.h"

namespace gapscope::formats {

/// Walks forward in time through events that need not nest.
class MemorySites::Cursor {
 public:
  explicit Cursor(std::span<const Event* const> events) : ahead_(events) {}

  /// Of those around that time, the one that began last; null if there is none.
  const Event* at(int64_t time_ns) {
    for (; !ahead_.empty() && ahead_.front()->start_ns <= time_ns; ahead_ = ahead_.subspan(1)) {
      if (ahead_.front()->end_ns() >= time_ns) open_.push_back(ahead_.front());
    }
    while (!open_.empty() && open_.back()->end_ns() < time_ns) open_.pop_back();
    return open_.empty() ? nullptr : open_.back();
  }

 private:
  std::span<const Event* const> ahead_;
  Events open_;
};

class MemorySites::ThreadCursors {
 public:
  ThreadCursors(const MemorySites& sites, const Thread& thread)
      : sites_(&sites),
        with_lines_(thread.with_lines),
        modules_(thread.modules),
        backward_(thread.backward),
        optimizer_steps_(thread.optimizer_steps),
        graph_builders_(thread.graph_builders) {}

  MemorySite at(int64_t time_ns, Cursor& engine_calls) {
    MemorySite site{.in_backward = backward_.at(time_ns) != nullptr};
    const Event* caller = with_lines_.at(time_ns);
    if (caller == nullptr && site.in_backward) caller = engine_calls.at(time_ns);
    if (caller != nullptr) site.line = sites_->trace_->stacks[caller->stack].user_frame;
    if (const Event* module = modules_.at(time_ns))
      site.module = sites_->module_names_[index_of(module->label)];
    // With a closure, an optimizer's step has both passes in it.
    if (site.in_backward) {
      site.use = MemoryUse::gradients;
    } else if (graph_builders_.at(time_ns) != nullptr) {
      site.use = MemoryUse::activations;
    } else if (const Event* step = optimizer_steps_.at(time_ns)) {
      site.use = MemoryUse::optimizer_state;
      site.step_end_ns = step->end_ns();
    }
    return site;
  }

 private:
  const MemorySites* sites_;
  Cursor with_lines_;
  Cursor modules_;
  Cursor backward_;
  Cursor optimizer_steps_;
  Cursor graph_builders_;
};

MemorySites::MemorySites(Trace& trace)
    : trace_(&trace), threads_(trace.tracks.id_limit()), module_names_(trace.labels.id_limit()) {
  for (size_t label = 1; label < module_names_.size(); ++label) {
    if (const auto module = frameworks::module_of(trace, static_cast<LabelId>(label)))
      module_names_[label] = trace.strings.intern(module->path);
  }
  Events events;
  for (const Event& event : trace.events) {
    if (!runs_on_device(trace.kind(event))) events.push_back(&event);
  }
  std::ranges::stable_sort(events, {}, [](const Event* event) {
    return std::pair(event->start_ns, -event->duration_ns);
  });
  std::map<ProcessId, int64_t> last_nodes;  // the highest number that a backward pass has run
  for (const Event* event : events) {
    add(*event);
    if (trace.role(*event) != Role::backward) continue;
    int64_t& last = last_nodes[trace.tracks[event->track].process];
    last = std::max(last, event->correlation);
  }
  // No operator follows a thread's last, so only a backward pass can show that it made a node.
  for (const TrackId id : trace.tracks.ids()) {
    Events& builders = threads_[index_of(id)].graph_builders;
    if (!builders.empty() && builders.back()->correlation > last_nodes[trace.tracks[id].process])
      builders.pop_back();
  }
}

void MemorySites::add(const Event& event) {
  Thread& thread = threads_[index_of(event.track)];
  const auto is_within_last = [&](const Events& events) {
    return !events.empty() && event.start_ns < events.back()->end_ns();
  };
  const auto [kind, role, name] = trace_->labels[event.label];
  if (is_set(trace_->stacks[event.stack].user_frame)) thread.with_lines.push_back(&event);
  if (is_set(module_names_[index_of(event.label)])) thread.modules.push_back(&event);
  if (role == Role::backward) thread.backward.push_back(&event);
  if (role == Role::optimizer_step) thread.optimizer_steps.push_back(&event);
  if (kind == EventKind::call && trace_->strings[name].starts_with("<built-in method run_backward"))
    engine_calls_[trace_->tracks[event.track].process].push_back(&event);

  // An operator carries the number of the graph's next node, whether it makes that node or not. It
  // did if the next operator has a higher one.
  Events& builders = thread.graph_builders;
  if (kind != EventKind::op || event.correlation == 0 || role == Role::backward ||
      is_within_last(thread.backward) || is_within_last(builders))
    return;
  if (!builders.empty() && event.correlation <= builders.back()->correlation) builders.pop_back();
  builders.push_back(&event);
}

void MemorySites::locate(ProcessId process, std::span<MemoryChange> changes) const {
  const auto calls = engine_calls_.find(process);
  Cursor engine_calls(calls != engine_calls_.end() ? std::span(calls->second)
                                                   : std::span<const Event* const>());
  std::map<TrackId, ThreadCursors> cursors;
  for (MemoryChange& change : changes) {
    const Thread& thread = threads_[index_of(change.thread)];
    change.site = cursors.try_emplace(change.thread, *this, thread)
                      .first->second.at(change.time_ns, engine_calls);
  }
}

}  // namespace gapscope::formats
