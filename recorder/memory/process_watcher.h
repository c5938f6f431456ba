// What the kernel knows of the recorded processes' memory: how much each has in RAM, what its
// workers add, how much more it may take, and whether it was killed for taking too much.
#pragma once

#include <filesystem>
#include <map>
#include <span>

#include "recorder/machine/allowance.h"
#include "trace/model/trace.h"

namespace gapscope::recorder {

class ProcessWatcher {
 public:
  /// `root` has /proc and /sys.
  explicit ProcessWatcher(Trace& trace, std::filesystem::path root = "/")
      : trace_(&trace), root_(std::move(root)) {}

  /// Reads what is due of these processes, which are running.
  void poll(std::span<const ProcessId> running, int64_t now_ns);

  /// After the process's `end` is set. It was last seen at `line`.
  void note_end(ProcessId process, FrameId line, int64_t now_ns);

 private:
  struct Watched {
    /// None if it is not being watched.
    ProcessId parent{};
    int64_t resident_bytes = 0;  // without mapped files and shared memory
    int64_t first_resident_bytes = 0;
    int64_t writable_bytes = 0;
    int64_t address_space_bytes = 0;
    int64_t workers_bytes = 0;
    /// Under its limit: now, and the most since the shares were last read.
    int64_t free_bytes = 0;
    int64_t free_bytes_at_shares = 0;
    int64_t read_ns = 0;
    int64_t allowance_read_ns = 0;
    /// With what it and its workers had by then among the spare bytes.
    MemoryAllowance allowance;
  };
  struct Kills {
    int64_t count = 0;
    /// Those whose victims have not been seen to end, and when the last was counted.
    int64_t unclaimed = 0;
    int64_t counted_ns = 0;
  };

  bool read_sizes(ProcessId process, Watched& watched) const;
  void read_allowance(ProcessId process, Watched& watched, int64_t now_ns);
  Kills& count_kills(const std::filesystem::path& counter, int64_t now_ns);
  [[nodiscard]] bool are_shares_due(int64_t now_ns) const;
  void read_shares(ProcessId parent);
  void add_reading(ProcessId process, const Watched& watched, int64_t now_ns);
  [[nodiscard]] ProcessId find_parent(ProcessId process) const;

  Trace* trace_;
  std::filesystem::path root_;
  std::map<ProcessId, Watched> watched_;
  std::map<std::filesystem::path, Kills> kills_;
  int64_t sizes_due_ns_ = 0;
  int64_t shares_read_ns_ = 0;
  int64_t shares_took_ns_ = 0;
};

}  // namespace gapscope::recorder
