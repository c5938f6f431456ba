// Turns what the collector has counted into a process's memory logs.
#pragma once

#include <deque>

#include "recorder/frames/python_frames.h"
#include "trace/spool/memory_records.h"

namespace gapscope::recorder {

class MemoryDecoder {
 public:
  MemoryDecoder(Trace& trace, ProcessId process, PythonFrames& python)
      : trace_(&trace), process_(process), python_(&python) {}

  /// Each returns whether the record made sense.
  bool add(const spool::MemoryRecord& record, RecordBytes rest);
  bool add(const spool::MemoryModuleRecord& record, RecordBytes rest);
  bool add(const spool::MemoryEndingRecord& record);

  /// A record waits for the code that it names, which another thread's stream defines. This takes
  /// in those that have it by now, or all.
  void release(bool all);

 private:
  struct Held {
    spool::MemoryRecord record;
    std::vector<spool::MemorySiteState> sites;
  };

  bool is_defined(const Held& held);
  size_t owner_of(const spool::MemorySiteState& site, MemoryLog& log);
  MemoryLog& log_of(const Held& held);
  void take_last_bytes(const Held& held, MemoryLog& log);
  void take_failure(const Held& held, MemoryLog& log);
  void take(const Held& held);

  Trace* trace_;
  ProcessId process_;
  PythonFrames* python_;
  std::deque<Held> held_;
  std::optional<Held> last_refusal_;
  bool has_ended_ = false;
  std::map<uint32_t, std::string> modules_;
  /// By the framework and device, and then by the site.
  std::map<std::pair<std::string, std::string>, FlatMap<std::array<uint64_t, 3>, size_t>> owners_;
};

}  // namespace gapscope::recorder
