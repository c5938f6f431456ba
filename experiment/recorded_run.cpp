#include "experiment/recorded_run.h"

#include <sys/wait.h>

#include <cerrno>
#include <csignal>
#include <utility>

#include "experiment/stops.h"
#include "formats/load.h"
#include "process/cleanup.h"
#include "recorder/launch.h"
#include "recorder/recorder.h"
#include "trace/spool/host.h"
#include "trace/store/writer.h"

namespace gapscope::experiment {

RecordedRun::RecordedRun(process::Command command, const std::filesystem::path& collector,
                         std::filesystem::path trace, const Launcher& launcher)
    : trace_(std::move(trace)), folder_(recorder::SpoolFolder::create()) {
  try {
    process::CleanupProcess::remove_at_end(folder_.path());
    folder_.try_lock();
    auto environment = recorder::preloading_environment(collector, folder_);
    environment.merge(command.environment);
    command.environment = std::move(environment);
    remove_trace(trace_);  // or the last round's would stand in for a run that did nothing
    recorder::begin_trace(trace_, folder_);
    child_.emplace(launcher ? launcher(command, folder_.path()) : command);
  } catch (const std::exception&) {
    folder_.remove();
    throw;
  }
  recorder_pid_ = recorder::fork_recorder(trace_, folder_, child_->pid());
  process::CleanupProcess::kill_at_end(recorder_pid_);
  folder_.drop_lock();
}

RecordedRun::~RecordedRun() {
  child_.reset();
  if (recorder_pid_ > 0) kill(recorder_pid_, SIGKILL);
  end_recording();
  folder_.remove();
}

int64_t RecordedRun::progress() {
  for (const std::filesystem::path& file : folder_.spool_files()) {
    if (!spools_[file]) spools_[file] = recorder::SpoolReader::open(file);
  }
  int64_t total = 0;
  for (const auto& [file, reader] : spools_) total += reader ? reader->header().progress.load() : 0;
  return progress_[spool::now_ns()] = total;
}

void RecordedRun::end_recording() {
  if (recorder_pid_ <= 0) return;
  folder_.request_stop();
  while (waitpid(recorder_pid_, nullptr, 0) < 0 && errno == EINTR) {
  }
  recorder_pid_ = 0;
}

FinishedRun RecordedRun::finish() {
  child_->kill();
  end_recording();
  recorder::settle(trace_);
  FinishedRun run{formats::load_trace(trace_), child_->used_ns(),
                  child_->start_ns() + child_->used_ns()};
  run.progress = std::move(progress_);
  run.ran_while_stopped = ran_during(run.trace, child_->stops());
  remove_stops(run.trace, child_->stops());
  return run;
}

}  // namespace gapscope::experiment
