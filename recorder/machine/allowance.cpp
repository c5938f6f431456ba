#include "recorder/machine/allowance.h"

#include <fmt/format.h>
#include <sched.h>

#include <algorithm>
#include <fstream>
#include <optional>
#include <set>

#include "base/strings.h"

namespace gapscope::recorder {
namespace {

namespace fs = std::filesystem;

/// Nothing for a word such as "max".
std::optional<int64_t> number_in(const fs::path& path, std::string_view after = {}) {
  std::ifstream file(path);
  for (std::string word; word != after && file >> word;) {
  }
  int64_t number = 0;
  return file >> number && number >= 0 ? std::optional(number) : std::nullopt;
}

/// The folders of a process's cgroups, of either version, and of all above them.
std::vector<fs::path> cgroups_with(std::string_view controller, const fs::path& root,
                                   std::string_view process = "self") {
  std::vector<fs::path> folders;
  std::ifstream list(root / "proc" / process / "cgroup");
  for (std::string id, controllers, path; std::getline(list, id, ':') &&
                                          std::getline(list, controllers, ':') &&
                                          std::getline(list, path);) {
    if (!controllers.empty() && !contains("," + controllers + ",", fmt::format(",{},", controller)))
      continue;
    folders.push_back(root / "sys/fs/cgroup" / controllers);
    for (const fs::path& part : fs::path(path).relative_path())
      folders.push_back(folders.back() / part);
  }
  return folders;
}

size_t cores_in_quota(const fs::path& root) {
  int64_t cores = CPU_SETSIZE;
  for (const fs::path& group : cgroups_with("cpu", root)) {
    int64_t quota_us = 0;
    int64_t period_us = 0;
    if (!(std::ifstream(group / "cpu.max") >> quota_us >> period_us)) {
      quota_us = number_in(group / "cpu.cfs_quota_us").value_or(0);
      period_us = number_in(group / "cpu.cfs_period_us").value_or(0);
    }
    if (quota_us > 0 && period_us > 0) cores = std::min(cores, (quota_us - 1) / period_us + 1);
  }
  return static_cast<size_t>(cores);
}

}  // namespace

std::vector<int> cores_in_reach(const fs::path& root) {
  cpu_set_t allowed{};
  if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0) return {0};
  const size_t most = cores_in_quota(root);
  std::vector<int> cores;
  std::set<int64_t> first_siblings;
  for (int cpu = 0; cpu < CPU_SETSIZE && cores.size() < most; ++cpu) {
    if (!CPU_ISSET(cpu, &allowed)) continue;
    const fs::path siblings =
        root / fmt::format("sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu);
    if (first_siblings.insert(number_in(siblings).value_or(cpu)).second) cores.push_back(cpu);
  }
  return cores;
}

void MemoryAllowance::tighten(MemoryLimit of, int64_t bytes, int64_t spare) {
  if (spare >= spare_bytes) return;
  limit = of;
  limit_bytes = as_size(bytes);
  spare_bytes = std::max<int64_t>(0, spare);
}

std::optional<int64_t> kills_for_memory(const fs::path& counter) {
  return number_in(counter, "oom_kill");
}

MemoryAllowance memory_allowance(std::string_view process, const fs::path& root) {
  MemoryAllowance allowance{.kill_counter = root / "proc/vmstat"};
  if (const auto available_kib = number_in(root / "proc/meminfo", "MemAvailable:")) {
    allowance.tighten(MemoryLimit::machine,
                      number_in(root / "proc/meminfo", "MemTotal:").value_or(0) * 1024,
                      *available_kib * 1024);
  }
  struct Names {
    const char* limit;
    const char* used;
    const char* reclaimable;
  };
  for (const fs::path& group : cgroups_with("memory", root, process)) {
    for (const char* name : {"memory.events", "memory.oom_control"}) {
      if (kills_for_memory(group / name)) allowance.kill_counter = group / name;
    }
    for (const Names& names :
         {Names{"memory.max", "memory.current", "inactive_file"},
          Names{"memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"}}) {
      const std::optional<int64_t> limit = number_in(group / names.limit);
      if (!limit || *limit >= kMemoryLimitBytes) continue;
      const int64_t used = number_in(group / names.used).value_or(0) -
                           number_in(group / "memory.stat", names.reclaimable).value_or(0);
      allowance.tighten(MemoryLimit::container, *limit,
                        *limit - std::clamp<int64_t>(used, 0, *limit));
    }
  }
  return allowance;
}

int64_t spare_memory_bytes(const fs::path& root) {
  return memory_allowance("self", root).spare_bytes;
}

}  // namespace gapscope::recorder
