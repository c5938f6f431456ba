// x86-64 under the System V ABI. Registers are kept in DWARF's order, as the recorder's unwinder
// wants them:
//
//   0    1    2    3    4    5    6    7    8 to 15    16
//   rax  rdx  rcx  rbx  rsi  rdi  rbp  rsp  r8 to r15  rip
//
// All of this is async-signal-safe.
#pragma once

#include <ucontext.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <optional>
#include <span>

#include "trace/spool/format.h"

namespace gapscope::collector::arch {

constexpr size_t kFramePointer = 6;

/// What the frame pointer points at, in code that keeps one.
struct FrameRecord {
  uintptr_t callers_frame;
  uint64_t return_address;
};

/// Those of the code that a signal interrupted.
inline void read_registers(const ucontext_t& context, spool::Registers& registers) {
  size_t next = 0;
  for (const int name :
       {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8, REG_R9,
        REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP}) {
    registers[next++] = static_cast<uint64_t>(context.uc_mcontext.gregs[name]);
  }
}

/// The instruction leaves its return address in rcx.
inline bool is_back_from_system_call(const spool::Registers& registers) {
  constexpr size_t kRcx = 2;
  return registers[kRcx] == registers[spool::kInstructionPointer];
}

/// Those of the caller that an unwinder needs: the callee-saved ones, and where it is.
[[gnu::always_inline]] inline void save_registers(spool::Registers& registers) {
  asm volatile(
      "movq %%rbx, 24(%0); movq %%rbp, 48(%0); movq %%rsp, 56(%0); movq %%r12, 96(%0);"
      "movq %%r13, 104(%0); movq %%r14, 112(%0); movq %%r15, 120(%0);"
      "leaq 0(%%rip), %%rax; movq %%rax, 128(%0)"
      :
      : "D"(registers.data())
      : "rax", "memory");
}

/// AddressSanitizer's memcpy would end the program for reading between a stack's variables.
inline void copy_unchecked(std::byte* out, uintptr_t source, size_t bytes) {
  asm volatile("rep movsb" : "+D"(out), "+S"(source), "+c"(bytes) : : "memory");
}

/// How much of a trampoline `slot_loaded_by` needs to see.
constexpr size_t kTrampolineBytes = 24;

/// The address from which a trampoline loads the function to jump to. `code` is a copy of the
/// instructions at `address`, among which that is the first `mov register, [rip + distance]`.
inline std::optional<uintptr_t> slot_loaded_by(std::span<const uint8_t, kTrampolineBytes> code,
                                               uintptr_t address) {
  constexpr size_t kLoadBytes = 7;
  for (size_t at = 0; at + kLoadBytes <= code.size(); ++at) {
    if ((code[at] & 0xfbU) != 0x48 || code[at + 1] != 0x8b || (code[at + 2] & 0xc7U) != 5) continue;
    int32_t distance = 0;
    std::memcpy(&distance, &code[at + 3], sizeof(distance));
    return address + at + kLoadBytes + static_cast<uintptr_t>(distance);
  }
  return {};
}

}  // namespace gapscope::collector::arch
