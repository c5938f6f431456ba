#include "process/layer/shadow.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include <algorithm>
#include <memory>

#include "base/file_descriptor.h"
#include "process/layer/paths.h"

namespace gapscope::process {
namespace {

namespace fs = std::filesystem;

/// A stub's modification time. It tells a stub from a later file that got its inode.
constexpr time_t kStubTime = 7'654'321;

void fail_call_if(bool has_failed) {
  if (has_failed) throw CallFailure{errno};
}

/// Holes stay holes: a database may be a terabyte of them.
void copy_bytes(const std::string& from, const std::string& to, off_t size) {
  const FileDescriptor source(open(from.c_str(), O_RDONLY | O_CLOEXEC));
  fail_call_if(!source);
  const FileDescriptor copy(open(to.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC));
  fail_call_if(!copy || ftruncate(copy.get(), size) != 0);
  for (off_t at = 0; at < size;) {
    const off_t data = lseek(source.get(), at, SEEK_DATA);
    if (data < 0 && errno == ENXIO) return;
    at = std::max(at, data);
    const off_t hole = lseek(source.get(), at, SEEK_HOLE);
    lseek(copy.get(), at, SEEK_SET);
    const auto wanted = static_cast<size_t>((hole > at ? hole : size) - at);
    const ssize_t sent = sendfile(copy.get(), source.get(), &at, wanted);
    fail_call_if(sent < 0);
    if (sent == 0) return;
  }
}

}  // namespace

ShadowTree::ShadowTree(const WriteLayer& layer) : short_folder_(make_memory_folder(layer.folder)) {
  try {
    add_shadow("/", layer.folder / "files");
    if (fs::is_directory(fs::symlink_status(kMemoryFolder)))
      add_shadow(std::string(kMemoryFolder), short_folder_ + "/memory");
  } catch (const CallFailure& failure) {
    errno = failure.error;
    require_success(-1, "write in " + layer.folder.string());
  }
  for (const std::string_view folder : kKernelFolders)
    grafts_.push_back({std::string(folder), std::string(folder), FileZone::through});
  for (const fs::path& folder : layer.shared)
    grafts_.push_back({folder, folder, FileZone::through});
}

void ShadowTree::add_shadow(const std::string& seen, const std::string& actual) {
  add_stub(seen, actual, S_IFDIR);
  FilePlace place{seen, seen, FileZone::real, S_IFDIR, actual};
  fill(place, true);
  grafts_.push_back({seen, actual, FileZone::shadow});
}

FilePlace ShadowTree::root() const {
  return {"/", grafts_.front().actual, FileZone::shadow, S_IFDIR};
}

FilePlace ShadowTree::entry_of(const FilePlace& folder, std::string_view name) {
  FilePlace place{joined_path(folder.seen, name), joined_path(folder.actual, name), folder.zone};
  for (const Graft& graft : grafts_) {
    // A program learns actual paths from /proc/self/maps and from getsockname.
    if (place.seen == graft.seen || place.seen == graft.actual)
      return {graft.seen, graft.actual, graft.zone, S_IFDIR};
  }
  struct stat status {};
  if (lstat(place.actual.c_str(), &status) != 0) {
    fail_call_if(errno != ENOENT);
    if (folder.zone != FileZone::shadow || !add_late_stub(folder, std::string(name))) return place;
    fail_call_if(lstat(place.actual.c_str(), &status) != 0);
  }
  place.type = status.st_mode & S_IFMT;
  if (place.zone == FileZone::shadow && status.st_mtime == kStubTime) {
    if (const auto stub = stubs_.find({status.st_dev, status.st_ino}); stub != stubs_.end()) {
      place.stub = std::exchange(place.actual, stub->second);
      place.zone = FileZone::real;
    }
  }
  return place;
}

std::string ShadowTree::seen_as(const std::string& actual) const {
  for (const Graft& graft : grafts_) {
    if (graft.zone != FileZone::shadow || !lies_in(actual, graft.actual)) continue;
    if (actual == graft.actual) return graft.seen;
    return joined_path(graft.seen, actual.substr(graft.actual.size() + 1));
  }
  return actual;
}

bool ShadowTree::is_fixed(const std::string& seen) const {
  return std::ranges::count(grafts_, seen, &Graft::seen) != 0;
}

FilePlace ShadowTree::take_over(const std::string& seen, bool keep_bytes) {
  for (const Graft& graft : grafts_) {
    if (seen == graft.seen) return {seen, graft.actual, graft.zone, S_IFDIR};
  }
  FilePlace place = entry_of(take_over(parent_path(seen)), seen.substr(seen.rfind('/') + 1));
  if (place.zone == FileZone::real) fill(place, keep_bytes);
  return place;
}

void ShadowTree::add_stub(const std::string& real, const std::string& stub, mode_t type) {
  if (type == S_IFLNK) {
    const std::string target = link_target(real);
    fail_call_if(!target.empty() && symlink(target.c_str(), stub.c_str()) != 0);
    return;
  }
  // It has the real one's type, since a listing tells that.
  const mode_t kind = type == S_IFIFO || type == S_IFSOCK ? type : S_IFREG;
  fail_call_if((type == S_IFDIR ? mkdir(stub.c_str(), S_IRWXU)
                                : mknod(stub.c_str(), kind | S_IRUSR | S_IWUSR, 0)) != 0);
  mark_as_stub(real, stub);
}

void ShadowTree::mark_as_stub(const std::string& real, const std::string& stub) {
  const std::array<timespec, 2> times{{{kStubTime}, {kStubTime}}};
  struct stat status {};
  fail_call_if(utimensat(AT_FDCWD, stub.c_str(), times.data(), AT_SYMLINK_NOFOLLOW) != 0 ||
               lstat(stub.c_str(), &status) != 0);
  stubs_[{status.st_dev, status.st_ino}] = real;
}

/// For what the listing lacked: the folder may be unreadable or an automounter's, or have grown.
bool ShadowTree::add_late_stub(const FilePlace& folder, const std::string& name) {
  struct stat status {};
  if (lstat(folder.actual.c_str(), &status) != 0) return false;
  const auto filled = filled_.find({status.st_dev, status.st_ino});
  if (filled == filled_.end() || filled->second.names.contains(name)) return false;
  const std::string real = joined_path(filled->second.real, name);
  if (lstat(real.c_str(), &status) != 0) return false;
  add_stub(real, joined_path(folder.actual, name), status.st_mode & S_IFMT);
  filled->second.names.insert(name);
  return true;
}

void ShadowTree::fill(FilePlace& place, bool keep_bytes) {
  struct stat real {};
  struct stat stub {};
  fail_call_if(stat(place.actual.c_str(), &real) != 0 || lstat(place.stub.c_str(), &stub) != 0);
  try {
    if (place.type == S_IFDIR) fill_folder(place.actual, place.stub);
    if (place.type == S_IFREG && keep_bytes) copy_bytes(place.actual, place.stub, real.st_size);
  } catch (const CallFailure&) {
    // The disk is full, most likely. Half a copy must not pass for the file.
    std::error_code ignored;
    for (const fs::path& entry : fs::directory_iterator(place.stub, ignored))
      fs::remove(entry, ignored);
    mark_as_stub(place.actual, place.stub);
    throw;
  }
  // Only root can give it away; for others it stays theirs, and must stay as usable.
  const bool has_owner = chown(place.stub.c_str(), real.st_uid, real.st_gid) == 0;
  const mode_t needed = place.type == S_IFDIR ? S_IRWXU : has_owner ? 0 : S_IRUSR | S_IWUSR;
  chmod(place.stub.c_str(), real.st_mode | needed);
  const std::array times{real.st_atim, real.st_mtim};
  utimensat(AT_FDCWD, place.stub.c_str(), times.data(), 0);
  stubs_.erase({stub.st_dev, stub.st_ino});
  place.actual = std::exchange(place.stub, {});
  place.zone = FileZone::shadow;
}

void ShadowTree::fill_folder(const std::string& real, const std::string& stub) {
  FilledFolder filled{real};
  struct stat status {};
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(real.c_str()), closedir);
  while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
    const std::string name = entry->d_name;
    if (name == "." || name == "..") continue;
    const std::string path = joined_path(real, name);
    auto type = static_cast<mode_t>(DTTOIF(entry->d_type));
    if (type == 0 && lstat(path.c_str(), &status) == 0) type = status.st_mode & S_IFMT;
    if (filled.names.insert(name).second) add_stub(path, joined_path(stub, name), type);
  }
  fail_call_if(lstat(stub.c_str(), &status) != 0);
  filled_[{status.st_dev, status.st_ino}] = std::move(filled);
}

}  // namespace gapscope::process
