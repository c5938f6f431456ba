#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "base/file_descriptor.h"
#include "recorder/spool/limits.h"

namespace gapscope::recorder {

/// The private folder in which the processes of one run put their spools. Whoever holds its lock
/// is its recorder.
class SpoolFolder {
 public:
  explicit SpoolFolder(std::filesystem::path path) : path_(std::move(path)) {}

  /// Makes a new folder.
  static SpoolFolder create();

  /// The folder that an unfinished trace is recorded from, if it is ours and is that trace's. The
  /// trace may be missing, because the program has deleted it.
  static std::optional<SpoolFolder> of_trace(const std::filesystem::path& trace);

  /// The lock lasts as long as this object does, here and in the children of a fork.
  bool try_lock();
  void drop_lock() { lock_ = {}; }

  /// Notes which trace the folder belongs to, so that a copy of the trace cannot claim it.
  void bind_to(const std::filesystem::path& trace) const;

  /// Whether the run's process ids mean the same here: on this host, and in this container.
  [[nodiscard]] bool shares_our_pids() const;

  /// Sets the delay and the duration of a run that starts at that time.
  void schedule(const Limits& limits, int64_t start_ns) const;

  /// For `attach`, whose processes may be another user's and see other files: they spool into
  /// `inbox`, their paths begin at `root`, and the run stops when the inbox is let go.
  void take_from(const std::filesystem::path& inbox, const std::filesystem::path& root) const;
  [[nodiscard]] bool is_attached() const;
  [[nodiscard]] std::string inbox_name() const { return path_.filename().string() + "-inbox"; }
  /// What to put before a path of the run's processes.
  [[nodiscard]] std::string root() const;

  void request_stop() const;
  [[nodiscard]] bool stop_requested() const;

  /// In the order in which their processes began.
  [[nodiscard]] std::vector<std::filesystem::path> spool_files() const;

  void remove() const;
  /// The recorder notes that the job has stalled, and the launcher takes that note.
  void note_stall() const;
  [[nodiscard]] bool take_stall() const;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  FileDescriptor lock_;
};

}  // namespace gapscope::recorder
