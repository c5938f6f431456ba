// What runs when the library is loaded, and the libc functions that it stands in front of.

#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "collector/core/injection.h"
#include "collector/core/recorder_launch.h"
#include "collector/core/session.h"
#include "collector/core/symbols.h"
#include "collector/cupti/probe.h"
#include "collector/julia/probe.h"
#include "collector/python/hooks.h"
#include "collector/sampler/cpu_timer.h"
#include "collector/sampler/new_threads.h"
#include "collector/torch/compiled_code.h"
#include "collector/torch/probe.h"

namespace gapscope::collector {
namespace {

/// A preloaded library is in the global scope; one that the Python package opened is not.
bool was_preloaded() {
  void* program = dlopen(nullptr, RTLD_LAZY);
  void* entry = nullptr;
  return program != nullptr && find_symbol(program, "gapscope_collector_api", entry);
}

/// The libraries that the program was linked with have been initialized before a preloaded one.
void attach_native_frameworks() {
  julia::attach();
  if (!torch::is_loaded()) return;
  activate();
  if (is_recording()) torch::attach();
}

[[gnu::constructor]] void on_load() {
  locate_installation();
  if (!was_preloaded() || torch::is_compilers_helper()) return;
  Settings wanted = settings_from_environment();
  claim_injection_variables(wanted);
  stand_by(std::move(wanted));
  python::watch_imports();
  if (!python::is_present()) attach_native_frameworks();
  if (settings().started_by_launcher) activate();
}

[[gnu::destructor]] void on_unload() { note_exit(); }

}  // namespace
}  // namespace gapscope::collector

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier)
extern "C" {

// Forked workers and os._exit end here, past every destructor.
[[gnu::visibility("default")]] void _exit(int status) {
  gapscope::collector::cupti::flush_before_exit();
  gapscope::collector::note_exit();
  for (;;) syscall(SYS_exit_group, status);
}

[[gnu::visibility("default")]] int sigaction(int number, const struct sigaction* action,
                                             struct sigaction* previous) noexcept {
  return gapscope::collector::sigaction_for_host(number, action, previous);
}

[[gnu::visibility("default")]] int pthread_create(pthread_t* thread,
                                                  const pthread_attr_t* attributes,
                                                  void* (*main)(void*), void* argument) noexcept {
  return gapscope::collector::create_thread_for_host(thread, attributes, main, argument);
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier)
