#include "recorder/beginning.h"

#include <fmt/format.h>

#include "base/error.h"
#include "recorder/output/claim.h"
#include "recorder/output/trace_file.h"
#include "recorder/recorder.h"
#include "trace/model/left_out.h"
#include "trace/store/reader.h"

namespace gapscope::recorder {
namespace {

namespace fs = std::filesystem;

Trace empty_trace(const SpoolFolder& folder, const Limits& limits) {
  Trace trace;
  trace.capture.source = "gapscope";
  trace.metadata = {{kSpoolFolderKey, folder.path()},
                    {kRunKey, folder.path().filename()},
                    {"gapscope_version", GAPSCOPE_VERSION},
                    {kMaxSizeKey, std::to_string(limits.max_size_bytes)}};
  for (const std::string& warning : limits.warnings) trace.capture.warn(warning);
  return trace;
}

}  // namespace

void check_recording_output(const fs::path& output) {
  check_trace_output(output);
  try {
    if (!is_our_trace(output)) return;
    settle(output);
    if (read_trace_metadata(output, kSpoolFolderKey).empty()) return;
    if (!SpoolFolder::of_trace(output) && !is_being_written(output)) return;
  } catch (const InputError&) {
    // A damaged trace, or one from a newer release, may be replaced like any other.
    if (!is_being_written(output)) return;
  }
  throw InputError(fmt::format("{} is being recorded by another run; choose another output with -o",
                               output.string()));
}

FileDescriptor begin_trace(const fs::path& output, const SpoolFolder& folder,
                           const Limits& limits) {
  std::error_code reported_below;
  const fs::path path = fs::weakly_canonical(fs::absolute(output), reported_below);
  const OutputLock lock(path);
  check_recording_output(output);
  folder.bind_to(path);
  const EarlierTrace earlier(path);
  try {
    save_trace(empty_trace(folder, limits), path, [&] { earlier.set_aside(); });
  } catch (const std::exception&) {
    if (!fs::exists(path)) earlier.restore();
    throw;
  }
  return claim_trace(path);
}

void abandon_trace(const fs::path& output, const SpoolFolder& folder) {
  const fs::path path = fs::weakly_canonical(fs::absolute(output));
  if (find_trace_of_run(path, folder.path()) == path) {
    remove_trace(path);
    EarlierTrace(path).restore();
  }
  folder.remove();
}

Trace describe_trace_of_run(const fs::path& output, const SpoolFolder& folder) {
  if (const auto path =
          find_trace_of_run(fs::weakly_canonical(fs::absolute(output)), folder.path()))
    return read_trace_description(*path);
  Trace trace = empty_trace(folder, {});
  trace.capture.complete = false;
  trace.capture.warn(
      "the trace was deleted while it had no recorder, so the run's start is missing");
  save_trace(trace, fallback_in(folder.path()));
  return trace;
}

}  // namespace gapscope::recorder
