// How the frames of the program's language are read. A process has at most one language, whose
// probe sets `current_language`; events and samples then carry its positions.
#pragma once

#include <atomic>
#include <span>

#include "collector/core/threads.h"

namespace gapscope::collector {

constexpr size_t kMaxFrames = 128;
using Frames = std::span<spool::CodePosition, kMaxFrames>;

/// Each function is null if the language has no use for it.
struct Language {
  /// The calling thread's innermost frame of the user's own code.
  spool::CodePosition (*user_position)(Thread& thread) = nullptr;
  /// Sets the calling thread's `interpreter_state`. Async-signal-safe.
  void (*find_frames)(Thread& thread) = nullptr;
  /// Fills in any thread's frames, innermost first, defines their code in `stream`, and returns
  /// their number. The thread may be anywhere, so no pointer is trusted. Async-signal-safe.
  size_t (*read_stack)(const Thread& thread, Stream& stream, const spool::Registers& registers,
                       Frames frames) = nullptr;
  /// How much of a blocked thread's native stack a sample needs, if more than usual.
  size_t blocked_stack_bytes = 0;
};

inline constexpr Language kNoLanguage{};
inline constinit std::atomic<const Language*> current_language{&kNoLanguage};

}  // namespace gapscope::collector
