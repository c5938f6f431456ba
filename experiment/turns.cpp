#include "experiment/turns.h"

#include <sched.h>

#include <algorithm>
#include <random>
#include <vector>

#include "base/numbers.h"
#include "trace/spool/host.h"

namespace gapscope::experiment {
namespace {

using Runs = std::span<const TurnTaker>;

constexpr int64_t kLongestWaitNs = 200 * kMillisecondNs;

/// Picks a CPU for the runs, and keeps this thread off it.
class SharedCpu {
 public:
  SharedCpu(std::optional<int> wanted, std::mt19937& random) {
    if (sched_getaffinity(0, sizeof(allowed_), &allowed_) != 0) return;
    std::vector<int> cpus;
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
      if (CPU_ISSET(cpu, &allowed_)) cpus.push_back(cpu);
    }
    number_ = wanted.value_or(cpus[random() % cpus.size()]);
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

bool goes_on(const TurnTaker& run) { return !run.child->has_ended(); }

bool must_give_up(Runs runs, const TurnPlan& plan) {
  const auto takes_too_long = [](const TurnTaker& run) {
    return goes_on(run) && run.child->used_ns() > run.most_ns;
  };
  return spool::now_ns() > plan.deadline_ns ||
         (std::ranges::count_if(runs, goes_on) > 1 && std::ranges::any_of(runs, takes_too_long));
}

/// Leaves each stopped or ended.
bool start_up(Runs runs, const TurnPlan& plan) {
  for (std::vector<bool> is_ready(runs.size()); std::ranges::count(is_ready, false) > 0;) {
    if (must_give_up(runs, plan)) return false;
    for (size_t i = 0; i < runs.size(); ++i) {
      if (is_ready[i]) continue;
      process::Child& child = *runs[i].child;
      is_ready[i] = child.wait_for(2 * kMillisecondNs) ||
                    (runs[i].has_started_up() && child.stop_if_running());
      if (child.has_ended()) runs[i].check_success();
    }
  }
  return true;
}

bool deal_turns(Runs runs, const TurnPlan& plan) {
  std::vector<int64_t> startups_ns;
  for (const TurnTaker& run : runs) startups_ns.push_back(run.child->used_ns());
  const auto share_done = [&](size_t i) {
    return ratio(runs[i].child->used_ns() - startups_ns[i], runs[i].steady_ns);
  };
  const auto is_furthest_behind = [&](size_t i) {
    for (size_t other = 0; other < runs.size(); ++other) {
      if (other != i && goes_on(runs[other]) && share_done(other) < share_done(i)) return false;
    }
    return true;
  };
  std::mt19937 random(std::random_device{}());
  const SharedCpu cpu(plan.cpu, random);
  // A random length cannot fall into step with the program.
  std::uniform_int_distribution<int64_t> turn_ns(plan.turn_ns / 2, plan.turn_ns * 3 / 2);
  // Of those that wait, the one that has done least. With two, they simply alternate.
  const auto next_after = [&](size_t last) {
    size_t next = last;
    for (size_t i = 0; i < runs.size(); ++i) {
      if (i != last && goes_on(runs[i]) && (next == last || share_done(i) < share_done(next)))
        next = i;
    }
    return next;
  };
  for (size_t i = random() % runs.size(); std::ranges::any_of(runs, goes_on); i = next_after(i)) {
    process::Child& child = *runs[i].child;
    if (child.has_ended()) continue;
    child.resume_on(cpu.number());
    int64_t until_ns = spool::now_ns() + turn_ns(random);
    while (
        !child.wait_for(std::clamp(until_ns - spool::now_ns(), kMillisecondNs, kLongestWaitNs))) {
      const int64_t now_ns = spool::now_ns();
      if (must_give_up(runs, plan)) return false;
      if (now_ns < until_ns) continue;
      if (is_furthest_behind(i)) {
        until_ns = now_ns + turn_ns(random);
      } else if (child.stop_if_running()) {
        break;
      }
    }
    if (child.has_ended()) runs[i].check_success();
  }
  return true;
}

}  // namespace

bool can_take_turns() { return process::ProcessTree::can_be_found(); }

bool take_turns(Runs runs, const TurnPlan& plan) {
  if (start_up(runs, plan) && deal_turns(runs, plan)) return true;
  for (const TurnTaker& run : runs) run.child->resume_on(std::max(0, sched_getcpu()));
  return false;
}

}  // namespace gapscope::experiment
