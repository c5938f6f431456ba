#include "check/turns.h"

#include <sched.h>

#include "base/numbers.h"
#include "trace/spool/host.h"

namespace gapscope::check {
namespace {

constexpr int64_t kLongestWaitNs = 200 * kMillisecondNs;

/// Picks a CPU for the runs, and keeps this thread off it.
class SharedCpu {
 public:
  explicit SharedCpu(std::mt19937& random) {
    if (sched_getaffinity(0, sizeof(allowed_), &allowed_) != 0) return;
    std::vector<int> cpus;
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
      if (CPU_ISSET(cpu, &allowed_)) cpus.push_back(cpu);
    }
    number_ = cpus[random() % cpus.size()];
    cpu_set_t others = allowed_;
    CPU_CLR(number_, &others);
    sched_setaffinity(0, sizeof(others), &others);  // refused if there is no other
  }
  SharedCpu(const SharedCpu&) = delete;
  SharedCpu& operator=(const SharedCpu&) = delete;
  ~SharedCpu() { sched_setaffinity(0, sizeof(allowed_), &allowed_); }

  [[nodiscard]] int number() const { return number_; }

 private:
  cpu_set_t allowed_{};
  int number_ = 0;
};

void check_beside_other(RecordedRun& run) {
  run.check_success(
      "it had passed by itself, so if the two share a port or a file, add --one-at-a-time");
}

bool must_give_up(std::array<RecordedRun*, 2> runs, const TurnPlan& plan, int64_t deadline_ns) {
  const auto takes_too_long = [&](size_t side) {
    return !runs[side]->has_ended() && !runs[1 - side]->has_ended() &&
           runs[side]->used_ns() > plan.courses[side].most_ns;
  };
  return spool::now_ns() > deadline_ns || takes_too_long(0) || takes_too_long(1);
}

/// Leaves each stopped or ended.
bool start_up(std::array<RecordedRun*, 2> runs, const TurnPlan& plan, int64_t deadline_ns) {
  for (std::array<bool, 2> is_ready{}; !is_ready[0] || !is_ready[1];) {
    if (must_give_up(runs, plan, deadline_ns)) return false;
    for (const size_t side : {size_t{0}, size_t{1}}) {
      RecordedRun& run = *runs[side];
      is_ready[side] =
          is_ready[side] || run.wait_for(2 * kMillisecondNs) ||
          (run.progress() >= plan.courses[side].startup_progress && run.stop_if_running());
      if (run.has_ended()) check_beside_other(run);
    }
  }
  return true;
}

bool deal_turns(std::array<RecordedRun*, 2> runs, const TurnPlan& plan, int64_t deadline_ns,
                std::mt19937& random) {
  const std::array startups_ns = {runs[0]->used_ns(), runs[1]->used_ns()};
  const auto share_done = [&](size_t side) {
    return ratio(runs[side]->used_ns() - startups_ns[side], plan.courses[side].steady_ns);
  };
  const SharedCpu cpu(random);
  // A random length cannot fall into step with the program.
  std::uniform_int_distribution<int64_t> turn_ns(plan.turn_ns / 2, plan.turn_ns * 3 / 2);
  const auto is_due = [&](size_t side) {
    return runs[1 - side]->has_ended() || share_done(side) <= share_done(1 - side);
  };
  for (size_t side = random() % 2; !runs[0]->has_ended() || !runs[1]->has_ended();
       side = 1 - side) {
    RecordedRun& run = *runs[side];
    if (run.has_ended()) continue;
    run.resume_on(cpu.number());
    int64_t until_ns = spool::now_ns() + turn_ns(random);
    while (!run.wait_for(std::clamp(until_ns - spool::now_ns(), kMillisecondNs, kLongestWaitNs))) {
      const int64_t now_ns = spool::now_ns();
      if (must_give_up(runs, plan, deadline_ns)) return false;
      if (now_ns < until_ns) continue;
      if (is_due(side)) {
        until_ns = now_ns + turn_ns(random);
      } else if (run.stop_if_running()) {
        break;
      }
    }
    if (run.has_ended()) check_beside_other(run);
  }
  return true;
}

}  // namespace

bool take_turns(std::array<RecordedRun*, 2> runs, const TurnPlan& plan, int64_t deadline_ns,
                std::mt19937& random) {
  if (start_up(runs, plan, deadline_ns) && deal_turns(runs, plan, deadline_ns, random)) return true;
  for (RecordedRun* run : runs) run->resume_on(std::max(0, sched_getcpu()));
  return false;
}

bool run_to_end(RecordedRun& run, int64_t deadline_ns, bool watches_progress) {
  if (spool::now_ns() > deadline_ns) return false;
  while (!run.wait_for(watches_progress ? 10 * kMillisecondNs : kLongestWaitNs)) {
    if (spool::now_ns() > deadline_ns) return false;
    if (watches_progress) run.progress();
  }
  run.check_success("mend it, and check again");
  return true;
}

}  // namespace gapscope::check
