#include "collector/sampler/probe.h"

#include <array>
#include <cerrno>
#include <cstdio>
#include <string_view>

#include "collector/core/monitor.h"
#include "collector/sampler/cpu_timer.h"
#include "collector/sampler/thread_watcher.h"

namespace gapscope::collector::sampler {
namespace {

// Both are the monitor's, for one spool.
ThreadWatcher* watcher = nullptr;
bool has_warned = false;

void reset() {
  delete watcher;
  watcher = new ThreadWatcher();
  has_warned = false;
}

void on_tick(Stream& stream) {
  if (!recording_is_paused.load()) watcher->sample_blocked_threads(stream, tick_stride.load());
  set_timers_stride(sample_stride.load());
}

void read_clocks(Stream& stream) { watcher->read_clocks(stream); }

void read_clocks_at_pause(Stream& stream, bool /*paused*/) { read_clocks(stream); }

void report_problems(Stream& stream) {
  const char* problem = sampling_problem();
  if (problem == nullptr || has_warned) return;
  // It may be a helper's, as Open MPI's daemon takes every signal.
  std::array<char, 256> text{};
  std::snprintf(text.data(), text.size(), "in %.40s, %s", program_invocation_short_name, problem);
  const std::string_view message = text.data();
  has_warned = stream.append(spool::WarningRecord{.message_bytes = message.size()}, message);
}

}  // namespace

constinit const Probe kProbe{
    .reset = reset,
    .start = start_sampling,
    .on_thread_start = start_cpu_timer,
    .on_thread_end = stop_cpu_timer,
    .on_tick = on_tick,
    .read_clocks = read_clocks,
    .report_problems = report_problems,
    .on_pause = read_clocks_at_pause,
    .stop = stop_sampling,
};

}  // namespace gapscope::collector::sampler
