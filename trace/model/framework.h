// What advice needs to know of the framework behind a trace.
#pragma once

#include "trace/model/trace.h"

namespace gapscope::inline trace {

enum class Framework { other, pytorch, jax, tensorflow, julia };

Framework framework_of(const Trace& trace);

/// What a call of compiled code costs the host, in eager operators on tiny tensors.
double compiled_call_cost(Framework framework, bool with_gradients);

/// Whether a native frame is a thread pool handing out work or waiting for it.
bool coordinates_threads(std::string_view library, std::string_view function);

}  // namespace gapscope::inline trace
