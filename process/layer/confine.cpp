#include "process/layer/confine.h"

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>

#include "base/file_descriptor.h"
#include "process/layer/calls.h"
#include "process/layer/paths.h"

namespace gapscope::process {
namespace {

/// fchmodat2. Calls from here on may write in ways that we do not know. Callers fall back to older
/// ones, as they must on older kernels.
constexpr uint32_t kFirstUnknownCall = 452;
/// They reach files past the supervisor, or change what a path means.
constexpr std::array<long, 3> kAbsentCalls = {SYS_io_uring_setup, __NR_openat2, SYS_uselib};
constexpr std::array<long, 12> kForbiddenCalls = {
    SYS_mount,     SYS_umount2, SYS_pivot_root, SYS_chroot, SYS_setns,  SYS_open_by_handle_at,
    SYS_open_tree, SYS_fsopen,  SYS_move_mount, SYS_fspick, SYS_swapon, SYS_acct};
/// FS_IOC_SETFLAGS and FS_IOC_FSSETXATTR, which change a file that is open only for reading.
constexpr std::array<uint32_t, 2> kForbiddenRequests = {0x40086602, 0x401c5820};

class CallFilter {
 public:
  void load(size_t offset) { add(BPF_LD | BPF_W | BPF_ABS, static_cast<uint32_t>(offset)); }
  void answer(uint32_t action) { add(BPF_RET | BPF_K, action); }
  /// `test` compares what was loaded with `value`.
  void answer_if(uint16_t test, long value, uint32_t action) {
    skip_unless(test, value, 1);
    answer(action);
  }
  void skip_unless(uint16_t test, long value, uint8_t count) {
    add(BPF_JMP | BPF_K | test, static_cast<uint32_t>(value), count);
  }

  void install() {
    const sock_fprog program{static_cast<uint16_t>(code_.size()), code_.data()};
    // Without the flag, kernels before 5.16 turn on a mitigation that slows all computing.
    if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &program) < 0)
      require_success(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), "filter system calls");
  }

 private:
  void add(uint16_t code, uint32_t value, uint8_t skipped = 0) {
    code_.push_back({code, 0, skipped, value});
  }

  std::vector<sock_filter> code_;
};

size_t offset_of_argument(int position) {
  return offsetof(seccomp_data, args) + static_cast<size_t>(position) * sizeof(uint64_t);
}

void filter_calls() {
  CallFilter filter;
  filter.load(offsetof(seccomp_data, arch));
  filter.skip_unless(BPF_JEQ, AUDIT_ARCH_X86_64, 2);
  filter.load(offsetof(seccomp_data, nr));
  filter.skip_unless(BPF_JGE, kFirstUnknownCall, 1);
  filter.answer(SECCOMP_RET_ERRNO | ENOSYS);

  filter.skip_unless(BPF_JEQ, SYS_ioctl, 2 + 2 * kForbiddenRequests.size());
  filter.load(offset_of_argument(1));
  for (const uint32_t request : kForbiddenRequests)
    filter.answer_if(BPF_JEQ, request, SECCOMP_RET_ERRNO | EPERM);
  filter.answer(SECCOMP_RET_ALLOW);

  for (const PathCall& call : kPathCalls) {
    if (call.first.use != PathUse::read || call.first.flags == kNoArgument) {
      filter.answer_if(BPF_JEQ, call.number, SECCOMP_RET_TRACE);
      continue;
    }
    // That is how glibc spells fstat, which need not wait.
    filter.skip_unless(BPF_JEQ, call.number, 4);
    filter.load(offset_of_argument(call.first.flags));
    filter.answer_if(BPF_JSET, AT_EMPTY_PATH, SECCOMP_RET_ALLOW);
    filter.answer(SECCOMP_RET_TRACE);
  }
  for (const long call : kOtherRedirectedCalls) filter.answer_if(BPF_JEQ, call, SECCOMP_RET_TRACE);
  for (const long call : kAbsentCalls) filter.answer_if(BPF_JEQ, call, SECCOMP_RET_ERRNO | ENOSYS);
  for (const long call : kForbiddenCalls)
    filter.answer_if(BPF_JEQ, call, SECCOMP_RET_ERRNO | EPERM);
  filter.answer(SECCOMP_RET_ALLOW);
  filter.install();
}

/// Spelt out, since the headers of the distributions that we build on lack some or all of it.
void restrict_with_landlock(const std::vector<std::string>& writable) {
  constexpr long kCreateRuleset = 444;
  constexpr long kAddRule = 445;
  constexpr long kRestrictSelf = 446;
  constexpr int kAskVersion = 1;
  constexpr int kPathBeneath = 1;
  constexpr uint64_t kWriteFile = 1 << 1;
  constexpr uint64_t kRemoveMakeAndRefer = 0x3ff0;
  constexpr uint64_t kTruncate = 1 << 14;
  struct [[gnu::packed]] LandlockRule {
    uint64_t allowed;
    int32_t descriptor;
  };

  const long version = syscall(kCreateRuleset, nullptr, 0, kAskVersion);
  if (version < 2) return;  // the first refuses every rename between folders
  const uint64_t on_files = kWriteFile | (version >= 3 ? kTruncate : 0);
  const uint64_t all = on_files | kRemoveMakeAndRefer;
  const FileDescriptor rules(static_cast<int>(syscall(kCreateRuleset, &all, sizeof(all), 0)));
  if (!rules) return;
  const auto allow = [&](int descriptor, uint64_t rights) {
    const LandlockRule rule{rights, descriptor};
    syscall(kAddRule, rules.get(), kPathBeneath, &rule, 0);
  };
  for (const std::string& path : writable)
    allow(FileDescriptor(open(path.c_str(), O_PATH | O_CLOEXEC)).get(), all);
  // They may be opened again, as /dev/stdout is.
  for (const int output : {STDOUT_FILENO, STDERR_FILENO}) allow(output, on_files);
  syscall(kRestrictSelf, rules.get(), 0);
}

}  // namespace

void confine_writes(const std::vector<std::string>& writable) {
  require_success(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "give up privileges");
  // The kernel would write a core file into the real working folder.
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  restrict_with_landlock(writable);
  filter_calls();
}

}  // namespace gapscope::process
