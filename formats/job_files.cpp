#include "formats/job_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/strings.h"
#include "trace/store/reader.h"

namespace gapscope::formats {
namespace {

namespace fs = std::filesystem;

/// Enough for logs/EXPERIMENT/RUN/train/plugins/profile/DATE, and for one level more.
constexpr int kDeepestSearch = 7;
constexpr std::string_view kXplaneEnding = ".xplane.pb";

std::string unpacked_name(const fs::path& file) {
  return (file.extension() == ".gz" ? file.stem() : file.filename()).string();
}

bool is_xplane(const fs::path& file) { return unpacked_name(file).ends_with(kXplaneEnding); }

/// What SQLite and TensorBoard keep beside a trace.
bool is_never_a_trace(const std::string& name) {
  return name.ends_with("-wal") || name.ends_with("-shm") || contains(name, ".tfevents.");
}

/// XLA's profiler writes HOST.xplane.pb, and beside it shorter forms and summaries of the same.
void drop_what_xplanes_repeat(std::vector<fs::path>& files) {
  std::multimap<fs::path, std::string> hosts;  // by folder, each with a dot
  for (const fs::path& file : files) {
    if (!is_xplane(file)) continue;
    const std::string name = unpacked_name(file);
    hosts.emplace(file.parent_path(), name.substr(0, name.size() - kXplaneEnding.size() + 1));
  }
  std::erase_if(files, [&](const fs::path& file) {
    const std::string name = unpacked_name(file);
    const auto [first, end] = hosts.equal_range(file.parent_path());
    return !is_xplane(file) && std::any_of(first, end, [&](const auto& host) {
      return name == host.second + "trace.json" || name == host.second + "memory_profile.json" ||
             name == "perfetto_trace.json" || name.ends_with(".pb");
    });
  });
}

/// Each host names a profile's folder in plugins/profile by its own clock, so the last profile is
/// the last of each host. Returns how many files were dropped.
size_t drop_earlier_profiles(std::vector<fs::path>& files) {
  const auto key_of = [](const fs::path& file) {
    const fs::path profiles = file.parent_path().parent_path();
    const bool is_dated =
        profiles.filename() == "profile" && profiles.parent_path().filename() == "plugins";
    return is_dated ? profiles / file.filename() : file;
  };
  std::map<fs::path, fs::path> last;
  for (const fs::path& file : files) last[key_of(file)] = file;  // the dates sort as text
  return std::erase_if(files, [&](const fs::path& file) { return last[key_of(file)] != file; });
}

}  // namespace

bool has_profilers_name(const fs::path& file) {
  return is_xplane(file) || unpacked_name(file).ends_with(".trace.json");
}

FolderContents search_folder(const fs::path& folder) {
  FolderContents found;
  std::error_code error;
  if (const fs::directory_iterator readable(folder, error); error) {
    throw InputError(
        fmt::format("cannot read {}: {}; check its permissions", folder.string(), error.message()));
  }
  fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied,
                                         error);
  for (; entry != fs::recursive_directory_iterator(); entry.increment(error)) {
    const std::string name = entry->path().filename();
    const bool is_hidden = name.starts_with('.');
    if (is_hidden || entry.depth() == kDeepestSearch) entry.disable_recursion_pending();
    std::error_code unreadable;
    if (!is_hidden && !is_never_a_trace(name) &&
        (entry.depth() == 0 || has_profilers_name(entry->path())) &&
        entry->is_regular_file(unreadable)) {
      found.files.push_back(entry->path());
    }
  }
  if (error) {
    throw InputError(fmt::format("cannot search {}: {}; name the trace files", folder.string(),
                                 error.message()));
  }
  const auto is_below = [&](const fs::path& file) { return file != folder / file.filename(); };
  const auto is_own_trace = [&](const fs::path& file) {
    return !is_below(file) && (has_profilers_name(file) || is_our_trace(file));
  };
  if (std::ranges::any_of(found.files, is_own_trace)) std::erase_if(found.files, is_below);
  std::ranges::sort(found.files);
  drop_what_xplanes_repeat(found.files);
  if (const size_t count = drop_earlier_profiles(found.files); count > 0) {
    found.warning = fmt::format(
        "{} also holds {} of earlier profiles, left out here; name a profile's folder under "
        "plugins/profile to see it",
        folder.string(), count == 1 ? "a file" : fmt::format("{} files", count));
  }
  return found;
}

JobFiles::JobFiles(std::vector<fs::path> paths) {
  drop_what_xplanes_repeat(paths);
  for (const fs::path& path : paths) {
    std::error_code ignored;
    const bool is_folder = fs::is_directory(path, ignored);
    const FolderContents found = is_folder ? search_folder(path) : FolderContents{{path}};
    files_.insert(files_.end(), found.files.begin(), found.files.end());
    sources_.push_back({is_folder ? path : fs::path(), found.files.size(), found.warning});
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
    if (!source.warning.empty()) warnings.push_back(source.warning);
  }
  return warnings;
}

}  // namespace gapscope::formats
