#include "cli/run.h"

#include <fmt/format.h>
#include <sys/wait.h>

#include <cstring>
#include <thread>

#include "analyzers/segments/stored_stall.h"
#include "base/error.h"
#include "cli/installation.h"
#include "cli/terminal.h"
#include "cli/trace_files.h"
#include "process/spawn.h"
#include "recorder/launch.h"
#include "recorder/output/trace_file.h"
#include "recorder/recorder.h"
#include "render/sections/stall.h"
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

/// Nothing that befalls us may change how the program seems to end.
void ignore_signals_of_failed_writes() {
  for (const int signal : {SIGPIPE, SIGXFSZ}) std::signal(signal, SIG_IGN);
}

/// For the time in which the trace is begun. The recorder inherits it, and the program must not.
class SignalsHeld {
 public:
  SignalsHeld() : on_large_file_(std::signal(SIGXFSZ, SIG_IGN)) {
    sigset_t held;
    sigfillset(&held);
    sigdelset(&held, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &held, &mask_);
  }
  SignalsHeld(const SignalsHeld&) = delete;
  SignalsHeld& operator=(const SignalsHeld&) = delete;
  ~SignalsHeld() {
    std::signal(SIGXFSZ, on_large_file_);
    sigprocmask(SIG_SETMASK, &mask_, nullptr);
  }

 private:
  sighandler_t on_large_file_;
  sigset_t mask_{};
};

/// Starts a recorder again after one was killed, or the spools would fill up in a long run.
class RecorderChild {
 public:
  /// Begins the trace. The caller holds the folder's lock.
  RecorderChild(fs::path output, SpoolFolder& folder, const recorder::Limits& limits)
      : output_(std::move(output)), folder_(&folder) {
    const SignalsHeld held;
    const FileDescriptor claim = recorder::begin_trace(output_, folder, limits);
    pid_ = first_.emplace(output_, folder).pid();
    folder.drop_lock();  // only the recorder keeps it, so that its death shows
  }
  RecorderChild(const RecorderChild&) = delete;
  RecorderChild& operator=(const RecorderChild&) = delete;
  ~RecorderChild() {
    first_.reset();
    if (pid_ > 0) waitpid(pid_, nullptr, 0);
  }

  void follow(pid_t program) { first_->follow(program_ = program); }

  void replace_if_killed() {
    int status = 0;
    if (pid_ <= 0 || waitpid(pid_, &status, WNOHANG) != pid_) return;
    pid_ = 0;
    if (WIFSIGNALED(status) && ++replacements_ <= kMostReplacements) restart();
  }

 private:
  static constexpr int kMostReplacements = 5;

  void restart() {
    // A reader of the trace may be doing the recorder's work just now.
    for (int attempt = 0; attempt < 100 && pid_ <= 0; ++attempt) {
      try {
        if (folder_->try_lock()) pid_ = recorder::fork_recorder(output_, *folder_, program_);
      } catch (const InputError&) {
        break;  // the spools wait for the report
      }
      if (pid_ <= 0) std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    folder_->drop_lock();
  }

  fs::path output_;
  SpoolFolder* folder_;
  std::optional<recorder::RecorderProcess> first_;
  pid_t program_ = 0;
  pid_t pid_ = 0;
  int replacements_ = 0;
};

void tell_of_stall(const fs::path& trace) {
  try {
    const std::string notice = render::stall_notice(
        analyzers::stalled_processes_of(read_trace_description(trace)), wants_colour(stderr));
    if (!notice.empty()) write_all(stderr, "\ngapscope: " + notice + "\n");
  } catch (const std::exception& error) {
    complain(fmt::format("the job has stalled, but its trace cannot be read: {}", error.what()));
  }
}

/// When the process began, on the trace's clock.
int64_t start_ns_of(const recorder::ProcessIdentity& process) {
  const int64_t since_boot_ns =
      static_cast<int64_t>(process.start_ticks) * (kSecondNs / sysconf(_SC_CLK_TCK));
  const int64_t age_ns = spool::clock_ns(CLOCK_BOOTTIME) - since_boot_ns;
  return spool::now_ns() - (process.start_ticks != 0 ? age_ns : 0);
}

}  // namespace

std::optional<fs::path> finished_trace(const fs::path& output, const fs::path& path,
                                       const SpoolFolder& folder) {
  try {
    recorder::settle(path);
  } catch (const InputError& error) {
    // Of a trace that can be read, the report says this.
    if (!fs::exists(path)) complain(error.what());
  }
  std::optional<fs::path> trace = recorder::find_trace_of_run(path, folder.path());
  if (!trace) {
    complain(fmt::format("the program did no work that was recorded, so {} is left as it was",
                         output.string()));
  } else if (*trace == recorder::fallback_in(folder.path())) {
    complain(fmt::format("{} can no longer be written, so this run is in {}; copy it from there",
                         output.string(), trace->string()));
  } else if (*trace != path) {
    complain(fmt::format("{} was taken by another file, so this run is in {}", output.string(),
                         trace->string()));
  }
  std::error_code ignored;
  return trace && fs::equivalent(*trace, output, ignored) ? output : trace;
}

Recording record(const RunOptions& options, const fs::path& output) {
  recorder::check_recording_output(output);
  // The program may delete our working folder, or point a link elsewhere.
  const fs::path path = fs::weakly_canonical(fs::absolute(output));
  SpoolFolder folder = SpoolFolder::create();
  folder.try_lock();
  std::optional<RecorderChild> child;
  std::map<std::string, std::string> environment;
  try {
    environment = collector_environment(options, folder);
    child.emplace(path, folder, options.limits);
    folder.schedule(options.limits, spool::now_ns());
  } catch (const std::exception& error) {
    complain(fmt::format("not recording: {}", error.what()));
    child.reset();
    recorder::abandon_trace(path, folder);
    environment.clear();
  }
  Recording recording{{options.command, environment}};
  ignore_signals_of_failed_writes();
  if (child) child->follow(recording.program.pid());
  recording.program.wait([&] {
    if (child) child->replace_if_killed();
    if (folder.take_stall()) tell_of_stall(path);
  });
  if (!child) return recording;
  folder.request_stop();
  {
    const StatusLine status("Finishing the trace");
    child.reset();
  }
  recording.trace = finished_trace(output, path, folder);
  return recording;
}

int run(const RunOptions& options) {
  const std::string command =
      fmt::format("{}", fmt::join(options.command, std::string_view("\0", 1)));
  const fs::path output = output_of(options.output, command, std::getenv);
  const Recording recording = record(options, output);
  try {
    if (recording.trace) {
      write_all(stderr, "\n");
      report_on_recording(*recording.trace, options.command, stderr);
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
  process::close_files_from(STDERR_FILENO +
                            1);  // or the host's pipes would stay open as long as we run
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
  if (recorder::find_trace_of_run(output, folder_path)) {
    output.replace_extension(fmt::format("{}{}", getpid(), output.extension().string()));
  }
  const recorder::Limits limits = recorder::limits_from_environment();
  FileDescriptor claim;
  try {
    folder.schedule(limits, start_ns_of(first));
    claim = recorder::begin_trace(output, folder, limits);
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
