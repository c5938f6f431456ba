#include "collector/core/stop_detector.h"

#include <sys/resource.h>

#include <utility>

#include "trace/spool/host.h"

namespace gapscope::collector {
namespace {

constexpr int64_t kShortestStopNs = 50 * kMillisecondNs;
/// For a stop that shows only in that nothing ran.
constexpr int64_t kShortestStandstillNs = 500 * kMillisecondNs;
constexpr int64_t kRunQueuePeriodNs = 100 * kMillisecondNs;

int64_t own_run_queue_ns() {
  std::array<char, 128> buffer{};
  const std::string_view line = spool::read_small_file("/proc/thread-self/schedstat", buffer);
  return spool::integer_or<int64_t>(spool::word_at(line, 1), -1);
}

}  // namespace

StopDetector::StopDetector()
    : last_(read()), run_queue_ns_(own_run_queue_ns()), run_queue_read_at_ns_(last_.time_ns) {}

void StopDetector::skip() { last_.time_ns = spool::now_ns(); }

StopDetector::Reading StopDetector::read() {
  // A stop takes hold as a system call returns, so the time is read after both.
  const int64_t cpu_ns = spool::clock_ns(CLOCK_PROCESS_CPUTIME_ID);
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return {spool::now_ns(), cpu_ns, usage.ru_nvcsw, usage.ru_minflt + usage.ru_majflt};
}

std::optional<spool::StopRecord> StopDetector::look(bool has_slept) {
  const Reading before = std::exchange(last_, read());
  const int64_t gap_ns = last_.time_ns - before.time_ns;
  int64_t queued_ns = 0;
  if (last_.time_ns - run_queue_read_at_ns_ >= kRunQueuePeriodNs) {
    const int64_t earlier_ns = std::exchange(run_queue_ns_, own_run_queue_ns());
    queued_ns = run_queue_ns_ - earlier_ns;
    run_queue_read_at_ns_ = last_.time_ns;
  }
  if (gap_ns < kShortestStopNs) return {};
  // Linux counts a stop as a sleep, unlike a wait for a CPU. A page fault may sleep too.
  const bool slept_again =
      has_slept && run_queue_ns_ >= 0 &&
      last_.sleeps - before.sleeps > 1 + last_.page_faults - before.page_faults;
  const bool stood_still = gap_ns >= kShortestStandstillNs && queued_ns < gap_ns / 2 &&
                           last_.process_cpu_ns - before.process_cpu_ns < gap_ns / 4;
  if (!slept_again && !stood_still) return {};
  return spool::StopRecord{.time_ns = last_.time_ns, .since_ns = before.time_ns};
}

}  // namespace gapscope::collector
