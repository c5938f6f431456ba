#include "analyzers/results/stall.h"

#include <algorithm>

namespace gapscope::analyzers {

bool is_all_stall(std::span<const StalledProcess> processes) {
  return !processes.empty() &&
         std::ranges::all_of(processes, [](const auto& each) { return each.steps == 0; });
}

std::optional<StallCause> cause_of_stall(std::span<const StalledProcess> processes) {
  using enum StallCause::Role;
  std::vector<StallCause> steppers;
  std::vector<StallCause> stuck_workers;
  int64_t duration_ns = INT64_MAX;
  for (const StalledProcess& process : processes) {
    duration_ns = std::min(duration_ns, process.duration_ns);
    for (const StalledThread& thread : process.threads) {
      if (thread.makes_steps) steppers.push_back({alone, &process, &thread});
      if (process.is_worker && thread.makes_batch)
        stuck_workers.push_back({worker, &process, &thread});
    }
  }
  if (steppers.empty()) return {};
  const auto is_in_collective = [](const StallCause& each) {
    return each.thread->waits_for == StalledOn::collective;
  };
  const auto ranks_beside = [&](const StallCause& one) {
    return std::ranges::count(steppers, one.thread->place,
                              [](const StallCause& each) { return each.thread->place; });
  };
  // Of as many on either side, one that skipped a collective has got further.
  StallCause cause = std::ranges::min(steppers, {}, [&](const StallCause& each) {
    return std::tuple(is_in_collective(each), ranks_beside(each), -each.process->steps);
  });
  if (is_in_collective(cause)) {
    cause.role = ranks_beside(cause) < std::ssize(steppers) ? other_collective : waiting_rank;
  } else if (cause.thread->waits_for == StalledOn::loader && !stuck_workers.empty()) {
    const int64_t rank = cause.process->rank;
    cause = std::ranges::min(stuck_workers, {},
                             [&](const StallCause& each) { return each.process->rank != rank; });
  } else if (std::ranges::any_of(steppers, is_in_collective)) {
    cause.role = absent_rank;
  }
  cause.duration_ns = duration_ns;
  return cause;
}

}  // namespace gapscope::analyzers
