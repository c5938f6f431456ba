#include "experiment/machine.h"

#include <sched.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <fmt/format.h>
#include <filesystem>
#include <fstream>

#include "base/quantities.h"
#include "base/text.h"

namespace gapscope::experiment {
namespace {

/// What follows `key` and its separator on the first line that starts with it.
std::string field_of(const std::filesystem::path& path, std::string_view key) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    const size_t start = line.find_first_not_of(" \t:=\"", key.size());
    if (line.starts_with(key) && start != std::string::npos)
      return valid_utf8(line.substr(start, line.find_last_not_of(" \t\"") + 1 - start));
  }
  return {};
}

std::string gpu_models() {
  std::string models;
  std::error_code no_driver;
  for (const auto& gpu :
       std::filesystem::directory_iterator("/proc/driver/nvidia/gpus", no_driver)) {
    models += (models.empty() ? "" : ", ") + field_of(gpu.path() / "information", "Model");
  }
  return models;
}

int64_t usable_cpus() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed)
                                                              : sysconf(_SC_NPROCESSORS_ONLN);
}

}  // namespace

std::string Machine::summary() const {
  std::string text = fmt::format("{}, {}, {}", cpu, counted(cpus, "CPU"), byte_size(memory_bytes));
  for (const std::string& part : {gpus, system}) text += part.empty() ? "" : ", " + part;
  return text;
}

Machine this_machine() {
  utsname names{};
  uname(&names);
  return {.host = valid_utf8(names.nodename),
          .cpu = field_of("/proc/cpuinfo", "model name"),
          .cpus = usable_cpus(),
          .memory_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE),
          .gpus = gpu_models(),
          .system = field_of("/etc/os-release", "PRETTY_NAME"),
          .kernel = valid_utf8(names.release)};
}

}  // namespace gapscope::experiment
