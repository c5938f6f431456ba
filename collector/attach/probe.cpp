#include "collector/attach/probe.h"

#include <sys/stat.h>

#include "collector/attach/python_threads.h"
#include "collector/core/loader_lock.h"
#include "collector/core/monitor.h"
#include "collector/core/session.h"
#include "collector/core/threads.h"
#include "collector/cupti/probe.h"
#include "collector/python/probe.h"
#include "collector/torch/compiled_code.h"
#include "trace/spool/attaching.h"

namespace gapscope::collector::attach {
namespace {

constexpr int64_t kLookNs = 25 * kMillisecondNs;
constexpr int64_t kAdoptionNs = 200 * kMillisecondNs;
/// A main thread that stays away from Python for longer no longer holds up the spool's end.
constexpr int64_t kLongestStopNs = 300 * kMillisecondNs;

/// Whether the probes are in place for `attach`. Guarded by the GIL.
bool is_attached = false;

/// Adopted threads keep their slots from one recording to the next.
bool has_adopted = false;

// The monitor's, for one spool.
int64_t look_due_ns = 0;
int64_t adoption_due_ns = 0;
int64_t stop_asked_ns = 0;

/// The count of loaded libraries at which the probes last looked for their frameworks.
std::atomic<uint64_t> probed_loads{0};
std::atomic<bool> is_probing_asked{false};

void reset() { look_due_ns = adoption_due_ns = stop_asked_ns = 0; }

/// Probes list the libraries with the GIL, for which a thread that has their list may be waiting.
bool may_start_probes() {
  constexpr int64_t kLongestListingNs = 20 * kMillisecondNs;
  return is_moment_to_attach() && can_list_libraries(kLongestListingNs);
}

int start_new_probes(void* /*unused*/) {
  if (is_attached && is_recording() && settings().attach && may_start_probes()) {
    probed_loads.store(library_loads.load());
    const torch::DynamoSuspended suspended;
    python::start_probes();
  }
  is_probing_asked.store(false);
  return 0;
}

int stop_if_left(void* /*unused*/) {
  if (!is_attached || !settings().attach) return 0;
  if (is_recording() && spool::is_attach_waiting(settings().spool_folder.c_str())) return 0;
  is_attached = false;
  const torch::DynamoSuspended suspended;
  end_recording();
  return 0;
}

void on_tick(Stream& /*stream*/) {
  if (has_adopted) release_adopted_threads();
  const int64_t now_ns = spool::now_ns();
  if (!settings().attach || now_ns < look_due_ns) return;
  look_due_ns = now_ns + kLookNs;
  if (stop_asked_ns != 0) {
    if (now_ns - stop_asked_ns >= kLongestStopNs) close_spool();
  } else if (!spool::is_attach_waiting(settings().spool_folder.c_str())) {
    stop_asked_ns = now_ns;
    python::call_on_main_thread(stop_if_left);
  } else if (now_ns >= adoption_due_ns) {
    adoption_due_ns = now_ns + kAdoptionNs;
    has_adopted = true;
    adopt_python_threads();
    if (probed_loads.load() != library_loads.load() && !is_probing_asked.exchange(true))
      python::call_on_main_thread(start_new_probes);
  }
}

/// The recorder may close the spool first.
void stop_soon() {
  if (settings().attach && stop_asked_ns == 0) python::call_on_main_thread(stop_if_left);
}

std::string_view answer_to(const Settings& wanted) {
  if (!wanted.attach || wanted.attach->version != GAPSCOPE_VERSION)
    return "it has loaded another release of gapscope";
  stop_if_left(nullptr);
  if (is_recording() && settings().spool_folder == wanted.spool_folder)
    return spool::kAnswerStarted;  // it was forked from one that is recorded
  if (is_recording() || is_standing_by()) return "it is being recorded already";
  python::watch_for_exit();
  return may_start_probes() ? spool::kAnswerStarted : spool::kAnswerLater;
}

void attach(const std::string& inbox) {
  // The call may come long after `attach` has left, when the folder's name is anyone's.
  struct stat status {};
  if (lstat(inbox.c_str(), &status) != 0 || status.st_uid != geteuid()) return;
  const std::string request =
      spool::take_message(AT_FDCWD, inbox + "/" + spool::request_name(getpid()));
  if (request.empty() || !spool::is_attach_waiting(inbox.c_str())) return;
  const auto answer = [&](std::string_view text) {
    const std::string path = inbox + "/" + spool::answer_name(getpid());
    unlink(path.c_str());
    return symlink(std::string(text).c_str(), path.c_str()) == 0;
  };
  Settings wanted = settings_for_attach(inbox, request);
  const std::string_view decision = answer_to(wanted);
  if (!answer(decision) || decision != spool::kAnswerStarted || is_recording()) return;
  const torch::DynamoSuspended suspended;
  void* released = nullptr;
  const bool records_gpu = wanted.attach && wanted.attach->records_gpu;
  const std::string problem = start_recording(std::move(wanted), [&] {
    is_attached = true;
    python::start_probes();
    // The scripts have let other threads run, and the libraries are about to be listed again.
    released = python::api()->eval_save_thread();
    cupti::start_late(records_gpu);
  });
  if (released != nullptr) python::api()->eval_restore_thread(released);
  probed_loads.store(library_loads.load());
  if (!problem.empty()) answer(problem);
}

}  // namespace

constinit const Probe kProbe{.reset = reset, .on_tick = on_tick, .stop = stop_soon};

}  // namespace gapscope::collector::attach

extern "C" [[gnu::visibility("default")]] void gapscope_attach(const char* inbox) {
  try {
    if (gapscope::collector::python::is_present()) gapscope::collector::attach::attach(inbox);
  } catch (const std::bad_alloc&) {
    gapscope::collector::warn("memory ran out while attaching");
  }
}
