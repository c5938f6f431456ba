// Keeps two runs from writing one trace, also from different containers or hosts. Process ids and
// spool folders prove nothing across those, so all evidence is in the trace's own folder.
#pragma once

#include <filesystem>

#include "base/file_descriptor.h"

namespace gapscope::recorder {

/// Marks the trace as being written, for as long as the result is open here or in a forked child.
/// Closing it drops this process's SQLite locks on the file, so it must outlive the connections.
FileDescriptor claim_trace(const std::filesystem::path& trace);

/// Whether a run has claimed this unfinished trace. A network file system may keep each host's
/// locks to itself, so there the file is also watched for some seconds.
bool is_being_written(const std::filesystem::path& trace);

/// Held while the file at a path is examined and replaced, so that one of two runs gets it.
class OutputLock {
 public:
  explicit OutputLock(const std::filesystem::path& output);
  OutputLock(const OutputLock&) = delete;
  OutputLock& operator=(const OutputLock&) = delete;
  ~OutputLock();

 private:
  std::filesystem::path folder_;
};

}  // namespace gapscope::recorder
