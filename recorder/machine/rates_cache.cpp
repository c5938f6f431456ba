#include "recorder/machine/rates_cache.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>
#include <sstream>

#include "base/temporary_file.h"
#include "recorder/machine/allowance.h"
#include "recorder/machine/instructions.h"
#include "recorder/machine/measure.h"

namespace gapscope::recorder {
namespace {

namespace fs = std::filesystem;

/// Raised when the way of measuring changes.
constexpr int kMethod = 1;
constexpr size_t kMostCacheBytes = 4096;

#ifdef __SANITIZE_ADDRESS__
constexpr bool kIsSanitized = true;
#elif defined(__has_feature)
constexpr bool kIsSanitized = __has_feature(address_sanitizer);
#else
constexpr bool kIsSanitized = false;
#endif

fs::path folder_in_variable(const std::string& name, pid_t program) {
  if (const char* own = std::getenv(name.c_str())) return own;
  std::ifstream theirs(fmt::format("/proc/{}/environ", program));
  for (std::string entry; std::getline(theirs, entry, '\0');) {
    if (entry.starts_with(name + "=")) return entry.substr(name.size() + 1);
  }
  return {};
}

/// Under sudo, the home may still be that of a user who could not write in a folder of root's.
bool would_lock_out_owner(fs::path folder) {
  struct stat status {};
  while (stat(folder.c_str(), &status) != 0 && folder.has_relative_path())
    folder = folder.parent_path();
  return geteuid() == 0 && status.st_uid != 0;
}

}  // namespace

RatesCache RatesCache::of_user(pid_t program) {
  fs::path cache = folder_in_variable("XDG_CACHE_HOME", program);
  if (!cache.is_absolute()) {
    const fs::path home = folder_in_variable("HOME", program);
    std::error_code missing;
    cache = home.is_absolute() && fs::is_directory(home, missing) ? home / ".cache" : "";
  }
  return {cache.empty() ? cache : cache / "gapscope", std::ssize(cores_in_reach())};
}

RatesCache::RatesCache(const fs::path& folder, int64_t cores)
    : machine_(fmt::format("{} {} {} {} {} of {}", kMethod, cpu_model().name, cpu_model().signature,
                           cpu_model().vector_bits, cores, sysconf(_SC_NPROCESSORS_CONF))) {
  if (!folder.empty()) file_ = folder / fmt::format("cpu-{:x}", std::hash<std::string>()(machine_));
}

std::string RatesCache::seal_of(std::string_view lines) const {
  return fmt::format("{:016x}\n", std::hash<std::string>()(machine_ + std::string(lines)));
}

std::optional<CpuRates> RatesCache::read() const {
  if (std::error_code missing; !fs::is_regular_file(file_, missing)) return {};
  std::string text(kMostCacheBytes, '\0');
  std::ifstream file(file_);
  text.resize(static_cast<size_t>(file.read(text.data(), std::ssize(text)).gcount()));
  const std::string lines = text.substr(text.find('\n') + 1);
  if (text != seal_of(lines) + lines) return {};
  Trace kept;
  std::istringstream entries(lines);
  for (std::string key; std::getline(entries, key, '=');) std::getline(entries, kept.metadata[key]);
  return cpu_rates_of(kept);
}

void RatesCache::write(const CpuRates& rates) const {
  if (file_.empty() || would_lock_out_owner(file_.parent_path())) return;
  Trace kept;
  store_cpu_rates(rates, kept);
  std::string lines;
  for (const auto& [key, value] : kept.metadata) lines += fmt::format("{}={}\n", key, value);
  try {
    fs::create_directories(file_.parent_path());
    TemporaryFile file(file_, TemporaryFile::Access::usual);
    file.write(seal_of(lines) + lines);
    file.rename_to(file_);
  } catch (const std::runtime_error&) {
    return;  // the next run measures again
  }
}

std::optional<CpuRates> RatesCache::read_or_measure() const {
  if (std::optional<CpuRates> kept = read()) return kept;
  try {
    const std::optional<CpuMeasurement> measured =
        measure_cpu(cores_in_reach(), spare_memory_bytes());
    if (!measured) return {};
    if (measured->is_sound && !kIsSanitized) write(measured->rates);
    return measured->rates;
  } catch (const std::bad_alloc&) {
    return {};
  }
}

}  // namespace gapscope::recorder
