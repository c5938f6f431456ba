// One Python process of the job. It is asked to record itself, and is read from outside until it
// does.
#pragma once

#include "attach/inbox.h"
#include "attach/observer.h"
#include "attach/options.h"
#include "attach/remote/pending_call.h"

namespace gapscope::attach {

class Member {
 public:
  Member(RemoteProcess process, const MemoryMap& map, RemotePython python, const Inbox& inbox,
         const Options& options, std::filesystem::path spool_folder);
  Member(const Member&) = delete;  // its parts point at each other
  Member& operator=(const Member&) = delete;
  ~Member();

  /// The lock by which only one gapscope at a time asks a process; none if another has it.
  static FileDescriptor claim(pid_t pid);

  /// To be called every few milliseconds.
  void poll();

  [[nodiscard]] const RemoteProcess& process() const { return process_; }
  [[nodiscard]] bool records_itself() const { return records_itself_; }

 private:
  void ask();
  void take(const std::string& answer);

  RemoteProcess process_;
  RemotePython python_;
  const Inbox* inbox_;
  const Options* options_;
  std::filesystem::path spool_folder_;
  FileDescriptor claim_;
  /// Nothing once it is not to be asked again.
  std::optional<PendingCall> call_;
  std::optional<Observer> observer_;
  bool records_itself_ = false;
  std::string why_outside_ =
      "its main thread did not come back to Python, or could not load the collector";
  int64_t ask_due_ns_ = 0;
  /// Calls since the last answer, and the main thread's CPU time at the latest.
  int unanswered_ = 0;
  int64_t asked_at_cpu_ns_ = 0;
  int64_t observe_from_ns_;
};

}  // namespace gapscope::attach
