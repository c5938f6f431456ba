// Tells from the events around an allocator's call which line made it, in which module, and what
// for.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "formats/memory/memory_change.h"

namespace gapscope::formats {

class MemorySites {
 public:
  /// The events have their stacks, and must stay where they are.
  explicit MemorySites(Trace& trace);

  /// Gives each its `site`. They are of one process, and in order of time.
  void locate(ProcessId process, std::span<MemoryChange> changes) const;

 private:
  /// In order of their starts, outer ones first.
  using Events = std::vector<const Event*>;
  struct Thread {
    Events with_lines;
    Events modules;
    Events backward;
    Events optimizer_steps;
    /// The outermost operators that added to a graph for a backward pass.
    Events graph_builders;
  };
  class Cursor;
  class ThreadCursors;

  void add(const Event& event);

  Trace* trace_;
  std::vector<Thread> threads_;         // by track
  std::vector<StringId> module_names_;  // by label
  /// Python's calls of the autograd engine, which runs a GPU's operators on threads without stacks.
  std::map<ProcessId, Events> engine_calls_;
};

}  // namespace gapscope::formats
