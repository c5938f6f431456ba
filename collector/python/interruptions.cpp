#include "collector/python/interruptions.h"
#include "collector/core/own_tid.h"

#include <unistd.h>

#include <utility>

namespace gapscope::collector::python {
namespace {

struct Error {
  Object* type = nullptr;
  Object* value = nullptr;
  Object* traceback = nullptr;
};

Error kept;

/// Python runs signal handlers on no other.
bool on_main_thread() { return own_tid() == getpid(); }

bool passes_through_handler(Object* traceback) {
  const Api& python = *api();
  Object* signals =
      python.dict_get_item_string(python.import_get_module_dict(), "_gapscope_signals");
  if (traceback == nullptr || signals == nullptr) return false;
  Object* answer = python.object_call_method(signals, "passes_through_handler", "O", traceback);
  const bool passes = answer != nullptr && python.long_as_long(answer) == 1;
  python.dec_ref(answer);
  python.err_clear();
  return passes;
}

}  // namespace

bool keep_if_interruption() {
  const Api& python = *api();
  const bool is_exit = python.err_exception_matches(*python.exc_exception) == 0;
  Error error;
  python.err_fetch(&error.type, &error.value, &error.traceback);
  if (error.type != nullptr && kept.type == nullptr && on_main_thread() &&
      (is_exit || passes_through_handler(error.traceback))) {
    kept = error;
    return true;
  }
  python.err_restore(error.type, error.value, error.traceback);
  return false;
}

bool was_interrupted() { return kept.type != nullptr; }

Object* unless_interrupted(Object* result) {
  if (!was_interrupted() || !on_main_thread()) return result;
  const Error error = std::exchange(kept, {});
  api()->dec_ref(result);
  api()->err_restore(error.type, error.value, error.traceback);
  return nullptr;
}

void raise_interruption_soon() {
  const auto raise = [](void* /*unused*/) {
    Object* none = unless_interrupted(new_none());
    api()->dec_ref(none);
    return none != nullptr ? 0 : -1;
  };
  if (was_interrupted()) api()->add_pending_call(raise, nullptr);
}

}  // namespace gapscope::collector::python
