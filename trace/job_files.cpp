#include "trace/job_files.h"

#include <algorithm>

#include "trace/error.h"

namespace gapscope {

namespace fs = std::filesystem;

std::vector<fs::path> files_in(const fs::path& folder) {
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (entry.is_regular_file() && !name.starts_with('.') && !name.ends_with("-wal") &&
        !name.ends_with("-shm")) {
      files.push_back(entry.path());
    }
  }
  std::ranges::sort(files);
  return files;
}

JobFiles::JobFiles(const std::vector<fs::path>& paths) {
  for (const fs::path& path : paths) {
    std::error_code ignored;
    const bool is_folder = fs::is_directory(path, ignored);
    const std::vector<fs::path> files = is_folder ? files_in(path) : std::vector{path};
    files_.insert(files_.end(), files.begin(), files.end());
    sources_.push_back({is_folder ? path : fs::path(), files.size()});
  }
}

std::vector<std::string> JobFiles::add_each(const std::function<void(const fs::path&)>& add) const {
  std::vector<std::string> warnings;
  auto file = files_.begin();
  for (const Source& source : sources_) {
    size_t added = 0;
    for (size_t left = source.file_count; left > 0; --left) {
      try {
        add(*file++);
        ++added;
      } catch (const InputError& error) {
        if (source.folder.empty()) throw;
        warnings.push_back(std::string("skipped: ") + error.what());
      }
    }
    if (added == 0) {
      const std::string example = source.file_count > 0 ? " (" + warnings.back() + ")" : "";
      throw InputError(source.folder.string() + " holds no trace" + example +
                       "; name the trace files, or the folder that they are in");
    }
  }
  return warnings;
}

}  // namespace gapscope
