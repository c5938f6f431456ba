#include "process/layer/redirect.h"

#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <unistd.h>

#include <fmt/format.h>
#include <algorithm>
#include <climits>
#include <cstring>

#include "process/layer/paths.h"

namespace gapscope::process {
namespace {

iovec callers_memory(uint64_t address, size_t size) {
  return {reinterpret_cast<void*>(address), size};  // NOLINT(performance-no-int-to-ptr)
}

void read_from_caller(pid_t thread, uint64_t address, void* bytes, size_t size) {
  const iovec ours{bytes, size};
  const iovec theirs = callers_memory(address, size);
  if (process_vm_readv(thread, &ours, 1, &theirs, 1, 0) < 0) throw CallFailure{errno};
}

std::string read_callers_path(pid_t thread, uint64_t address) {
  // Aligned pieces, since the next page may not be mapped.
  std::array<char, 512> piece;
  for (std::string path; path.size() < PATH_MAX;) {
    const size_t size = piece.size() - (address + path.size()) % piece.size();
    read_from_caller(thread, address + path.size(), piece.data(), size);
    const size_t length = strnlen(piece.data(), size);
    path.append(piece.data(), length);
    if (length < size) return path;
  }
  throw CallFailure{ENAMETOOLONG};
}

uint64_t argument_at(const StoppedCall& call, int position) {
  return position == kNoArgument ? 0 : call.arguments.at(static_cast<size_t>(position));
}

std::string link_to_descriptor(pid_t thread, int descriptor) {
  return descriptor == AT_FDCWD ? fmt::format("/proc/{}/cwd", thread)
                                : fmt::format("/proc/{}/fd/{}", thread, descriptor);
}

std::string actual_folder(pid_t thread, int descriptor) {
  std::string folder = link_target(link_to_descriptor(thread, descriptor));
  if (!folder.starts_with('/')) throw CallFailure{folder.empty() ? EBADF : ENOTDIR};
  return folder;
}

/// A shortcut for what profilers and allocators read often.
bool stays_with_the_kernel(std::string_view path) {
  constexpr std::array kWaysOut = {"..", "/cwd", "/root", "/exe", "/fd/", "/map_files/"};
  return (path.starts_with("/proc/") || path.starts_with("/sys/")) &&
         std::ranges::none_of(kWaysOut, [&](auto way) { return path.find(way) != path.npos; });
}

bool is_same_file(const std::string& one, const std::string& other) {
  std::error_code is_missing;
  return std::filesystem::equivalent(one, other, is_missing);
}

/// The copy will be ours, but what the real one refuses must still be refused.
void require_write_access(const std::string& real) {
  if (access(real.c_str(), W_OK) != 0) throw CallFailure{errno};
}

}  // namespace

bool write_to_caller(pid_t thread, uint64_t address, std::string_view bytes) {
  const iovec ours{const_cast<char*>(bytes.data()), bytes.size()};
  const iovec theirs = callers_memory(address, bytes.size());
  return process_vm_writev(thread, &ours, 1, &theirs, 1, 0) == std::ssize(bytes);
}

void CallRedirector::redirect(StoppedCall& call) {
  try {
    const auto* known = std::ranges::find(kPathCalls, call.number, &PathCall::number);
    if (known != kPathCalls.end()) {
      const FileZone from = redirect_path(call, known->first, known->by_path);
      if (known->second.use == PathUse::none) return;
      const FileZone to = redirect_path(call, known->second, 0);
      // A stub must not leave the shadow.
      if (from != FileZone::unnamed && (from == FileZone::through) != (to == FileZone::through))
        throw CallFailure{EXDEV};
    } else if (call.number == SYS_getcwd) {
      answer_working_folder(call);
    } else if (call.number == SYS_bind || call.number == SYS_connect) {
      redirect_socket(call);
    } else {
      throw CallFailure{ENOSYS};  // a filter of the program's own asked for a tracer
    }
  } catch (const CallFailure& failure) {
    call.result = -failure.error;
  }
}

FileZone CallRedirector::redirect_path(StoppedCall& call, const PathArgument& argument,
                                       long by_path) {
  const PathUse use = argument.use;
  const pid_t thread = call.caller.thread;
  const uint64_t address = argument_at(call, argument.path);
  const uint64_t flags =
      call.number == SYS_creat ? O_CREAT | O_WRONLY | O_TRUNC : argument_at(call, argument.flags);
  const int folder = argument.folder == kNoArgument
                         ? AT_FDCWD
                         : static_cast<int>(argument_at(call, argument.folder));
  std::string path = address == 0 ? "" : read_callers_path(thread, address);
  bool follows = argument.follows != ((flags & argument.reversing_flag) != 0);
  const bool is_descriptor = path.empty();
  if (is_descriptor) {
    if (use != PathUse::change) return FileZone::unnamed;  // the kernel reads, or refuses
    if (address != 0 && (flags & AT_EMPTY_PATH) == 0) throw CallFailure{ENOENT};
    path = link_to_descriptor(thread, folder);
    if (link_target(path).empty()) throw CallFailure{EBADF};
    follows = true;
  }
  if ((use == PathUse::read || use == PathUse::open) && stays_with_the_kernel(path))
    return FileZone::through;

  const bool is_on_entry = use >= PathUse::create;
  if (path.ends_with('/') && !is_on_entry) follows = true;
  if (use == PathUse::open && (flags & O_CREAT) != 0 && (flags & O_EXCL) != 0) follows = false;
  const std::string start = path.starts_with('/') ? "" : actual_folder(thread, folder);
  const std::string whole = start.empty() ? path : joined_path(start, path);
  const FilePlace place = look_up(tree_, call.caller, whole, follows);
  if (use == PathUse::read_link) answer_link(call, argument, place);
  std::string actual = prepare(place, use, flags);

  if (use == PathUse::open && folder != AT_FDCWD && place.type == S_IFDIR &&
      (flags & O_ACCMODE) == O_RDONLY) {
    if (path.find_first_of('/') == std::string::npos && path != "." && path != "..")
      opened_through_[actual] = start;
    const auto parent = opened_through_.find(start);
    if (path == ".." && parent != opened_through_.end() &&
        tree_.seen_as(parent->second) == place.seen) {
      actual = parent->second;
    }
  }
  // These endings have errors of their own.
  if (whole.ends_with('/')) actual += '/';
  if (is_on_entry && (whole.ends_with("/.") || whole.ends_with("/.."))) actual += "/.";

  // A script learns the path by which it was run.
  if (actual == whole || (is_descriptor && place.zone == FileZone::unnamed) ||
      (use == PathUse::execute && !lies_in(whole, "/proc") && !lies_in(whole, "/dev") &&
       is_same_file(actual, whole))) {
    return place.zone;
  }
  if (by_path != 0) call.number = by_path;
  call.replaced[by_path != 0 ? argument.folder : argument.path] = actual + '\0';
  return place.zone;
}

std::string CallRedirector::prepare(const FilePlace& place, PathUse use, uint64_t open_flags) {
  if (use >= PathUse::create) return prepare_entry(place, use);
  if (use == PathUse::open) return prepare_open(place, open_flags);
  if (place.type == 0) throw CallFailure{ENOENT};
  if (place.zone != FileZone::real) return place.actual;
  if (use == PathUse::write) require_write_access(place.actual);
  // A descriptor of a folder that was moved would tell its old name.
  const bool is_moved =
      use == PathUse::enter && place.type == S_IFDIR && place.actual != place.seen;
  if (use == PathUse::write || use == PathUse::change || is_moved)
    return tree_.take_over(place.seen).actual;
  return place.actual;
}

std::string CallRedirector::prepare_entry(const FilePlace& place, PathUse use) {
  if (use == PathUse::create && place.type != 0) throw CallFailure{EEXIST};
  if (tree_.is_fixed(place.seen)) throw CallFailure{EBUSY};
  if (place.zone != FileZone::real) return place.actual;
  if (place.stub.empty() && (place.type != 0 || use == PathUse::create))
    require_write_access(parent_path(place.actual));
  // A folder's stub is empty, and so could be removed or replaced whatever it stands for.
  if (use == PathUse::remove && place.type == S_IFDIR) return tree_.take_over(place.seen).actual;
  return joined_path(tree_.take_over(parent_path(place.seen)).actual,
                     place.seen.substr(place.seen.rfind('/') + 1));
}

std::string CallRedirector::prepare_open(const FilePlace& place, uint64_t flags) {
  if ((flags & O_PATH) != 0) return prepare(place, PathUse::enter, 0);
  if ((flags & O_CREAT) != 0 && (place.type == 0 || (flags & O_EXCL) != 0))
    return prepare_entry(place, PathUse::create);
  const bool writes = (flags & O_ACCMODE) != O_RDONLY || (flags & O_TRUNC) != 0;
  const bool has_bytes = place.type == S_IFREG || (flags & O_TMPFILE) == O_TMPFILE;
  if (place.zone != FileZone::real || place.type == 0 || !writes || !has_bytes)
    return prepare(place, PathUse::enter, 0);
  require_write_access(place.actual);
  return tree_.take_over(place.seen, (flags & O_TRUNC) == 0).actual;
}

void CallRedirector::redirect_socket(StoppedCall& call) {
  constexpr size_t kPathOffset = offsetof(sockaddr_un, sun_path);
  sockaddr_un address{};
  const size_t size = static_cast<socklen_t>(call.arguments[2]);
  if (size <= kPathOffset || size > sizeof(address)) return;
  read_from_caller(call.caller.thread, call.arguments[1], &address, size);
  if (address.sun_family != AF_UNIX || address.sun_path[0] == '\0') return;
  std::string path(address.sun_path, strnlen(address.sun_path, sizeof(address.sun_path)));
  if (!path.starts_with('/')) path = joined_path(actual_folder(call.caller.thread, AT_FDCWD), path);
  const bool binds = call.number == SYS_bind;
  const FilePlace place = look_up(tree_, call.caller, path, !binds);
  if (binds && place.type != 0) throw CallFailure{EADDRINUSE};
  std::string actual = prepare(place, binds ? PathUse::create : PathUse::read, 0);
  if (actual == path) return;
  if (actual.size() >= sizeof(address.sun_path)) {
    const std::string folder = parent_path(actual);
    const auto [link, is_new] = socket_links_.try_emplace(
        folder, fmt::format("{}/{}", tree_.short_folder(), socket_links_.size()));
    if (is_new && symlink(folder.c_str(), link->second.c_str()) != 0) throw CallFailure{errno};
    actual.replace(0, folder.size(), link->second);
    if (actual.size() >= sizeof(address.sun_path)) throw CallFailure{ENAMETOOLONG};
  }
  call.replaced[1] = std::string(reinterpret_cast<const char*>(&address), kPathOffset) + actual;
  call.arguments[2] = kPathOffset + actual.size();
}

void CallRedirector::answer_working_folder(StoppedCall& call) const {
  const std::string actual = link_target(link_to_descriptor(call.caller.thread, AT_FDCWD));
  std::string seen = tree_.seen_as(actual);
  if (seen == actual || seen.ends_with(" (deleted)")) return;
  seen += '\0';
  if (seen.size() > call.arguments[1]) throw CallFailure{ERANGE};
  if (!write_to_caller(call.caller.thread, call.arguments[0], seen)) throw CallFailure{EFAULT};
  call.result = std::ssize(seen);
}

void CallRedirector::answer_link(StoppedCall& call, const PathArgument& argument,
                                 const FilePlace& link) const {
  if (link.type != S_IFLNK) throw CallFailure{link.type == 0 ? ENOENT : EINVAL};
  if (!lies_in(link.seen, "/proc")) return;
  const std::string actual = link_target(link.actual);
  std::string seen = tree_.seen_as(actual);
  if (seen == actual) return;
  seen.resize(std::min<size_t>(seen.size(), argument_at(call, argument.path + 2)));
  if (!write_to_caller(call.caller.thread, argument_at(call, argument.path + 1), seen))
    throw CallFailure{EFAULT};
  call.result = std::ssize(seen);
}

}  // namespace gapscope::process
