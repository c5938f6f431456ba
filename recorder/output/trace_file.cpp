#include "recorder/output/trace_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include "base/error.h"
#include "recorder/output/claim.h"
#include "trace/spool/job_place.h"
#include "trace/store/reader.h"

namespace gapscope::recorder {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

bool is_open_as(const fs::path& path, const FileDescriptor& file) {
  struct stat named {};
  struct stat opened {};
  return stat(path.c_str(), &named) == 0 && fstat(file.get(), &opened) == 0 &&
         named.st_dev == opened.st_dev && named.st_ino == opened.st_ino;
}

FileDescriptor open_folder_of(const fs::path& file) {
  return FileDescriptor(open(file.parent_path().c_str(), O_PATH | O_CLOEXEC));
}

/// run-1234567890.db for run.db.
fs::path beside(const fs::path& output, const fs::path& spool_folder) {
  const std::string run = spool_folder.filename();
  return spool::with_suffix(output, "-" + run.substr(run.find('-') + 1, 10));
}

bool is_taken(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

}  // namespace

fs::path fallback_in(const fs::path& spool_folder) { return spool_folder / "trace.db"; }

std::optional<fs::path> find_trace_of_run(const fs::path& output, const fs::path& spool_folder) {
  for (const fs::path& path : {output, beside(output, spool_folder), fallback_in(spool_folder)}) {
    try {
      if (is_our_trace(path) && read_trace_metadata(path, kRunKey) == spool_folder.filename())
        return path;
    } catch (const InputError&) {
      continue;  // an earlier trace may be damaged, or from a newer release
    }
  }
  return {};
}

TraceFile::TraceFile(const fs::path& output, const fs::path& spool_folder, const Trace& known)
    : output_(fs::weakly_canonical(fs::absolute(output))),
      spool_folder_(spool_folder),
      path_(find_trace_of_run(output_, spool_folder).value_or(output_)),
      earlier_(output_),
      output_folder_(open_folder_of(output_)),
      claim_(claim_trace(path_)),
      appender_(path_, known) {}

bool TraceFile::is_in_place() const { return is_open_as(path_, claim_); }

void TraceFile::move_to(const fs::path& path) {
  struct stat status {};
  fstat(claim_.get(), &status);
  appender_.continue_in(path, static_cast<fs::perms>(status.st_mode & 0777));
  if (is_in_place()) remove_trace(path_);
  claim_ = claim_trace(path);
  path_ = path;
}

bool TraceFile::may_return() {
  if (!is_taken(output_.parent_path())) waiting_since_.reset();
  if (!waiting_since_) waiting_since_ = Clock::now();
  // Emptying a folder of checkpoints takes a while. One that was made anew is done with.
  const auto wait = is_open_as(output_.parent_path(), output_folder_) ? 30s : 1s;
  return Clock::now() - *waiting_since_ >= wait;
}

void TraceFile::go_back(bool must) {
  std::error_code ignored;
  if (must) fs::create_directories(output_.parent_path(), ignored);
  // A program that renamed the folder meant to keep what it held before this run.
  const fs::path renamed =
      fs::canonical(fmt::format("/proc/self/fd/{}", output_folder_.get()), ignored);
  if (!renamed.empty() && renamed != output_.parent_path())
    EarlierTrace(renamed / output_.filename()).restore();
  const OutputLock lock(output_);
  move_to(is_taken(output_) ? beside(output_, spool_folder_) : output_);
  output_folder_ = open_folder_of(output_);
  waiting_since_.reset();
}

void TraceFile::flush(Trace& trace) {
  const fs::path fallback = fallback_in(spool_folder_);
  try {
    if (!is_in_place()) {
      move_to(fallback);
    } else if (path_ == fallback && may_return()) {
      go_back(false);
    }
  } catch (const InputError&) {
    waiting_since_.reset();  // the open file still takes rows, and the move is tried again
  }
  appender_.flush(trace);
}

bool TraceFile::move_into_place() {
  const bool is_at_output = path_ == output_ && is_in_place();
  if (earlier_.exists() && (is_at_output || !is_taken(output_))) {
    appender_.close();
    earlier_.restore();
    return false;
  }
  if (!is_in_place() || path_ == fallback_in(spool_folder_)) go_back(true);
  return true;
}

}  // namespace gapscope::recorder
