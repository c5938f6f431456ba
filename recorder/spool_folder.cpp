#include "recorder/spool_folder.h"

#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <fstream>

#include "trace/error.h"
#include "trace/spool/format.h"
#include "trace/spool/pause_log.h"
#include "trace/store/reader.h"

namespace gapscope::recorder {
namespace {

namespace fs = std::filesystem;

constexpr const char* kTraceLink = "trace";

}  // namespace

SpoolFolder SpoolFolder::create() {
  const std::string path = spool::new_folder_path(std::getenv("TMPDIR"));
  if (mkdir(path.c_str(), 0700) != 0) {
    throw InputError(fmt::format("cannot create {}: {}; set TMPDIR to a writable folder", path,
                                 std::strerror(errno)));
  }
  return SpoolFolder(path);
}

std::optional<SpoolFolder> SpoolFolder::of_trace(const fs::path& trace) {
  if (!is_our_trace(trace)) return {};
  const std::string path = read_trace_metadata(trace, kSpoolFolderKey);
  struct stat status {};
  std::error_code error;
  if (path.empty() || lstat(path.c_str(), &status) != 0 || !S_ISDIR(status.st_mode) ||
      status.st_uid != geteuid() || !fs::path(path).filename().string().starts_with("gapscope-") ||
      !fs::equivalent(fs::path(path) / kTraceLink, trace, error)) {
    return {};
  }
  return SpoolFolder(path);
}

bool SpoolFolder::try_lock() {
  if (!lock_) lock_ = FileDescriptor(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  return lock_ && flock(lock_.get(), LOCK_EX | LOCK_NB) == 0;
}

void SpoolFolder::bind_to(const fs::path& trace) const {
  fs::create_symlink(fs::weakly_canonical(fs::absolute(trace)), path_ / kTraceLink);
}

void SpoolFolder::schedule(const Limits& limits, int64_t start_ns) const {
  using enum spool::PauseLog::Action;
  const spool::PauseLog log(path_);
  const int64_t begin_ns = start_ns + limits.delay_ns;
  if ((limits.delay_ns > 0 && !log.append({begin_ns, begin})) ||
      (limits.duration_ns && !log.append({begin_ns + *limits.duration_ns, end}))) {
    throw InputError(fmt::format("cannot write in {}: {}; set TMPDIR to a folder with free space",
                                 path_.string(), std::strerror(errno)));
  }
}

void SpoolFolder::request_stop() const { std::ofstream(path_ / spool::kStopFile).flush(); }

bool SpoolFolder::stop_requested() const {
  return access((path_ / spool::kStopFile).c_str(), F_OK) == 0;
}

std::vector<fs::path> SpoolFolder::spool_files() const {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::directory_iterator entry(path_, error), end; entry != end; entry.increment(error)) {
    if (entry->path().extension() == spool::kFileSuffix) files.push_back(entry->path());
  }
  std::ranges::sort(files);
  return files;
}

void SpoolFolder::remove() const {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace gapscope::recorder
