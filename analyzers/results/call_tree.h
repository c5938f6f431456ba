// The run by Python function, through libraries and through the threads and workers waited for.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "analyzers/results/fields.h"
#include "trace/model/vocabulary.h"

namespace gapscope::analyzers {

/// All calls of one function along one path of callers.
struct CallNode {
  /// A position in `CallTree::nodes`, before this node's own.
  uint32_t caller = 0;
  std::string function;
  std::string file;
  /// The line of the function at which most of the time passes.
  int32_t line = 0;
  Owner owner{};
  int64_t self_ns = 0;
};

constexpr void describe_fields(FieldsOf<CallNode>, const auto& field) {
  field("caller", &CallNode::caller);
  field("function", &CallNode::function);
  field("file", &CallNode::file);
  field("line", &CallNode::line);
  field("owner", &CallNode::owner);
  field("self_ns", &CallNode::self_ns);
}

/// One function over all its paths. A call inside a call of itself counts once in `total_ns`.
struct FunctionTime {
  std::string function;  // empty for the time that has no stack
  std::string file;
  int32_t line = 0;
  int64_t total_ns = 0;
  int64_t self_ns = 0;
};

struct CallTree {
  /// The first is the root, which has no function; its own time is that with no stack. The own
  /// times add up to the run, as the phases do. Empty if there is no time at all.
  std::vector<CallNode> nodes;

  /// For each node, its own time and that of all that it calls.
  [[nodiscard]] std::vector<int64_t> totals_ns() const;
  /// For each node, the positions of those that it calls, the costliest first.
  [[nodiscard]] std::vector<std::vector<uint32_t>> callees() const;
  /// The costliest first.
  [[nodiscard]] std::vector<FunctionTime> functions() const;

  /// Gives the time of each node with less than this share of the whole to its caller.
  void prune(double least_share);
  CallTree& operator+=(const CallTree& other);
};

constexpr void describe_fields(FieldsOf<CallTree>, const auto& field) {
  field("nodes", &CallTree::nodes);
}

}  // namespace gapscope::analyzers
