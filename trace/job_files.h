#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

namespace gapscope {

/// The files of a job's folder that may be traces, by name.
std::vector<std::filesystem::path> files_in(const std::filesystem::path& folder);

/// The files of one job, named one by one or by their folders.
class JobFiles {
 public:
  explicit JobFiles(const std::vector<std::filesystem::path>& paths);

  [[nodiscard]] std::span<const std::filesystem::path> all() const { return files_; }

  /// Passes each of `all` to `add`, in order. A folder may also hold logs and notes, for which
  /// `add` throws InputError; returns a warning for each. Throws if a folder brings nothing.
  std::vector<std::string> add_each(
      const std::function<void(const std::filesystem::path&)>& add) const;

 private:
  struct Source {
    std::filesystem::path folder;  // empty for a file that was named
    size_t file_count = 1;
  };

  std::vector<Source> sources_;
  std::vector<std::filesystem::path> files_;
};

}  // namespace gapscope
