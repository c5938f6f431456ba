#include "analyzers/job/job.h"
#include "analyzers/job/read_job.h"
#include "analyzers/job/summary_bytes.h"
#include "base/error.h"
#include "formats/job_files.h"
#include "formats/load.h"
#include "python/native/call.h"
#include "trace/spool/job_place.h"

namespace gapscope::python {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> paths_of(const Call& call) { return {call.texts.begin(), call.texts.end()}; }

auto summary_of(const fs::path& file) { return analyzers::summarize(formats::load_trace(file)); }

Value job_files(const Call& call) {
  const formats::JobFiles job(paths_of(call));
  Value files;
  for (const fs::path& file : job.all()) files.texts.push_back(file.string());
  return files;
}

Value summarize(const Call& call) { return {{analyzers::to_bytes(summary_of(call.texts.at(0)))}}; }

/// Python answers a file's name with its summary, and with why there is none.
Value merge_summaries(const Call& call) {
  analyzers::JobMerge job;
  std::vector<std::string> warnings =
      formats::JobFiles(paths_of(call)).add_each([&](const fs::path& file) {
        const Texts answer = call.ask({file.string()});
        if (!answer.at(1).empty()) throw InputError(answer[1]);
        job.add(analyzers::summary_from_bytes(answer[0]), file);
      });
  return {.object = std::move(job).finish(std::move(warnings))};
}

Value report_on_job(const Call& call) {
  return {.object = analyzers::report_on_job(paths_of(call), summary_of)};
}

Value output_path(const Call& call) {
  const spool::JobPlace place = spool::job_place(std::getenv);
  const std::string& name = call.texts.at(0);
  const bool is_default = !call.texts.at(1).empty();
  return {{spool::output_path(is_default ? spool::default_pattern(name, place) : name, place)}};
}

}  // namespace

Functions job_functions() {
  return {{"job_files", job_files},
          {"summarize", summarize},
          {"merge_summaries", merge_summaries},
          {"report_on_job", report_on_job},
          {"output_path", output_path}};
}

}  // namespace gapscope::python
