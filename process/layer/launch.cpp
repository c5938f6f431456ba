#include "process/layer/launch.h"

#include <unistd.h>

#include <fmt/format.h>
#include <cstdlib>
#include <cstring>

#include "base/error.h"
#include "process/layer/overlay.h"
#include "process/layer/supervisor.h"
#include "process/spawn.h"

namespace gapscope::process {
namespace {

namespace fs = std::filesystem;

fs::path existing_folder(const fs::path& path) {
  std::error_code error;
  if (!fs::is_directory(path, error))
    throw InputError(fmt::format("{} is not a folder; create it first", path.string()));
  return fs::canonical(path);
}

}  // namespace

void become_in_layer(WriteLayer layer, const Command& command) {
  for (const auto& [name, value] : command.environment) setenv(name.c_str(), value.c_str(), 1);
  if (layer.kind != LayerKind::none) {
    layer.folder = existing_folder(layer.folder);
    for (fs::path& folder : layer.shared) folder = existing_folder(folder);
    if (!fs::is_empty(layer.folder)) {
      throw InputError(
          fmt::format("{} is not empty; give each run a new folder", layer.folder.string()));
    }
  }
  if (layer.kind == LayerKind::overlay) enter_overlay(layer, command.words);
  if (layer.kind == LayerKind::redirect) submit_to_supervisor(layer);
  execvp(command.words.front().c_str(), pointers_to(command.words).data());
  throw InputError(fmt::format("cannot run {}: {}; check the command and PATH",
                               command.words.front(), std::strerror(errno)));
}

}  // namespace gapscope::process
