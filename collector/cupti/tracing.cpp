#include "collector/cupti/tracing.h"

#include <utility>

#include "collector/core/own_tid.h"
#include "collector/cupti/call_names.h"

namespace gapscope::collector::cupti {
namespace {

/// Above the number of any runtime or driver function.
constexpr CUpti_CallbackId kFunctionIdLimit = 2048;

std::string failure(const char* function, CUptiResult result) {
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
    return "another profiler is using CUPTI (error 39)";
  }
  std::string text = std::string(function) + " failed with error " + std::to_string(result);
  if (result == CUPTI_ERROR_NOT_INITIALIZED || result == CUPTI_ERROR_UNKNOWN) {
    text += " (if libcupti is newer than the driver, set GAPSCOPE_CUPTI to an older one)";
  }
  return text;
}

}  // namespace

std::string Tracing::start(bool is_late) {
  starting_tid_.store(own_tid());
  std::string problem = subscribe_and_enable(is_late);
  starting_tid_.store(0);
  return problem;
}

std::string Tracing::subscribe_and_enable(bool is_late) {
  library_->get_version(&library_->version);
  if (library_->version < kVersion12_0 || library_->version >= kVersion14_0) {
    return library_->path + " is not from CUDA 12 or 13";
  }
  CUptiResult result = library_->subscribe(&subscriber_, callbacks_.on_call, nullptr);
  if (result != CUPTI_SUCCESS) return failure("cuptiSubscribe", result);
  // The oldest releases lack the domain, and refuse.
  library_->enable_callback(1, subscriber_, CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR);

  std::string problem;
  result = library_->set_thread_id_type(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
  if (result != CUPTI_SUCCESS) problem = failure("cuptiSetThreadIdType", result);
  if (problem.empty()) {
    promise_zeroed_buffers(true);
    result = library_->register_callbacks(callbacks_.on_request, callbacks_.on_completion);
    problem = result == CUPTI_SUCCESS ? enable_kinds(is_late)
                                      : failure("cuptiActivityRegisterCallbacks", result);
  }
  if (!problem.empty()) {
    // No flush: we may be inside cuInit.
    disable();
    release();
    return problem;
  }
  // Last, because enabling a kind resets its filters.
  choose_calls(CUPTI_CB_DOMAIN_RUNTIME_API);
  choose_calls(CUPTI_CB_DOMAIN_DRIVER_API);
  return "";
}

CUptiResult Tracing::enable(CUpti_ActivityKind kind) {
  const CUptiResult result = library_->enable(kind);
  if (result == CUPTI_SUCCESS) {
    enabled_.push_back(kind);
  } else if (kind != CUPTI_ACTIVITY_KIND_CUDA_EVENT || library_->version >= kVersion12_9) {
    // Older releases may refuse events by themselves, and send them with the synchronizations.
    refusal_ = failure("cuptiActivityEnable", result) + " for kind " + std::to_string(kind);
  }
  return result;
}

std::string Tracing::enable_kinds(bool is_late) {
  // Never CUPTI_ACTIVITY_KIND_KERNEL, which would run the kernels one at a time.
  for (const CUpti_ActivityKind kind :
       {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
        CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_MEMSET, CUPTI_ACTIVITY_KIND_RUNTIME,
        CUPTI_ACTIVITY_KIND_DRIVER}) {
    if (const CUptiResult result = enable(kind); result != CUPTI_SUCCESS) {
      return failure("cuptiActivityEnable", result);
    }
  }
  // The rest only add detail, so they may fail.
  enable(CUPTI_ACTIVITY_KIND_OVERHEAD);
  enable_devices(is_late);
  if (options_->whole_graphs) enable(CUPTI_ACTIVITY_KIND_GRAPH_TRACE);
  if (!options_->no_syncs) enable_synchronizations();
  return "";
}

// By itself, CUPTI describes the devices only while the driver starts.
void Tracing::enable_devices(bool is_late) {
  if (is_late && library_->enable_and_dump != nullptr &&
      library_->enable_and_dump(CUPTI_ACTIVITY_KIND_DEVICE) == CUPTI_SUCCESS) {
    enabled_.push_back(CUPTI_ACTIVITY_KIND_DEVICE);
  } else {
    enable(CUPTI_ACTIVITY_KIND_DEVICE);
  }
}

// From 12.8, CUPTI times each event on the device, which slows the program. 13.0 can switch that
// off, and 12.9 can leave the events out.
void Tracing::enable_synchronizations() {
  const bool times_events =
      library_->version >= kVersion12_8 && (library_->enable_event_timestamps == nullptr ||
                                            library_->enable_event_timestamps(0) != CUPTI_SUCCESS);
  const bool wants_events = !times_events || options_->all_syncs;
  const bool wants_syncs = wants_events || library_->version >= kVersion12_9;
  if (wants_syncs) enable(CUPTI_ACTIVITY_KIND_SYNCHRONIZATION);
  if (wants_events) {
    enable(CUPTI_ACTIVITY_KIND_CUDA_EVENT);
    return;
  }
  if (!refusal_.empty()) refusal_ += "; ";
  refusal_ +=
      wants_syncs ? "what a wait for an event waits for" : "what a synchronization waits for";
  refusal_ +=
      " is inferred from times, since this CUPTI slows the program to record it "
      "(GAPSCOPE_CUDA=all-syncs does so anyway)";
}

void Tracing::choose_calls(CUpti_CallbackDomain domain) {
  const auto filter = domain == CUPTI_CB_DOMAIN_RUNTIME_API ? library_->enable_runtime_call
                                                            : library_->enable_driver_call;
  for (CUpti_CallbackId id = 1; id < kFunctionIdLimit; ++id) {
    const char* name = nullptr;
    if (library_->get_callback_name(domain, id, &name) != CUPTI_SUCCESS || name == nullptr)
      continue;
    if (filter != nullptr && !options_->all_calls && is_noise(name)) filter(id, 0);
    if ((!options_->no_lines || options_->window) &&
        (deserves_line(name) || prepares_graph(name))) {
      library_->enable_callback(1, subscriber_, domain, id);
    }
  }
}

void Tracing::promise_zeroed_buffers(bool promised) {
  uint8_t value = promised ? 1 : 0;
  size_t bytes = sizeof(value);
  library_->set_attribute(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, &bytes, &value);
}

void Tracing::disable() {
  for (const CUpti_ActivityKind kind : std::exchange(enabled_, {})) library_->disable(kind);
}

// No cuptiFinalize here, where it would race with the program's threads.
void Tracing::stop() {
  disable();
  library_->flush_all(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
}

void Tracing::restore_settings() {
  promise_zeroed_buffers(false);
  library_->set_thread_id_type(CUPTI_ACTIVITY_THREAD_ID_TYPE_DEFAULT);
}

void Tracing::release() {
  restore_settings();
  library_->unsubscribe(subscriber_);
}

void Tracing::note_call(std::string_view function) {
  if (may_detach() && prepares_graph(function)) forbid_detaching();
}

void Tracing::detach_at_next_call() {
  restore_settings();
  is_to_detach_.store(true);
}

bool Tracing::detach_if_asked() {
  if (!is_to_detach_.load(std::memory_order_relaxed) || !is_to_detach_.exchange(false))
    return false;
  library_->unsubscribe(subscriber_);
  if (may_detach()) library_->finalize();
  return true;
}

}  // namespace gapscope::collector::cupti
