// What runs when the library is loaded, and the libc functions that it stands in front of.

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>

#include "collector/core/probe.h"
#include "collector/core/recorder_launch.h"
#include "collector/core/session.h"
#include "collector/core/settings.h"
#include "collector/core/start_up_cost.h"
#include "collector/core/symbols.h"
#include "collector/probes.h"
#include "collector/sampler/cpu_timer.h"
#include "collector/sampler/new_threads.h"
#include "trace/spool/asan_options.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" [[gnu::weak, gnu::visibility("default")]] void __msan_init();

namespace gapscope::collector {
namespace {

/// A preloaded library is in the global scope; one that the Python package opened is not.
bool was_preloaded() {
  void* program = dlopen(nullptr, RTLD_LAZY);
  void* entry = nullptr;
  return program != nullptr && find_symbol(program, "gapscope_collector_api", entry);
}

/// Found in advance, since _exit is called where the dynamic linker must not be.
std::atomic<void (*)(int)> next_exit{nullptr};

void start_in_this_process() {
  const StartUpCost cost(StartUpCost::Of::loading);
  locate_installation();
  if (!was_preloaded() || any_probe(&Probe::excludes_process)) return;
  // For a child that has options of its own in place of our __asan_default_options.
  const char* inherited = environment_value(spool::kAsanVariable);
  const std::string options = spool::asan_options_for_preloading(inherited);
  if (inherited == nullptr || options != inherited) export_value(spool::kAsanVariable, options);
  Settings wanted = settings_from_environment();
  call_probes(&Probe::prepare_environment, wanted);
  stand_by(std::move(wanted));
  call_probes(&Probe::on_load);
  if (settings().started_by_launcher) activate();
}

[[gnu::constructor]] void on_load(int /*count*/, char** arguments) {
  const int hosts_errno = errno;
  probes = kProbes;
  if (void (*next)(int) = nullptr; find_symbol(RTLD_NEXT, "_exit", next)) next_exit.store(next);
  // MemorySanitizer takes all that our code has written for uninitialized, and ends the program.
  if (__msan_init == nullptr) {
    remember_command(arguments);
    start_in_this_process();
  }
  errno = hosts_errno;
}

template <typename... Arguments>
int change_namespaces(const char* name, Arguments... arguments) {
  int (*next)(Arguments...) = nullptr;
  if (find_symbol(RTLD_NEXT, name, next))
    return call_without_our_thread([&] { return next(arguments...); });
  errno = ENOSYS;
  return -1;
}

[[gnu::destructor]] void on_unload() { note_exit(); }

}  // namespace
}  // namespace gapscope::collector

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier)
extern "C" {

// Forked workers and os._exit end here, past every destructor.
[[gnu::visibility("default")]] void _exit(int status) {
  gapscope::collector::call_probes(&gapscope::collector::Probe::before_exit);
  gapscope::collector::note_exit();
  if (auto* next = gapscope::collector::next_exit.load()) next(status);
  for (;;) syscall(SYS_exit_group, status);
}

[[gnu::visibility("default")]] int sigaction(int number, const struct sigaction* action,
                                             struct sigaction* previous) noexcept {
  return gapscope::collector::sampler::sigaction_for_host(number, action, previous);
}

[[gnu::visibility("default")]] int pthread_create(pthread_t* thread,
                                                  const pthread_attr_t* attributes,
                                                  void* (*main)(void*), void* argument) noexcept {
  return gapscope::collector::sampler::create_thread_for_host(thread, attributes, main, argument);
}

[[gnu::visibility("default")]] int unshare(int flags) noexcept {
  return gapscope::collector::change_namespaces("unshare", flags);
}

[[gnu::visibility("default")]] int setns(int file, int type) noexcept {
  return gapscope::collector::change_namespaces("setns", file, type);
}

[[gnu::visibility("default")]] const char* __asan_default_options() {
  return gapscope::spool::kAsanAllowsPreloading;
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier)
