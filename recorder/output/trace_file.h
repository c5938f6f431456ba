// The file that a run is recorded into, kept alive whatever the program does to its folder.
//
// Training scripts delete and remake their output folder. The recorder still has the file open
// then, and copies it into the spool folder. It does not put it back at once: a new file in a
// folder that is being emptied would make the program's rmtree fail.
#pragma once

#include <chrono>
#include <optional>

#include "base/file_descriptor.h"
#include "recorder/output/earlier_trace.h"
#include "trace/store/writer.h"

namespace gapscope::recorder {

/// The metadata's key for the name of the run's spool folder, which no other run has.
constexpr const char* kRunKey = "run";

/// Where the trace of the run with this spool folder is: at `output`, beside it if another file
/// took that name, or for the moment in the spool folder. Nothing if the run left none.
std::optional<std::filesystem::path> find_trace_of_run(const std::filesystem::path& output,
                                                       const std::filesystem::path& spool_folder);

/// Where a trace waits while it cannot be at its output.
std::filesystem::path fallback_in(const std::filesystem::path& spool_folder);

class TraceFile {
 public:
  /// `known` is the description that the file has already.
  TraceFile(const std::filesystem::path& output, const std::filesystem::path& spool_folder,
            const Trace& known);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] TraceAppender& appender() { return appender_; }
  [[nodiscard]] EarlierTrace& earlier() { return earlier_; }

  /// As `TraceAppender::flush`.
  void flush(Trace& trace);

  /// Puts the trace into its final place. If it is to give way to the earlier trace, because the
  /// run recorded nothing, does that instead and returns false.
  bool move_into_place();

 private:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] bool is_in_place() const;
  [[nodiscard]] bool may_return();
  void move_to(const std::filesystem::path& path);
  void go_back(bool must);

  std::filesystem::path output_;
  std::filesystem::path spool_folder_;
  std::filesystem::path path_;
  EarlierTrace earlier_;
  /// Open, so that a folder made in its place gets another inode.
  FileDescriptor output_folder_;
  FileDescriptor claim_;
  TraceAppender appender_;
  /// Since when the trace has been away while the output's folder was there.
  std::optional<Clock::time_point> waiting_since_;
};

}  // namespace gapscope::recorder
