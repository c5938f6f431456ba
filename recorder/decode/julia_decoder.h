#pragma once

#include "recorder/frames/compiled_frames.h"
#include "recorder/spool/reader.h"
#include "trace/spool/julia_records.h"

namespace gapscope::recorder {

/// Takes in the code that one Julia process has compiled, and its matrix products.
class JuliaDecoder {
 public:
  JuliaDecoder(Trace& trace, CompiledFrames& frames, AddressSpace& code)
      : trace_(&trace), frames_(&frames), code_(&code) {}

  // Each returns whether the record made sense.
  bool add(const spool::JuliaCodeRecord& record, RecordBytes rest);
  bool add(TrackId thread, const spool::JuliaProductRecord& record, RecordBytes rest);

 private:
  StackId call_site(RecordBytes callers);

  Trace* trace_;
  CompiledFrames* frames_;
  AddressSpace* code_;
  std::string object_;
};

}  // namespace gapscope::recorder
