#include "recorder/spool/folder.h"

#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <fstream>

#include "base/error.h"
#include "trace/spool/attaching.h"
#include "trace/spool/format.h"
#include "trace/spool/pause_log.h"
#include "trace/store/reader.h"

namespace gapscope::recorder {
namespace {

namespace fs = std::filesystem;

constexpr const char* kTraceLink = "trace";
constexpr const char* kPidsLink = "pids";
constexpr const char* kInboxLink = "inbox";
constexpr const char* kRootLink = "root";

std::string our_pid_space() {
  std::array<char, 36> buffer{};
  std::error_code ignored;
  return fmt::format("{} {}", spool::read_small_file("/proc/sys/kernel/random/boot_id", buffer),
                     fs::read_symlink("/proc/self/ns/pid", ignored).string());
}

bool is_our_folder(const fs::path& path) {
  struct stat status {};
  return path.filename().string().starts_with("gapscope-") && lstat(path.c_str(), &status) == 0 &&
         S_ISDIR(status.st_mode) && status.st_uid == geteuid();
}

std::optional<SpoolFolder> of_missing_trace(const fs::path& trace) {
  std::error_code error;
  const fs::path wanted = fs::weakly_canonical(fs::absolute(trace, error), error);
  for (const fs::path& parent : {fs::path("/dev/shm"), fs::temp_directory_path(error)}) {
    for (fs::directory_iterator entry(parent, error), end; entry != end; entry.increment(error)) {
      std::error_code unbound;
      if (is_our_folder(*entry) &&
          fs::read_symlink(entry->path() / kTraceLink, unbound) == wanted && !unbound &&
          SpoolFolder(*entry).shares_our_pids())
        return SpoolFolder(*entry);
    }
  }
  return {};
}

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
  std::error_code error;
  if (!fs::exists(trace, error)) return of_missing_trace(trace);
  if (!is_our_trace(trace)) return {};
  const fs::path path = read_trace_metadata(trace, kSpoolFolderKey);
  if (!is_our_folder(path) || !fs::equivalent(path / kTraceLink, trace, error)) return {};
  return SpoolFolder(path);
}

bool SpoolFolder::try_lock() {
  if (!lock_) lock_ = FileDescriptor(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  return lock_ && flock(lock_.get(), LOCK_EX | LOCK_NB) == 0;
}

void SpoolFolder::bind_to(const fs::path& trace) const {
  fs::create_symlink(fs::weakly_canonical(fs::absolute(trace)), path_ / kTraceLink);
  fs::create_symlink(our_pid_space(), path_ / kPidsLink);
}

bool SpoolFolder::shares_our_pids() const {
  std::error_code ignored;
  return fs::read_symlink(path_ / kPidsLink, ignored) == our_pid_space();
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

void SpoolFolder::take_from(const fs::path& inbox, const fs::path& root) const {
  fs::create_symlink(inbox, path_ / kInboxLink);
  if (root != "/") fs::create_symlink(root, path_ / kRootLink);
}

bool SpoolFolder::is_attached() const {
  std::error_code missing;
  return fs::is_symlink(path_ / kInboxLink, missing);
}

std::string SpoolFolder::root() const {
  std::error_code missing;
  return fs::read_symlink(path_ / kRootLink, missing);
}

void SpoolFolder::request_stop() const { std::ofstream(path_ / spool::kStopFile).flush(); }

void SpoolFolder::note_stall() const { std::ofstream(path_ / "stalled").flush(); }

bool SpoolFolder::take_stall() const { return unlink((path_ / "stalled").c_str()) == 0; }

bool SpoolFolder::stop_requested() const {
  return access((path_ / spool::kStopFile).c_str(), F_OK) == 0 ||
         (is_attached() && !spool::is_attach_waiting((path_ / kInboxLink).c_str()));
}

std::vector<fs::path> SpoolFolder::spool_files() const {
  std::vector<fs::path> files;
  for (const fs::path& folder : {path_, path_ / kInboxLink}) {
    std::error_code error;
    for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
      if (entry->path().extension() == spool::kFileSuffix) files.push_back(entry->path());
    }
  }
  std::ranges::sort(files, {}, [](const fs::path& file) { return file.filename(); });
  return files;
}

void SpoolFolder::remove() const {
  std::error_code ignored;
  // The inbox may be another user's, so nothing in it is followed. Its link may lead through the
  // descriptors of a recorder that has died, and so by now to some other folder.
  const fs::path inbox = path_ / kInboxLink / ".." / inbox_name();
  if (fs::equivalent(inbox, path_ / kInboxLink, ignored)) {
    for (fs::directory_iterator entry(path_ / kInboxLink, ignored), end; entry != end;
         entry.increment(ignored))
      unlink(entry->path().c_str());
    rmdir(inbox.c_str());
  }
  fs::remove_all(path_, ignored);
}

}  // namespace gapscope::recorder
