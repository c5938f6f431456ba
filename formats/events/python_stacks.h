// Gives events the Python stack that they ran under.
#pragma once

#include <string_view>

#include "formats/events/builder.h"

namespace gapscope::formats {

/// Reads "inner.py(3): f;outer.py(9): <module>", as 2021's operators carry it.
StackId parse_call_stack(TraceBuilder& builder, std::string_view text);

/// "model.py:12", where a traced call was made, packed for the `correlation` of its event.
int64_t pack_call_site(TraceBuilder& builder, std::string_view text);

/// Each `call` event gets its own stack node, and loses its packed call site. Any other host event
/// without a stack gets that of the innermost event around it that has one.
void attach_python_stacks(TraceBuilder& builder);

}  // namespace gapscope::formats
