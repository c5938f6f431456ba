#include "collector/cupti/flusher.h"

#include <pthread.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "collector/core/monitor.h"

namespace gapscope::collector::cupti {
namespace {

using State = spool::CudaStatusRecord::State;

constexpr uint32_t kBufferFilled = 1;
constexpr uint32_t kStop = 2;
constexpr uint32_t kHandOver = 4;
constexpr uint32_t kStopped = 8;
constexpr uint32_t kFailed = 16;
constexpr uint32_t kDetached = 32;
constexpr uint32_t kLeave = 64;

/// CUPTI's own periodic flush delivers only full buffers.
constexpr int64_t kFlushPeriodNs = 500 * kMillisecondNs;
constexpr int64_t kLongestStopNs = 2 * kSecondNs;
/// CUPTI may still deliver buffers while it shuts down.
constexpr int64_t kShutdownNs = 100 * kMillisecondNs;
constexpr int64_t kWindowPeriodNs = 100 * kMillisecondNs;
constexpr size_t kMostDumpedBuffers = 16;

void write_file(const std::string& path, const void* bytes, size_t count) {
  if (std::FILE* file = std::fopen(path.c_str(), "we")) {
    std::fwrite(bytes, 1, count, file);
    std::fclose(file);
  }
}

ProgramState program_state() {
  return {spool::now_ns(), operators_so_far.load(), step_marks_so_far.load(), steady_for_ns.load()};
}

}  // namespace

void Flusher::begin() {
  delivered_until_ns_ = spool::now_ns();
  write_status(State::recording, delivered_until_ns_);
  began_cupti_ns_ = read_clocks();
  if (!tracing_->refusal().empty())
    decoder_.report("some detail of GPU work is missing: " + tracing_->refusal(), 1);
}

bool Flusher::start(Extent extent, void (*at_exit)()) {
  at_exit_ = at_exit;
  extent_ = extent;
  if (extent != Extent::whole) window_.emplace(extent == Extent::first_steps);
  if (extent == Extent::window) {
    write_status(State::waiting, spool::now_ns());
  } else {
    begin();
  }
  sigset_t all;
  sigset_t hosts;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &hosts);  // the host's signals are not for this thread
  pthread_t thread{};
  const auto main = [](void* self) -> void* {
    pthread_setname_np(pthread_self(), "gapscope-cupti");
    static_cast<Flusher*>(self)->run();
    return nullptr;
  };
  const bool started = pthread_create(&thread, nullptr, main, this) == 0;
  pthread_sigmask(SIG_SETMASK, &hosts, nullptr);
  if (started) pthread_detach(thread);
  return started;
}

void Flusher::stop(Ending ending) {
  signals_.raise(ending == Ending::exit             ? kStop
                 : ending == Ending::other_profiler ? kHandOver
                                                    : kLeave);
  // Once is enough to wait: exit() may come after a handover that timed out.
  signals_.wait_for_any(kStopped, spool::now_ns() + kLongestStopNs);
  signals_.raise(kStopped);
}

void Flusher::take_buffer(uint8_t* buffer, size_t valid_bytes) {
  pool_.take_back(buffer, valid_bytes);
  signals_.raise(kBufferFilled);
}

void Flusher::note_fatal_error(CUptiResult result, const char* message) {
  if (has_failed_.exchange(true)) return;
  std::snprintf(fatal_error_.data(), fatal_error_.size(), "CUPTI met the fatal error %d%s%s",
                static_cast<int>(result), message != nullptr ? ": " : "",
                message != nullptr ? message : "");
  signals_.raise(kFailed);
}

void Flusher::note_detached() { signals_.raise(kDetached); }

bool Flusher::await_window() {
  uint32_t raised = 0;
  while (raised == 0 && spool_ == current_spool.load() &&
         (recording_is_paused.load() || !window_->begins(program_state())))
    raised = signals_.wait_for_any(kStop | kHandOver, spool::now_ns() + kWindowPeriodNs);
  if (raised != 0 || spool_ != current_spool.load()) {
    end((raised & kHandOver) != 0 ? State::yielded : State::waiting, spool::now_ns());
    return false;
  }
  pool_.stock_up();
  if (const std::string problem = tracing_->start(true); !problem.empty()) {
    decoder_.report(kOnlyTheHost + problem, 1);
    end(State::unavailable, spool::now_ns());
    return false;
  }
  std::atexit(at_exit_);
  begin();
  return true;
}

bool Flusher::follow_window() {
  // Who pauses has chosen the steps to record.
  if (extent_ == Extent::first_steps && recording_is_paused.load()) window_.reset();
  if (!window_ || !window_->is_due(program_state()) || !decoder_.load.has_work()) return false;
  if (!std::exchange(window_has_work_, true)) {
    window_->note_first_work(program_state());
    decoder_.load = {};
    window_is_asked_for.store(true);
  }
  if (!window_->has_enough(program_state())) return false;
  window_.reset();
  // Ranks must be recorded over the same steps.
  return decoder_.load.is_slowed_by_recording() &&
         !(decoder_.has_met_peers && extent_ == Extent::first_steps);
}

bool Flusher::wind_down() {
  const int64_t deadline_ns = spool::now_ns() + kLongestStopNs / 2;
  tracing_->disable();
  // A forced flush would deliver the work that is still queued without its times.
  do {
    library_->flush_all(0);
  } while (!pool_.lent().empty() && spool::now_ns() < deadline_ns &&
           signals_.wait_for_any(kStop | kHandOver | kFailed, spool::now_ns() + kMillisecondNs) ==
               0);
  // Such work also writes its times to memory that detaching frees.
  if (!pool_.lent().empty()) Tracing::forbid_detaching();
  if (!has_failed_.load()) tracing_->stop();
  if (!has_failed_.load()) drain();
  return Tracing::may_detach() && library_->version >= kVersion12_6;
}

void Flusher::leave() {
  const bool is_possible = wind_down() && is_detaching_tried(*library_);
  if (has_failed_.load()) return finish_after_fatal_error();
  if (decoder_.has_met_peers) Tracing::forbid_detaching();
  const bool detaches = is_possible && Tracing::may_detach();
  detaches ? tracing_->detach_at_next_call() : tracing_->release();
  end(State::ended, spool::now_ns());
  // An idle program must find CUPTI free for a profiler of its own.
  if (detaches) signals_.wait_for_any(kDetached, spool::now_ns() + kSecondNs);
  if (tracing_->cancel_detaching()) tracing_->release();
}

void Flusher::end_window() {
  const int64_t end_ns = spool::now_ns();
  const bool may_detach = wind_down();
  if (has_failed_.load()) return finish_after_fatal_error();
  write_status(State::window_ended, end_ns);
  if (!may_detach) {
    tracing_->release();
    return end(State::window_ended, end_ns);
  }
  tracing_->detach_at_next_call();
  const uint32_t raised = signals_.wait_for_any(kDetached | kStop | kHandOver | kFailed, INT64_MAX);
  if (tracing_->cancel_detaching()) {
    if (raised == kHandOver) tracing_->release();
    return end(State::window_ended, end_ns);
  }
  signals_.wait_for_any(kDetached, spool::now_ns() + kLongestStopNs);
  end(State::detached, spool::now_ns());
}

void Flusher::run() {
  if (extent_ == Extent::window && !await_window()) return;
  const auto next_flush_ns = [&] {
    return spool::now_ns() + (window_ ? kWindowPeriodNs : kFlushPeriodNs);
  };
  for (int64_t flush_at_ns = next_flush_ns();;) {
    pool_.stock_up();
    const uint32_t raised =
        signals_.wait_for_any(kBufferFilled | kStop | kHandOver | kLeave | kFailed, flush_at_ns);
    if ((raised & kFailed) != 0) return finish_after_fatal_error();
    if ((raised & kLeave) != 0) return leave();
    if (spool_ != current_spool.load()) return finish(true);  // nobody reads any more
    if ((raised & (kStop | kHandOver)) != 0) return finish((raised & kHandOver) != 0);
    const bool is_due = spool::now_ns() >= flush_at_ns;
    if (is_due) {
      flush();
      flush_at_ns = next_flush_ns();
    }
    drain();
    if (is_due && !has_failed_.load() && follow_window()) return end_window();
  }
}

void Flusher::flush() {
  const int64_t now_ns = spool::now_ns();
  if (const CUptiResult result = library_->flush_all(0); result != CUPTI_SUCCESS) {
    decoder_.report("cuptiActivityFlushAll failed with error " + std::to_string(result) +
                        ", so GPU work may be missing",
                    1);
  }
  if (has_failed_.load() || spool_ != current_spool.load()) return;
  const std::vector<uint8_t*> withheld = pool_.lent();
  if (withheld.empty()) delivered_until_ns_ = now_ns;
  const uint64_t now_cupti_ns = read_clocks();
  for (const uint8_t* buffer : withheld) withheld_.look_into(buffer, began_cupti_ns_, now_cupti_ns);
}

void Flusher::finish(bool hands_over) {
  drain();  // first, so that a flush that hangs loses only what CUPTI still holds
  if (!has_failed_.load()) tracing_->stop();
  if (has_failed_.load()) return finish_after_fatal_error();
  drain();
  if (hands_over) tracing_->release();
  if (!pool_.lent().empty()) {
    decoder_.report(
        "CUPTI kept some of its buffers, so GPU work may be missing; another profiler may have "
        "taken over",
        1);
  }
  end(hands_over ? State::yielded : State::ended, spool::now_ns());
}

// Any call that needs CUPTI's state would start it again.
void Flusher::finish_after_fatal_error() {
  const int64_t failed_ns = spool::now_ns();
  signals_.wait_for_any(kFailed, failed_ns + kLongestStopNs);  // which follows the message
  signals_.wait_for_any(kStop | kHandOver, failed_ns + kShutdownNs);
  drain();
  if (spool_ == current_spool.load()) decoder_.report(fatal_error_.data(), 1);
  end(State::failed, pool_.lent().empty() ? failed_ns : delivered_until_ns_);
}

void Flusher::end(State state, int64_t time_ns) {
  write_status(state, time_ns);
  stream_.close();
  signals_.raise(kStopped);
}

void Flusher::drain() {
  signals_.lower(kBufferFilled);
  read_clocks();
  while (const auto buffer = pool_.next_filled()) {
    read_clocks();
    const std::set<size_t> read_before = withheld_.take_offsets_read(buffer->data());
    if (spool_ == current_spool.load()) decoder_.decode(*buffer, read_before);
    if (!options_->dump_folder.empty()) dump(*buffer);
    pool_.recycle(buffer->data());
  }
  size_t dropped = 0;
  if (!has_failed_.load()) library_->get_dropped_records(nullptr, 0, &dropped);
  decoder_.report_loss("CUPTI dropped records", dropped);
  decoder_.report_loss("whole CUPTI buffers were discarded, because too many were waiting",
                       pool_.take_discarded_count());
}

uint64_t Flusher::read_clocks() {
  // The quickest of a few tries, as the thread may be preempted between its readings.
  spool::CudaClockRecord best{.uncertainty_ns = INT64_MAX};
  for (int attempt = 0; attempt < 4; ++attempt) {
    uint64_t cupti_ns = 0;
    const int64_t before_ns = spool::now_ns();
    const CUptiResult result = library_->get_timestamp(&cupti_ns);
    const int64_t half_ns = (spool::now_ns() - before_ns) / 2;
    if (result == CUPTI_SUCCESS && half_ns < best.uncertainty_ns) {
      best = {.time_ns = before_ns + half_ns, .cupti_ns = cupti_ns, .uncertainty_ns = half_ns};
    }
  }
  if (best.cupti_ns != 0) stream_.append(best);
  return best.cupti_ns;
}

void Flusher::write_status(State state, int64_t time_ns) {
  if (spool_ != current_spool.load()) return;
  stream_.append(
      spool::CudaStatusRecord{{}, time_ns, state, library_->version, library_->path.size()},
      std::string_view(library_->path));
}

void Flusher::dump(std::span<const uint8_t> buffer) {
  if (buffer.empty() || dumped_buffers_ == kMostDumpedBuffers) return;
  const std::string stem = options_->dump_folder + "/" + std::to_string(getpid()) + "-" +
                           std::to_string(dumped_buffers_++);
  write_file(stem + ".cupti", buffer.data(), buffer.size());
  std::string names = "version " + std::to_string(library_->version) + "\n";
  for (const auto& [address, name] : decoder_.names_by_address()) {
    if (name.text == nullptr) continue;
    names += std::to_string(reinterpret_cast<uintptr_t>(address)) + " " + name.text + "\n";
  }
  write_file(stem + ".names", names.data(), names.size());
}

}  // namespace gapscope::collector::cupti
