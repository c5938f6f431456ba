// How much of the machine this process may use.
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

namespace gapscope::recorder {

/// One CPU of each physical core in the affinity mask, and no more than a cgroup's quota pays for.
/// Never empty. `root` has /proc and /sys.
std::vector<int> cores_in_reach(const std::filesystem::path& root = "/");

/// What can be taken before the machine or a cgroup runs out.
int64_t spare_memory_bytes(const std::filesystem::path& root = "/");

}  // namespace gapscope::recorder
