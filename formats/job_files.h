#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

namespace gapscope::formats {

/// Whether it is named as XLA's profiler, or PyTorch's for TensorBoard, names a trace.
bool has_profilers_name(const std::filesystem::path& file);

struct FolderContents {
  std::vector<std::filesystem::path> files;  // by name
  std::string warning;                       // empty, unless earlier profiles were left out
};

/// The folder's own files that may be traces, and those below it that have a profiler's name.
/// Throws InputError.
FolderContents search_folder(const std::filesystem::path& folder);

/// The files of one job, named one by one or by their folders.
class JobFiles {
 public:
  explicit JobFiles(std::vector<std::filesystem::path> paths);

  [[nodiscard]] std::span<const std::filesystem::path> all() const { return files_; }

  /// Passes each of `all` to `add`, in order. A folder may also hold logs and notes, for which
  /// `add` throws InputError; returns a warning for each. Throws if a folder brings nothing.
  std::vector<std::string> add_each(
      const std::function<void(const std::filesystem::path&)>& add) const;

 private:
  struct Source {
    std::filesystem::path folder;  // empty for a file that was named
    size_t file_count = 1;
    std::string warning;
  };

  std::vector<Source> sources_;
  std::vector<std::filesystem::path> files_;
};

}  // namespace gapscope::formats
