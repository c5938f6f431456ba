#pragma once

#include <unistd.h>

#include <atomic>
#include <string_view>
#include <vector>

#include "collector/core/own_tid.h"
#include "collector/cupti/library.h"
#include "collector/cupti/options.h"

namespace gapscope::collector::cupti {

/// Our hold on CUPTI, which serves one client at a time: what is switched on, in which order.
class Tracing {
 public:
  struct Callbacks {
    CUpti_CallbackFunc on_call;
    CUpti_BuffersCallbackRequestFunc on_request;
    CUpti_BuffersCallbackCompleteFunc on_completion;
  };

  Tracing(Library& library, const Options& options, const Callbacks& callbacks)
      : library_(&library), options_(&options), callbacks_(callbacks) {}

  /// Returns why tracing could not start, or an empty string. Makes no CUDA call. It is late if
  /// the driver has started before.
  std::string start(bool is_late);
  /// Whether this thread is inside `start`, so that a call into CUPTI from it is libcupti's own.
  [[nodiscard]] bool is_starting_here() const { return starting_tid_.load() == own_tid(); }

  /// Why something that only adds detail could not be switched on, or an empty string.
  [[nodiscard]] const std::string& refusal() const { return refusal_; }

  /// Records no new work.
  void disable();
  /// Switches everything off and has all buffers delivered, with their unfinished records.
  void stop();

  /// After `stop`, leaves CUPTI as the next client expects to find it.
  void release();

  // CUPTI that is merely switched off still slows each launch. It may be detached only as one of
  // the program's calls returns, and while no other thread calls it.

  /// From the callback at the start of a call. A graph that CUPTI has timed may go on writing to
  /// memory that detaching frees: on an H100 with CUPTI 13.0, such programs then failed.
  static void note_call(std::string_view function);
  /// For the rest of the process, and so for later recordings too.
  static void forbid_detaching() { may_detach_.store(false); }
  static bool may_detach() { return may_detach_.load(); }

  /// After `stop`. Unless `cancel_detaching` succeeds, no thread of ours may call CUPTI again.
  void detach_at_next_call();
  /// From the callback at the end of a call. Returns whether this one has detached it.
  bool detach_if_asked();
  /// False if it is too late.
  bool cancel_detaching() { return is_to_detach_.exchange(false); }

 private:
  std::string subscribe_and_enable(bool is_late);
  void restore_settings();
  CUptiResult enable(CUpti_ActivityKind kind);
  std::string enable_kinds(bool is_late);
  void enable_devices(bool is_late);
  void enable_synchronizations();
  void choose_calls(CUpti_CallbackDomain domain);
  void promise_zeroed_buffers(bool promised);

  Library* library_;
  const Options* options_;
  Callbacks callbacks_;
  std::atomic<pid_t> starting_tid_{0};
  std::atomic<bool> is_to_detach_{false};
  static inline std::atomic<bool> may_detach_{true};
  CUpti_SubscriberHandle subscriber_ = nullptr;
  std::vector<CUpti_ActivityKind> enabled_;
  std::string refusal_;
};

}  // namespace gapscope::collector::cupti
