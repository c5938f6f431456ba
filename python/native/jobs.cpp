#include <pybind11/functional.h>
#include <pybind11/stl.h>

#include "analyzers/analyze.h"
#include "analyzers/job/job.h"
#include "analyzers/job/read_job.h"
#include "analyzers/job/summary_bytes.h"
#include "base/error.h"
#include "formats/job_files.h"
#include "formats/load.h"
#include "python/native/bindings.h"
#include "trace/spool/job_place.h"

namespace gapscope::python {
namespace {

namespace fs = std::filesystem;
namespace py = pybind11;

std::vector<py::bytes> job_files(const std::vector<std::string>& paths) {
  const formats::JobFiles job({paths.begin(), paths.end()});
  std::vector<py::bytes> files;
  for (const fs::path& file : job.all()) files.emplace_back(file.string());
  return files;
}

py::bytes summary_of_file(const std::string& path) {
  std::string bytes;
  {
    const py::gil_scoped_release others_may_run;
    bytes = analyzers::to_bytes(analyzers::summarize(formats::load_trace(path)));
  }
  return bytes;
}

/// `fetch` gives a file's summary as bytes, or as text why there is none.
analyzers::Report merge_summaries(const std::vector<std::string>& paths,
                                  const py::function& fetch) {
  analyzers::JobMerge job;
  std::vector<std::string> warnings =
      formats::JobFiles({paths.begin(), paths.end()}).add_each([&](const fs::path& file) {
        const py::object summary = fetch(py::bytes(file.string()));
        if (py::isinstance<py::str>(summary)) throw InputError(summary.cast<std::string>());
        job.add(analyzers::summary_from_bytes(summary.cast<std::string_view>()), file);
      });
  const py::gil_scoped_release others_may_run;
  return std::move(job).finish(std::move(warnings));
}

analyzers::Report report_on_threads(const std::vector<std::string>& paths) {
  return analyzers::report_on_job({paths.begin(), paths.end()}, [](const fs::path& file) {
    return analyzers::summarize(formats::load_trace(file));
  });
}

py::bytes output_path(const std::string& name, bool is_default) {
  const spool::JobPlace place = spool::job_place(std::getenv);
  return spool::output_path(is_default ? spool::default_pattern(name, place) : name, place);
}

}  // namespace

void bind_jobs(py::module_& module) {
  module.def("job_files", job_files);
  module.def("summarize", summary_of_file);
  module.def("merge_summaries", merge_summaries);
  module.def("report_on_job", report_on_threads, py::call_guard<py::gil_scoped_release>());
  module.def("output_path", output_path);
}

}  // namespace gapscope::python
