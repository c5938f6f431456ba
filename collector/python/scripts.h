// Runs the probes' embedded Python in the host. A probe's CMakeLists.txt lists its files, each with
// the module whose import starts it; _gapscope_host.py is what they build on. All needs the GIL.
#pragma once

#include <string_view>

#include "collector/python/interpreter.h"

namespace gapscope::collector::python {

/// Whether importing this module starts a script that has not run yet.
[[nodiscard]] bool starts_scripts(std::string_view module);

/// Runs, once each, the scripts whose module is imported already or is `being_imported`.
void run_scripts(std::string_view being_imported = {});

/// Makes `functions`, which a row of nulls ends, importable by the scripts.
void add_native_module(const char* name, MethodDef* functions);

/// Warns of a feature that is off for good: now, and again in every later recording.
void warn_in_every_recording(std::string_view message);
void repeat_permanent_warnings();

}  // namespace gapscope::collector::python
