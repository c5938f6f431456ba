#include <dlfcn.h>

#include <string>

#include "base/error.h"
#include "python/native/bindings.h"
#include "trace/spool/collector_api.h"

namespace gapscope::python {
namespace {

/// Null until the collector is in the process, by LD_PRELOAD or by `start`.
const CollectorApi* collector = nullptr;

bool is_recording() { return collector != nullptr && collector->wants_marks(); }

uint64_t begin_range(const pybind11::str& name) {
  // Odd numbers, which PyTorch's tokens are not, and above those of the collector's own events.
  static uint64_t last_token = 255;
  if (!is_recording()) return 0;
  const auto bytes = name.attr("encode")("utf-8", "replace").cast<std::string>();
  collector->begin_range(bytes.data(), bytes.size(), last_token += 2);
  return last_token;
}

void start(const std::string& library, const std::string& output, bool full) {
  if (collector == nullptr) {
    void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle == nullptr) throw InputError(std::string(dlerror()) + "; install gapscope again");
    collector = static_cast<const CollectorApi*>(dlsym(handle, kCollectorApiSymbol));
  }
  if (const char* problem = collector->start(output.c_str(), full)) throw InputError(problem);
}

}  // namespace

void bind_collector(pybind11::module_& module) {
  collector = static_cast<const CollectorApi*>(dlsym(RTLD_DEFAULT, kCollectorApiSymbol));
  module.def("is_recording", is_recording);
  module.def("mark_step", [] {
    if (is_recording()) collector->mark_step();
  });
  module.def("begin_range", begin_range);
  module.def("end_range", [](uint64_t token) { collector->end_range(token); });
  module.def("set_paused", [](bool paused, bool is_block) {
    if (is_recording()) collector->set_paused(paused, is_block);
  });
  module.def("start", start);
  module.def("stop", [] { collector->stop(); });
}

}  // namespace gapscope::python
