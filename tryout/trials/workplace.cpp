#include "tryout/trials/workplace.h"

#include <fmt/format.h>

#include <fstream>
#include <sstream>

#include "base/json.h"
#include "base/numbers.h"
#include "base/strings.h"
#include "base/temporary_file.h"
#include "base/text.h"
#include "recorder/machine/allowance.h"

namespace gapscope::tryout {

namespace fs = std::filesystem;

int64_t Workplace::after_share(double share) const { return start_ns + scaled(limit_ns, share); }

process::WriteLayer Workplace::new_layer(const fs::path& shared) const {
  static int count = 0;
  const fs::path folder = scratch / "layers" / std::to_string(++count);
  for (const fs::path& each : {folder, shared, scratch / "caches"}) fs::create_directories(each);
  return {layer, folder, {shared, scratch / "caches"}};
}

process::Command Workplace::quiet_command() const {
  const fs::path caches = scratch / "caches";
  process::Command quiet{command,
                         {{"WANDB_MODE", "disabled"},
                          {"COMET_MODE", "DISABLED"},
                          {"COMET_START_ONLINE", "0"},
                          {"NEPTUNE_MODE", "debug"},
                          {"SWANLAB_MODE", "disabled"},
                          {"CLEARML_OFFLINE_MODE", "1"},
                          {"DISABLE_MLFLOW_INTEGRATION", "TRUE"},
                          {"MLFLOW_TRACKING_URI", "file://" + (scratch / "mlflow").string()},
                          {"MPLBACKEND", "Agg"},
                          // Or every trial would compile from nothing.
                          {"TORCHINDUCTOR_CACHE_DIR", caches / "inductor"},
                          {"TRITON_CACHE_DIR", caches / "triton"},
                          {"PYTHONDONTWRITEBYTECODE", "1"}}};
  if (std::getenv("PYTHONHASHSEED") == nullptr) quiet.environment["PYTHONHASHSEED"] = "0";
  return quiet;
}

std::string read_bytes(const fs::path& file) {
  std::ostringstream bytes;
  bytes << std::ifstream(file, std::ios::binary).rdbuf();
  return bytes.str();
}

nlohmann::json read_json(const fs::path& file) { return parse_json(read_bytes(file)); }

void write_json(const fs::path& file, const nlohmann::json& value) {
  TemporaryFile temporary(file, TemporaryFile::Access::owner_only);
  temporary.write(dump_json(value));
  temporary.rename_to(file);
}

std::string lack_of_room(const fs::path& scratch) {
  constexpr int64_t kReserveBytes = 256 << 20;
  // On a large machine, the last gigabytes go faster than we look.
  static const int64_t least_bytes = std::min(kReserveBytes, recorder::spare_memory_bytes() / 4) +
                                     recorder::spare_memory_bytes() / 32;
  if (recorder::spare_memory_bytes() < least_bytes) return "it filled the memory";
  static const uintmax_t least_space =
      std::min<uintmax_t>(kReserveBytes, fs::space(scratch).available / 4);
  if (fs::space(scratch).available < least_space)
    return "it filled the disk of TMPDIR, which takes its writes";
  return "";
}

std::string failure_of(const process::Outcome& outcome) {
  constexpr size_t kLinesSearched = 40;
  constexpr size_t kLongest = 200;
  const std::vector<std::string> lines = process::last_lines(outcome.errors, kLinesSearched);
  // Frameworks follow an exception with advice of their own.
  const auto error = std::find_if(lines.rbegin(), lines.rend(), [](const std::string& line) {
    return !line.starts_with(' ') &&
           contains_any(line.substr(0, line.find(' ')), {"Error:", "Exception:"});
  });
  const std::string said = error != lines.rend() ? *error : lines.empty() ? "" : lines.back();
  return fmt::format("it {}{}", outcome.ending(),
                     said.empty() ? "" : fmt::format(" ({:.{}})", valid_utf8(said), kLongest));
}

}  // namespace gapscope::tryout
