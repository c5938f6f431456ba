// A run that is thinned or paused, against the same run kept whole.

#include <gmock/gmock.h>

#include "analyzers/analyze.h"
#include "analyzers/segments/segments.h"
#include "analyzers/segments/trace_splitter.h"
#include "experiment/stops.h"
#include "recorder/decode/range_names.h"
#include "recorder/retention/retention.h"
#include "tests/support/files.h"
#include "tests/support/scene.h"
#include "trace/model/left_out.h"
#include "trace/model/marks.h"
#include "trace/model/process_stops.h"
#include "trace/store/reader.h"

namespace gapscope::test {
namespace {

using namespace analyzers;

using Action = spool::PauseLog::Action;
using testing::Contains;
using testing::HasSubstr;

constexpr int64_t kSecondUs = 1'000'000;
constexpr int64_t kStepUs = 50'000;

enum class Bounds : uint8_t { marks, optimizer, period, none };

class MadeUpRun : public Scene {
 public:
  MadeUpRun(Bounds bounds, bool has_gpu) : bounds_(bounds), has_gpu_(has_gpu) {}

  /// On a GPU, the host runs ahead and waits at every fourth step.
  void steps(int count, int64_t sleep_us = 0) {
    for (int step = 0; step < count; ++step) {
      if (has_gpu_) {
        device_us_ = std::max(device_us_, now_us + 20) + 1;
        kernel(launch(now_us + 1, 1), device_us_, kStepUs);
        device_us_ += kStepUs;
      }
      if (bounds_ != Bounds::none) op("aten::mm", now_us, has_gpu_ ? 10 : kStepUs * 3 / 5, 1);
      spend(has_gpu_ ? 10 : kStepUs * 3 / 5, Activity::kernel, 1);
      spend(kStepUs * 2 / 5, Activity::user_python, 2);
      spend(sleep_us, Activity::sleep, 3);
      if (has_gpu_ && step % 4 == 3 && device_us_ > now_us) {
        call("cudaDeviceSynchronize", now_us, device_us_ + 1 - now_us, 4);
        spend(device_us_ + 1 - now_us, Activity::launch, 4);
      }
      if (bounds_ == Bounds::marks) host(EventKind::range, kStepMarkName, now_us, 0);
      if (bounds_ == Bounds::optimizer)
        host(EventKind::range, "Optimizer.step#SGD.step", now_us - 500, 500, 2);
    }
  }

  void spend(int64_t duration_us, Activity activity, int32_t line) {
    const bool is_blocked = activity == Activity::sleep;
    for (int64_t left_us = duration_us; left_us > 0;) {
      const int64_t part_us = std::min(left_us, next_sample_us_ - now_us);
      now_us += part_us;
      left_us -= part_us;
      cpu_us_ += is_blocked ? 0 : part_us;
      if (now_us < next_sample_us_) break;
      sample(now_us - 1, activity, line, is_blocked);
      clock(now_us, cpu_us_);
      next_sample_us_ += 9973;
    }
  }

  /// In the middle of a step's kernel.
  Interval stop(int64_t duration_us) {
    const Interval at{now_us * kUs, (now_us + duration_us) * kUs};
    op("aten::mm", now_us - 1, duration_us + 1, 1);
    add_stop(trace, {process, at.start_ns, at.end_ns});
    now_us += duration_us;
    next_sample_us_ += duration_us;
    return at;
  }

  Report whole() {
    trace.processes[process] = {.pid = 100, .end = ProcessEnd::exited, .end_ns = now_us * kUs};
    return analyze(trace);
  }

  /// Hands the rows to a Retention as they would come, half a second at a time.
  Trace kept(int64_t max_size_bytes, const std::vector<Interval>& pauses_us = {}) {
    const ScratchFolder folder;
    for (const Interval pause : pauses_us) {
      const spool::PauseLog log(folder.path());
      EXPECT_TRUE(log.append({pause.start_ns * kUs, Action::pause}) &&
                  log.append({pause.end_ns * kUs, Action::resume}));
    }
    Trace live = empty_copy_of(trace);
    for (const ProcessStop& stop : stops_in(trace)) add_stop(live, stop);
    live.metadata[kMaxSizeKey] = std::to_string(max_size_bytes);
    live.processes[process].end_ns = 0;
    save_trace(live, path());
    recorder::Retention retention(path(), folder.path(), live);
    const int64_t end_ns = now_us * kUs;
    for (Interval batch{0, 0}; batch.end_ns <= end_ns;) {
      batch = {batch.end_ns, batch.end_ns + kSecondUs / 2 * kUs};
      const auto add = [&](const auto& all, auto& rows, const auto& time_of) {
        std::ranges::copy_if(
            all, std::back_inserter(rows), [&](int64_t ns) { return batch.holds(ns); }, time_of);
      };
      add(trace.events, live.events, &Event::end_ns);
      add(trace.samples, live.samples, &Sample::time_ns);
      add(trace.thread_clocks, live.thread_clocks, &ThreadClock::time_ns);
      const bool is_last = batch.end_ns > end_ns;
      live.processes[process].end = is_last ? ProcessEnd::exited : ProcessEnd::running;
      live.processes[process].end_ns = std::min(batch.end_ns, end_ns);
      retention.filter_rows(batch.end_ns);
      retention.write();
      retention.summarise(batch.end_ns, is_last);
    }
    retention.write();
    retention.file().appender().close();
    return read_our_trace(path());
  }

  [[nodiscard]] std::filesystem::path path() const { return scratch_ / "run.db"; }

  int64_t now_us = 1000;

 private:
  Bounds bounds_;
  bool has_gpu_;
  ScratchFolder scratch_;
  int64_t next_sample_us_ = 2000;
  int64_t cpu_us_ = 0;
  int64_t device_us_ = 0;
};

constexpr int64_t kSmallBytes = 800'000;
constexpr int64_t kLargeBytes = 1'000'000'000;

void expect_like_ledgers(const Report& kept, const Report& whole, int64_t within_ns) {
  EXPECT_EQ(kept.steady.ledger.total_ns(), kept.steady_ns);
  for (const Category category : all_values<Category>()) {
    EXPECT_LE(std::abs(kept.steady.ledger[category] - whole.steady.ledger[category]), within_ns)
        << name_of(category);
  }
}

class Keeping : public testing::TestWithParam<std::tuple<Bounds, bool>> {
 protected:
  MadeUpRun run{std::get<0>(GetParam()), std::get<1>(GetParam())};
};

TEST_P(Keeping, AThinnedRunHasTheStepsAndLedgerOfTheWholeOne) {
  run.steps(400);
  run.steps(500, 40'000);
  const Report whole = run.whole();
  const Trace trace = run.kept(kSmallBytes);
  const Report kept = analyze(trace);
  EXPECT_LE(std::filesystem::file_size(run.path()), kSmallBytes);
  EXPECT_THAT(trace.samples.size(), testing::AllOf(testing::Gt(50), testing::Lt(2000)));
  EXPECT_EQ(kept.steps().source, whole.steps().source);
  EXPECT_LE(std::abs(kept.steps().count - whole.steps().count), 3);
  EXPECT_LE(std::abs(kept.steps().median_ns - whole.steps().median_ns),
            whole.steps().median_ns / 100);
  expect_like_ledgers(kept, whole, whole.steady_ns / 100);
  EXPECT_EQ(kept.totals.kernels.count, whole.totals.kernels.count);
  for (const Finding& finding : whole.findings.ranked) {
    const auto same = std::ranges::find(kept.findings.ranked, finding.place, &Finding::place);
    ASSERT_NE(same, kept.findings.ranked.end());
    EXPECT_NEAR(same->saved_ns.expected / finding.saved_ns.expected, 1, 0.1);
  }
  EXPECT_GT(kept.capture.thinned_ns, whole.steady_ns / 2);
}

TEST_P(Keeping, NoStepAndNoLedgerHoldsPausedTime) {
  std::vector<Interval> pauses_us;
  for (int round = 0; round < 8; ++round) {
    run.steps(100);
    const int64_t start_us = run.now_us - 12'000;
    run.steps(4, kSecondUs);
    pauses_us.push_back({start_us, run.now_us + 7000});
  }
  run.steps(100);
  run.whole();
  const int64_t paused_ns = kUs * covered_ns(pauses_us, kAllTime);
  for (const int64_t max_size_bytes : {kLargeBytes, kSmallBytes}) {
    const Report kept = analyze(run.kept(max_size_bytes, pauses_us));
    EXPECT_EQ(kept.capture.paused_ns, paused_ns);
    EXPECT_EQ(kept.steady.ledger[Category::wait], 0);
    const int64_t steps = kept.steady_ns / (kStepUs * kUs);
    EXPECT_THAT(steps, testing::AllOf(testing::Ge(9 * 96), testing::Le(9 * 100)));
    if (std::get<0>(GetParam()) == Bounds::none) continue;
    EXPECT_LE(std::abs(kept.steps().count - steps), 9);
    EXPECT_LE(std::abs(kept.steps().median_ns - kStepUs * kUs), kUs * 500);
  }
}

TEST_P(Keeping, NoStepAndNoLedgerHoldsStoppedTime) {
  for (int round = 0; round < 3; ++round) {
    run.steps(200);
    run.stop(30 * kSecondUs);
  }
  run.steps(200);
  for (const Report& report : {run.whole(), analyze(run.kept(kSmallBytes))}) {
    EXPECT_EQ(report.capture.paused_ns, 90 * kSecondUs * kUs);
    EXPECT_THAT(report.capture.warnings, Contains(HasSubstr("was stopped for")));
    EXPECT_THAT(report.steady_ns / (kStepUs * kUs),
                testing::AllOf(testing::Ge(4 * 195), testing::Le(4 * 200)));
  }
}

INSTANTIATE_TEST_SUITE_P(Runs, Keeping,
                         testing::Values(std::tuple(Bounds::marks, false),
                                         std::tuple(Bounds::optimizer, false),
                                         std::tuple(Bounds::period, false),
                                         std::tuple(Bounds::none, false),
                                         std::tuple(Bounds::optimizer, true)));

TEST(Stops, ThoseThatACheckMadeAndTookOutCostNoStep) {
  MadeUpRun run(Bounds::marks, false);
  run.steps(50);
  const Interval stop = run.stop(kStepUs / 10);
  run.steps(50);
  run.whole();
  experiment::remove_stops(run.trace, {&stop, 1});
  const Report report = analyze(run.trace);
  EXPECT_EQ(std::pair(report.steps().count, report.capture.paused_ns), std::pair(99L, 0L));
}

TEST(Stops, OneInWhichTheProcessRanIsNotBelieved) {
  MadeUpRun run(Bounds::marks, false);
  run.steps(100);
  add_stop(run.trace, {run.process, kSecondUs * kUs, 2 * kSecondUs * kUs});
  EXPECT_EQ(run.whole().capture.paused_ns, 0);
}

TEST(Pauses, ATimelineGetsTheLongestStretchesWithSteps) {
  MadeUpRun run(Bounds::marks, false);
  std::vector<Interval> pauses_us;
  for (int steps = 1; steps <= 12; ++steps) {
    run.steps(steps);
    pauses_us.push_back({run.now_us + 1, run.now_us + kSecondUs});
    run.spend(kSecondUs, Activity::sleep, 3);
  }
  run.whole();
  Trace trace = run.kept(kLargeBytes, pauses_us);
  Report report = analyze(trace);
  std::vector<int64_t> counts;
  for (const Trace& part : longest_segments(std::move(trace), report))
    counts.push_back(analyze(part).steps().count);
  EXPECT_THAT(counts, testing::ElementsAre(4, 5, 6, 7, 8, 9, 10, 11));
  EXPECT_THAT(report.capture.warnings, Contains(HasSubstr("8 of the 11 stretches")));
}

TEST(Thinning, AVeryLongStepCountsAndWhatFollowsTheLastDoesNot) {
  MadeUpRun run(Bounds::optimizer, false);
  run.steps(400);
  run.steps(1, 100 * kSecondUs);
  run.steps(100);
  run.spend(90 * kSecondUs, Activity::user_python, 9);
  const Report whole = run.whole();
  const Report kept = analyze(run.kept(kSmallBytes));
  expect_like_ledgers(kept, whole, whole.steady_ns / 200);
  EXPECT_EQ(kept.steps().count, whole.steps().count - 1);
  EXPECT_LE(std::abs(kept.trailing_ns - whole.trailing_ns), whole.trailing_ns / 100);
}

TEST(Thinning, RangesWithEverNewNamesTakeBoundedMemory) {
  Trace trace;
  recorder::RangeNames names(trace);
  const auto kept_name = [&](const std::string& name) { return trace.name(names.label_of(name)); };
  trace.metadata[kThinnedSinceKey] = "0";
  for (int step = 0; step < 3000; ++step) kept_name("batch " + std::to_string(step));
  EXPECT_EQ(kept_name("batch 7"), "batch 7");
  EXPECT_EQ(kept_name("batch 2999"), "batch #");
  for (size_t length = 1; length < 1200; ++length) kept_name(std::string(length, 'x'));
  EXPECT_EQ(kept_name("y"), "other ranges");
  EXPECT_LT(trace.labels.id_limit(), 2010);
}

TEST(Thinning, ADamagedSummaryIsLeftOutAndSaidToBe) {
  MadeUpRun run(Bounds::marks, false);
  run.steps(900);
  run.whole();
  Trace trace = run.kept(kSmallBytes);
  const std::string summary = trace.metadata.at(kThinnedSummaryKey);
  const size_t number_at = summary.find("\"user_code\":") + 12;
  for (const std::string& damaged :
       {summary.substr(0, 100), std::string("[]"), std::string(10'000, '['),
        std::string(summary).insert(number_at, "-"),
        std::string(summary).insert(number_at, "9999999999")}) {
    trace.metadata[kThinnedSummaryKey] = damaged;
    const Report report = analyze(trace);
    EXPECT_THAT(report.capture.warnings, Contains(HasSubstr("is damaged")));
    EXPECT_THAT(report.steps().count, testing::AllOf(testing::Gt(10), testing::Lt(500)));
  }
}

}  // namespace
}  // namespace gapscope::test
