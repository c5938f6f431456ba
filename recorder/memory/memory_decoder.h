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
  void take(const Held& held);

  Trace* trace_;
  ProcessId process_;
  PythonFrames* python_;
  std::deque<Held> held_;
  std::map<uint32_t, std::string> modules_;
  /// By the framework and device, and then by the site.
  std::map<std::string, FlatMap<std::array<uint64_t, 3>, size_t>> owners_;
};

}  // namespace gapscope::recorder
