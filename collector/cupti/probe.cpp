#include "collector/cupti/probe.h"

#include "collector/core/own_tid.h"
#include "collector/core/session.h"
#include "collector/core/threads.h"
#include "collector/cupti/call_sites.h"
#include "collector/cupti/flusher.h"
#include "collector/cupti/injection.h"
#include "collector/cupti/loaded_files.h"
#include "collector/cupti/scripts.inc"
#include "collector/python/probe.h"
#include "trace/spool/host.h"
#include "trace/spool/job_place.h"

namespace gapscope::collector::cupti {
namespace {

struct State {
  explicit State(const Tracing::Callbacks& callbacks) : tracing(library, options, callbacks) {}

  Options options = options_from_environment();
  Library library{};
  Tracing tracing;
  std::optional<Flusher> flusher;
};

// Never freed: CUPTI calls back after static destructors have run.
State* state = nullptr;

/// The process in which the driver announced itself. CUPTI hangs in its forked children.
std::atomic<pid_t> owner_pid{0};
std::atomic<bool> tracing{false};
std::atomic<bool> wanted_by_another{false};

constexpr uint32_t kSetUp = 1;
FutexFlags progress;
/// While it is set, calls into CUPTI from this thread are libcupti's own.
std::atomic<pid_t> setting_up_tid{0};

void on_call(void* /*user_data*/, CUpti_CallbackDomain domain, CUpti_CallbackId function,
             const void* data) {
  if (domain == CUPTI_CB_DOMAIN_STATE && function == CUPTI_CBID_STATE_FATAL_ERROR) {
    const auto& error = static_cast<const CUpti_StateData*>(data)->notification;
    return state->flusher->note_fatal_error(error.result, error.message);
  }
  if (domain != CUPTI_CB_DOMAIN_RUNTIME_API && domain != CUPTI_CB_DOMAIN_DRIVER_API) return;
  const auto& call = *static_cast<const CUpti_CallbackData*>(data);
  if (call.callbackSite == CUPTI_API_EXIT) {
    if (state->tracing.detach_if_asked()) state->flusher->note_detached();
    return;
  }
  if (call.functionName != nullptr) Tracing::note_call(call.functionName);
  if (tracing.load(std::memory_order_relaxed) && !state->options.no_lines)
    record_call_site(function, call.correlationId);
}

// In a forked child, the pool's lock may be held by a thread that no longer exists.
void on_request(uint8_t** buffer, size_t* bytes, size_t* most_records) {
  *buffer = getpid() == owner_pid.load() && state->flusher
                ? state->flusher->lend_buffer()
                : static_cast<uint8_t*>(std::calloc(1, BufferPool::kBufferBytes));
  *bytes = *buffer != nullptr ? BufferPool::kBufferBytes : 0;
  *most_records = 0;
}

void on_completion(CUcontext /*context*/, uint32_t /*stream*/, uint8_t* buffer, size_t /*bytes*/,
                   size_t valid_bytes) {
  if (getpid() == owner_pid.load() && state->flusher) {
    state->flusher->take_buffer(buffer, valid_bytes);
  }
}

void stop(Ending ending) {
  if (getpid() != owner_pid.load() || !tracing.load() || !state->flusher) return;
  state->flusher->stop(ending);
  tracing.store(false);
}

/// If the program has made no CUDA call since the recording ended, and CUPTI is wanted again.
void give_up_detaching() {
  if (state != nullptr && !tracing.load() && state->tracing.cancel_detaching())
    state->tracing.release();
}

/// Delivers what CUPTI still holds, within a bounded time. Async-signal-safe.
void flush_before_exit() {
  stop(Ending::exit);
  if (state != nullptr) state->tracing.cancel_detaching();
}

/// Returns why libcupti must not or cannot be used, or an empty string.
std::string prepare() {
  if (state->options.off) return "GAPSCOPE_CUDA is off";
  if (wanted_by_another.load()) return "the program's own profiler is using CUPTI";
  // CUPTI 13.2 crashes on any call when there is no driver.
  if (loaded_file("libcuda.so").empty()) return "no CUDA driver is loaded";
  return load_library(state->library);
}

Extent extent_of_recording() {
  const Options& options = state->options;
  // Only a Python program's steps are known without the GPU's events.
  if (options.whole || settings().full || settings().attach || !python::is_present())
    return Extent::whole;
  if (options.window) return Extent::window;
  return options.no_lines || spool::job_place(environment_value).has_peers ? Extent::whole
                                                                           : Extent::first_steps;
}

std::string start_tracing() {
  Flusher& flusher = state->flusher.emplace(state->library, state->options, state->tracing);
  Extent extent = extent_of_recording();
  const bool with_window = extent == Extent::window;
  if (std::string problem = with_window ? "" : state->tracing.start(settings().attach.has_value());
      !problem.empty())
    return problem;
  if (!with_window && !is_detaching_tried(state->library)) extent = Extent::whole;
  if (!flusher.start(extent, flush_before_exit)) {
    if (!with_window) {
      state->tracing.stop();
      state->tracing.release();
    }
    return "no thread could be started";
  }
  tracing.store(true);
  pthread_atfork(nullptr, nullptr, [] {
    tracing.store(false);
    state->tracing.cancel_detaching();
  });
  // Last, so that it runs before any handler with which CUPTI tears itself down.
  std::atexit(flush_before_exit);
  return "";
}

void set_up() {
  state = new State({on_call, on_request, on_completion});
  // Before recording starts, so that libcupti is in the first list of loaded libraries.
  std::string problem = prepare();
  if (!activate_for_injection()) return;
  if (!state->options.unknown_word.empty()) {
    warn("GAPSCOPE_CUDA has an unknown word, which was ignored: " + state->options.unknown_word);
  }
  if (problem.empty()) problem = start_tracing();
  if (problem.empty()) return;
  warn(kOnlyTheHost + problem);
  if (Thread* thread = this_thread()) {
    thread->events.append(spool::CudaStatusRecord{
        .time_ns = spool::now_ns(), .state = spool::CudaStatusRecord::State::unavailable});
  }
}

void on_driver_start() {
  pid_t nobody = 0;
  if (!(is_recording() || is_standing_by()) ||
      !owner_pid.compare_exchange_strong(nobody, getpid())) {
    return;
  }
  setting_up_tid.store(own_tid());
  set_up();
  setting_up_tid.store(0);
  progress.raise(kSetUp);
}

void end_with_main_thread() {
  if (getpid() != owner_pid.load() || !tracing.load()) return;
  warn("GPU work was not recorded after the main thread had ended");
  stop(Ending::exit);
}

/// Also says so if a recording that the program began itself has missed the GPU.
void end_with_recording() {
  if (getpid() == owner_pid.load() && tracing.load()) {
    stop(settings().attach ? Ending::plain_running : Ending::exit);
  } else if (!settings().attach && !loaded_file("libcuda.so").empty()) {
    warn("gapscope.record() does not record GPU work; start the program with `gapscope run`");
  }
}

/// The kernel's flag PF_FORKNOEXEC.
bool is_a_fork() {
  constexpr size_t kFlagsField = 6;
  std::array<char, 1024> buffer{};
  const std::string_view fields =
      spool::stat_fields(spool::read_small_file("/proc/self/stat", buffer));
  return (spool::integer_or(spool::word_at(fields, kFlagsField), ~0U) & 0x40U) != 0;
}

void claim_variable(Settings& settings) {
  claim_injection_variable("CUDA_INJECTION64_PATH", "GPU work", settings);
}

}  // namespace

void yield() {
  if (setting_up_tid.load() == own_tid() || (tracing.load() && state->tracing.is_starting_here()))
    return;
  wanted_by_another.store(true);
  if (owner_pid.load() != getpid()) return;
  progress.wait_for_any(kSetUp, spool::now_ns() + 2 * kSecondNs);
  stop(Ending::other_profiler);
  give_up_detaching();
}

void start_late(bool is_wanted) {
  if (loaded_file("libcuda.so").empty() || is_a_fork() || tracing.load()) return;
  if (!is_wanted)
    return warn("GPU work was not recorded, only the host; `attach --gpu` records it");
  give_up_detaching();
  owner_pid.store(0);
  on_driver_start();
}

constinit const Probe kProbe{
    .prepare_environment = claim_variable,
    .scripts = kScripts,
    .flush = end_with_recording,
    .yield_gpu = yield,
    .on_main_thread_exit = end_with_main_thread,
    .before_exit = flush_before_exit,
};

}  // namespace gapscope::collector::cupti

/// Called by the driver inside cuInit, where a CUDA call could deadlock. 1 lets it carry on.
extern "C" [[gnu::visibility("default")]] int InitializeInjection() {
  try {
    gapscope::collector::cupti::on_driver_start();
  } catch (const std::bad_alloc&) {
    gapscope::collector::warn("GPU work was not recorded, only the host: memory ran out");
  }
  return 1;
}
