#pragma once

#include <tsl/robin_map.h>

#include <string>

#include "trace/model/trace.h"

namespace gapscope::recorder {

/// Gives ranges their labels, in bounded memory even if each has a name of its own, as "batch 7".
class RangeNames {
 public:
  explicit RangeNames(Trace& trace) : trace_(&trace) {}

  /// Once there are too many names, a new one has # for each number, and at last is not kept.
  LabelId label_of(std::string name);

 private:
  /// Fewer once the trace is full, since it then stores no name.
  size_t most_names();

  Trace* trace_;
  tsl::robin_map<std::string, LabelId> labels_;
  size_t most_names_ = 200'000;
};

}  // namespace gapscope::recorder
