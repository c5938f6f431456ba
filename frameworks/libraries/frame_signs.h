// What a Python frame suggests about the part of a program that is running. Analysis goes by what
// the program does first; these only sharpen that, so a library that is not listed still works.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "trace/model/trace.h"

namespace gapscope::frameworks {

enum class Sign : uint8_t {
  writes_state,      // serializes something: torch.save, pickle.dump
  named_saving,      // save_checkpoint
  named_evaluation,  // evaluate
  named_rollout,     // collect_rollouts
  named_loading,     // get_batch
  environment,       // steps a simulator
  forward,           // calls a model
  backward,
  generates,          // text
  draws_samples,      // from a posterior
  serves,             // runs a server's main loop
  accepts,            // a connection
  receives,           // from a socket or a queue
  event_loop,         // asyncio waits for something to do
  native_event_loop,  // likewise if nothing runs beneath it, as with uvloop
  starts_worker,      // what lies outside it is its parent's, or the same for all threads
};

class SignSet {
 public:
  [[nodiscard]] bool has(Sign sign) const { return (bits_ & bit_of(sign)) != 0; }
  void set(Sign sign, bool holds) { bits_ |= holds ? bit_of(sign) : 0; }
  SignSet& operator|=(SignSet other) {
    bits_ |= other.bits_;
    return *this;
  }

 private:
  static uint32_t bit_of(Sign sign) { return 1U << static_cast<uint32_t>(sign); }

  uint32_t bits_ = 0;
};

SignSet signs_of(const Trace& trace, const Frame& frame);

bool is_comprehension(std::string_view function);

/// Whether a function only passes a call on, as a decorator's wrapper does.
bool is_plumbing(std::string_view file, std::string_view function);

/// Whether a file is of the machinery of a data loader, outside which lies the loop that it feeds.
bool is_loader_code(std::string_view file);

/// Whether a stack is in a loader's fetching and collating of one batch.
bool makes_batch(const Trace& trace, StackId stack);

/// Whether a blocked sample waits for Python's global interpreter lock.
bool awaits_gil(const Trace& trace, const Sample& sample);

struct ModuleName {
  std::string_view path;  // the model's class, then each name after a dot
  std::string_view type;
  /// Another profiler names only the module itself, and not those around it.
  bool is_relative = false;
};

/// Nothing unless the label is that of a module's call.
std::optional<ModuleName> module_of(const Trace& trace, LabelId label);

}  // namespace gapscope::frameworks
