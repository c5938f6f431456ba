// Puts native code around a function without replacing any attribute. Nothing that inspects the
// function can tell, be it a tracer, a compiler or a traceback.
#pragma once

#include <cstddef>

#include "collector/python/interpreter.h"

namespace gapscope::collector::python {

using VectorCall = Object* (*)(Object* function, Object* const* values, size_t count_and_flag,
                               Object* keyword_names);
using KeywordCall = Object* (*)(Object* self, Object* arguments, Object* keywords);

constexpr size_t positional_count(size_t count_and_flag) { return count_and_flag << 1U >> 1U; }

/// Has `ours` called in place of a function written in Python, whenever native code calls that or
/// it is called with `*arguments`. `hosts` is set once, and holds for all functions given to
/// `ours`.
bool hook_function(Object* function, VectorCall ours, VectorCall& hosts);

/// Likewise for one native function, which keeps its hash, and for all calls of it.
bool hook_native_function(Object* function, VectorCall ours, VectorCall& hosts);

/// Likewise for all calls of a native method that takes keywords, given bound to any instance.
bool hook_native_method(Object* method, KeywordCall ours, KeywordCall& hosts);

}  // namespace gapscope::collector::python
