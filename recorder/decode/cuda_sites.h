#pragma once

#include <optional>

#include "recorder/frames/compiled_frames.h"
#include "recorder/frames/python_frames.h"
#include "recorder/native/address_space.h"
#include "trace/spool/cuda_records.h"

namespace gapscope::recorder {

/// Where one process made its recent CUDA calls. The calling thread says so at once, while the
/// call's own record comes later from CUPTI.
class CudaSites {
 public:
  CudaSites(Trace& trace, SourceFiles& sources, PythonFrames& python, AddressSpace& code)
      : trace_(&trace),
        sources_(&sources),
        python_(&python),
        code_(&code),
        compiled_(trace, sources) {}

  void define(const spool::CudaStackRecord& record, std::string_view stack);
  void add(const spool::CudaSiteRecord& record);

  /// Nothing if the call's site has not been told. A site with no known line is an empty stack.
  std::optional<StackId> of_call(uint32_t correlation);

 private:
  /// Unwound at first use: its libraries may be listed later in the spool than it is.
  struct NativeStack {
    spool::Registers registers;
    std::string bytes;
    std::optional<StackId> unwound;
  };
  struct Site {
    uint32_t correlation = 0;
    StackId python_stack{};
    uint64_t stack_key = 0;
  };

  StackId unwind(const NativeStack& stack);

  Trace* trace_;
  SourceFiles* sources_;
  PythonFrames* python_;
  AddressSpace* code_;
  CompiledFrames compiled_;
  std::vector<Site> recent_;  // a ring, indexed by correlation
  std::unordered_map<uint64_t, NativeStack> stacks_;
};

}  // namespace gapscope::recorder
