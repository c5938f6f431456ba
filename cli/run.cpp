#include "cli/run.h"

#include <fmt/format.h>
#include <sys/wait.h>

#include "cli/terminal.h"
#include "cli/trace_files.h"
#include "recorder/launch.h"
#include "recorder/recorder.h"
#include "trace/error.h"
#include "trace/spool/job_place.h"
#include "trace/store/reader.h"

namespace gapscope::cli {
namespace {

namespace fs = std::filesystem;
using recorder::SpoolFolder;

std::map<std::string, std::string> collector_environment(const RunOptions& options,
                                                         const SpoolFolder& folder) {
  auto environment = recorder::preloading_environment(collector_path(), folder);
  if (options.full) environment["GAPSCOPE_FULL"] = "1";
  if (!options.budget.empty()) environment["GAPSCOPE_BUDGET"] = options.budget;
  for (const std::string& code : options.user_code) {
    std::string& list = environment["GAPSCOPE_USER_CODE"];
    list += (list.empty() ? "" : ":") + fs::absolute(code).lexically_normal().string();
  }
  return environment;
}

Program start_program(const RunOptions& options, const SpoolFolder& folder) {
  try {
    return {options.command, collector_environment(options, folder)};
  } catch (const std::exception&) {
    folder.remove();
    throw;
  }
}

fs::path output_of(const RunOptions& options) {
  const std::string command =
      fmt::format("{}", fmt::join(options.command, std::string_view("\0", 1)));
  const spool::JobPlace place = spool::job_place(std::getenv, command);
  return spool::output_path(options.output.empty()
                                ? spool::default_pattern(spool::default_output_name(command), place)
                                : options.output,
                            place);
}

}  // namespace

fs::path collector_path() {
  const fs::path path =
      fs::canonical("/proc/self/exe").parent_path().parent_path() / "lib/gapscope/libgapscope.so";
  if (!fs::exists(path))
    throw InputError(
        fmt::format("the collector {} is missing; install gapscope again", path.string()));
  return path;
}

Recording record(const RunOptions& options, const fs::path& output) {
  recorder::check_recording_output(output);
  SpoolFolder folder = SpoolFolder::create();
  folder.try_lock();
  Recording recording{start_program(options, folder)};
  pid_t recorder_pid = 0;
  try {
    recorder::begin_trace(output, folder);
    recorder_pid = recorder::fork_recorder(output, folder, recording.program.pid());
    recording.has_trace = true;
  } catch (const std::exception& error) {
    complain(fmt::format("not recording: {}", error.what()));
    folder.remove();
  }
  folder.drop_lock();  // only the recorder keeps it, so that its death shows
  recording.program.wait();
  folder.request_stop();
  const StatusLine status("Finishing the trace");
  if (recorder_pid > 0) waitpid(recorder_pid, nullptr, 0);
  return recording;
}

int run(const RunOptions& options) {
  const fs::path output = output_of(options);
  const Recording recording = record(options, output);
  // From here on nothing may change the exit code, not even a closed stderr.
  std::signal(SIGPIPE, SIG_IGN);
  try {
    if (recording.has_trace) {
      write_all(stderr, "\n");
      report_on_recording(output, stderr);
    }
  } catch (const std::exception& error) {
    complain(error.what());
  }
  return recording.program.end_likewise();
}

int serve_as_recorder(const fs::path& folder_path, fs::path output, const std::string& root) {
  closefrom(STDERR_FILENO + 1);  // or the host's pipes would stay open as long as we run
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  SpoolFolder folder(folder_path);
  folder.try_lock();
  // A process that starts after the rest of its run has ended must not replace their trace.
  if (is_our_trace(output) && read_trace_metadata(output, "run") == folder_path.filename()) {
    output.replace_extension(fmt::format("{}{}", getpid(), output.extension().string()));
  }
  recorder::check_recording_output(output);
  recorder::begin_trace(output, folder);
  recorder::Recorder recorder(output, folder);
  recorder::detach_from_streams();  // which tells the collector that the trace has begun
  const std::string_view ticks = std::string_view(root).substr(root.find(':') + 1);
  recorder.run({spool::integer_or(root, int64_t{0}), spool::integer_or<uint64_t>(ticks, 0)});
  return 0;
}

}  // namespace gapscope::cli
