// The native part of the torch.compile probe. _gapscope_dynamo.py is the rest.
#pragma once

#include "collector/python/interpreter.h"

namespace gapscope::collector::torch {

/// How many compiles this thread is inside. The operators of a compile run on fake tensors, by the
/// thousand, and are not the program's: they are neither recorded nor counted.
[[gnu::tls_model("initial-exec")]] inline thread_local int compile_depth = 0;

/// Adds the module that _gapscope_compiled.pyi describes. Needs the GIL.
void add_compiled_code_module();

/// While it lives, Dynamo leaves this thread's Python alone, even inside a compiled function.
/// Needs the GIL.
class DynamoSuspended {
 public:
  DynamoSuspended();
  DynamoSuspended(const DynamoSuspended&) = delete;
  DynamoSuspended& operator=(const DynamoSuspended&) = delete;
  ~DynamoSuspended();

 private:
  python::Object* callback_;
};

/// Whether this process was started by a compiler to do part of its work.
[[nodiscard]] bool is_compile_worker();

}  // namespace gapscope::collector::torch
