#include "attach/inbox.h"

#include <fmt/format.h>
#include <sys/fsuid.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include <cstring>

#include "base/error.h"
#include "trace/spool/attaching.h"

namespace gapscope::attach {
namespace {

namespace fs = std::filesystem;

/// Files are made and opened with that user's rights for as long as it lives.
class ActingAs {
 public:
  ActingAs(uid_t user, gid_t group) : group_(setfsgid(group)), user_(setfsuid(user)) {}
  ActingAs(const ActingAs&) = delete;
  ActingAs& operator=(const ActingAs&) = delete;
  ~ActingAs() {
    setfsuid(static_cast<uid_t>(user_));
    setfsgid(static_cast<gid_t>(group_));
  }

 private:
  int group_;
  int user_;
};

/// No link is followed, since one in a container would lead out of it.
FileDescriptor open_folder(const FileDescriptor& from, const fs::path& path) {
  FileDescriptor folder(openat(from.get(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  for (const fs::path& name : path.relative_path()) {
    folder = FileDescriptor(
        openat(folder.get(), name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  }
  return folder;
}

FileDescriptor private_folder_at(const FileDescriptor& root, const fs::path& path, uid_t user) {
  mkdirat(open_folder(root, path.parent_path()).get(), path.filename().c_str(), 0700);
  FileDescriptor folder = open_folder(root, path);
  struct stat status {};
  const bool is_private =
      fstat(folder.get(), &status) == 0 && status.st_uid == user && (status.st_mode & 0022) == 0;
  return is_private ? std::move(folder) : FileDescriptor();
}

std::string path_of(const FileDescriptor& file) {
  return fmt::format("/proc/{}/fd/{}", getpid(), file.get());
}

bool are_same_file(const fs::path& one, const fs::path& other) {
  std::error_code missing;
  return fs::equivalent(one, other, missing);
}

}  // namespace

Inbox::Inbox(const RemoteProcess& owner, const recorder::SpoolFolder& folder)
    : user_(owner.user),
      group_(owner.group),
      root_(open(fmt::format("/proc/{}/root", owner.pid).c_str(), O_PATH | O_CLOEXEC)),
      shares_our_files_(
          are_same_file(path_of(root_), "/") &&
          are_same_file(fmt::format("/proc/{}/ns/mnt", owner.pid), "/proc/self/ns/mnt")) {
  // A container's small /dev/shm is left to the loader's workers, if there is another place.
  struct statvfs shared {};
  fstatvfs(open_folder(root_, "/dev/shm").get(), &shared);
  std::array parents = {"/tmp", "/var/tmp", "/dev/shm"};
  if (shared.f_bavail * shared.f_frsize >= spool::kRoomySharedMemoryBytes)
    std::ranges::reverse(parents);
  const ActingAs acting(user_, group_);
  for (const char* parent : parents) {
    path_ = fs::path(parent) / folder.inbox_name();
    folder_ = private_folder_at(root_, path_, user_);
    if (folder_) return;
  }
  throw InputError(fmt::format(
      "process {} has no folder to record into; make its /tmp or /dev/shm writable", owner.pid));
}

void Inbox::connect(const recorder::SpoolFolder& folder) const {
  // Another user could swap the folder for a link, so then its name is not to be trusted.
  folder.take_from(shares_our_files_ && user_ == geteuid() ? path_ : path_of(folder_),
                   shares_our_files_ ? "/" : path_of(root_));
}

void Inbox::hold() {
  lock_ = open_folder(folder_, "");
  flock(lock_.get(), LOCK_EX);
}

bool Inbox::serves(const RemoteProcess& process) const {
  return process.user == user_ &&
         are_same_file(fmt::format("/proc/{}/root{}", process.pid, path_), path_of(folder_));
}

void Inbox::ask(const RemoteProcess& process, const std::string& request) const {
  const ActingAs acting(user_, group_);
  const std::string name = spool::request_name(process.inner_pid);
  if (symlinkat(request.c_str(), folder_.get(), name.c_str()) != 0 && errno != EEXIST)
    throw InputError(fmt::format("{} cannot be written: {}", path_, std::strerror(errno)));
}

std::string Inbox::take_answer(const RemoteProcess& process) const {
  return spool::take_message(folder_.get(), spool::answer_name(process.inner_pid));
}

std::string Inbox::provide(const fs::path& collector) const {
  const FileDescriptor source(open(collector.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat ours {};
  fstat(source.get(), &ours);
  const ActingAs acting(user_, group_);
  const auto status_at = [](const FileDescriptor& folder, const fs::path& path) {
    struct stat status {};
    fstatat(folder.get(), path.c_str(), &status, AT_SYMLINK_NOFOLLOW);
    return status;
  };
  const struct stat seen = status_at(root_, collector.relative_path());
  if (seen.st_dev == ours.st_dev && seen.st_ino == ours.st_ino &&
      (user_ == geteuid() || (ours.st_mode & S_IROTH) != 0))
    return collector;

  const fs::path path = fmt::format("/tmp/gapscope.{}.{:x}.{:x}/{}", user_, ours.st_mtime,
                                    ours.st_size, collector.filename().string());
  const FileDescriptor folder = private_folder_at(root_, path.parent_path(), user_);
  if (status_at(folder, path.filename()).st_size == ours.st_size) return path;
  const std::string partial = fmt::format("{}.part", spool::now_ns());
  const FileDescriptor copy(
      openat(folder.get(), partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0500));
  if (sendfile(copy.get(), source.get(), nullptr, static_cast<size_t>(ours.st_size)) ==
          ours.st_size &&
      renameat(folder.get(), partial.c_str(), folder.get(), path.filename().c_str()) == 0)
    return path;
  unlinkat(folder.get(), partial.c_str(), 0);
  throw InputError("it cannot see the collector, which could not be copied into its /tmp");
}

}  // namespace gapscope::attach
