#include "collector/julia/frames.h"

#include <algorithm>

#include "collector/arch/arch.h"
#include "collector/core/hashing.h"
#include "collector/core/safe_read.h"
#include "collector/core/symbols.h"
#include "trace/model/julia_source.h"
#include "trace/spool/julia_records.h"

namespace gapscope::collector::julia {
namespace {

using arch::FrameRecord;

constexpr uintptr_t kLargestFrameBytes = uintptr_t{1} << 20U;
constexpr size_t kMostCallers = 127;

/// Reads a thread's own stack directly, and that of a task or another thread through the kernel.
class StackReader {
 public:
  explicit StackReader(const Thread& thread) {
    const uintptr_t here = address_of(this);
    // What lies below the running frame may not be mapped. A handler may be on a stack of its own.
    if (&thread == this_threads_slot && here >= thread.stack_low && here < thread.stack_high) {
      direct_start_ = here;
      direct_end_ = thread.stack_high;
    }
  }

  std::optional<FrameRecord> at(uintptr_t frame) {
    if (frame >= direct_start_ && frame < direct_end_ &&
        direct_end_ - frame >= sizeof(FrameRecord)) {
      return direct_read<FrameRecord>(frame);
    }
    if (frame < start_ || frame - start_ + sizeof(FrameRecord) > bytes_) {
      start_ = frame;
      bytes_ = safe_copy(frame, copy_.data(), copy_.size());
      if (bytes_ < sizeof(FrameRecord)) return {};
    }
    return direct_read<FrameRecord>(address_of(copy_.data()) + (frame - start_));
  }

 private:
  uintptr_t direct_start_ = 0;
  uintptr_t direct_end_ = 0;
  uintptr_t start_ = 0;
  size_t bytes_ = 0;
  std::array<std::byte, 2048> copy_;
};

// Set before sampling has any use for them.
const std::atomic<uintptr_t>* top_level_file = nullptr;
const std::atomic<int32_t>* top_level_line = nullptr;

/// The key of the running top-level statement, or 0 if it is not the user's.
uint64_t define_top_level(Stream& stream) {
  if (top_level_file == nullptr || top_level_line == nullptr) return 0;
  const uintptr_t address = top_level_file->load();
  const int32_t line = top_level_line->load();
  if (line <= 0) return 0;
  const uint64_t key = hash_combine(address, static_cast<uint64_t>(line)) | 1U;
  Stream::KnownCode& known = stream.known_code(key);
  if (known.key != key) {
    std::array<char, 1024> text;
    std::string_view file(text.data(), safe_copy(address, text.data(), text.size()));
    file = file.substr(0, file.find('\0'));
    constexpr std::string_view kFunction = "top-level scope";
    const spool::CodeRecord record{.key = key,
                                   .first_line = line,
                                   .owner = owner_of_julia_source(file),
                                   .file_bytes = static_cast<uint32_t>(file.size()),
                                   .function_bytes = kFunction.size()};
    if (!stream.append(record, file, kFunction)) return 0;
    known = {key, record.owner};
  }
  return known.owner == Owner::user ? key : 0;
}

}  // namespace

void find_top_level(void* runtime) {
  find_symbol(runtime, "jl_filename", top_level_file);
  find_symbol(runtime, "jl_lineno", top_level_line);
}

size_t read_callers(const Thread& thread, uintptr_t frame, std::span<uint64_t> callers) {
  StackReader stack(thread);
  size_t depth = 0;
  while (depth < callers.size() && frame != 0 && frame % alignof(FrameRecord) == 0) {
    const std::optional<FrameRecord> link = stack.at(frame);
    if (!link) break;
    callers[depth++] = link->return_address;
    if (link->callers_frame - frame - 1 >= kLargestFrameBytes) break;
    frame = link->callers_frame;
  }
  return depth;
}

size_t read_stack(const Thread& thread, Stream& stream, const spool::Registers& registers,
                  Frames positions) {
  uintptr_t frame = thread.hook_frame.load(std::memory_order_relaxed);
  // Other code uses the register for anything.
  if (frame == 0 &&
      registers[arch::kFramePointer] - registers[spool::kStackPointer] < kLargestFrameBytes) {
    frame = registers[arch::kFramePointer];
  }
  std::array<uint64_t, kMostCallers> callers;
  size_t depth = read_callers(thread, frame,
                              std::span(callers).first(std::min(callers.size(), positions.size())));
  for (size_t i = 0; i < depth; ++i) {
    positions[i] = {spool::kReturnAddressKey, static_cast<int64_t>(callers[i])};
  }
  if (thread.tid.load(std::memory_order_relaxed) == getpid() && depth < positions.size()) {
    if (const uint64_t key = define_top_level(stream); key != 0) positions[depth++] = {key, -1};
  }
  return depth;
}

}  // namespace gapscope::collector::julia
