#pragma once

#include <pybind11/pybind11.h>

namespace gapscope::python {

void bind_traces(pybind11::module_& module);
void bind_jobs(pybind11::module_& module);
void bind_collector(pybind11::module_& module);

}  // namespace gapscope::python
