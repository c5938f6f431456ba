#include "collector/sampler/sample.h"

#include <algorithm>

#include "collector/arch/arch.h"
#include "collector/core/language.h"
#include "collector/core/safe_read.h"

namespace gapscope::collector::sampler {
namespace {

/// Enough to get from inside a BLAS kernel back to the operator that called it.
constexpr size_t kStackBytes = size_t{12} << 10U;

}  // namespace

std::byte* copy_stacks(const Thread& thread, Stream& stream, spool::SampleRecord& sample) {
  std::array<spool::CodePosition, kMaxFrames> frames;
  const Language& language = *current_language.load();
  const size_t depth = language.read_stack != nullptr
                           ? language.read_stack(thread, stream, sample.registers, frames)
                           : 0;
  const bool is_blocked = sample.state == spool::SampleRecord::State::blocked;
  const size_t most_bytes = std::max(kStackBytes, is_blocked ? language.blocked_stack_bytes : 0);
  const size_t frame_bytes = depth * sizeof(spool::CodePosition);
  std::byte* out = stream.reserve(sizeof(sample) + frame_bytes + most_bytes);
  if (out == nullptr) return nullptr;
  out += sizeof(sample);
  std::memcpy(out, frames.data(), frame_bytes);
  out += frame_bytes;

  const uintptr_t top = sample.registers[spool::kStackPointer];
  size_t stack_bytes = 0;
  if (&thread == this_threads_slot && top >= thread.stack_low && top < thread.stack_high) {
    stack_bytes = std::min(most_bytes, thread.stack_high - top);
    arch::copy_unchecked(out, top, stack_bytes);
  } else if (top != 0) {
    stack_bytes = safe_copy(top, out, most_bytes);
  }
  sample.tid = thread.tid.load(std::memory_order_relaxed);
  sample.python_frames = static_cast<uint32_t>(depth);
  sample.stack_bytes = static_cast<uint32_t>(stack_bytes);
  return out + spool::padded(stack_bytes);
}

}  // namespace gapscope::collector::sampler
