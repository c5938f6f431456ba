#pragma once

#include <map>

#include "frameworks/native_frames.h"
#include "recorder/frames/compiled_frames.h"
#include "recorder/frames/python_frames.h"
#include "recorder/native/address_space.h"

namespace gapscope::recorder {

/// Gives raw samples their stacks and their activity. One serves all the processes of a run.
class SampleNamer {
 public:
  SampleNamer(Trace& trace, CompiledFrames& compiled) : trace_(&trace), compiled_(&compiled) {}

  /// All of the sample but its track. `stacks` is what follows the record.
  Sample name(const spool::SampleRecord& record, RecordBytes stacks, PythonFrames& python,
              AddressSpace& code);

  /// Whether the stack is that of a process that only serves another.
  bool is_workers(StackId stack) { return context_of(stack).python.in_worker; }

  /// Whether the stack has handed over to the backward pass.
  bool runs_backward(StackId stack) { return context_of(stack).python.runs_backward; }

  /// Whether a blocked sample is of a wait that a child process may end.
  bool may_await_child(const Sample& sample);

 private:
  /// What a whole Python stack says.
  struct Context {
    frameworks::PythonContext python;
    Owner owner = Owner::native;        // of the innermost frame outside the standard library
    Activity wait = Activity::blocked;  // what the innermost frame waits for, if it does
  };
  struct NativeFrame {
    FrameId frame;
    frameworks::NativeMeaning meaning;
    frameworks::NativeMeaning beside_numpy;
  };

  /// Fills in the stacks and the activity of a Julia thread's sample.
  void name_julias(const spool::SampleRecord& record, RecordBytes stacks, PythonFrames& python,
                   AddressSpace& code, Sample& sample);
  /// `frames` go from the innermost outwards.
  StackId stack_of(std::span<const FrameId> frames);
  Context context_of(StackId stack);
  const NativeFrame& native_frame(AddressSpace::Location location);

  Trace* trace_;
  CompiledFrames* compiled_;
  std::vector<Context> contexts_ = std::vector<Context>(1);  // by stack
  std::map<std::pair<const ElfFile*, uint64_t>, NativeFrame> native_frames_;
};

}  // namespace gapscope::recorder
