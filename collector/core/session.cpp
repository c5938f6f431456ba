#include "collector/core/session.h"

#include <pthread.h>

#include <cerrno>
#include <mutex>
#include <utility>

#include "collector/core/loader_lock.h"
#include "collector/core/monitor.h"
#include "collector/core/probe.h"
#include "collector/core/recorder_launch.h"
#include "collector/core/start_up_cost.h"
#include "collector/core/threads.h"
#include "trace/spool/job_place.h"
#include "trace/spool/pause_log.h"

namespace gapscope::collector {
namespace {

// Never freed: hooks still fire after static destructors have run.
std::atomic<const Settings*> current_settings{nullptr};
std::atomic<bool> standing_by{false};
pid_t recording_pid = 0;
/// The process that the library was loaded into; any other is the child of a fork.
pid_t first_pid = 0;
bool monitored = false;
bool is_setting_up = false;
std::atomic<bool> has_native_work{false};

/// Serialises starting, stopping and forking.
constinit std::mutex transition;

/// A shell or other wrapper is listed in the trace, but gets no thread and no signals.
void watch_if_worthwhile() {
  if (monitored || is_setting_up || !(any_probe(&Probe::finds_work) || has_native_work.load()))
    return;
  monitored = true;
  this_thread();
  start_monitor(settings());  // first, so that the recorder reads its list of libraries first
  call_probes(&Probe::start);
}

/// Null if it can be.
const char* why_child_cannot_be_recorded() {
  // The recorder would take it for another process.
  if (first_pid != 0 && getppid() == 0) return "it is in a PID namespace of its own";
  if (!can_list_libraries()) return "it was forked while another thread loaded a library";
  return nullptr;
}

bool open_spool() {
  SpoolFile* file = SpoolFile::create(settings().spool_folder);
  if (file == nullptr) return false;
  spool::FileHeader& header = file->header();
  header.pid = recording_pid = getpid();
  header.parent_pid = getppid();
  header.start_ticks = spool::process_start_ticks(header.pid);
  if (const auto& attach = settings().attach; attach && attach->is_in_other_namespace) {
    header.inner_pid = std::exchange(header.pid, attach->pid);
    header.parent_pid = attach->parent_pid;
    header.start_ticks = attach->start_ticks;
  }
  header.start_ns = spool::now_ns();
  header.rank = spool::job_place(environment_value).rank;
  header.windowed = settings().full ? 0 : 1;
  spool::read_small_file("/proc/self/cmdline", header.command);
  file->publish();
  current_spool.store(file);
  monitored = false;
  const char* obstacle = recording_pid == first_pid ? nullptr : why_child_cannot_be_recorded();
  if (obstacle == nullptr) {
    watch_if_worthwhile();
    return true;
  }
  warn(std::string("a child was not recorded, because ") + obstacle);
  note_exit();
  current_spool.store(nullptr);
  header.closed.store(1);
  file->detach();
  return true;
}

void before_fork() {
  transition.lock();
  if (any_probe(&Probe::forbids_thread_at_fork) || !try_to_hold_monitor()) suspend_monitor();
}

void resume_after_fork() {
  const std::lock_guard lock(transition);
  resume_monitor();
}

void after_fork_in_parent() {
  const bool was_held = release_monitor();
  transition.unlock();
  if (!was_held && !any_probe(&Probe::delays_thread_after_fork, resume_after_fork)) {
    resume_after_fork();
  }
}

void after_fork_in_child() {
  const StartUpCost cost(StartUpCost::Of::recording);
  SpoolFile* parents = current_spool.exchange(nullptr);
  forget_monitors_thread();
  forget_threads();
  is_setting_up = false;
  call_probes(&Probe::after_fork_in_child);
  if (parents != nullptr) {
    parents->detach();
    // Without a framework, the child is a helper; it is recorded if it ever loads one.
    // Inside a container it cannot know the number that `attach` has for it, and awaits its turn.
    const auto& attach = settings().attach;
    if (any_probe(&Probe::records_forked_child) && !(attach && attach->is_in_other_namespace)) {
      open_spool();
    } else if (!attach) {
      standing_by.store(true);
    }
  }
  if (!is_recording()) call_probes(&Probe::on_window, false);
  transition.unlock();
}

/// After main() has called pthread_exit, the process ends with its last thread: not one of ours.
void on_main_thread_exit(void* /*unused*/) {
  call_probes(&Probe::on_main_thread_exit);
  const std::lock_guard lock(transition);
  retire_monitor();
}

std::string start_locked() {
  static const int registered =
      pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
  static_cast<void>(registered);
  if (std::string problem = ensure_recorder(settings()); !problem.empty()) return problem;
  if (!open_spool()) {
    if (errno == EMFILE) return "the program has too many open files; raise `ulimit -n`";
    return "cannot create a file in " + settings().spool_folder +
           "; free some space there, or raise the limits on file size and address space";
  }
  for (const std::string& warning : settings().warnings) warn(warning);
  return "";
}

void stop_recording() {
  const std::lock_guard lock(transition);
  note_exit();
  call_probes(&Probe::stop);
  stop_monitor();
  SpoolFile* file = current_spool.exchange(nullptr);
  if (file == nullptr) return;
  file->header().closed.store(1);
  file->detach();
  // A forked child that leaves the block must not end its parent's recording.
  if (spool::integer_or(settings().root, 0) != getpid()) return;
  const std::string stop = settings().spool_folder + "/" + spool::kStopFile;
  close(open(stop.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
}

}  // namespace

void stand_by(Settings settings) {
  first_pid = getpid();
  pthread_key_t key{};
  if (pthread_key_create(&key, on_main_thread_exit) == 0) pthread_setspecific(key, &standing_by);
  current_settings.store(new Settings(std::move(settings)));
  standing_by.store(true);
}

void activate() {
  const std::lock_guard lock(transition);
  if (is_recording()) return watch_if_worthwhile();
  if (!standing_by.exchange(false)) return;
  // A descendant that outlives `gapscope run` finds the folder gone, which is no fault.
  if (settings().root.empty() && access(settings().spool_folder.c_str(), F_OK) != 0) return;
  if (const std::string problem = start_locked(); !problem.empty()) {
    const std::string line = "gapscope: not recording: " + problem + "\n";
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
  }
}

void activate_with_native_work() {
  has_native_work.store(true);
  activate();
}

std::string start_recording(Settings settings, const std::function<void()>& set_up) {
  std::unique_lock lock(transition);
  current_settings.store(new Settings(std::move(settings)));
  is_setting_up = set_up != nullptr;
  std::string problem = start_locked();
  if (set_up != nullptr && is_recording()) {
    lock.unlock();
    set_up();
    lock.lock();
  }
  is_setting_up = false;
  if (is_recording()) watch_if_worthwhile();
  return problem;
}

void end_recording() {
  call_probes(&Probe::flush);
  stop_recording();
  call_probes(&Probe::detach);
}

void close_spool() {
  note_exit();
  if (SpoolFile* file = current_spool.load()) file->header().closed.store(1);
}

void set_paused(bool paused, bool is_block) {
  using enum spool::PauseLog::Action;
  const std::lock_guard lock(transition);
  if (!is_recording() || settings().attach) return;
  const auto action = is_block ? (paused ? enter_block : leave_block) : (paused ? pause : resume);
  if (!spool::PauseLog(settings().spool_folder).append({spool::now_ns(), action})) {
    warn("the spool folder could not be written, so a call of pause() or resume() did nothing");
  }
  follow_pauses_at_once();
}

int call_without_our_thread(const std::function<int()>& call) {
  int result = call();
  if (result == 0 || (errno != EINVAL && errno != EUSERS)) return result;
  if (!is_recording() || getpid() != recording_pid) return result;
  const std::lock_guard lock(transition);
  suspend_monitor_and_await_its_end();
  result = call();
  const int calls_errno = errno;
  resume_monitor();
  errno = calls_errno;
  return result;
}

void note_exit() {
  SpoolFile* file = current_spool.load();
  // After vfork this memory is the parent's.
  if (file == nullptr || getpid() != recording_pid) return;
  file->header().exit_ns.store(spool::now_ns());
}

void note_exec(spool::Exec exec) {
  SpoolFile* file = current_spool.load();
  if (file != nullptr && getpid() == recording_pid) file->header().exec.store(exec);
}

bool is_recording() { return current_spool.load(std::memory_order_relaxed) != nullptr; }
bool is_standing_by() { return standing_by.load(std::memory_order_relaxed); }
const Settings& settings() { return *current_settings.load(); }

}  // namespace gapscope::collector
