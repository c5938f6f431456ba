#include "cli/view.h"

#include <unistd.h>

#include <fmt/format.h>
#include <cstring>

#include "base/error.h"
#include "base/shell_word.h"
#include "cli/installation.h"
#include "formats/job_files.h"
#include "process/spawn.h"
#include "recorder/recorder.h"
#include "trace/store/reader.h"

namespace gapscope::cli {
namespace {

namespace fs = std::filesystem;

std::string other_ways(const ViewOptions& options) {
  const std::string trace = options.traces.empty() ? "TRACE" : shell_word(options.traces.front());
  return fmt::format(
      "write a page with `gapscope report {0} --format html > report.html`, or a timeline for "
      "ui.perfetto.dev with `gapscope export {0} -o timeline.json.gz`",
      trace);
}

void settle(const fs::path& trace) {
  std::error_code error;
  if (!fs::exists(trace, error)) {
    throw InputError(fmt::format("cannot open {}: {}; check the path", trace.string(),
                                 error ? error.message() : std::strerror(ENOENT)));
  }
  for (const fs::path& file :
       fs::is_directory(trace) ? formats::search_folder(trace).files : std::vector{trace}) {
    try {
      recorder::settle(file);
    } catch (const InputError&) {
      continue;  // the viewer meets the same fault, and knows whether the job can do without it
    }
  }
}

}  // namespace

void view(const ViewOptions& options) {
  if (is_our_trace(options.state))
    throw InputError(
        fmt::format("{} is a trace, and would be lost; choose another file", options.state));
  for (const std::string& trace : options.traces) settle(trace);
  if (!options.compared.empty()) settle(options.compared);
  const fs::path viewer = installed("gapscope-viewer");
  if (!fs::exists(viewer)) {
    throw InputError(fmt::format(
        "this gapscope was built without the viewer; run `sudo apt-get install libimgui-dev "
        "libglfw3-dev libstb-dev fonts-roboto-unhinted fonts-dejavu-core` and install gapscope "
        "again, or {}",
        other_ways(options)));
  }
  // Checked here, since a server may lack even the libraries with which the viewer would say so.
  if (const char* display = std::getenv("DISPLAY"); display == nullptr || *display == '\0') {
    throw InputError(fmt::format("there is no display (DISPLAY is not set); use `{}`, or {}",
                                 options.screenshot.empty() ? "ssh -X" : "xvfb-run",
                                 other_ways(options)));
  }
  // The order is that of viewer/window/options.cpp.
  std::vector<std::string> words = {
      viewer,        options.compared, options.screenshot, options.size,
      options.scale, options.state,    other_ways(options)};
  words.insert(words.end(), options.traces.begin(), options.traces.end());
  execv(viewer.c_str(), process::pointers_to(words).data());
  throw InputError(fmt::format("cannot start {}: {}; install gapscope again", viewer.string(),
                               std::strerror(errno)));
}

}  // namespace gapscope::cli
