#include "check/recorded_run.h"

#include <poll.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <fmt/format.h>
#include <utility>

#include "analyzers/regression/stops.h"
#include "check/check.h"
#include "formats/load.h"
#include "recorder/launch.h"
#include "recorder/recorder.h"
#include "trace/secrets/secrets.h"
#include "trace/spool/host.h"
#include "trace/store/writer.h"
#include "workloads/harness/guardian.h"

namespace gapscope::check {

RecordedRun::RecordedRun(RunRequest request)
    : request_(std::move(request)), folder_(recorder::SpoolFolder::create()) {
  try {
    workloads::Guardian::remove_at_end(folder_.path());
    folder_.try_lock();
    auto environment = recorder::preloading_environment(request_.collector, folder_);
    environment.merge(request_.environment);
    remove_trace(request_.trace);  // or the last round's would stand in for a run that did nothing
    recorder::begin_trace(request_.trace, folder_);
    start_ns_ = spool::now_ns();
    child_.emplace(
        workloads::Command{workloads::in_shell(request_.command), std::move(environment)});
  } catch (const std::exception&) {
    folder_.remove();
    throw;
  }
  tree_ = workloads::ProcessTree(child_->pid());
  end_signal_ = FileDescriptor(static_cast<int>(syscall(SYS_pidfd_open, child_->pid(), 0)));
  recorder_pid_ = recorder::fork_recorder(request_.trace, folder_, child_->pid());
  workloads::Guardian::kill_at_end(recorder_pid_);
  folder_.drop_lock();
}

RecordedRun::~RecordedRun() {
  child_.reset();
  if (recorder_pid_ > 0) kill(recorder_pid_, SIGKILL);
  end_recording();
  folder_.remove();
}

bool RecordedRun::wait_for(int64_t ns) {
  if (has_ended() || !child_) return true;
  // Before Linux 5.3 there is nothing to wait on.
  if (!end_signal_) ns = std::min(ns, spool::kMillisecondNs);
  pollfd ending{end_signal_.get(), POLLIN};
  const timespec timeout{ns / spool::kSecondNs, ns % spool::kSecondNs};
  ppoll(&ending, 1, &timeout, nullptr);
  workloads::StopRequests::throw_if_any();
  if (child_->has_ended()) end_ns_ = spool::now_ns();
  return has_ended();
}

int64_t RecordedRun::progress() {
  for (const std::filesystem::path& file : folder_.spool_files()) {
    if (!spools_[file]) spools_[file] = recorder::SpoolReader::open(file);
  }
  int64_t total = 0;
  for (const auto& [file, reader] : spools_) total += reader ? reader->header().progress.load() : 0;
  return progress_[spool::now_ns()] = total;
}

bool RecordedRun::stop_if_running() {
  if (!tree_.stop_if_running()) return false;
  stopped_since_ns_ = spool::now_ns();
  return true;
}

void RecordedRun::resume_on(int cpu) {
  if (stopped_since_ns_ == 0) return;
  stops_.push_back({std::exchange(stopped_since_ns_, 0), spool::now_ns()});
  stopped_ns_ += stops_.back().duration_ns();
  tree_.resume_on(cpu);
}

int64_t RecordedRun::used_ns() const {
  const int64_t until_ns = has_ended() ? end_ns_ : stopped_since_ns_;
  return (until_ns != 0 ? until_ns : spool::now_ns()) - start_ns_ - stopped_ns_;
}

void RecordedRun::check_success(std::string_view advice) {
  if (!child_) return;
  const workloads::Outcome outcome = child_->finish();
  child_.reset();
  if (outcome.succeeded()) return;
  constexpr size_t kMostErrorLines = 40;
  throw CommandFailed(fmt::format("the {} command, `{}`, {}; {}", request_.side,
                                  masked_command(request_.command), outcome.ending(), advice),
                      workloads::last_lines(outcome.errors, kMostErrorLines));
}

void RecordedRun::end_recording() {
  if (recorder_pid_ <= 0) return;
  folder_.request_stop();
  while (waitpid(recorder_pid_, nullptr, 0) < 0 && errno == EINTR) {
  }
  recorder_pid_ = 0;
}

FinishedRun RecordedRun::finish() {
  end_recording();
  recorder::settle(request_.trace);
  FinishedRun run{formats::load_trace(request_.trace), used_ns(), start_ns_ + used_ns()};
  run.progress = std::move(progress_);
  run.ran_while_stopped = analyzers::ran_during(run.trace, stops_);
  analyzers::remove_stops(run.trace, stops_);
  return run;
}

FinishedRun RecordedRun::cut_off() {
  end_ns_ = start_ns_ + stopped_ns_ + used_ns();
  child_.reset();
  return finish();
}

}  // namespace gapscope::check
