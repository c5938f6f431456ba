// Reads Python frames without the GIL, which most operators run without. Positions are recorded as
// a code object and a bytecode offset; the recorder turns them into lines.
#pragma once

#include "collector/core/threads.h"
#include "collector/python/interpreter.h"

namespace gapscope::collector::python {

/// Checks the known layout against the public API and, if they agree, turns frame reading on
/// and makes Python the `current_language`. Needs the GIL and a running Python frame.
bool enable_frames();

/// Before the interpreter frees its structures.
void disable_frames();

/// The calling thread's innermost frame of the user's own code. It reads directly, since a
/// thread's frames cannot change while it is in here. Defines the code in `thread.events`.
spool::CodePosition user_position(Thread& thread);

struct CodePoint {
  Object* code = nullptr;
  long bytecode_offset = 0;
};

/// The same frame's code object, which is borrowed. Unlike a position, it can outlast a recording.
CodePoint user_code_point(Thread& thread);

/// Defines the code in `thread.events`. None for an object that is no code. Needs the GIL.
spool::CodePosition position_of(CodePoint point, Thread& thread);

/// Tells the sampler where the calling thread's frames are. Async-signal-safe: the interpreter only
/// reads a thread-specific value.
void find_frames(Thread& thread);

/// The same for the threads that have been blocked nearly all their lives, and so have had no
/// sample. For the monitor.
void find_frames_of_idle_threads();

/// The address of the calling thread's innermost frame, as of a `user_position` further up its
/// stack.
uintptr_t current_frame(const Thread& thread);

}  // namespace gapscope::collector::python
