#pragma once

#include "trace/model/trace.h"

namespace gapscope::recorder {

/// Adds it if it is new. It lasts until a log is added or dropped.
MemoryLog& memory_log(Trace& trace, ProcessId process, std::string_view framework,
                      std::string_view device);

size_t memory_line(const Trace& trace, FrameId frame, MemoryLog& log);

/// After a process has ended. A run may start any number of them, so only the logs of those that
/// failed, and of the few dozen largest, are kept.
void drop_minor_logs(Trace& trace);

}  // namespace gapscope::recorder
