// Finds out which kind of layer holds here, by damaging files of our own through it.
#include <sys/stat.h>
#include <unistd.h>

#include <fmt/format.h>
#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "base/error.h"
#include "process/layer/layer.h"
#include "process/layer/mounts.h"
#include "process/layer/paths.h"

namespace gapscope::process {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kLayerTestScript = R"(
  set -e
  PATH=$PATH:/usr/bin:/bin
  [ "$2" = read-only ] || [ -w . ] || { echo "the working folder would be read-only" >&2; exit 1; }
  cd "$1"
  echo new >> real/file
  { read -r first; read -r second; } < real/file
  [ "$first $second" = "old new" ]
  rm -r real
  mkdir real
  [ ! -e real/file ]
  echo new > real/added
  echo new > shared/result
)";

std::string first_word_of(const fs::path& file) {
  std::string word;
  std::ifstream(file) >> word;
  return word;
}

/// Empty if it holds.
std::string fault_of(LayerKind kind, const fs::path& place) {
  const WriteLayer layer{kind, place / "layer", {place / "shared"}};
  for (const char* name : {"layer", "real", "shared"}) fs::create_directory(place / name);
  std::ofstream(place / "real/file") << "old\n";
  const Outcome outcome =
      run_captured(within(layer, {.words = {"/bin/sh", "-c", std::string(kLayerTestScript), "sh",
                                            place, access(".", W_OK) == 0 ? "" : "read-only"},
                                  .time_limit = std::chrono::seconds(60)}));
  discard(layer);
  std::error_code is_gone;
  if (fs::file_size(place / "real/file", is_gone) != 4 || fs::exists(place / "real/added"))
    return "a write reached the real file";
  if (!outcome.succeeded()) {
    const std::vector<std::string> lines = last_lines(outcome.errors, 1);
    if (lines.empty()) return "its test " + outcome.ending();
    std::string_view cause = lines.front();
    if (cause.starts_with("gapscope: ")) cause.remove_prefix(cause.find(' ') + 1);
    return std::string(cause.substr(0, cause.find(';')));
  }
  return first_word_of(place / "shared/result") == "new" ? "" : "a shared folder was not written";
}

/// An ordinary user's overlay cannot copy what has another owner or group, and it cannot replace
/// what lies beside a mount point.
bool overlay_suits_working_folder() {
  struct stat folder {};
  if (geteuid() == 0 || access(".", W_OK) != 0 || stat(".", &folder) != 0) return true;
  return folder.st_uid == geteuid() && folder.st_gid == getegid() &&
         MountTable().mounts_below(fs::current_path()).empty();
}

std::vector<LayerKind> kinds_to_test() {
  const char* wish = std::getenv("GAPSCOPE_WRITE_LAYER");
  if (wish == nullptr || *wish == '\0') {
    if (overlay_suits_working_folder()) return {LayerKind::overlay, LayerKind::redirect};
    return {LayerKind::redirect, LayerKind::overlay};
  }
  const auto kind = from_name<LayerKind>(wish);
  if (name_of(kind) != wish) {
    throw InputError(
        fmt::format("GAPSCOPE_WRITE_LAYER is '{}'; set it to overlay, redirect or none", wish));
  }
  if (kind == LayerKind::none) return {};
  return {kind};
}

}  // namespace

LayerKind find_write_layer(const fs::path& scratch, std::string& why_not) {
  why_not.clear();
  for (const LayerKind kind : kinds_to_test()) {
    std::string place = fs::absolute(scratch) / "layer-test-XXXXXX";
    require_success(mkdtemp(place.data()) != nullptr ? 0 : -1, "write in " + scratch.string());
    const std::string fault = fault_of(kind, place);
    remove_whatever_modes(place);
    if (fault.empty()) return kind;
    why_not += fmt::format("{}{}: {}", why_not.empty() ? "" : ", and ", name_of(kind), fault);
  }
  if (why_not.empty()) why_not = "GAPSCOPE_WRITE_LAYER is none";
  return LayerKind::none;
}

}  // namespace gapscope::process
