#include "collector/attach/python_threads.h"

#include <vector>

#include "collector/core/own_tid.h"
#include "collector/core/safe_read.h"
#include "collector/core/threads.h"
#include "collector/python/interpreter.h"

namespace gapscope::collector::attach {
namespace {

template <typename Visit>
void for_each_thread(const Visit& visit) {
  static const python::Layout* const layout = python::layout_of_this_interpreter();
  if (layout == nullptr) return;
  spool::for_each_python_thread(*layout, address_of(python::api()->runtime), safe_copy,
                                [&](int32_t tid, uintptr_t state) { visit(*layout, tid, state); });
}

/// Their modes would catch the operators by which a probe learns a framework's layout.
bool traces_operators(std::string_view file) {
  return contains_any(file, {"/torch/_dynamo/convert_frame.py", "/torch/_inductor/compile_fx",
                             "/torch/fx/experimental/", "/torch/fx/_symbolic_trace.py",
                             "/torch/jit/_trace.py", "/torch/export/", "/torch/_subclasses/",
                             "/jax/_src/interpreters/partial_eval.py", "/jax/_src/compiler.py"});
}

}  // namespace

void adopt_python_threads() {
  for_each_thread([](const python::Layout& /*layout*/, int32_t tid, uintptr_t state) {
    adopt_thread(tid, state);
  });
}

bool is_moment_to_attach() {
  const python::Api& python = *python::api();
  std::vector<std::byte> text(2 * spool::kMostPythonTextBytes);
  bool is_moment = python.is_initialized() != 0;
  for_each_thread([&](const python::Layout& layout, int32_t tid, uintptr_t state) {
    // A program may do all its work while one of its own files is being imported.
    bool is_below_users = true;
    spool::for_each_python_frame(layout, state, safe_copy, [&](const spool::FrameFields& frame) {
      const uintptr_t name = spool::copy_field(safe_copy, frame.code, layout.code_file);
      const std::string_view file(reinterpret_cast<const char*>(text.data()),
                                  spool::copy_python_string(layout, address_of(python.unicode_type),
                                                            name, safe_copy, text.data()));
      if (file.starts_with('/') && owner_of_path(file) == Owner::user) is_below_users = false;
      if (is_below_users && file.starts_with("<frozen importlib")) is_moment = false;
      if (tid == own_tid() && (file.starts_with(spool::kScriptFolder) || traces_operators(file)))
        is_moment = false;
      return is_moment;
    });
  });
  return is_moment;
}

}  // namespace gapscope::collector::attach
