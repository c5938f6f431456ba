#include <pybind11/pybind11.h>

#include "base/error.h"
#include "python/native/bindings.h"

PYBIND11_MODULE(_native, module) {
  module.attr("version") = GAPSCOPE_VERSION;
  pybind11::register_exception<gapscope::InputError>(module, "InputError", PyExc_ValueError);
  gapscope::python::bind_traces(module);
  gapscope::python::bind_jobs(module);
  gapscope::python::bind_collector(module);
}
