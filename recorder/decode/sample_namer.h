#pragma once

#include <map>

#include "recorder/frames/compiled_frames.h"
#include "recorder/frames/python_frames.h"
#include "recorder/native/address_space.h"
#include "recorder/native/native_meaning.h"

namespace gapscope::recorder {

/// Where a stack is in JAX's making an array of a list.
enum class ListWalk : uint8_t { none, in_constructor, in_helper };

/// Gives raw samples their stacks and their activity. One serves all the processes of a run.
class SampleNamer {
 public:
  SampleNamer(Trace& trace, CompiledFrames& compiled) : trace_(&trace), compiled_(&compiled) {}

  /// All of the sample but its track. `stacks` is what follows the record.
  Sample name(const spool::SampleRecord& record, RecordBytes stacks, PythonFrames& python,
              AddressSpace& code);

  /// Whether the stack is that of a process that only serves another.
  bool is_workers(StackId stack) { return context_of(stack).in_worker; }

  /// Whether the stack has handed over to the backward pass.
  bool runs_backward(StackId stack) { return context_of(stack).runs_backward; }

  /// Whether a blocked sample is of a wait that a child process may end.
  bool may_await_child(const Sample& sample);

 private:
  /// What a whole Python stack says.
  struct Context {
    Activity enclosing = Activity::unknown;  // overrides whatever runs inside
    Owner owner = Owner::native;             // of the innermost frame outside the standard library
    Activity foreign = Activity::user_native;  // of a library that is no framework
    ListWalk walk = ListWalk::none;
    bool in_worker = false;
    bool runs_backward = false;         // of the innermost frame alone
    bool in_numpy = false;              // likewise
    Activity wait = Activity::blocked;  // likewise: what it waits for, if it does
  };
  struct NativeFrame {
    FrameId frame;
    NativeMeaning meaning;
    NativeMeaning beside_numpy;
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
