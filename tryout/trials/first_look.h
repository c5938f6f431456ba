// Records the start of the program, for the planner: its findings, and its busy stacks.
#pragma once

#include "tryout/trials/workplace.h"

namespace gapscope::tryout {

struct FirstLook {
  nlohmann::json profile;
  int64_t wall_ns = 0;
  bool has_ended = false;
  /// What it took of the machine's.
  int64_t memory_bytes = 0;
  /// It has a GPU or several ranks, or waits by the clock, so no copy of it may run beside it.
  bool must_run_alone = false;
};

/// Throws InputError if the program fails.
FirstLook take_first_look(const Workplace& place);

}  // namespace gapscope::tryout
