#include "cli/run.h"

#include <fmt/format.h>
#include <sys/wait.h>

#include <cstring>
#include <thread>

#include "cli/terminal.h"
#include "cli/trace_files.h"
#include "recorder/launch.h"
#include "recorder/recorder.h"
#include "trace/error.h"
#include "trace/spool/job_place.h"
#include "trace/spool/pause_log.h"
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
    folder.schedule(options.limits, spool::now_ns());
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

/// Nothing that befalls us may change how the program seems to end.
void ignore_signals_of_failed_writes() {
  for (const int signal : {SIGPIPE, SIGXFSZ}) std::signal(signal, SIG_IGN);
}

/// Starts a recorder again after one was killed, or the spools would fill up in a long run.
class RecorderChild {
 public:
  RecorderChild(fs::path output, SpoolFolder& folder, pid_t program)
      : output_(std::move(output)), folder_(&folder), program_(program) {}

  void start() {
    // A reader of the trace may be doing the recorder's work just now.
    for (int attempt = 0; attempt < 100 && pid_ <= 0; ++attempt) {
      if (folder_->try_lock()) pid_ = recorder::fork_recorder(output_, *folder_, program_);
      if (pid_ <= 0) std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    folder_->drop_lock();  // only the recorder keeps it, so that its death shows
  }

  void replace_if_killed() {
    int status = 0;
    if (pid_ <= 0 || waitpid(pid_, &status, WNOHANG) != pid_) return;
    pid_ = 0;
    if (WIFSIGNALED(status) && ++replacements_ <= kMostReplacements) start();
  }

  void wait() const {
    if (pid_ > 0) waitpid(pid_, nullptr, 0);
  }

 private:
  static constexpr int kMostReplacements = 5;

  fs::path output_;
  SpoolFolder* folder_;
  pid_t program_;
  pid_t pid_ = 0;
  int replacements_ = 0;
};

/// When the process began, on the trace's clock.
int64_t start_ns_of(const recorder::ProcessIdentity& process) {
  const int64_t since_boot_ns =
      static_cast<int64_t>(process.start_ticks) * (spool::kSecondNs / sysconf(_SC_CLK_TCK));
  const int64_t age_ns = spool::clock_ns(CLOCK_BOOTTIME) - since_boot_ns;
  return spool::now_ns() - (process.start_ticks != 0 ? age_ns : 0);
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
  ignore_signals_of_failed_writes();
  RecorderChild child(output, folder, recording.program.pid());
  try {
    recorder::begin_trace(output, folder, options.limits);
    child.start();
    recording.has_trace = true;
  } catch (const std::exception& error) {
    complain(fmt::format("not recording: {}", error.what()));
    folder.remove();
  }
  recording.program.wait([&] { child.replace_if_killed(); });
  folder.request_stop();
  const StatusLine status("Finishing the trace");
  child.wait();
  return recording;
}

int run(const RunOptions& options) {
  const fs::path output = output_of(options);
  const Recording recording = record(options, output);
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

int set_paused(const fs::path& trace, bool paused) {
  using enum spool::PauseLog::Action;
  const std::optional<SpoolFolder> folder = SpoolFolder::of_trace(trace);
  if (!folder) {
    throw InputError(fmt::format(
        "{} is not being recorded; name the trace of a run of yours that is going on, on this host",
        trace.string()));
  }
  // Every process has woken by the time that recording goes on, and so before we return.
  const std::chrono::nanoseconds lead(paused ? 0 : spool::kWakingNs);
  const int64_t time_ns = spool::now_ns() + lead.count();
  spool::PauseLog log(folder->path());
  if (!log.append({time_ns, paused ? pause : resume})) {
    throw InputError(fmt::format("cannot write in {}: {}; free some space there",
                                 folder->path().string(), std::strerror(errno)));
  }
  std::this_thread::sleep_for(lead);
  log.read();
  if (!paused && !log.is_scheduled(time_ns))
    complain(
        "note: nothing is recorded before the run's --delay has passed, or after its --duration");
  return 0;
}

int serve_as_recorder(const fs::path& folder_path, fs::path output, const std::string& root) {
  closefrom(STDERR_FILENO + 1);  // or the host's pipes would stay open as long as we run
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  ignore_signals_of_failed_writes();
  const std::string_view ticks = std::string_view(root).substr(root.find(':') + 1);
  const recorder::ProcessIdentity first{spool::integer_or(root, int64_t{0}),
                                        spool::integer_or<uint64_t>(ticks, 0)};
  SpoolFolder folder(folder_path);
  folder.try_lock();
  // A process that starts after the rest of its run has ended must not replace their trace.
  if (is_our_trace(output) && read_trace_metadata(output, "run") == folder_path.filename()) {
    output.replace_extension(fmt::format("{}{}", getpid(), output.extension().string()));
  }
  const recorder::Limits limits = recorder::limits_from_environment();
  try {
    folder.schedule(limits, start_ns_of(first));
    recorder::begin_trace(output, folder, limits);
  } catch (const std::exception&) {
    folder.remove();
    throw;
  }
  recorder::Recorder recorder(output, folder);
  recorder::detach_from_streams();  // which tells the collector that the trace has begun
  recorder.run(first);
  return 0;
}

}  // namespace gapscope::cli
