#include "base/temporary_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cstring>
#include <random>

#include "base/error.h"

namespace gapscope::inline base {
namespace {

void copy_access(const std::filesystem::path& from, const struct stat& status, int to) {
  constexpr const char* kAccessList = "system.posix_acl_access";
  const bool has_group = fchown(to, status.st_uid, status.st_gid) == 0 ||
                         fchown(to, static_cast<uid_t>(-1), status.st_gid) == 0;
  // What one group was allowed is not for another.
  fchmod(to, status.st_mode & (has_group ? 0777 : 0707));
  std::string list(size_t{64} << 10U, '\0');
  const ssize_t bytes = getxattr(from.c_str(), kAccessList, list.data(), list.size());
  if (bytes > 0 && has_group) {
    fsetxattr(to, kAccessList, list.data(), static_cast<size_t>(bytes), 0);
  } else {
    fremovexattr(to, kAccessList);
  }
}

}  // namespace

TemporaryFile::TemporaryFile(const std::filesystem::path& stem, Access access) : stem_(stem) {
  std::random_device random;
  path_ = fmt::format("{}.{:08x}{:08x}", stem.string(), random(), random());
  struct stat replaced {};
  const bool replaces = access == Access::usual && stat(stem.c_str(), &replaced) == 0;
  descriptor_ = open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                     access == Access::owner_only || replaces ? 0600 : 0666);
  if (descriptor_ < 0) fail();
  if (replaces) copy_access(stem, replaced, descriptor_);
}

TemporaryFile::~TemporaryFile() {
  close(descriptor_);
  if (!path_.empty()) unlink(path_.c_str());
}

void TemporaryFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail();
    if (written > 0) bytes.remove_prefix(static_cast<size_t>(written));
  }
}

void TemporaryFile::rename_to(const std::filesystem::path& target) {
  if (std::rename(path_.c_str(), target.c_str()) != 0) fail();
  path_.clear();
}

void TemporaryFile::fail() const {
  throw InputError(
      fmt::format("cannot write {}: {}; check the folder, its permissions and the free space",
                  stem_.string(), std::strerror(errno)));
}

}  // namespace gapscope::inline base
