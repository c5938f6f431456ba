// How much of the machine a process may use.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include "trace/model/memory.h"

namespace gapscope::recorder {

/// One CPU of each physical core in the affinity mask, and no more than a cgroup's quota pays for.
/// Never empty. `root` has /proc and /sys.
std::vector<int> cores_in_reach(const std::filesystem::path& root = "/");

/// The limit that a process would meet first.
struct MemoryAllowance {
  MemoryLimit limit = MemoryLimit::machine;
  int64_t limit_bytes = 0;  // 0 if it is not known
  int64_t spare_bytes = INT64_MAX;
  /// That of its innermost cgroup which has one, or else the machine's.
  std::filesystem::path kill_counter;

  /// Takes this limit if it leaves less.
  void tighten(MemoryLimit of, int64_t bytes, int64_t spare);
};

/// `process` is a pid, or "self".
MemoryAllowance memory_allowance(std::string_view process, const std::filesystem::path& root = "/");

/// How many processes the kernel has killed for lack of memory. It does not say which.
std::optional<int64_t> kills_for_memory(const std::filesystem::path& counter);

/// What we can take before the machine or a cgroup runs out.
int64_t spare_memory_bytes(const std::filesystem::path& root = "/");

}  // namespace gapscope::recorder
