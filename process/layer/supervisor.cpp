#include "process/layer/supervisor.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fmt/format.h>
#include <climits>
#include <csignal>
#include <fstream>
#include <unordered_map>

#include "base/file_descriptor.h"
#include "process/layer/confine.h"
#include "process/layer/paths.h"
#include "process/layer/redirect.h"

namespace gapscope::process {
namespace {

constexpr size_t kPathRoomBytes = size_t{2} * PATH_MAX;
constexpr int kSyscallInstructionBytes = 2;

constexpr std::array kArgumentRegisters = {&user_regs_struct::rdi, &user_regs_struct::rsi,
                                           &user_regs_struct::rdx, &user_regs_struct::r10,
                                           &user_regs_struct::r8,  &user_regs_struct::r9};

pid_t process_of_thread(pid_t thread) {
  std::ifstream status(fmt::format("/proc/{}/status", thread));
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("Tgid:")) return std::stoi(line.substr(line.find(':') + 1));
  }
  return thread;
}

struct TracedThread {
  pid_t process = 0;
  /// Memory in the program for rewritten paths. Its stack may have no room, as a goroutine's.
  uint64_t path_room = 0;
  bool is_mapping_room = false;
  /// The registers before we changed them. The program relies on a call to keep them.
  user_regs_struct original{};
};

class CallSupervisor {
 public:
  explicit CallSupervisor(ShadowTree& tree) : redirector_(tree) {}

  /// Until no traced process is left.
  void serve() {
    int status = 0;
    for (pid_t thread = 0; (thread = waitpid(-1, &status, __WALL)) > 0 || errno == EINTR;) {
      if (thread < 0) continue;
      if (WIFSTOPPED(status)) {
        on_stop(thread, WSTOPSIG(status), status >> 16);
      } else {
        threads_.erase(thread);
      }
    }
  }

 private:
  void on_stop(pid_t thread, int signal, int event) {
    auto request = PTRACE_CONT;
    long delivered = 0;
    if (event == PTRACE_EVENT_SECCOMP) {
      if (begin_call(thread)) request = PTRACE_SYSCALL;
    } else if (signal == (SIGTRAP | 0x80)) {
      end_call(thread);
    } else if (event == PTRACE_EVENT_EXEC) {
      unsigned long former_id = 0;
      ptrace(PTRACE_GETEVENTMSG, thread, nullptr, &former_id);
      threads_.erase(static_cast<pid_t>(former_id));
      threads_.erase(thread);
    } else if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
      request = PTRACE_LISTEN;  // it stays stopped until SIGCONT
    } else if (event == 0) {
      delivered = signal;
    }
    ptrace(request, thread, nullptr, delivered);
  }

  /// Returns whether the call's end must be seen too.
  bool begin_call(pid_t id) {
    TracedThread& thread = threads_[id];
    if (thread.process == 0) thread.process = process_of_thread(id);
    if (ptrace(PTRACE_GETREGS, id, nullptr, &thread.original) != 0) return false;  // it was killed
    user_regs_struct registers = thread.original;
    StoppedCall call{{thread.process, id}, static_cast<long>(registers.orig_rax)};
    for (size_t i = 0; i < call.arguments.size(); ++i)
      call.arguments[i] = registers.*kArgumentRegisters[i];

    redirector_.redirect(call);
    if (!call.result && call.replaced.empty()) return false;
    thread.is_mapping_room = !call.result && thread.path_room == 0;
    if (thread.is_mapping_room) {
      call.number = SYS_mmap;
      call.arguments = {
          0, kPathRoomBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, UINT64_MAX, 0};
    } else if (!call.result) {
      place_paths(call, thread.path_room);
    }

    if (call.result) {
      registers.orig_rax = UINT64_MAX;  // no call
      registers.rax = static_cast<uint64_t>(*call.result);
    } else {
      registers.orig_rax = static_cast<uint64_t>(call.number);
      for (size_t i = 0; i < call.arguments.size(); ++i)
        registers.*kArgumentRegisters[i] = call.arguments[i];
    }
    // The call must not go ahead as it was.
    if (ptrace(PTRACE_SETREGS, id, nullptr, &registers) != 0) kill(id, SIGKILL);
    return !call.result;
  }

  static void place_paths(StoppedCall& call, uint64_t address) {
    for (const auto& [position, bytes] : call.replaced) {
      if (bytes.size() > PATH_MAX) {
        call.result = -ENAMETOOLONG;
      } else if (!write_to_caller(call.caller.thread, address, bytes)) {
        call.result = -EFAULT;
      }
      call.arguments.at(static_cast<size_t>(position)) = address;
      address += bytes.size();
    }
  }

  void end_call(pid_t id) {
    TracedThread& thread = threads_[id];
    user_regs_struct registers{};
    if (ptrace(PTRACE_GETREGS, id, nullptr, &registers) != 0) return;
    const uint64_t result = registers.rax;
    registers = thread.original;
    registers.rax = result;
    if (thread.is_mapping_room && static_cast<int64_t>(result) > 0) {
      thread.path_room = result;
      // Now it makes its own call again.
      registers.rax = registers.orig_rax;
      registers.rip -= kSyscallInstructionBytes;
    }
    ptrace(PTRACE_SETREGS, id, nullptr, &registers);
  }

  CallRedirector redirector_;
  std::unordered_map<pid_t, TracedThread> threads_;
};

void send_number(int channel, int number) { send(channel, &number, sizeof(number), MSG_NOSIGNAL); }

int receive_number(int channel, int if_closed) {
  int number = 0;
  return recv(channel, &number, sizeof(number), MSG_WAITALL) == sizeof(number) ? number : if_closed;
}

/// Whoever reads the program's output to its end must not wait for us.
void close_inherited_files() {
  std::vector<int> descriptors;
  for (const std::filesystem::path& entry : std::filesystem::directory_iterator("/proc/self/fd"))
    descriptors.push_back(std::stoi(entry.filename()));
  for (const int descriptor : descriptors) close(descriptor);
}

[[noreturn]] void supervise(pid_t program, int channel, ShadowTree& tree,
                            const std::filesystem::path& memory_folder) noexcept {
  setsid();
  prctl(PR_SET_NAME, "gs-layer");
  umask(0);
  std::signal(SIGXFSZ, SIG_IGN);
  send_number(channel, getpid());
  receive_number(channel, 0);
  constexpr long kOptions = PTRACE_O_EXITKILL | PTRACE_O_TRACESECCOMP | PTRACE_O_TRACESYSGOOD |
                            PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                            PTRACE_O_TRACEEXEC;
  send_number(channel, ptrace(PTRACE_SEIZE, program, nullptr, kOptions) == 0 ? 0 : errno);
  close_inherited_files();
  CallSupervisor(tree).serve();
  remove_whatever_modes(memory_folder);
  _exit(0);
}

}  // namespace

void submit_to_supervisor(const WriteLayer& layer) {
  ShadowTree tree(layer);
  std::array<int, 2> ends{-1, -1};
  require_success(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "make a socket");
  const FileDescriptor channel(ends[0]);
  const pid_t program = getpid();
  const std::filesystem::path memory_folder = memory_folder_of(layer.folder);
  const pid_t go_between = fork();
  if (go_between == 0) {
    close(ends[0]);
    if (fork() == 0) supervise(program, ends[1], tree, memory_folder);
    _exit(0);
  }
  require_success(go_between, "start a process");
  close(ends[1]);
  waitpid(go_between, nullptr, 0);
  // Under Yama, only an ancestor may trace us unasked.
  prctl(PR_SET_PTRACER, receive_number(channel.get(), 0), 0, 0, 0);
  send_number(channel.get(), 0);
  errno = receive_number(channel.get(), ESRCH);
  require_success(errno == 0 ? 0 : -1, "trace the program");

  std::vector<std::string> writable(kKernelFolders.begin(), kKernelFolders.end());
  writable.insert(writable.end(), layer.shared.begin(), layer.shared.end());
  writable.insert(writable.end(), {layer.folder, tree.short_folder()});
  confine_writes(writable);
}

}  // namespace gapscope::process
