// What `gapscope attach` and the collector that it loads say to each other. They share a folder,
// the inbox, in which the process also puts its spool.
//
// A message is the text of a symbolic link, which appears whole and can be read without opening
// anything. `attach` holds the folder's lock for as long as it wants a recording, so that its end
// stops the recording however that end comes.
#pragma once

#include <sys/file.h>

#include <cerrno>
#include <climits>

#include "trace/spool/host.h"

namespace gapscope::inline trace::spool {

/// The collector's function that takes the inbox's path. It needs the GIL.
constexpr std::string_view kAttachFunction = "gapscope_attach";

/// Any other answer says why the process will not record itself.
constexpr std::string_view kAnswerStarted = "started";
constexpr std::string_view kAnswerLater = "later";

/// `pid` is the process's own number for itself. A request is lines of NAME=VALUE.
inline std::string request_name(int64_t pid) { return std::to_string(pid) + ".request"; }
inline std::string answer_name(int64_t pid) { return std::to_string(pid) + ".answer"; }

/// Removes the message; empty if there is none.
inline std::string take_message(int folder, const std::string& path) {
  std::array<char, PATH_MAX> text{};
  const ssize_t bytes = readlinkat(folder, path.c_str(), text.data(), text.size());
  if (bytes <= 0) return "";
  unlinkat(folder, path.c_str(), 0);
  return {text.data(), static_cast<size_t>(bytes)};
}

inline bool is_attach_waiting(const char* inbox) {
  const int folder = open(inbox, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0) return errno == EMFILE || errno == ENFILE;
  const bool is_held = flock(folder, LOCK_SH | LOCK_NB) != 0;
  close(folder);
  return is_held;
}

}  // namespace gapscope::inline trace::spool
