// The collector's foothold in CPython, on which the frameworks' probes build. The library is loaded
// before the interpreter starts and links no Python, yet has to act once a framework is imported.
//
// So it finds the C API by name (interpreter.h) and installs an audit hook, which sees each import:
//
//   import torch._C   the torch probe's `on_import` notes that its library is being loaded
//   the next import   it calls `start_probes`: the recording starts, and each probe attaches
//   import torch.nn   the scripts with this trigger run, once (scripts.h)
//
// The probe itself records garbage collections, and reads frames without the GIL (frames.h).
#pragma once

#include "collector/core/probe.h"

namespace gapscope::collector::python {

extern const Probe kProbe;

[[nodiscard]] bool is_present();

/// Installs the audit hook, once. It may be called before the interpreter has started.
void watch_imports();

/// In place of that hook, which can never be removed and slows every id(): only notices the
/// interpreter's end. Needs the GIL, and may let other threads run.
void watch_for_exit();

/// Activates a recording that stands by, attaches every probe, and runs the scripts that are due.
/// Needs the GIL.
void start_probes();

/// Has `action` run between two bytecodes, unless the interpreter is ending. Needs no GIL.
void call_on_main_thread(int (*action)(void*));

}  // namespace gapscope::collector::python
