#include "process/layer/overlay.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <fmt/format.h>
#include <algorithm>
#include <fstream>
#include <set>

#include "base/file_descriptor.h"
#include "process/layer/mounts.h"
#include "process/layer/paths.h"

namespace gapscope::process {
namespace {

namespace fs = std::filesystem;

/// A file that no overlay covers is copied up to this size, and is read-only above it.
constexpr off_t kLargestCopiedFile = 4 << 20;
/// Each may need a mount.
constexpr size_t kMostRebuiltEntries = 2000;

void write_setting(const char* path, std::string_view text) {
  const FileDescriptor file(open(path, O_WRONLY | O_CLOEXEC));
  require_success(file ? write(file.get(), text.data(), text.size()) : -1,
                  fmt::format("write {}", path));
}

/// Returns whether that took a user namespace.
bool enter_mount_namespace() {
  if (unshare(CLONE_NEWNS) == 0) return false;
  const uid_t user = geteuid();
  const gid_t group = getegid();
  require_success(unshare(CLONE_NEWUSER | CLONE_NEWNS), "create a namespace");
  write_setting("/proc/self/setgroups", "deny");
  write_setting("/proc/self/uid_map", fmt::format("{0} {0} 1", user));
  write_setting("/proc/self/gid_map", fmt::format("{0} {0} 1", group));
  return true;
}

/// The folders that the command, its environment and the links in its working folder lead to.
/// Looking at them also makes an automounter mount them, which it cannot do later.
std::set<std::string> likely_folders(std::vector<std::string> words) {
  words.insert(words.end(), {".", "/tmp", "/var/tmp"});
  for (char** entry = environ; *entry != nullptr; ++entry) words.emplace_back(*entry);
  std::error_code error;
  for (fs::directory_iterator entry(".", error), end; entry != end; entry.increment(error)) {
    if (entry->is_symlink(error)) words.push_back(entry->path());
  }
  std::set<std::string> folders;
  for (const std::string& word : words) {
    fs::path path = fs::absolute(word.substr(word.find('=') + 1), error);
    while (path.has_relative_path() && !fs::is_directory(path, error)) path = path.parent_path();
    path = fs::canonical(path, error);
    for (; path.has_relative_path(); path = path.parent_path()) folders.insert(path);
  }
  return folders;
}

void bind_mount(const std::string& from, const std::string& to) {
  require_success(mount(from.c_str(), to.c_str(), nullptr, MS_BIND | MS_REC, nullptr),
                  "mount " + from);
}

/// Mounts below it are not made read-only.
void bind_read_only(const std::string& from, const std::string& to) {
  bind_mount(from, to);
  struct statvfs system {};
  require_success(statvfs(to.c_str(), &system), "examine " + from);
  // A user namespace must keep these. Their ST_ and MS_ values are the same.
  const unsigned long kept = system.f_flag & (ST_NOSUID | ST_NODEV | ST_NOEXEC);
  require_success(
      mount(nullptr, to.c_str(), nullptr, MS_REMOUNT | MS_BIND | MS_RDONLY | kept, nullptr),
      fmt::format("make {} read-only", from));
}

bool is_worth_copying(const std::string& path, const struct stat& status) {
  return S_ISREG(status.st_mode) && status.st_size <= kLargestCopiedFile &&
         access(path.c_str(), R_OK | W_OK) == 0;
}

void copy_with_time(const std::string& from, const std::string& to) {
  fs::copy_file(from, to);
  fs::last_write_time(to, fs::last_write_time(from));
}

void make_folder_like(const std::string& real, const std::string& path) {
  struct stat status {};
  if (stat(real.c_str(), &status) != 0 || mkdir(path.c_str(), S_IRWXU) != 0) return;
  // In a user namespace this fails, and the folder stays ours.
  [[maybe_unused]] const int refused = chown(path.c_str(), status.st_uid, status.st_gid);
  chmod(path.c_str(), status.st_mode | S_IRWXU);
}

class OverlayRoot {
 public:
  OverlayRoot(const fs::path& folder, bool is_unprivileged, std::set<std::string> likely)
      : folder_(folder),
        root_(folder / "root"),
        is_unprivileged_(is_unprivileged),
        likely_(std::move(likely)) {
    fs::create_directory(root_);
  }

  /// Puts a harmless likeness of `path` at its place in the new root.
  void mirror(const std::string& path) {
    struct stat status {};
    // What we cannot reach, the program cannot either.
    if (lstat(path.c_str(), &status) != 0 || S_ISLNK(status.st_mode)) return;
    if (std::ranges::count(kKernelFolders, path) != 0) {
      share(path);
      if (path == "/dev") mirror(fs::weakly_canonical(kMemoryFolder));
    } else if (S_ISDIR(status.st_mode)) {
      mirror_folder(path);
    } else if (is_worth_copying(path, status)) {
      const std::string copy = new_place();
      copy_with_time(path, copy);
      bind_mount(copy, root_ + path);
    } else {
      bind_read_only(path, root_ + path);
    }
  }

  void share(const std::string& path) const { bind_mount(path, root_ + path); }

  /// Through an overlay, nobody listens on a socket.
  void share_sockets() const {
    std::set<std::string> paths;
    std::ifstream table("/proc/net/unix");
    for (std::string line; std::getline(table, line);) {
      if (const size_t start = line.find(" /"); start != std::string::npos)
        paths.insert(line.substr(start + 1));
    }
    for (const std::string& path : paths) {
      std::error_code error;
      const std::string real = fs::canonical(path, error);
      if (fs::is_socket(real, error))
        mount(real.c_str(), (root_ + real).c_str(), nullptr, MS_BIND, nullptr);
    }
  }

  void enter() const {
    require_success(chdir(root_.c_str()), "enter the new root");
    require_success(syscall(SYS_pivot_root, ".", "."), "change the root");
    require_success(umount2(".", MNT_DETACH), "leave the old root");
  }

 private:
  std::string new_place() { return folder_ / std::to_string(places_++); }

  void mirror_folder(const std::string& path) {
    const std::vector<std::string> below = mounts_.mounts_below(path);
    struct statvfs system {};
    const bool is_writable = statvfs(path.c_str(), &system) == 0 && !(system.f_flag & ST_RDONLY);
    if (is_writable && is_unprivileged_ && !below.empty() && access(path.c_str(), R_OK) == 0) {
      rebuild(path);
      return;
    }
    if (!is_writable || !overlay(path)) bind_read_only(path, root_ + path);
    for (const std::string& point : below) mirror(point);
  }

  bool overlay(const std::string& path) {
    const std::string place = new_place();
    fs::create_directory(place);
    if (path == kMemoryFolder) mount("tmpfs", place.c_str(), "tmpfs", 0, "mode=700");
    make_folder_like(path, place + "/upper");
    for (const std::string& folder : likely_) {
      if (is_unprivileged_ && folder != path && lies_in(folder, path))
        make_folder_like(folder, joined_path(place + "/upper", folder.substr(path.size())));
    }
    fs::create_directory(place + "/work");
    // By descriptor, since the options could not hold every path.
    const FileDescriptor lower(open(path.c_str(), O_PATH | O_CLOEXEC));
    const FileDescriptor ours(open(place.c_str(), O_PATH | O_CLOEXEC));
    const std::string options = fmt::format(
        "lowerdir={0}{1},upperdir={0}{2}/upper,workdir={0}{2}/work,{3}", "/proc/self/fd/",
        lower.get(), ours.get(), is_unprivileged_ ? "userxattr" : "redirect_dir=on,index=off");
    // Unless it is volatile, the program's end waits for the whole file system to be synced.
    for (const std::string& attempt : {options + ",volatile", options}) {
      if (mount("overlay", (root_ + path).c_str(), "overlay", 0, attempt.c_str()) != 0) continue;
      unlock_folders(place + "/work");  // so that a plain removal works
      return true;
    }
    return false;
  }

  void rebuild(const std::string& path) {
    const std::vector<fs::path> entries(fs::directory_iterator(path), {});
    errno = EMLINK;
    require_success(entries.size() > kMostRebuiltEntries ? -1 : 0, "rebuild " + path);
    const std::string place = new_place();
    make_folder_like(path, place);
    bind_mount(place, root_ + path);
    for (const std::string entry : entries) {
      const std::string likeness = root_ + entry;
      struct stat status {};
      if (lstat(entry.c_str(), &status) != 0) continue;
      if (S_ISLNK(status.st_mode)) {
        fs::copy_symlink(entry, likeness);
      } else if (is_worth_copying(entry, status)) {
        copy_with_time(entry, likeness);
      } else {
        require_success(S_ISDIR(status.st_mode) ? mkdir(likeness.c_str(), S_IRWXU)
                                                : mknod(likeness.c_str(), S_IFREG, 0),
                        "rebuild " + entry);
        mirror(entry);
      }
    }
  }

  const MountTable mounts_;
  fs::path folder_;
  std::string root_;
  bool is_unprivileged_;
  std::set<std::string> likely_;
  int places_ = 0;
};

}  // namespace

void enter_overlay(const WriteLayer& layer, const std::vector<std::string>& words) {
  const std::string working_folder = fs::current_path();
  std::set<std::string> likely = likely_folders(words);
  const bool is_unprivileged = enter_mount_namespace();
  // Our mounts must not get out, and later ones, which would be writable, must not get in.
  require_success(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "mount");
  OverlayRoot root(layer.folder, is_unprivileged, std::move(likely));
  root.mirror("/");
  root.share_sockets();
  for (const fs::path& folder : layer.shared) root.share(folder);
  root.enter();
  require_success(chdir(working_folder.c_str()), "enter " + working_folder);
}

}  // namespace gapscope::process
