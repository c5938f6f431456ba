// gapscope._native, the C++ half of the Python package: it loads and analyses traces, merges the
// summaries of a job, and calls the collector. Results cross as rendered text or JSON, and events
// as whole NumPy columns, so a new field of the report needs no binding.
#pragma once

#include <pybind11/pybind11.h>

namespace gapscope::python {

void bind_traces(pybind11::module_& module);
void bind_jobs(pybind11::module_& module);
void bind_collector(pybind11::module_& module);

}  // namespace gapscope::python
