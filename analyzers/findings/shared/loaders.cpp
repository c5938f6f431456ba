#include "analyzers/findings/shared/loaders.h"

#include "analyzers/findings/shared/option_events.h"
#include "base/strings.h"
#include "frameworks/frameworks.h"
#include "trace/model/attributes.h"

namespace gapscope::analyzers {
namespace {

/// A fork server stands between a program and its workers.
bool descends_from(const Trace& trace, const Process& child, int64_t pid) {
  return child.parent_pid == pid || std::ranges::any_of(trace.processes.ids(), [&](ProcessId id) {
           const Process& parent = trace.processes[id];
           return parent.pid == child.parent_pid && parent.parent_pid == pid &&
                  contains(parent.command, "forkserver");
         });
}

std::vector<Interval> lives_of_workers(const FindingContext& context) {
  std::vector<Interval> lives;
  for (const ProcessId worker : workers_of(context)) {
    const Interval life = context.rank.timeline.lifetime(worker);
    if (!life.within(context.rank.steps.steady).empty()) lives.push_back(life);
  }
  return lives;
}

/// The requests for a batch of the one loader and line that take longest, in their order.
std::vector<EventIndex> costliest_requests(const FindingContext& context) {
  const Timeline& timeline = context.rank.timeline;
  std::map<std::pair<LabelId, LineKey>, std::pair<int64_t, std::vector<EventIndex>>> loaders;
  for (const EventIndex event :
       context.host_events([](const Label& label) { return label.role == Role::data_loading; })) {
    auto& [total_ns, requests] = loaders[{timeline[event].label, context.line_key(event)}];
    total_ns += timeline[event].duration_ns;
    requests.push_back(event);
  }
  const auto costliest =
      std::ranges::max_element(loaders, {}, [](const auto& entry) { return entry.second.first; });
  return costliest != loaders.end() ? costliest->second.second : std::vector<EventIndex>();
}

/// Of all loaders that may be the one behind `request`.
std::vector<EventIndex> options_behind(const FindingContext& context, EventIndex request,
                                       bool has_workers) {
  const Timeline& timeline = context.rank.timeline;
  std::vector<EventIndex> events = option_events(context, "data loader options");
  std::erase_if(events, [&](EventIndex event) {
    return (integer_attribute(context.trace, timeline[event].detail, "workers") > 0) != has_workers;
  });
  const auto is_elsewhere = [&](EventIndex event) {
    return context.line_key(event) != context.line_key(request);
  };
  if (!std::ranges::all_of(events, is_elsewhere)) std::erase_if(events, is_elsewhere);
  // If it was iterated before the recording began, what was recorded later may be another's.
  const auto first =
      *std::ranges::find_if(timeline.events(timeline[request].track), [&](EventIndex event) {
        return timeline[event].label == timeline[request].label && !is_elsewhere(event);
      });
  const auto precedes = [&](EventIndex event) {
    return timeline[event].start_ns <= timeline[first].start_ns;
  };
  return std::ranges::any_of(events, precedes) ? events : std::vector<EventIndex>();
}

/// The first loader of the same data; a library may make another from the user's.
LineKey line_that_made(const FindingContext& context, std::span<const Event> options) {
  if (options.empty()) return {};
  const auto dataset_of = [&](const Event& event) {
    return integer_attribute(context.trace, event.detail, "dataset");
  };
  // Loaders that one line iterates, as in a library's trainer, cannot be told apart.
  if (!std::ranges::all_of(options, [&](const Event& each) {
        return dataset_of(each) == dataset_of(options.front());
      }))
    return {};
  for (const EventIndex made : option_events(context, "data loader made")) {
    if (dataset_of(context.rank.timeline[made]) == dataset_of(options.front()))
      return context.line_key(made);
  }
  return {};
}

}  // namespace

std::vector<ProcessId> workers_of(const FindingContext& context) {
  const Trace& trace = context.trace;
  std::vector<ProcessId> workers = trace.processes.ids();
  std::erase_if(workers, [&](ProcessId id) {
    const Process& process = trace.processes[id];
    return process.role != ProcessRole::worker || frameworks::is_compile_worker(process.command) ||
           !descends_from(trace, process, trace.processes[context.rank.steps.process].pid);
  });
  return workers;
}

Loader loader_of(const FindingContext& context) {
  return loader_behind(context, costliest_requests(context));
}

Loader loader_behind(const FindingContext& context, std::span<const EventIndex> requests) {
  const std::vector<Interval> lives = lives_of_workers(context);
  const std::string_view name =
      requests.empty() ? "" : context.trace.name(context.rank.timeline[requests.front()].label);
  Loader loader{frameworks::owner_of_loader(name, !lives.empty())};
  frameworks::LoaderUse& use = loader.use;
  use.has_workers = frameworks::loader_has_workers(name);
  if (!use.has_workers.has_value() && !lives.empty()) use.has_workers = true;
  use.survives_fork = context.framework.loading().survives_fork;
  use.uses_device =
      use.has_workers != true && std::ranges::any_of(context.ops, [](const Operation& op) {
        return op.phase == Phase::loading && op.on_device();
      });
  if (use.has_workers == true && !lives.empty()) use.workers = most_at_once(lives);
  if (requests.empty() || !use.has_workers) return loader;
  std::vector<Event> options;
  for (const EventIndex event : options_behind(context, requests.front(), *use.has_workers))
    options.push_back(context.rank.timeline[event]);
  const auto flag = [&](const char* key) {
    const std::optional<int64_t> value = common_attribute(context.trace, options, key);
    return value ? std::optional(*value != 0) : std::nullopt;
  };
  if (const auto workers = common_attribute(context.trace, options, "workers"))
    use.workers = workers;
  loader.made_at = line_that_made(context, options);
  use.cores = common_attribute(context.trace, options, "cores");
  use.is_iterable = flag("iterable");
  use.pins_memory = flag("pin_memory");
  use.keeps_workers = flag("persistent_workers");
  return loader;
}

}  // namespace gapscope::analyzers
