// The threads of a program that began without us, as its interpreter lists them.
#pragma once

namespace gapscope::collector::attach {

/// Has those sampled that have no slot yet. For the monitor.
void adopt_python_threads();

/// False while a library is half imported, or the main thread is in a compiler or in code of ours.
/// Needs the GIL.
bool is_moment_to_attach();

}  // namespace gapscope::collector::attach
