#include "trace/model/process_groups.h"

#include <charconv>

#include "base/json.h"

namespace gapscope::inline trace {
namespace {

using nlohmann::json;

json attributes_of(const Trace& trace, DetailId detail) {
  return parse_json(trace.strings[trace.details[detail].attributes]);
}

std::string text_at(const json& object, const char* key) {
  const auto value = object.find(key);
  return value != object.end() && value->is_string() ? value->get<std::string>() : "";
}

int64_t count_at(const json& object, const char* key) {
  const auto value = object.find(key);
  if (value == object.end() || !value->is_number_integer()) return kUnknown;
  return std::max(value->get<int64_t>(), kUnknown);
}

}  // namespace

std::optional<GroupEvent> group_event(const Trace& trace, const Event& event) {
  if (trace.role(event) != Role::profiler || trace.name(event.label) != GroupEvent::kName)
    return {};
  const json attributes = attributes_of(trace, event.detail);
  GroupEvent group{text_at(attributes, "group"), count_at(attributes, "size"),
                   count_at(attributes, "rank")};
  if (const auto threads = attributes.find("threads"); threads != attributes.end()) {
    for (const json& thread : *threads) {
      if (thread.is_number_integer()) group.threads.push_back(thread.get<int64_t>());
    }
  }
  return group;
}

void note_membership(Trace& trace, const Event& event) {
  const std::optional<GroupEvent> group = group_event(trace, event);
  // A process may also make a world of its own, which says nothing of its place in the job.
  if (!group || group->rank == kUnknown || group->size < 2) return;
  trace.processes[trace.tracks[event.track].process].rank = group->rank;
  trace.metadata[kWorldSizeKey] = std::to_string(group->size);
}

std::string group_named_by(const Trace& trace, DetailId detail) {
  const json attributes = attributes_of(trace, detail);
  const std::string name = text_at(attributes, "group");
  // Groups that were split from one may share its name.
  const std::string members = text_at(attributes, "group_ranks");
  return name.empty() || members.empty() ? name : name + " " + members;
}

int64_t count_in_metadata(const Trace& trace, const std::string& key) {
  const auto entry = trace.metadata.find(key);
  if (entry == trace.metadata.end()) return kUnknown;
  int64_t count = 0;
  std::from_chars(entry->second.data(), entry->second.data() + entry->second.size(), count);
  return count > 0 ? count : kUnknown;
}

}  // namespace gapscope::inline trace
