// Records a job that is running already, and leaves it running as before.
//
//   attach --(pending call)--> collector --> spool in the inbox --+
//      |                                                          +--> recorder --> trace
//      +---(reads from outside, until that works)--> spool -------+
//
// The job's interpreter loads the collector itself, between two bytecodes (remote/pending_call.h).
// One that is stuck never gets there, and is sampled from outside (observer.h). The recording lasts
// while we hold a lock (inbox.h), so it also ends if we are killed.
#pragma once

#include <memory>

#include "attach/member.h"
#include "recorder/launch.h"

namespace gapscope::attach {

class Attachment {
 public:
  /// Begins the trace of the process and its descendants. Throws InputError if there is no Python
  /// among them that may be read.
  Attachment(pid_t pid, const std::filesystem::path& output, Options options);
  Attachment(const Attachment&) = delete;
  Attachment& operator=(const Attachment&) = delete;
  /// Leaves the job, and waits for the recorder.
  ~Attachment();

  /// Does what is due, and sleeps a moment. False once the job has ended.
  bool attend();

  [[nodiscard]] const recorder::SpoolFolder& folder() const { return folder_; }

 private:
  struct Found {
    RemoteProcess process;
    MemoryMap map;
    RemotePython python;
  };

  /// Those that are no members yet. Of one that cannot be, `problems` gets the reason.
  std::vector<Found> find_pythons(std::vector<std::string>& problems);
  void add(std::vector<Found> found);

  RemoteProcess root_;
  Options options_;
  recorder::SpoolFolder folder_{""};
  std::optional<Inbox> inbox_;
  std::optional<recorder::RecorderProcess> recorder_;
  std::map<pid_t, std::unique_ptr<Member>> members_;
  int64_t search_due_ns_ = 0;
};

}  // namespace gapscope::attach
