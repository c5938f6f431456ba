#include "process/layer/paths.h"

#include <unistd.h>

#include <fmt/format.h>
#include <algorithm>
#include <climits>
#include <cstring>

#include "base/error.h"

namespace gapscope::process {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kMemoryFolderPrefix = "gapscope-layer-";
constexpr std::string_view kMemoryLinkName = "in-memory";

}  // namespace

std::string joined_path(std::string_view folder, std::string_view name) {
  std::string path(folder);
  if (!path.ends_with('/')) path += '/';
  return path += name;
}

std::string parent_path(std::string_view path) {
  return std::string(path.substr(0, std::max<size_t>(path.rfind('/'), 1)));
}

std::string link_target(const std::string& path) {
  std::array<char, PATH_MAX> target;
  const ssize_t size = readlink(path.c_str(), target.data(), target.size());
  return {target.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))};
}

void unlock_folders(const fs::path& folder) {
  std::error_code error;
  if (!fs::is_directory(fs::symlink_status(folder, error))) return;
  fs::permissions(folder, fs::perms::owner_all, fs::perm_options::add, error);
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error))
    unlock_folders(entry->path());
}

void remove_whatever_modes(const fs::path& folder) {
  std::error_code error;
  fs::remove_all(folder, error);
  if (!error) return;
  unlock_folders(folder);
  fs::remove_all(folder, error);
}

std::string make_memory_folder(const fs::path& layer_folder) {
  std::string folder = joined_path(kMemoryFolder, kMemoryFolderPrefix) + "XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return layer_folder;
  fs::create_symlink(folder, layer_folder / kMemoryLinkName);
  return fs::canonical(folder);
}

std::string memory_folder_of(const fs::path& layer_folder) {
  const std::string folder = link_target(layer_folder / kMemoryLinkName);
  // It is about to be removed, so it had better be ours.
  const bool is_ours = parent_path(folder) == kMemoryFolder &&
                       folder.starts_with(joined_path(kMemoryFolder, kMemoryFolderPrefix));
  return is_ours ? folder : "";
}

void require_success(long result, std::string_view action) {
  if (result >= 0) return;
  throw InputError(fmt::format("cannot {}: {}; GAPSCOPE_WRITE_LAYER chooses another kind of layer",
                               action, std::strerror(errno)));
}

}  // namespace gapscope::process
