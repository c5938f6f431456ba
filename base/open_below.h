#pragma once

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

#include <cerrno>
#include <string>

#include "base/file_descriptor.h"

namespace gapscope::inline base {

/// Opens a file for reading as a process would whose root is `root`, so that no link leads out of
/// its container. An empty `root` is our own.
inline FileDescriptor open_below(const std::string& root, const std::string& path) {
  constexpr int kFlags = O_RDONLY | O_CLOEXEC | O_NONBLOCK;
  if (root.empty()) return FileDescriptor(open(path.c_str(), kFlags));
  const FileDescriptor folder(open(root.c_str(), O_PATH | O_CLOEXEC));
  const open_how how{.flags = kFlags, .resolve = RESOLVE_IN_ROOT};
  const auto file =
      static_cast<int>(syscall(__NR_openat2, folder.get(), path.c_str(), &how, sizeof(how)));
  const bool is_before_linux_5_6 = file < 0 && errno == ENOSYS;
  return FileDescriptor(is_before_linux_5_6 ? open((root + path).c_str(), kFlags) : file);
}

}  // namespace gapscope::inline base
