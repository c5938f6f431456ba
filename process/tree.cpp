#include "process/tree.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>

#include "trace/spool/host.h"

namespace gapscope::process {
namespace {

namespace fs = std::filesystem;

fs::path folder_of(pid_t id) { return "/proc/" + std::to_string(id); }

bool is_running_for_the_program(pid_t thread) {
  std::array<char, 512> buffer{};
  // The file of the task alone: the process's would add up all its threads.
  const fs::path path = folder_of(thread) / "task" / std::to_string(thread) / "stat";
  const std::string_view stat = spool::read_small_file(path.c_str(), buffer);
  return spool::stat_fields(stat).starts_with('R') &&
         stat.find(" (gapscope") == std::string_view::npos;
}

void add_children(pid_t process, pid_t thread, std::vector<pid_t>& found) {
  std::ifstream children(folder_of(process) / "task" / std::to_string(thread) / "children");
  for (pid_t child = 0; children >> child;) found.push_back(child);
}

}  // namespace

std::vector<pid_t> threads_of(pid_t process) {
  std::vector<pid_t> threads;
  std::error_code has_ended;
  for (fs::directory_iterator task(folder_of(process) / "task", has_ended);
       !has_ended && task != fs::directory_iterator(); task.increment(has_ended))
    threads.push_back(spool::integer_or<pid_t>(task->path().filename().native(), 0));
  return threads;
}

std::vector<pid_t> children_of(pid_t process) {
  std::vector<pid_t> children;
  for (const pid_t thread : threads_of(process)) add_children(process, thread, children);
  return children;
}

bool ends_by_itself(pid_t process) {
  std::error_code has_ended;
  return getsid(process) == process &&
         fs::equivalent(folder_of(process) / "exe", "/proc/self/exe", has_ended);
}

bool ProcessTree::can_be_found() { return fs::exists("/proc/thread-self/children"); }

void ProcessTree::list() {
  processes_ = {root_};
  threads_.clear();
  for (size_t next = 0; next < processes_.size();) {
    const pid_t process = processes_[next++];
    for (const pid_t thread : threads_of(process)) {
      threads_.push_back(thread);
      add_children(process, thread, processes_);
    }
  }
}

void ProcessTree::list_those_to_kill() {
  list();
  std::erase_if(processes_,
                [&](pid_t process) { return process != root_ && ends_by_itself(process); });
}

void ProcessTree::signal_all(int signal) const {
  for (const pid_t process : processes_) kill(process, signal);
  kill(-root_, signal);  // which reaches orphans, and a child forked since the listing
}

bool ProcessTree::stop_if_running() {
  list();
  const auto running = std::ranges::find_if(threads_, is_running_for_the_program);
  if (running == threads_.end()) return false;
  running_thread_ = *running;
  signal_all(SIGSTOP);
  return true;
}

void ProcessTree::resume_on(int cpu) {
  // Left to itself, each side would keep to a CPU of its own, and those of a virtual machine differ
  // in speed from moment to moment. Pinning for good would change the size of thread pools.
  cpu_set_t allowed;
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(cpu, &one);
  const bool is_placed =
      running_thread_ != 0 && sched_getaffinity(running_thread_, sizeof(allowed), &allowed) == 0 &&
      CPU_ISSET(cpu, &allowed) && sched_setaffinity(running_thread_, sizeof(one), &one) == 0;
  if (is_placed) {
    kill(running_thread_, SIGCONT);  // wakes its whole process
    sched_setaffinity(running_thread_, sizeof(allowed), &allowed);
  }
  signal_all(SIGCONT);
}

void ProcessTree::kill_all() {
  list_those_to_kill();
  signal_all(SIGSTOP);  // so that none forks or is orphaned meanwhile
  list_those_to_kill();
  signal_all(SIGKILL);
}

}  // namespace gapscope::process
