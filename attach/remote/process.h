// Another process, as /proc and its memory show it.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>
#include <vector>

#include "recorder/recorder.h"

namespace gapscope::attach {

/// The whole of a file in /proc; empty if its process has ended.
std::string proc_text(pid_t pid, std::string_view name);

/// The words after "NAME:" in the text of a `status` file.
std::vector<std::string> status_words(const std::string& status, std::string_view name);

/// A set of signals or capabilities there; empty if it is missing.
uint64_t status_bits(const std::string& status, std::string_view name);

/// The number that a process or thread has in its own PID namespace, from its `status`.
pid_t inner_id(const std::string& status);

class RemoteProcess {
 public:
  explicit RemoteProcess(pid_t number);

  /// Reads its memory, and returns how many bytes could be.
  size_t operator()(uintptr_t address, void* out, size_t bytes) const;

  /// Empty unless all could be read.
  template <typename Value>
  [[nodiscard]] std::vector<Value> array_at(uintptr_t address, size_t count) const {
    std::vector<Value> values(count * sizeof(Value) <= kMostBytes ? count : 0);
    const size_t bytes = values.size() * sizeof(Value);
    if ((*this)(address, values.data(), bytes) != bytes) values.clear();
    return values;
  }

  /// False once it has ended, or has become another program.
  [[nodiscard]] bool is_same_program() const;

  /// Why its memory may not be read, and what to do about that; empty if it may.
  [[nodiscard]] std::string why_forbidden() const;

  /// As it was started with; null if it is not set.
  [[nodiscard]] const char* variable(std::string_view name) const;

  pid_t pid;
  pid_t inner_pid = 0;
  pid_t parent_pid = 0;
  uid_t user = 0;
  gid_t group = 0;
  recorder::ProcessIdentity identity;
  /// Its words, each ended by a zero.
  std::string command;

 private:
  static constexpr size_t kMostBytes = size_t{64} << 20U;

  /// It holds addresses that each exec chooses anew.
  std::string auxiliary_vector_;
  std::string environment_;
};

/// What decides whether one process may trace another.
struct TracingRights {
  pid_t pid = 0;
  bool is_same_user = true;
  bool is_dumpable = true;
  bool has_capability = false;
  int yama_scope = 0;
};

/// Names the setting that forbids it, and the least that would help.
std::string explain_refusal(const TracingRights& rights);

}  // namespace gapscope::attach
