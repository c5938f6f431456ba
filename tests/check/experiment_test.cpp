#include "experiment/experiment.h"

#include <gmock/gmock.h>

#include <unistd.h>
#include <algorithm>
#include <cmath>
#include <csignal>
#include <deque>
#include <random>
#include <set>

#include "experiment/statistics.h"
#include "experiment/stops.h"
#include "experiment/turns.h"
#include "process/interrupts.h"
#include "tests/support/scene.h"
#include "trace/spool/host.h"

namespace gapscope::test {
namespace {

using namespace experiment;

using testing::ElementsAre;
using testing::SizeIs;

TEST(Intervals, OfFiveValuesIsStudents) {
  const Estimate mean = trimmed_mean({1, 2, 3, 4, 5}, 0.95);
  EXPECT_DOUBLE_EQ(mean.expected, 3);
  EXPECT_NEAR(mean.high, 3 + 2.776 * std::sqrt(0.5), 1e-3);
}

TEST(Intervals, OneWildRunChangesNothing) {
  const Estimate tame = trimmed_mean({1, 2, 3, 4, 5, 6}, 0.99);
  const Estimate wild = trimmed_mean({1, 2, 3, 4, 5, 600}, 0.99);
  EXPECT_EQ(wild.low, tame.low);
  EXPECT_EQ(wild.high, tame.high);
}

TEST(Intervals, TheMachinesSpeedCancelsWithinRounds) {
  const Estimate paired = paired_slowdown({100, 150, 120}, {110, 168, 130}, 0.95);
  EXPECT_NEAR(paired.low, 0.056, 1e-3);
  EXPECT_NEAR(paired.high, 0.148, 1e-3);
  EXPECT_LT(unpaired_slowdown({100, 150, 120}, {110, 168, 130}, 0.95).low, 0);
}

TEST(Rounds, RunEveryVariantOnceInEveryOrder) {
  std::set<std::vector<size_t>> orders;
  const auto run_round = [&](const Round& round) {
    EXPECT_THAT(round.order, testing::UnorderedElementsAre(0, 1, 2));
    orders.insert(round.order);
    return true;
  };
  EXPECT_TRUE(run_rounds(
      3, [](int rounds) { return rounds == 300; }, run_round));
  EXPECT_THAT(orders, SizeIs(6));
}

TEST(Rounds, GoOnUntilHalfAPointShowsAndTheIntervalHoldsIt) {
  std::mt19937 random(1);
  std::lognormal_distribution<double> machine(0, 0.2);
  std::lognormal_distribution<double> layout(0, 0.007);
  const auto time_round = [&](const Round& /*round*/) {
    const double ns = 1e6 * machine(random);
    return std::vector<int64_t>{std::llround(ns * layout(random)),
                                std::llround(1.005 * ns * layout(random))};
  };
  int held = 0;
  int shown = 0;
  for (int trial = 0; trial < 100; ++trial) {
    const PairedTimes times = time_variants(2, {.margin = 0.0025}, time_round);
    ASSERT_EQ(times.ending, Ending::narrow_enough);
    const Estimate slowdown = paired_slowdown(times.times_ns[0], times.times_ns[1], 0.95);
    held += slowdown.low < 0.005 && 0.005 < slowdown.high ? 1 : 0;
    shown += slowdown.low > 0 ? 1 : 0;
  }
  EXPECT_GE(held, 88);
  EXPECT_GE(shown, 90);
}

TEST(Rounds, ThatAreCutShortLeaveThoseThatWereCompleted) {
  for (const Ending ending : {Ending::interrupted, Ending::time_limit}) {
    const PairedTimes times =
        time_variants(2, {}, [&](const Round& round) -> std::optional<std::vector<int64_t>> {
          if (round.number < 3)
            return std::vector<int64_t>{round.number, int64_t{10} * round.number};
          if (ending == Ending::interrupted) throw process::Interrupted(SIGINT);
          return {};
        });
    EXPECT_EQ(times.ending, ending);
    EXPECT_THAT(times.times_ns, ElementsAre(ElementsAre(1, 2), ElementsAre(10, 20)));
  }
}

/// As the kernel sees it. The signal takes effect only once the process is scheduled.
bool comes_to_a_stop(pid_t pid) {
  const std::string path = "/proc/" + std::to_string(pid) + "/stat";
  for (int attempt = 0; attempt < 30'000; ++attempt) {
    std::array<char, 1024> buffer{};
    if (spool::stat_fields(spool::read_small_file(path.c_str(), buffer)).starts_with('T'))
      return true;
    usleep(1000);
  }
  return false;
}

TEST(Turns, LetOnlyOneOfSeveralRunAtATime) {
  if (!can_take_turns()) GTEST_SKIP() << "this kernel does not list a process's children";
  // Each spins until it has been continued five times.
  const process::Command command{process::in_shell(
      "n=0; trap 'n=$((n + 1))' CONT; echo ready; while [ $n -lt 5 ]; do :; done")};
  std::deque<process::Child> children;
  std::vector<TurnTaker> runs;
  std::vector<bool> successes;
  for (int run = 0; run < 3; ++run) {
    process::Child& child = children.emplace_back(command);
    runs.push_back({&child, [&] { return !child.output_so_far().empty(); },
                    [&] {
                      successes.push_back(child.finish().succeeded());
                      // One that is left alone would never be stopped again.
                      for (process::Child& other : children) {
                        EXPECT_TRUE(other.has_ended() || comes_to_a_stop(other.pid()));
                        other.kill();
                      }
                    }});
  }
  ASSERT_TRUE(take_turns(runs, {.turn_ns = 2'000'000}));
  EXPECT_THAT(successes, ElementsAre(true));
  std::vector<Interval> turns;
  for (const process::Child& child : children) {
    for (size_t stop = 1; stop < child.stops().size(); ++stop)
      turns.push_back({child.stops()[stop - 1].end_ns, child.stops()[stop].start_ns});
  }
  std::ranges::sort(turns, {}, &Interval::start_ns);
  ASSERT_THAT(turns, SizeIs(testing::Ge(2)));
  for (size_t turn = 1; turn < turns.size(); ++turn)
    EXPECT_LE(turns[turn - 1].end_ns, turns[turn].start_ns);
}

TEST(Stops, LeaveTheTraceAsIfItHadRunThrough) {
  Scene scene;
  scene.op("aten::mm", 0, 5100, 3);
  scene.op("aten::add", 5100, 50, 4);
  scene.sample(2000, Activity::lock, 3, true);
  scene.sample(5120, Activity::kernel, 4);
  const std::vector<Interval> stops = {{60 * kUs, 5060 * kUs}};
  EXPECT_FALSE(ran_during(scene.trace, stops));
  remove_stops(scene.trace, stops);
  EXPECT_EQ(scene.trace.events[0].duration_ns, 100 * kUs);
  EXPECT_EQ(scene.trace.events[1].start_ns, 100 * kUs);
  ASSERT_EQ(scene.trace.samples.size(), 1);
  EXPECT_EQ(scene.trace.samples[0].time_ns, 120 * kUs);

  for (int64_t at_us = 2000; at_us < 5000; at_us += 500) scene.sample(at_us, Activity::kernel, 3);
  EXPECT_TRUE(ran_during(scene.trace, stops));
}

}  // namespace
}  // namespace gapscope::test
