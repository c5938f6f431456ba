#pragma once

#include <map>
#include <span>

#include "recorder/frames/source_files.h"
#include "recorder/native/address_space.h"
#include "trace/model/trace.h"

namespace gapscope::recorder {

/// Whether a source file of compiled code is the user's. Inline functions of the standard library,
/// the CUDA runtime, Thrust and libtorch end up in the user's binary too.
bool is_users_source(std::string_view path);

/// Turns instructions into frames with a source line, innermost first, as functions were inlined.
class CompiledFrames {
 public:
  CompiledFrames(Trace& trace, SourceFiles& sources) : trace_(&trace), sources_(&sources) {}

  /// The user's frames in a C, C++ or CUDA program.
  std::span<const FrameId> of_users_binary(AddressSpace::Location location);

  /// All frames of Julia code; none for any other.
  std::span<const FrameId> of_julia(AddressSpace::Location location);

 private:
  using Known = std::map<std::pair<const ElfFile*, uint64_t>, std::vector<FrameId>>;

  FrameId frame_of(const DebugLines::Line& line, Owner owner);

  Trace* trace_;
  SourceFiles* sources_;
  Known users_;
  Known julias_;
};

}  // namespace gapscope::recorder
