#pragma once

#include <functional>

#include "analyzers/operations/savings.h"
#include "analyzers/results/category.h"

namespace gapscope::analyzers {

/// How long the host's way is from one call into a device's runtime to the next.
enum class CallSpacing : uint32_t {
  ordinary,
  /// So short that any Python on it only leads to the next operator.
  brief,
  /// So long that the framework must be loading or setting something up.
  stalled,
};

struct HostCause : Cause {
  CallSpacing spacing{};
  bool operator==(const HostCause&) const = default;

  /// The cost of calling operators, which fewer calls would save.
  [[nodiscard]] bool is_call_overhead() const {
    return category_of(activity) == Category::framework_overhead && spacing != CallSpacing::stalled;
  }
};

/// An edit to a rank's dependency graph. Any part may be empty.
struct Fix {
  /// The share of the host's time for a cause that goes away.
  std::function<Estimate(const HostCause&)> host;
  std::function<WorkSaving(WorkIndex)> work;
  /// Whether a call no longer waits for the device.
  std::function<bool(EventIndex)> unblocks;
  /// Work that the fix itself brings, in each step.
  Estimate added_ns;
  /// The time that it removes was timed by events, not estimated from samples.
  bool is_timed = false;
  /// What it removes sweeps a CPU's caches, and so has slowed the rest of the step too.
  bool spares_caches = false;
};

/// All of them at once. Where two save the same time, the larger share counts. What they add is
/// summed.
Fix together(std::vector<Fix> fixes);

/// Removes `share` of the host's time for the causes that `applies` accepts.
Fix reducing_host_time(Estimate share, std::function<bool(const HostCause&)> applies);

}  // namespace gapscope::analyzers
