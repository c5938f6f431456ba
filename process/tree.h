// A process with all its descendants, also those that have left its group, as torchrun's do.
#pragma once

#include <sys/types.h>

#include <vector>

namespace gapscope::process {

/// Whether it is a recorder or a CleanupProcess of a gapscope that a command ran: it has our
/// executable, and leads a session. Such a one ends once that gapscope has, and first removes its
/// files.
bool ends_by_itself(pid_t process);

/// Those that any of its threads has started. None if it has ended.
std::vector<pid_t> children_of(pid_t process);
std::vector<pid_t> threads_of(pid_t process);

class ProcessTree {
 public:
  explicit ProcessTree(pid_t root) : root_(root) {}

  /// Whether the kernel lists a process's children.
  static bool can_be_found();

  /// Stops all of it, unless none of its threads is running: a sleep would go on while it is
  /// stopped, and so seem shorter. Returns whether it did.
  bool stop_if_running();

  /// The thread that ran at the last stop wakes on `cpu`, and is then free to move again.
  void resume_on(int cpu);

  /// Spares the descendants that end by themselves.
  void kill_all();

 private:
  /// Lists the processes and their threads, parents first.
  void list();
  /// Likewise, without the processes that end by themselves.
  void list_those_to_kill();
  void signal_all(int signal) const;

  pid_t root_;
  std::vector<pid_t> processes_;
  std::vector<pid_t> threads_;
  pid_t running_thread_ = 0;
};

}  // namespace gapscope::process
