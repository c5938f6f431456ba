// What both kinds of layer know of paths. All are absolute, and have no links, "." or "..".
#pragma once

#include <array>
#include <filesystem>
#include <string>
#include <string_view>

namespace gapscope::process {

/// They hold no files of the user's, and are left as they are, but for kMemoryFolder.
inline constexpr std::array<std::string_view, 3> kKernelFolders = {"/dev", "/proc", "/sys"};
/// What is written there must stay in memory, or a data loader would be timed with a disk.
inline constexpr std::string_view kMemoryFolder = "/dev/shm";

/// Whether `path` is `folder` or lies below it.
inline bool lies_in(std::string_view path, std::string_view folder) {
  return folder == "/" ||
         (path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/'));
}

std::string joined_path(std::string_view folder, std::string_view name);
std::string parent_path(std::string_view path);
/// Empty, with errno set, if it is no link.
std::string link_target(const std::string& path);

/// Gives us all rights to `folder` and to the folders below it.
void unlock_folders(const std::filesystem::path& folder);
void remove_whatever_modes(const std::filesystem::path& folder);

/// Makes a folder in kMemoryFolder, and a link to it in the layer's. Failing that, gives the
/// layer's.
std::string make_memory_folder(const std::filesystem::path& layer_folder);
/// Empty if it has none.
std::string memory_folder_of(const std::filesystem::path& layer_folder);

/// Throws InputError with errno's text if `result` is negative.
void require_success(long result, std::string_view action);

}  // namespace gapscope::process
