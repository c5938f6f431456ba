// What a trace says of a job's process groups.
#pragma once

#include <optional>

#include "trace/model/trace.h"

namespace gapscope::inline trace {

/// In `Trace::metadata`: how many ranks the job has, and how many process groups.
constexpr const char* kWorldSizeKey = "world_size";
constexpr const char* kGroupCountKey = "process_groups";

/// The event that our recordings have for each process group that a process joins.
struct GroupEvent {
  static constexpr std::string_view kName = "process group";

  std::string name;
  int64_t size = kUnknown;
  int64_t rank = kUnknown;  // only in the group of the whole job
  /// Those begun since the group before, among which are the ones that run its collectives.
  std::vector<int64_t> threads;
};

std::optional<GroupEvent> group_event(const Trace& trace, const Event& event);

/// If the event tells the process's rank and the job's size, they replace what the launcher said.
void note_membership(Trace& trace, const Event& event);

/// A key that is equal on all members of the group that the event names; empty if it names none.
std::string group_named_by(const Trace& trace, DetailId detail);

/// kUnknown unless the entry is a whole number above 0.
int64_t count_in_metadata(const Trace& trace, const std::string& key);

}  // namespace gapscope::inline trace
