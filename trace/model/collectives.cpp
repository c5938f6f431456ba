#include "trace/model/collectives.h"

#include <charconv>

#include "base/json.h"
#include "base/strings.h"
#include "trace/model/kernel_names.h"

namespace gapscope::inline trace {
namespace {

using nlohmann::json;

/// The first match wins.
constexpr auto kKindsByPart = std::to_array<std::pair<std::string_view, CollectiveKind>>({
    {"allreduce", CollectiveKind::all_reduce},
    {"crossdevicereduce", CollectiveKind::all_reduce},
    {"allgather", CollectiveKind::all_gather},
    {"reducescatter", CollectiveKind::reduce_scatter},
    {"alltoall", CollectiveKind::all_to_all},
    {"barrier", CollectiveKind::barrier},
    {"broadcast", CollectiveKind::broadcast},
    {"permute", CollectiveKind::send_receive},
    {"send", CollectiveKind::send_receive},
    {"recv", CollectiveKind::send_receive},
    {"reduce", CollectiveKind::reduce},
    {"gather", CollectiveKind::gather},
    {"scatter", CollectiveKind::scatter},
});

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

std::optional<CollectiveKind> collective_kind(const Trace& trace, LabelId label) {
  const std::string_view name = trace.name(label);
  if (trace.labels[label].role != Role::communication ||
      (trace.labels[label].kind != EventKind::kernel && !name.starts_with("gloo:"))) {
    return {};
  }
  std::string letters;
  for (const char c : readable_kernel_name(name)) {
    if (c >= 'a' && c <= 'z') letters += c;
    if (c >= 'A' && c <= 'Z') letters += static_cast<char>(c - 'A' + 'a');
  }
  // XLA's all-reduce-start only begins what its all-reduce-done waits for.
  if (letters.ends_with("start")) return {};
  for (const auto& [part, kind] : kKindsByPart) {
    if (contains(letters, part)) return kind;
  }
  return CollectiveKind::other;
}

}  // namespace

std::vector<std::optional<CollectiveKind>> collective_kinds(const Trace& trace) {
  std::vector<std::optional<CollectiveKind>> kinds;
  for (size_t label = 1; label < trace.labels.id_limit(); ++label) {
    const std::optional<CollectiveKind> kind = collective_kind(trace, static_cast<LabelId>(label));
    if (!kind) continue;
    kinds.resize(trace.labels.id_limit());
    kinds[label] = kind;
  }
  return kinds;
}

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
