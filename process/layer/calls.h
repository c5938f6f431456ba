// The system calls of x86-64 that name a file, and what each does to it.
#pragma once

#include <fcntl.h>
#include <sys/syscall.h>

#include <array>

namespace gapscope::process {

enum class PathUse {
  none,
  read,
  read_link,
  enter,  // as the working folder
  execute,
  open,    // as its flags say
  write,   // the bytes
  change,  // mode, owner, times, attributes or number of links
  // The rest act on a folder's entry, not on the file.
  create,
  remove,  // or replace
  move,    // away
};

inline constexpr int kNoArgument = -1;

/// The numbers are positions among the call's arguments.
struct PathArgument {
  PathUse use = PathUse::none;
  int path = kNoArgument;
  /// The descriptor that a relative path starts from, or the file itself if there is no path.
  int folder = kNoArgument;
  bool follows = true;
  int flags = kNoArgument;
  /// The flag that reverses `follows`.
  unsigned reversing_flag = AT_SYMLINK_NOFOLLOW;
};

struct PathCall {
  long number;
  PathArgument first;
  PathArgument second;
  /// For a call on a descriptor: the one that takes a path in its place.
  long by_path = 0;
};

inline constexpr auto kPathCalls = [] {
  using enum PathUse;
  constexpr int kNo = kNoArgument;
  return std::to_array<PathCall>({
      {SYS_openat, {open, 1, 0, true, 2, O_NOFOLLOW}},
      {SYS_open, {open, 0, kNo, true, 1, O_NOFOLLOW}},
      {SYS_creat, {open, 0}},
      {SYS_newfstatat, {read, 1, 0, true, 3}},
      {SYS_statx, {read, 1, 0, true, 2}},
      {SYS_stat, {read, 0}},
      {SYS_lstat, {read, 0, kNo, false}},
      {SYS_statfs, {read, 0}},
      {SYS_access, {read, 0}},
      {SYS_faccessat, {read, 1, 0}},
      {__NR_faccessat2, {read, 1, 0, true, 3}},
      {SYS_getxattr, {read, 0}},
      {SYS_lgetxattr, {read, 0, kNo, false}},
      {SYS_listxattr, {read, 0}},
      {SYS_llistxattr, {read, 0, kNo, false}},
      {SYS_inotify_add_watch, {read, 1}},
      {SYS_readlink, {read_link, 0, kNo, false}},
      {SYS_readlinkat, {read_link, 1, 0, false}},
      {SYS_chdir, {enter, 0}},
      {SYS_execve, {execute, 0}},
      {SYS_execveat, {execute, 1, 0, true, 4}},
      {SYS_truncate, {write, 0}},
      {SYS_chmod, {change, 0}},
      {SYS_fchmodat, {change, 1, 0}},
      {SYS_fchmod, {change, kNo, 0}, {}, SYS_chmod},
      {SYS_chown, {change, 0}},
      {SYS_lchown, {change, 0, kNo, false}},
      {SYS_fchownat, {change, 1, 0, true, 4}},
      {SYS_fchown, {change, kNo, 0}, {}, SYS_chown},
      {SYS_utime, {change, 0}},
      {SYS_utimes, {change, 0}},
      {SYS_futimesat, {change, 1, 0}},
      {SYS_utimensat, {change, 1, 0, true, 3}},
      {SYS_setxattr, {change, 0}},
      {SYS_lsetxattr, {change, 0, kNo, false}},
      {SYS_fsetxattr, {change, kNo, 0}, {}, SYS_setxattr},
      {SYS_removexattr, {change, 0}},
      {SYS_lremovexattr, {change, 0, kNo, false}},
      {SYS_fremovexattr, {change, kNo, 0}, {}, SYS_removexattr},
      {SYS_mkdir, {create, 0, kNo, false}},
      {SYS_mkdirat, {create, 1, 0, false}},
      {SYS_mknod, {create, 0, kNo, false}},
      {SYS_mknodat, {create, 1, 0, false}},
      {SYS_symlink, {create, 1, kNo, false}},
      {SYS_symlinkat, {create, 2, 1, false}},
      {SYS_link, {change, 0, kNo, false}, {create, 1, kNo, false}},
      {SYS_linkat, {change, 1, 0, false, 4, AT_SYMLINK_FOLLOW}, {create, 3, 2, false}},
      {SYS_unlink, {remove, 0, kNo, false}},
      {SYS_unlinkat, {remove, 1, 0, false}},
      {SYS_rmdir, {remove, 0, kNo, false}},
      {SYS_rename, {move, 0, kNo, false}, {remove, 1, kNo, false}},
      {SYS_renameat, {move, 1, 0, false}, {remove, 3, 2, false}},
      {SYS_renameat2, {move, 1, 0, false}, {remove, 3, 2, false}},
  });
}();

/// They have a path in an address, or as their result.
inline constexpr std::array<long, 3> kOtherRedirectedCalls = {SYS_bind, SYS_connect, SYS_getcwd};

}  // namespace gapscope::process
