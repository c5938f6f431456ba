#include <gmock/gmock.h>

#include "analyzers/segments/stored_stall.h"
#include "base/numbers.h"
#include "recorder/stalls/stall_watcher.h"
#include "render/sections/stall.h"

namespace gapscope::recorder {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

constexpr int64_t kBatchNs = 500 * kMillisecondNs;

/// Rows as the recorder gets them, half a second at a time.
class Stalls : public testing::Test {
 protected:
  struct Thread {
    TrackId track{};
    StackId stack{};
    Activity activity = Activity::lock;
    bool is_running = false;
    int64_t step_ns = 0;  // 0 while it makes none
    int64_t cpu_ns = 0;
  };

  Thread& start(int64_t rank, ProcessRole role = ProcessRole::program) {
    const int64_t pid = 5'000'000 + std::ssize(threads);  // beyond all real ones
    const ProcessId process =
        trace.processes.add({pid, 0, "", "", rank, role, ProcessEnd::running});
    return threads.emplace_back(Thread{trace.tracks.add({process, TrackKind::thread, pid}), at(1)});
  }
  StackId at(int32_t line, StackId caller = {}) {
    return trace.push_frame(
        caller, trace.frames.intern({trace.strings.intern("train.py"), {}, line, Owner::user}));
  }
  StackId in(std::string_view file, StackId caller = {}, std::string_view function = "f") {
    return trace.push_frame(
        caller, trace.frames.intern({trace.strings.intern(file), trace.strings.intern(function), 1,
                                     Owner::standard_library}));
  }

  void pass(int64_t seconds) {
    for (const int64_t end_ns = now_ns + seconds * kSecondNs; now_ns < end_ns;) {
      now_ns += kBatchNs;
      for (Thread& thread : threads) {
        if (thread.step_ns > 0 && now_ns % thread.step_ns == 0)
          trace.events.push_back(
              {now_ns, 0, 0, trace.label(EventKind::range, Role::step_mark, "step"), thread.track});
        thread.cpu_ns += thread.is_running ? kBatchNs : 0;
        trace.samples.push_back(
            {now_ns, thread.track, thread.stack, {}, thread.activity, !thread.is_running});
        trace.thread_clocks.push_back({now_ns, thread.track, thread.cpu_ns});
      }
      notices += watcher.observe(trace) ? 1 : 0;
      trace.events.clear();
      trace.samples.clear();
      trace.thread_clocks.clear();
    }
  }
  /// Those that have been started make steps, and then stand at line 1.
  void train(int64_t step_ns = kBatchNs) {
    for (Thread& thread : threads) thread.step_ns = step_ns;
    pass(10 * step_ns / kSecondNs);
    for (Thread& thread : threads) thread.step_ns = 0;
  }
  [[nodiscard]] std::string notice() const {
    std::string text = render::stall_notice(analyzers::stalled_processes_of(trace), false);
    std::ranges::replace(text, '\n', ' ');
    return text;
  }

  Trace trace;
  StallWatcher watcher;
  std::deque<Thread> threads;
  int64_t now_ns = 0;
  int notices = 0;
};

TEST_F(Stalls, OneIsToldOnceAfterTenSecondsAndGoesIfTheJobGoesOn) {
  start(kUnknown);
  train();
  pass(9);
  EXPECT_THAT(notice(), IsEmpty());
  pass(11);
  EXPECT_THAT(notice(),
              HasSubstr("Stalled for 20.0 s: the program waits for a lock at train.py:1."));
  train();
  pass(39);
  EXPECT_THAT(notice(), IsEmpty());
  EXPECT_EQ(notices, 1);
}

TEST_F(Stalls, OneOutlastsTheUnwindingOfAJobThatIsKilled) {
  Thread& main = start(kUnknown);
  train();
  pass(15);
  main.is_running = true;
  main.stack = at(99);
  pass(3);
  EXPECT_THAT(notice(), HasSubstr("waits for a lock at train.py:1."));
}

class StallsWhenAttached : public Stalls {
 protected:
  void SetUp() override { watcher = StallWatcher(true); }
  Thread& start_child() {
    Thread& child = start(kUnknown);
    trace.processes[trace.tracks[child.track].process].parent_pid =
        trace.tracks[threads[0].track].number;
    return child;
  }
};

TEST_F(StallsWhenAttached, OneNeedsNoStepsButMostOfTheRecording) {
  Thread& main = start(kUnknown);
  main.cpu_ns = 3600 * kSecondNs;
  pass(3);
  EXPECT_THAT(
      notice(),
      HasSubstr("No progress in the last 2.50 s that were recorded: the program waits for a lock"));
  main.is_running = true;
  pass(2);
  main.is_running = false;
  pass(7);
  EXPECT_THAT(notice(), IsEmpty());
}

TEST_F(StallsWhenAttached, ALoopThatMostlySleepsOrSpinsIsNone) {
  Thread& main = start(kUnknown);
  main.activity = Activity::sleep;
  for (int second = 0; second < 10; ++second, main.cpu_ns += kMillisecondNs) pass(1);
  EXPECT_EQ(notices, 0);
  main.activity = Activity::launch;
  main.is_running = true;
  for (int second = 0; second < 60; ++second, main.stack = at(second % 2)) pass(1);
  EXPECT_EQ(notices, 0);
}

TEST_F(StallsWhenAttached, ASleepTakesLongerToCountAndNeverDoesBesideAServer) {
  Thread& main = start(kUnknown);
  main.activity = Activity::sleep;
  pass(7);
  EXPECT_THAT(notice(), IsEmpty());
  pass(2);
  EXPECT_THAT(notice(), HasSubstr("the program sleeps at train.py:1."));
  watcher = StallWatcher(true);
  notices = 0;
  threads.push_back({trace.tracks.add({trace.tracks[main.track].process, TrackKind::thread, 1}),
                     in("/lib/socketserver.py", {}, "serve_forever"), Activity::io});
  pass(20);
  EXPECT_EQ(notices, 0);
}

TEST_F(StallsWhenAttached, AParentIsNamedUnlessItWaitsForItsChild) {
  Thread& parent = start(kUnknown);
  start_child().stack = at(2);
  pass(3);
  EXPECT_THAT(notice(), HasSubstr("process 5000000 waits for a lock at train.py:1."));
  watcher = StallWatcher(true);
  parent.stack = in("/lib/multiprocessing/spawn.py", at(1));
  pass(3);
  EXPECT_THAT(notice(), HasSubstr("the program waits for a lock at train.py:2."));
}

TEST_F(StallsWhenAttached, ARankInADebuggerIsNamedOnlyIfOthersWaitForIt) {
  for (int rank = 0; rank < 30; ++rank) start(rank).stack = in("/lib/pdb.py", at(2));
  pass(3);
  EXPECT_THAT(notice(), IsEmpty());
  for (size_t rank = 0; rank < 29; ++rank) threads[rank].activity = Activity::communication;
  pass(1);
  EXPECT_THAT(notice(), HasSubstr("rank 29 has not entered the collective"));
}

TEST_F(Stalls, LongStepsNeedALongerOne) {
  start(kUnknown);
  train(2 * kSecondNs);
  pass(39);
  EXPECT_EQ(notices, 0);
  pass(2);
  EXPECT_EQ(notices, 1);
}

TEST_F(Stalls, WaitingIsNoneBeforeTrainingForAChildOrInAPause) {
  Thread& main = start(kUnknown);
  pass(30);
  train();
  now_ns += 60 * kSecondNs;
  pass(5);
  main.stack = in("/lib/subprocess.py", at(1));
  pass(30);
  main.stack = in("/lib/socketserver.py", at(1), "serve_forever");
  pass(30);
  EXPECT_EQ(notices, 0);
}

TEST_F(Stalls, ARankThatWorksIsProgressAndOneThatStandsElsewhereIsNamed) {
  Thread& waiting = start(0);
  Thread& absent = start(1);
  train();
  waiting.activity = Activity::communication;
  waiting.is_running = absent.is_running = true;
  pass(30);
  EXPECT_EQ(notices, 0);
  absent.is_running = false;
  absent.stack = in("/lib/queue.py", at(7));
  pass(12);
  EXPECT_THAT(notice(), HasSubstr("rank 1 has not entered the collective that others wait in; it "
                                  "waits on a queue at train.py:7."));
}

TEST_F(Stalls, OfDifferentCollectivesTheRarestIsNamed) {
  for (const int64_t rank : {0, 1, 2}) start(rank).activity = Activity::communication;
  train();
  threads[1].stack = at(9);
  pass(12);
  EXPECT_THAT(notice(), HasSubstr("different collectives, rank 1 in that at train.py:9."));
}

TEST_F(Stalls, ALoopThatWaitsForABatchPointsIntoTheDataset) {
  Thread& main = start(kUnknown);
  train();
  main.stack = in("torch/utils/data/dataloader.py", at(1));
  start(kUnknown, ProcessRole::worker).stack = in("/lib/multiprocessing/queues.py", at(1));
  start(kUnknown, ProcessRole::worker).stack = at(4, in("torch/utils/data/_utils/fetch.py"));
  pass(12);
  EXPECT_THAT(notice(), HasSubstr("worker 5000002 is stuck in a batch at train.py:4."));
  trace.metadata[analyzers::kStallKey] = R"([{"threads": 7}])";
  EXPECT_THAT(notice(), IsEmpty());
}

}  // namespace
}  // namespace gapscope::recorder
