#include "attach/remote/process.h"

#include <fmt/format.h>
#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include <fstream>
#include <iterator>
#include <sstream>

#include "trace/spool/host.h"

namespace gapscope::attach {
namespace {

int64_t status_number(const std::string& status, std::string_view name, size_t index = 0) {
  const std::vector<std::string> words = status_words(status, name);
  return index < words.size() ? spool::integer_or<int64_t>(words[index], 0) : 0;
}

bool may_trace_any_process() {
  return (status_bits(proc_text(getpid(), "status"), "CapEff") >> CAP_SYS_PTRACE) % 2 != 0;
}

}  // namespace

std::string proc_text(pid_t pid, std::string_view name) {
  std::ostringstream text;
  text << std::ifstream(fmt::format("/proc/{}/{}", pid, name), std::ios::binary).rdbuf();
  return std::move(text).str();
}

std::vector<std::string> status_words(const std::string& status, std::string_view name) {
  const size_t at = status.find(fmt::format("\n{}:", name));
  if (at == std::string::npos) return {};
  const size_t begin = at + name.size() + 2;
  std::istringstream line(status.substr(begin, status.find('\n', begin) - begin));
  return {std::istream_iterator<std::string>(line), std::istream_iterator<std::string>()};
}

uint64_t status_bits(const std::string& status, std::string_view name) {
  const std::vector<std::string> words = status_words(status, name);
  return words.empty() ? 0 : spool::integer_or<uint64_t>("0x" + words[0], 0);
}

pid_t inner_id(const std::string& status) {
  const std::vector<std::string> ids = status_words(status, "NSpid");
  return ids.empty() ? static_cast<pid_t>(status_number(status, "Pid"))
                     : spool::integer_or(ids.back(), 0);
}

RemoteProcess::RemoteProcess(pid_t number)
    : pid(number),
      identity{number, spool::process_start_ticks(number)},
      command(proc_text(number, "cmdline")),
      auxiliary_vector_(proc_text(number, "auxv")),
      environment_('\0' + proc_text(number, "environ")) {
  constexpr size_t kEffective = 1;
  const std::string status = proc_text(pid, "status");
  inner_pid = inner_id(status);
  parent_pid = static_cast<pid_t>(status_number(status, "PPid"));
  user = static_cast<uid_t>(status_number(status, "Uid", kEffective));
  group = static_cast<gid_t>(status_number(status, "Gid", kEffective));
}

size_t RemoteProcess::operator()(uintptr_t address, void* out, size_t bytes) const {
  const iovec target{out, bytes};
  const iovec source{reinterpret_cast<void*>(address), bytes};  // NOLINT(performance-no-int-to-ptr)
  return static_cast<size_t>(
      std::max<ssize_t>(0, process_vm_readv(pid, &target, 1, &source, 1, 0)));
}

bool RemoteProcess::is_same_program() const {
  return identity.is_running() && proc_text(pid, "auxv") == auxiliary_vector_;
}

const char* RemoteProcess::variable(std::string_view name) const {
  const size_t at = environment_.find(fmt::format("{}{}=", '\0', name));
  return at != std::string::npos ? &environment_[at + name.size() + 2] : nullptr;
}

std::string RemoteProcess::why_forbidden() const {
  // The rights are checked before the address.
  char byte = 0;
  errno = 0;
  if ((*this)(1, &byte, 1) == 1 || errno == EFAULT || errno == ESRCH) return "";
  TracingRights rights{pid, user == geteuid(), true, may_trace_any_process()};
  if (struct stat status{}; stat(fmt::format("/proc/{}/mem", pid).c_str(), &status) == 0)
    rights.is_dumpable = status.st_uid == user;
  std::ifstream("/proc/sys/kernel/yama/ptrace_scope") >> rights.yama_scope;
  return explain_refusal(rights);
}

std::string explain_refusal(const TracingRights& rights) {
  constexpr int kNever = 3;
  constexpr std::string_view kAsRoot =
      "attach with sudo, or in a container, give it the capability SYS_PTRACE";
  const auto sentence = [&](std::string_view why, std::string_view what) {
    return fmt::format("process {} may not be read, because {}; {}", rights.pid, why, what);
  };
  if (rights.yama_scope >= kNever) {
    return sentence("kernel.yama.ptrace_scope is 3, which holds until the next boot",
                    "start the job with `gapscope run`");
  }
  if (!rights.has_capability) {
    if (!rights.is_same_user)
      return sentence("it is another user's", fmt::format("be that user, or {}", kAsRoot));
    if (!rights.is_dumpable)
      return sentence("it has changed its user, or made itself undumpable", kAsRoot);
    if (rights.yama_scope > 0) {
      return sentence(
          fmt::format("kernel.yama.ptrace_scope is {}", rights.yama_scope),
          fmt::format("{}, or allow debuggers with `sudo sysctl kernel.yama.ptrace_scope=0`",
                      kAsRoot));
    }
  }
  return sentence(
      "a seccomp filter, AppArmor or SELinux forbids it, or the process has rights that we lack",
      "attach from outside the container, or give that the capability SYS_PTRACE");
}

}  // namespace gapscope::attach
