#include "process/layer/layer.h"

#include <fmt/format.h>

#include "process/layer/paths.h"

namespace gapscope::process {

namespace fs = std::filesystem;

Command within(const WriteLayer& layer, Command command) {
  if (layer.kind == LayerKind::none) return command;
  std::vector<std::string> words = {fs::read_symlink("/proc/self/exe"), "layer",
                                    std::string(name_of(layer.kind)), fs::absolute(layer.folder)};
  for (const fs::path& folder : layer.shared)
    words.insert(words.end(), {"--shared", fs::absolute(folder)});
  for (const auto& [name, value] : command.environment)
    words.insert(words.end(), {"--env", fmt::format("{}={}", name, value)});
  words.emplace_back("--");
  command.words.insert(command.words.begin(), words.begin(), words.end());
  command.environment.clear();
  return command;
}

void discard(const WriteLayer& layer) {
  // The supervisor removes this too, unless it was killed.
  remove_whatever_modes(memory_folder_of(layer.folder));
  remove_whatever_modes(layer.folder);
}

}  // namespace gapscope::process
