#include "frameworks/collectives.h"

#include <algorithm>
#include <array>

#include "base/strings.h"
#include "frameworks/devices/kernel_names.h"
#include "frameworks/frameworks.h"

namespace gapscope::frameworks {
namespace {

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

std::optional<CollectiveKind> collective_kind(const Trace& trace, LabelId label) {
  const std::string_view name = trace.name(label);
  if (trace.labels[label].role != Role::communication) return {};
  const auto spans_it = [&](const Framework* each) { return each->spans_collective(name); };
  if (trace.labels[label].kind != EventKind::kernel &&
      std::ranges::none_of(all_frameworks(), spans_it))
    return {};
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

}  // namespace gapscope::frameworks
