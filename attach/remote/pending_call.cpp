#include "attach/remote/pending_call.h"

#include <pthread.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "base/error.h"
#include "trace/spool/attaching.h"
#include "trace/spool/format.h"

// Never run here, only copied. It is followed there by a `StubData`, and by the library's path.
// The pending call comes first, so that one that an older release queued still finds its start.
asm(R"(
  .pushsection .rodata
  .balign 8
gapscope_stub_begin:
  endbr64
  push %rbx
  mov gapscope_stub_end+120(%rip), %rax   # who has the loader's locks may be waiting for the GIL
  mov (%rax), %edx
  or 40(%rax), %edx
  jnz 1f
  lea gapscope_stub_end+128(%rip), %rdi
  mov $2, %esi                            # RTLD_NOW
  call *gapscope_stub_end+24(%rip)        # dlopen
  test %rax, %rax
  jz 1f
  mov %rax, %rdi
  lea gapscope_stub_end+40(%rip), %rsi
  call *gapscope_stub_end+32(%rip)        # dlsym
  test %rax, %rax
  jz 1f
  lea gapscope_stub_end+56(%rip), %rdi
  call *%rax
1:
  xor %eax, %eax
  pop %rbx
  ret

gapscope_stub_entry:
  pushfq
  cld
  .irp name, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11, rbx, rbp
  push %\name
  .endr
  mov %rsp, %rbp
  sub $2752, %rsp                         # the vector registers up to AVX-512, and errno
  and $-64, %rsp
  lea 512(%rsp), %rdi                     # xsave writes only a part of its header
  xor %eax, %eax
  mov $8, %ecx
  rep stosq
  mov $0xe7, %eax
  xor %edx, %edx
  xsave64 (%rsp)
  call *gapscope_stub_end+0(%rip)         # __errno_location
  mov %rax, %rbx
  mov (%rbx), %eax
  mov %eax, 2688(%rsp)
  call *gapscope_stub_end+8(%rip)         # Py_IsInitialized
  test %eax, %eax
  jz 2f
  lea gapscope_stub_begin(%rip), %rdi
  xor %esi, %esi
  call *gapscope_stub_end+16(%rip)        # Py_AddPendingCall
2:
  mov 2688(%rsp), %eax
  mov %eax, (%rbx)
  mov $0xe7, %eax
  xor %edx, %edx
  xrstor64 (%rsp)
  mov %rbp, %rsp
  .irp name, rbp, rbx, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax
  pop %\name
  .endr
  popfq
  ret $128                                # the red zone
  .balign 8
gapscope_stub_end:
  .popsection
)");

// NOLINTBEGIN(modernize-avoid-c-arrays)
extern "C" [[gnu::visibility("hidden")]] const char gapscope_stub_begin[];
extern "C" [[gnu::visibility("hidden")]] const char gapscope_stub_entry[];
extern "C" [[gnu::visibility("hidden")]] const char gapscope_stub_end[];
// NOLINTEND(modernize-avoid-c-arrays)

namespace gapscope::attach {
namespace {

constexpr auto kStubFunctions = std::to_array<std::string_view>(
    {"__errno_location", "Py_IsInitialized", "Py_AddPendingCall", "dlopen", "dlsym"});

struct StubData {
  std::array<uintptr_t, kStubFunctions.size()> functions;
  std::array<char, 16> entry_name;
  std::array<char, 64> inbox;
  uintptr_t loader_locks;
};
static_assert(offsetof(StubData, entry_name) == 40 && offsetof(StubData, inbox) == 56 &&
              offsetof(StubData, loader_locks) == 120 && sizeof(StubData) == 128);

constexpr size_t kRedZoneBytes = 128;
/// Of the main thread's stack, whose limit is twice this unless the user has lowered it.
constexpr size_t kDeepestStackBytes = size_t{4} << 20U;

size_t offset_in_stub(const char* label) {
  return reinterpret_cast<uintptr_t>(label) - reinterpret_cast<uintptr_t>(gapscope_stub_begin);
}

bool is_in_system_call(const user_regs_struct& registers) {
  return static_cast<int64_t>(registers.orig_rax) >= 0;
}

/// What the kernel would do on the way out of a call that our stop has cut short.
void prepare_restart(user_regs_struct& registers) {
  constexpr int64_t kRestartSys = 512;
  constexpr int64_t kRestartNoHand = 514;
  constexpr int64_t kRestartBlock = 516;
  constexpr size_t kInstructionBytes = 2;
  const auto error = static_cast<int64_t>(-registers.rax);
  if (is_in_system_call(registers) &&
      ((error >= kRestartSys && error <= kRestartNoHand) || error == kRestartBlock)) {
    registers.rax = error == kRestartBlock ? SYS_restart_syscall : registers.orig_rax;
    registers.rip -= kInstructionBytes;
  }
  registers.orig_rax = ~0ULL;
}

/// Its handler would run inside our code, and so fail to interrupt the call that we restart.
bool has_signal_waiting(const std::string& status) {
  return ((status_bits(status, "SigPnd") | status_bits(status, "ShdPnd")) &
          ~status_bits(status, "SigBlk")) != 0;
}

/// The kernel aborts such a sequence, as tcmalloc's are, only if it finds the thread inside.
bool is_in_restartable_sequence(const RemoteProcess& process, uintptr_t instruction) {
  constexpr auto kGetConfiguration = 0x420f;  // PTRACE_GET_RSEQ_CONFIGURATION
  std::array<uint64_t, 3> configuration{};
  syscall(SYS_ptrace, kGetConfiguration, process.pid, sizeof(configuration), configuration.data());
  const uintptr_t sequence = spool::copy_field(process, configuration[0], 8);
  return instruction - spool::copy_field(process, sequence, 8) <
         spool::copy_field(process, sequence, 16);
}

/// glibc keeps the lock for loading, and then that for listing, at a place in _rtld_global that
/// differs between releases. They are its first two recursive mutexes in a row. 0 if there are
/// none.
uintptr_t find_loader_locks(const RemoteProcess& process, AddressRange loader_state) {
  const auto is_recursive_mutex = [](std::span<const uint64_t> words) {
    return words[2] == PTHREAD_MUTEX_RECURSIVE && words[3] == 0 && words[4] == 0;
  };
  constexpr size_t kMutexWords = sizeof(pthread_mutex_t) / sizeof(uint64_t);
  const std::vector<uint64_t> state = process.array_at<uint64_t>(
      loader_state.start, (loader_state.end - loader_state.start) / sizeof(uint64_t));
  for (size_t at = 0; at + 2 * kMutexWords <= state.size(); ++at) {
    const auto words = std::span(state).subspan(at);
    if (is_recursive_mutex(words) && is_recursive_mutex(words.subspan(kMutexWords)))
      return loader_state.start + at * sizeof(uint64_t);
  }
  return 0;
}

/// A debugger's write, which may go to code.
bool write_words(pid_t pid, uintptr_t address, std::string_view bytes) {
  for (size_t at = 0; at < bytes.size(); at += sizeof(uintptr_t)) {
    if (ptrace(PTRACE_POKETEXT, pid, address + at, spool::field_at<uintptr_t>(&bytes[at], 0)) != 0)
      return false;
  }
  return true;
}

}  // namespace

PendingCall::PendingCall(const RemoteProcess& process, const MemoryMap& map,
                         const RemotePython& python, const std::string& collector,
                         const std::string& inbox)
    : process_(&process), python_(&python), stack_(map.main_stack) {
  if (!__builtin_cpu_supports("avx")) throw InputError("this processor cannot save its registers");
  if (contains(proc_text(process.pid, "status"), "x86_Thread_features:\tshstk"))
    throw InputError("it has a shadow stack");
  StubData data{};
  for (size_t i = 0; i < kStubFunctions.size(); ++i) {
    data.functions[i] = python.symbol(kStubFunctions[i]).start;
    if (data.functions[i] == 0) throw InputError("it cannot load libraries");
  }
  data.loader_locks = find_loader_locks(process, python.symbol("_rtld_global"));
  if (data.loader_locks == 0) throw InputError("its C library is not a glibc that we know");
  spool::kAttachFunction.copy(data.entry_name.data(), data.entry_name.size() - 1);
  inbox.copy(data.inbox.data(), data.inbox.size() - 1);
  image_.assign(gapscope_stub_begin, offset_in_stub(gapscope_stub_end));
  image_.append(reinterpret_cast<const char*>(&data), sizeof(data)).append(collector);
  image_.resize(spool::padded(image_.size() + 1));

  const auto page_bytes = static_cast<size_t>(getpagesize());
  for (const RemoteModule& module : map.modules) {
    if (!is_runtime(module)) continue;
    runtime_.push_back(module.extent);
    const uintptr_t unused = spool::padded(module.code.back().end);
    if (image_address_ == 0 && -unused % page_bytes >= image_.size()) image_address_ = unused;
  }
  if (image_address_ == 0) throw InputError("its code has no room for ours");
}

// Py_AddPendingCall takes a lock, which the thread must not have already. It holds that only in
// some short functions of the interpreter and of libc, which make no system call meanwhile.
bool PendingCall::is_safe_at(const user_regs_struct& registers) const {
  if (stack_.end - registers.rsp >= kDeepestStackBytes) return false;
  if (is_in_system_call(registers)) return true;
  const auto holds = [&](AddressRange range) { return range.holds(registers.rip); };
  if (holds(python_->symbol("_PyEval_EvalFrameDefault"))) return true;
  return std::ranges::none_of(runtime_, holds) &&
         !is_in_restartable_sequence(*process_, registers.rip);
}

bool PendingCall::divert(user_regs_struct& registers) const {
  const pid_t pid = process_->pid;
  if (!is_safe_at(registers) || !process_->is_same_program() ||
      !python_->runs_main_thread(*process_))
    return false;
  if (!std::ranges::equal(process_->array_at<char>(image_address_, image_.size()), image_) &&
      !write_words(pid, image_address_, image_))
    return false;
  prepare_restart(registers);
  registers.rsp -= kRedZoneBytes + sizeof(registers.rip);
  if (ptrace(PTRACE_POKEDATA, pid, registers.rsp, registers.rip) != 0) return false;
  registers.rip = image_address_ + offset_in_stub(gapscope_stub_entry);
  return !has_signal_waiting(proc_text(pid, "status")) &&
         ptrace(PTRACE_SETREGS, pid, nullptr, &registers) == 0;
}

StopResult PendingCall::queue() const {
  bool is_queued = false;
  const StopResult result = while_stopped(
      process_->pid, [&](user_regs_struct& registers) { is_queued = divert(registers); });
  return result == StopResult::done && !is_queued ? StopResult::busy : result;
}

}  // namespace gapscope::attach
