// Turns positions in code into source lines: for Python here, and for C++ and Julia beside it.
//
// The collector stores a code object once and then only offsets into it. Its line table is decoded
// here, and the line's text is read from its file, so that a report can quote it after the file has
// changed.
#pragma once

#include <string>
#include <unordered_map>

#include "recorder/frames/source_files.h"
#include "recorder/spool/reader.h"
#include "trace/model/trace.h"

namespace gapscope::recorder {

/// Turns one process's code positions into the trace's frames.
class PythonFrames {
 public:
  PythonFrames(Trace& trace, SourceFiles& sources) : trace_(&trace), sources_(&sources) {}

  /// False if the code object was known already.
  bool define(const spool::CodeRecord& record, RecordBytes texts);

  /// None for a code object that was never defined.
  FrameId frame_at(spool::CodePosition position);

  /// A stack of that one frame, with the instruction, which samples do without.
  StackId call_site_at(spool::CodePosition position);

  /// A stack of one frame of the user's, for a line that was named rather than seen running.
  StackId users_line(std::string_view file, std::string_view function, int32_t line);

 private:
  struct Code {
    spool::CodeRecord record;
    std::string file;
    StringId function;
    std::string line_table;
  };

  Trace* trace_;
  SourceFiles* sources_;
  std::unordered_map<uint64_t, Code> code_;
  FlatMap<std::array<uint64_t, 2>, FrameId> frames_;
  FlatMap<std::array<uint64_t, 2>, StackId> call_sites_;
};

}  // namespace gapscope::recorder
