// A thread hands a graph to the framework's pool, and its wait is divided as the pool's work is.
#include <gmock/gmock.h>

#include "analyzers/analyze.h"
#include "tests/support/scene.h"

namespace gapscope::test {
namespace {

using namespace analyzers;

using enum Category;

constexpr int64_t kLookUs = 4000;
constexpr int64_t kCallUs = 10 * kLookUs;
constexpr int32_t kCallLine = 20;
constexpr int32_t kCallbackLine = 5;

class Pool : public testing::Test {
 protected:
  Pool() {
    s.one_step(0, kCallUs);
    for (int64_t at = 0; at < kCallUs; at += kLookUs)
      s.sample(at, Activity::framework_unsplit, kCallLine, true);
    s.clock(0, 0);
    s.clock(kCallUs, 0);
  }

  /// A new thread that is seen at the waiter's looks, from `first` to before `end`.
  void add_thread(int64_t first, int64_t end, Activity activity, bool blocked, StackId stack = {}) {
    const TrackId thread = s.add_thread(next_tid_++);
    for (int64_t look = first; look < end; ++look)
      s.trace.samples.push_back({look * kLookUs * kUs, thread, stack, {}, activity, blocked});
  }

  StackId called_by(Owner owner, int32_t users_line = kCallbackLine) {
    const auto frame = [&](std::string_view file, int32_t line, Owner whose) {
      return s.trace.frames.intern({s.trace.strings.intern(file), {}, line, whose});
    };
    return s.trace.push_frame(s.trace.push_frame({}, frame("/lib/caller.py", 1, owner)),
                              frame("/src/train.py", users_line, Owner::user));
  }

  int64_t looks_at(int32_t line, Category category) {
    return (us_at(analyze(s.trace).steady, line, category) + kLookUs / 2) / kLookUs;
  }

  Scene s;

 private:
  int64_t next_tid_ = 101;
};

TEST_F(Pool, AThreadThatIsOnlySeenInACallbackBelongsToIt) {
  add_thread(0, 10, Activity::data_loading, true, called_by(Owner::framework));
  EXPECT_EQ(looks_at(kCallbackLine, user_code), 10);
}

TEST_F(Pool, AThreadThatPythonStartedDoesNot) {
  add_thread(0, 10, Activity::sleep, true, called_by(Owner::standard_library));
  EXPECT_EQ(looks_at(kCallbackLine, wait), 0);
}

TEST_F(Pool, ACallbackThatSleepsIsAWaitFromTheLookBeforeItIsSeen) {
  add_thread(0, 4, Activity::kernel, false);
  add_thread(5, 10, Activity::sleep, true, called_by(Owner::framework));
  EXPECT_EQ(looks_at(kCallLine, compute), 4);
  EXPECT_EQ(looks_at(kCallbackLine, wait), 6);
}

TEST_F(Pool, ACallbackWhoseEndLetsNothingGoOnHeldNothingUp) {
  add_thread(0, 4, Activity::sleep, true, called_by(Owner::framework));
  EXPECT_EQ(looks_at(kCallLine, unattributed), 4);
}

TEST_F(Pool, NorDidOneThatOutlastsTheCall) {
  add_thread(0, 14, Activity::sleep, true, called_by(Owner::framework));
  EXPECT_EQ(looks_at(kCallLine, unattributed), 10);
}

TEST_F(Pool, OfTwoBlockedCallbacksTheOneThatEndsWithTheCallCounts) {
  add_thread(0, 14, Activity::sleep, true, called_by(Owner::framework, kCallbackLine + 1));
  add_thread(0, 10, Activity::sleep, true, called_by(Owner::framework));
  EXPECT_EQ(looks_at(kCallbackLine, wait), 10);
}

TEST_F(Pool, ACallbackCountsIfTheKernelsAfterItLeadToTheEnd) {
  add_thread(0, 5, Activity::sleep, true, called_by(Owner::framework));
  add_thread(5, 10, Activity::kernel, false);
  EXPECT_EQ(looks_at(kCallbackLine, wait), 5);
}

TEST_F(Pool, ACallbackThatMostlyEndsInVainEndsWithTheCallByChance) {
  add_thread(0, 5, Activity::sleep, true, called_by(Owner::framework));
  add_thread(9, 10, Activity::sleep, true, called_by(Owner::framework));
  EXPECT_EQ(looks_at(kCallbackLine, wait), 0);
}

TEST_F(Pool, ACallbackThatMostlySleepsBesideKernelsIsNotBlamedForAGapInThem) {
  add_thread(0, 7, Activity::sleep, true, called_by(Owner::framework));
  add_thread(0, 5, Activity::kernel, false);
  add_thread(7, 10, Activity::kernel, false);
  EXPECT_EQ(looks_at(kCallbackLine, wait), 0);
}

TEST_F(Pool, ACallbackThatFarOutlastsTheKernelsBesideItCountsFromTheirEnd) {
  add_thread(0, 10, Activity::sleep, true, called_by(Owner::framework));
  add_thread(0, 3, Activity::kernel, false);
  EXPECT_EQ(looks_at(kCallbackLine, wait), 7);
}

TEST_F(Pool, LoadingAheadCostsNothingWhileTheGraphIsScheduled) {
  add_thread(0, 4, Activity::dispatcher, false);
  add_thread(5, 10, Activity::dispatcher, false);
  add_thread(0, 10, Activity::data_loading, true, called_by(Owner::framework));
  EXPECT_EQ(looks_at(kCallLine, framework_overhead), 10);
}

TEST_F(Pool, AGraphThatWaitsForABatchIsLoadingWhateverElseRuns) {
  add_thread(0, 10, Activity::kernel, false);
  add_thread(1, 10, Activity::data_loading, true);
  EXPECT_EQ(looks_at(kCallLine, user_code), 10);
}

}  // namespace
}  // namespace gapscope::test
