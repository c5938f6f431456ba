#pragma once

#include "trace/spool/format.h"
#include "trace/spool/host.h"

namespace gapscope::inline trace::spool {

/// Whether a thread is blocked; if so, fills in its system call and position where known.
/// `read_file(name, buffer)` reads a file in the thread's folder in /proc.
template <typename ReadFile>
bool find_blocked_state(const ReadFile& read_file, SampleRecord& sample) {
  std::array<char, 512> buffer{};
  // "running", or "number [six arguments] stack pointer instruction pointer".
  const std::string_view call = read_file("syscall", buffer);
  if (call.empty()) {
    const std::string_view fields = stat_fields(read_file("stat", buffer));
    return fields.starts_with('S') || fields.starts_with('D');
  }
  if (call.starts_with("running")) return false;
  sample.system_call = integer_or<int32_t>(call, -1);
  const size_t pointers_at = sample.system_call < 0 ? 1 : 7;
  sample.registers[kFirstArgument] = integer_or<uint64_t>(word_at(call, 1), 0);
  sample.registers[kStackPointer] = integer_or<uint64_t>(word_at(call, pointers_at), 0);
  sample.registers[kInstructionPointer] = integer_or<uint64_t>(word_at(call, pointers_at + 1), 0);
  return true;
}

}  // namespace gapscope::inline trace::spool
