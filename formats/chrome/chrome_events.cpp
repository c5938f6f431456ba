#include "formats/chrome/chrome_events.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/strings.h"
#include "base/text.h"
#include "formats/events/python_stacks.h"
#include "formats/events/xla_events.h"

namespace gapscope::formats {

int64_t event_time_ns(const JsonCursor& cursor, const JsonRecord& record, Field field) {
  if (const auto time_ns = parse_scaled(record[field], 3)) return *time_ns;
  const std::string_view key = field == Field::start_us ? "ts" : "dur";
  const std::string name = printable(record[Field::name].substr(0, 60));
  if (!record.has(field)) cursor.fail(fmt::format(R"(the event "{}" has no "{}")", name, key));
  cursor.fail(fmt::format(R"(the "{}" of the event "{}" is "{}", not a number of microseconds)",
                          key, name, printable(record[field].substr(0, 40))));
}

void ChromeEvents::add(const JsonRecord& record) {
  const std::string_view phase = record[Field::phase];
  if (phase.size() != 1) {
    // Chrome and XLA end the list with an empty object.
    if (record.has(Field::start_us)) builder_.drop("events without a phase were left out");
    return;
  }
  switch (phase.front()) {
    case 'X': break;
    case 'M': return add_metadata(record);
    case 'B': return add_edge(record, true, false);
    case 'E': return add_edge(record, false, false);
    case 'b':
    case 'S': return add_edge(record, true, true);
    case 'e':
    case 'F': return add_edge(record, false, true);
    case 'i':
    case 'I': return memory_.add(record);
    default: return;
  }
  Event event = describe(record);
  if (!is_set(event.track)) return;
  event.start_ns = event_time_ns(cursor_, record, Field::start_us);
  if (record.has(Field::duration_us)) {
    event.duration_ns = event_time_ns(cursor_, record, Field::duration_us);
  } else {
    builder_.trace.capture.warn("events had no duration, which was taken as zero");
  }
  if (record.has_quoted_time()) {
    builder_.trace.capture.warn("times written as strings were read as numbers");
  }
  keep(event, static_cast<uint32_t>(record.integer(Field::external_id).value_or(0)));
}

Event ChromeEvents::describe(const JsonRecord& record) {
  const KinetoEvents::Category category = KinetoEvents::category_of(record);
  if (category != KinetoEvents::Category::foreign) {
    saw_kineto_ = true;
    return kineto_.describe(category, record);
  }
  const auto text = [&](Field field) { return builder_.string(record[field]); };
  const Foreign foreign{text(Field::name),           text(Field::kernel_details),
                        text(Field::memcpy_details), text(Field::memset_details),
                        text(Field::hlo_op),         text(Field::hlo_module),
                        record.has(Field::step),     record.has(Field::eager)};
  return {
      .correlation = record.integer(Field::xla_correlation).value_or(kUnknown),
      .track = lanes_.lane({lanes_.number(record[Field::pid]), lanes_.number(record[Field::tid])}),
      .stack = foreign_.intern(foreign)};
}

void ChromeEvents::keep(const Event& event, uint32_t external_id) {
  if (builder_.add(event)) external_ids_.push_back(external_id);
}

void ChromeEvents::add_metadata(const JsonRecord& record) {
  const std::string_view name = record[Field::given_name];
  if (record[Field::name] == "process_name") {
    lanes_.name_process(lanes_.number(record[Field::pid]), name);
  } else if (record[Field::name] == "thread_name") {
    lanes_.name_thread(lanes_.number(record[Field::pid]), lanes_.number(record[Field::tid]), name);
  }
}

void ChromeEvents::add_edge(const JsonRecord& record, bool begins, bool is_async) {
  Event event = begins ? describe(record) : Event{};
  event.start_ns =
      std::clamp(event_time_ns(cursor_, record, Field::start_us), -kTimeLimitNs, kTimeLimitNs);
  const int64_t pid = lanes_.number(record[Field::pid]);
  if (is_async && is_set(event.track) && !is_set(event.label)) {
    // These need not nest within their thread's events, so they get a row of their own.
    event.track = lanes_.lane({pid, lanes_.number("asynchronous")});
  }
  const std::string key =
      is_async ? fmt::format("{} {} {} {}{}", pid, record[Field::category], record[Field::name],
                             record[Field::id], record[Field::scoped_id])
               : fmt::format("{}/{}", pid, record[Field::tid]);
  edges_[key].push_back({event, begins});
}

void ChromeEvents::close_edges() {
  int64_t last_ns = -kTimeLimitNs;
  for (const Event& event : builder_.trace.events) last_ns = std::max(last_ns, event.end_ns());
  std::vector<Event> unended;
  for (auto& [key, edges] : edges_) {
    std::ranges::stable_sort(edges, {}, [](const Edge& edge) { return edge.event.start_ns; });
    std::vector<Event> open;
    for (const Edge& edge : edges) {
      if (edge.begins) {
        open.push_back(edge.event);
      } else if (open.empty()) {
        builder_.drop("ends of events without a start were left out");
      } else {
        open.back().duration_ns = edge.event.start_ns - open.back().start_ns;
        if (is_set(open.back().track)) keep(open.back(), 0);
        open.pop_back();
      }
      if (edge.event.start_ns < kTimeLimitNs) last_ns = std::max(last_ns, edge.event.start_ns);
    }
    unended.insert(unended.end(), open.begin(), open.end());
  }
  for (Event& event : unended) {
    if (!is_set(event.track)) continue;
    builder_.trace.capture.warn("events that never ended were ended with the trace");
    event.duration_ns = last_ns - event.start_ns;
    keep(event, 0);
  }
}

void ChromeEvents::interpret_foreign_events() {
  struct SourceLocation {
    TrackId track{};  // unset for a row that repeats others
    bool on_device = false;
    bool on_xla_host = false;
  };
  FlatMap<TrackId, SourceLocation> places;
  const auto location_of = [&](TrackId id) -> SourceLocation {
    const ChromeLanes::Lane lane = lanes_[id];
    const std::string plane = lanes_.process_name(lane.pid);
    const std::string line = lanes_.thread_name(lane.pid, lane.tid);
    const auto device = xla_device_number(plane);
    // A kind of record that a later PyTorch adds to a device must not make a process of it.
    if (!device && lanes_.is_device(lane.pid)) return {};
    if (!device) return {id, false, contains(plane, "/host:")};
    if (!is_xla_work_line(plane, line)) return {};
    return {lanes_.lane({lane.pid, number_after(line, "#").value_or(lane.tid), *device}), true};
  };

  const StringPool& strings = builder_.trace.strings;
  for (Event& event : builder_.trace.events) {
    if (is_set(event.label)) continue;
    if (!places.contains(event.track)) places[event.track] = location_of(event.track);
    const SourceLocation place = places[event.track];
    const Foreign& foreign = foreign_[event.stack];
    const XlaEvent source{strings[foreign.name],
                          event.correlation < 0 ? std::nullopt : std::optional(event.correlation),
                          strings[foreign.kernel_details],
                          strings[foreign.memcpy_details],
                          strings[foreign.memset_details],
                          strings[foreign.hlo_op],
                          strings[foreign.hlo_module],
                          foreign.is_step != 0,
                          foreign.is_tensorflow_op != 0};
    Event meant;
    if (place.on_device) {
      meant = describe_xla_device_event(builder_, source);
    } else if (place.on_xla_host) {
      meant = describe_xla_host_event(builder_, source);
    } else if (is_set(place.track)) {
      meant.label = builder_.label(EventKind::range, source.name);
    }
    event = {event.start_ns, event.duration_ns, meant.correlation, meant.label, place.track, {},
             meant.detail};
  }
}

void ChromeEvents::drop_unlabelled_events() {
  std::vector<Event>& events = builder_.trace.events;
  size_t kept = 0;
  for (size_t i = 0; i < events.size(); ++i) {
    if (!is_set(events[i].label)) continue;
    events[kept] = events[i];
    external_ids_[kept++] = external_ids_[i];
  }
  events.resize(kept);
}

void ChromeEvents::finish() {
  close_edges();
  interpret_foreign_events();
  drop_unlabelled_events();
  lanes_.merge_stray_calls(std::exchange(external_ids_, {}));
  builder_.drop_zero_timestamps();
  lanes_.settle();
  if (!saw_kineto_) refine_xla_host_events(builder_.trace);
  attach_python_stacks(builder_);
  memory_.finish();
  builder_.trace.capture.source = saw_kineto_ ? "kineto" : "chrome";
}

}  // namespace gapscope::formats
