// Lets the scripts look at the running program now and then. The hooks decide when, since entering
// Python at every call would show in a step's time.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>

#include "collector/core/threads.h"
#include "collector/python/interpreter.h"

namespace gapscope::collector::torch {

/// Adds the module that _gapscope_looks.pyi describes. Needs the GIL, as does all but the last.
void add_looks_module();

/// Null while this thread compiles, or nothing is being recorded.
Thread* recording_thread();

/// For a new recording, which has none of what was found so far.
void start_looks_anew();

/// Counts an outermost call of a module, and says whether the settings are to be read in it.
bool is_pass_to_look_at();
/// Also if it is not due, for a model that is new.
void look_before_pass(const python::Object* model, bool is_due);
void look_at_pass();
/// With the arguments of the engine's call, after it.
void look_at_backward(python::Object* arguments);
void look_at_step(python::Object* optimizer);

/// Before a module is called. `values` begin with it, and end with those of the keywords.
void look_at_call(std::span<python::Object* const> values, python::Object* keyword_names,
                  int64_t now_ns);
/// Before an attribute of a module is set.
void look_at_attribute(python::Object* module, python::Object* name, python::Object* value);

/// A program without modules is looked at when a thread has run this many operators.
inline std::atomic<int64_t> operators_at_next_look{INT64_MAX};
void look_after_operator(int64_t operators);

}  // namespace gapscope::collector::torch
