#include "analyzers/job/job.h"

#include <gmock/gmock.h>

#include <random>

#include "analyzers/analyze.h"
#include "analyzers/job/clock_fit.h"
#include "analyzers/job/summary_bytes.h"
#include "analyzers/results/warnings.h"
#include "base/error.h"
#include "render/render.h"
#include "tests/support/scene.h"
#include "trace/model/process_groups.h"

namespace gapscope::test {
namespace {

using namespace analyzers;
using namespace render;

using enum Category;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr int kSteps = 40;
constexpr int32_t kModelLine = 10;
constexpr int32_t kSlowLine = 20;
constexpr int64_t kExchangeUs = 500;

/// Ranks that work, and meet in collectives, each recorded to a trace of its own.
class Simulation {
 public:
  explicit Simulation(size_t size) : ranks(size), now_us_(size, 1000), began_us_(now_us_) {
    for (size_t rank = 0; rank < size; ++rank) {
      Scene& scene = ranks[rank];
      scene.trace.processes[scene.process].rank = static_cast<int64_t>(rank);
      scene.trace.metadata[kWorldSizeKey] = std::to_string(size);
      helpers_.push_back(scene.add_thread(101));
      everyone.push_back(rank);
    }
  }

  void work(size_t rank, int64_t duration_us, int32_t line) {
    ranks[rank].op("aten::mm", now_us_[rank], duration_us, line);
    now_us_[rank] += duration_us;
  }
  /// Steps vary in length, as real ones do.
  void run_model() {
    const auto duration_us = static_cast<int64_t>(4500 + random_() % 1000);
    for (const size_t rank : everyone) work(rank, duration_us, kModelLine);
  }

  /// Each member works on for `beside_us`, and then waits.
  void meet(const std::vector<size_t>& members, const std::string& group, int64_t beside_us = 0) {
    int64_t end_us = 0;
    for (const size_t rank : members) end_us = std::max(end_us, now_us_[rank] + kExchangeUs);
    for (const size_t rank : members) {
      Trace& trace = ranks[rank].trace;
      Event& event = ranks[rank].host(EventKind::range, "gloo:all_reduce", now_us_[rank],
                                      end_us - now_us_[rank]);
      event.track = helpers_[rank];
      event.detail = trace.details.intern(
          {.attributes = trace.strings.intern(R"({"group":")" + group + "\"}")});
      if (beside_us > 0) work(rank, beside_us, kModelLine);
      now_us_[rank] = std::max(now_us_[rank], end_us);
    }
  }

  /// `body` is given the step's number.
  void run(const std::function<void(size_t)>& body) {
    for (size_t step = 0; step < kSteps; ++step) {
      body(step);
      for (const size_t rank : everyone) {
        work(rank, 100, kModelLine);
        ranks[rank].one_step(began_us_[rank], now_us_[rank] - began_us_[rank]);
      }
      began_us_ = now_us_;
    }
  }
  /// Each rank's `extra_us` come before the model, in every step.
  void run_with(const std::vector<int64_t>& extra_us) {
    run([&](size_t) {
      for (const size_t rank : everyone) {
        if (extra_us[rank] > 0) work(rank, extra_us[rank], kSlowLine);
      }
      run_model();
      meet(everyone, "0");
    });
  }

  void set_clock(size_t rank, int64_t offset_ns, double drift = 0) {
    for (Event& event : ranks[rank].trace.events) {
      const int64_t end_ns =
          event.end_ns() + std::llround(drift * static_cast<double>(event.end_ns()));
      event.start_ns += std::llround(drift * static_cast<double>(event.start_ns));
      event.duration_ns = end_ns - event.start_ns;
      event.start_ns += offset_ns;
    }
  }

  [[nodiscard]] Report report() const {
    JobMerge job;
    for (const Scene& scene : ranks) job.add(summarize(scene.trace));
    return std::move(job).finish();
  }
  [[nodiscard]] int64_t elapsed_us() const { return std::ranges::max(now_us_); }

  std::vector<Scene> ranks;
  std::vector<size_t> everyone;

 private:
  std::vector<TrackId> helpers_;
  std::vector<int64_t> now_us_;
  std::vector<int64_t> began_us_;
  std::minstd_rand random_;  // NOLINT(bugprone-random-generator-seed)
};

std::vector<Finding> late_findings(const Report& report) {
  std::vector<Finding> late = report.findings.ranked;
  std::erase_if(late, [](const Finding& f) { return f.kind != FindingKind::late_rank; });
  return late;
}

/// The one finding on late ranks blames these and this line, and predicts what `fixed` gains.
void expect_blame(const Simulation& slow, const std::vector<int64_t>& ranks,
                  const Simulation& fixed) {
  const Report report = slow.report();
  const std::vector<Finding> late = late_findings(report);
  ASSERT_EQ(late.size(), 1) << render::render(report, Format::text, "");
  EXPECT_EQ(late[0].ranks, ranks);
  EXPECT_EQ(late[0].place.line, kSlowLine);
  EXPECT_NEAR(late[0].saved_ns.expected / report.steady_ns,
              1 - static_cast<double>(fixed.elapsed_us()) / slow.elapsed_us(), 0.02);
}

Simulation job_with(const std::vector<int64_t>& extra_us) {
  Simulation job(extra_us.size());
  job.run_with(extra_us);
  return job;
}

TEST(LateRank, WhoseFileIsCutShortIsJudgedByWhatItHolds) {
  Simulation job = job_with({0, 0, 4000});
  std::erase_if(job.ranks[2].trace.events,
                [&](const Event& event) { return event.end_ns() > 1000 * job.elapsed_us() / 2; });
  const Report report = job.report();
  const std::vector<Finding> late = late_findings(report);
  ASSERT_EQ(late.size(), 1);
  EXPECT_NEAR(late[0].saved_ns.expected / report.steady_ns, 4.0 / 9.6, 0.03);
  EXPECT_THAT(render::render(report, Format::text, ""),
              HasSubstr("far fewer steps are recorded of rank 2"));
}

int64_t us_a_step(int64_t ns) { return std::llround(static_cast<double>(ns) / kUs / kSteps); }

TEST(Job, TheWaitForALateRankIsToldFromTheExchange) {
  const Simulation job = job_with({0, 3000, 0});
  const Report report = job.report();
  const Communication& punctual = report.ranks[0].communication;
  EXPECT_EQ(us_a_step(report.ranks[0].ledger[communication]), 3000 + kExchangeUs);
  EXPECT_EQ(us_a_step(punctual.waiting_ns), 3000);
  EXPECT_EQ(std::tuple(punctual.late_ns, punctual.hidden_ns, punctual.matched),
            std::tuple(0, 0, kSteps));
  EXPECT_EQ(report.ranks[1].communication.waiting_ns, 0);
  EXPECT_EQ(us_a_step(report.ranks[1].communication.late_ns), 2 * 3000);
  expect_blame(job, {1}, job_with({0, 0, 0}));
  EXPECT_THAT(render::render(report, Format::text, ""), HasSubstr("Held up by rank 1"));
}

TEST(Job, EvenRanksHaveNoLateOne) {
  EXPECT_THAT(late_findings(job_with({900, 900}).report()), IsEmpty());
}

TEST(Job, RanksThatAreSlowAtOneLineAreOneFinding) {
  Simulation job(3);
  job.run([&](size_t step) {
    job.work(step % 2, 3010, kSlowLine);
    job.work(1 - step % 2, 2990, kSlowLine);
    job.run_model();
    job.meet(job.everyone, "0");
  });
  expect_blame(job, {0, 1}, job_with({0, 0, 0}));
}

TEST(Job, ALineThatAllRunSavesOnlyItsExcess) {
  expect_blame(job_with({4000, 1000}), {0}, job_with({1000, 1000}));
}

TEST(Job, TheNextLatestRankLimitsTheSaving) {
  const auto with = [](int64_t slow_us) {
    Simulation job(3);
    job.run([&](size_t) {
      job.work(0, slow_us, kSlowLine);
      job.work(1, 2000, kSlowLine + 1);
      job.run_model();
      job.meet(job.everyone, "0");
    });
    return job;
  };
  expect_blame(with(5000), {0}, with(0));
}

TEST(Job, RanksThatTakeTurnsAreFoundThoughTheirLedgersAreEqual) {
  Simulation job(4);
  job.run([&](size_t step) {
    job.work(step % 4, 4000, kSlowLine);
    job.run_model();
    job.meet(job.everyone, "0");
  });
  expect_blame(job, {0, 1, 2, 3}, job_with({1000, 1000, 1000, 1000}));
}

TEST(Job, ARareStallIsFound) {
  Simulation job(2);
  job.run([&](size_t step) {
    if (step == 25) job.work(0, 100'000, kSlowLine);
    job.run_model();
    job.meet(job.everyone, "0");
  });
  expect_blame(job, {0}, job_with({0, 0}));
}

Simulation grid_with(int64_t slow_us, bool names_groups = true) {
  Simulation job(4);
  job.run([&](size_t) {
    job.work(0, slow_us, kSlowLine);
    job.run_model();
    job.meet({0, 1}, names_groups ? "a" : "");
    job.meet({2, 3}, names_groups ? "b" : "");
    job.run_model();
    job.meet({0, 2}, names_groups ? "c" : "");
    job.meet({1, 3}, names_groups ? "d" : "");
  });
  return job;
}

TEST(Job, LatenessThatSpreadsThroughGroupsIsTracedToItsSource) {
  Simulation job = grid_with(3000);
  for (const size_t rank : job.everyone)
    job.set_clock(rank, 7'000'000'000 * static_cast<int64_t>(rank));
  expect_blame(job, {0}, grid_with(0));
  const Report report = job.report();
  EXPECT_EQ(us_a_step(report.ranks[1].communication.late_ns), 3000);
  EXPECT_EQ(report.ranks[3].communication.clock_offset_ns, -21'000'000'000);
  ASSERT_EQ(report.job.groups.size(), 4);
  EXPECT_THAT(report.job.groups[3].ranks, ElementsAre(1, 3));
}

TEST(Job, UnnamedGroupsThatRunSideBySideAreNotMixedUp) {
  const Report report = grid_with(3000, false).report();
  for (const size_t rank : {1, 2, 3})
    EXPECT_EQ(us_a_step(report.ranks[rank].communication.waiting_ns), 3000);
  EXPECT_THAT(warnings_of(report), Contains(HasSubstr("names no process group")));
}

TEST(Job, AWaitBehindOtherWorkIsHiddenAndNoFinding) {
  Simulation job(2);
  job.run([&](size_t) {
    job.work(1, 2000, kSlowLine);
    job.meet(job.everyone, "0", 4000);
    job.work(0, 2000, kSlowLine + 1);
  });
  const Report report = job.report();
  EXPECT_EQ(report.steady.ledger[communication], 0);
  EXPECT_EQ(us_a_step(report.ranks[0].communication.hidden_ns), 2000 + kExchangeUs);
  EXPECT_EQ(us_a_step(report.ranks[1].communication.late_ns), 2000);
  EXPECT_EQ(report.ranks[1].communication.held_up_ns, 0);
  EXPECT_THAT(late_findings(report), IsEmpty());
}

TEST(Job, AClockThatDriftsIsFollowed) {
  Simulation job(2);
  job.run([&](size_t) {
    job.work(1, 3000, kSlowLine);
    for (const size_t rank : job.everyone) job.work(rank, 1'000'000, kModelLine);
    job.run_model();
    job.meet(job.everyone, "0");
  });
  job.set_clock(1, 5'000'000'000, 50e-6);  // 2 ms over the run, four times an exchange
  const Report report = job.report();
  EXPECT_EQ(report.ranks[1].communication.matched, kSteps);
  EXPECT_NEAR(us_a_step(report.ranks[0].communication.waiting_ns), 3000, 50);
}

TEST(Job, ARankThatAlwaysWakesLateDoesNotShiftThePairs) {
  // Starts and lengths in microseconds, from two ranks on gloo.
  const auto collectives = [](const std::vector<std::pair<int64_t, int64_t>>& times_us) {
    std::vector<Collective> all;
    all.reserve(times_us.size());
    for (const auto& [start, length] : times_us)
      all.push_back({{start * kUs, (start + length) * kUs}, 0, CollectiveKind::all_reduce});
    return all;
  };
  const auto waiting = collectives(
      {{59456, 45661},   {112914, 43651},  {177750, 46748},  {265536, 41207},  {331972, 44114},
       {400971, 47329},  {473888, 50584},  {545573, 41871},  {615375, 44372},  {685453, 45419},
       {758148, 43483},  {820278, 43083},  {884973, 42749},  {954530, 45714},  {1025598, 44191},
       {1086286, 45786}, {1156826, 40691}, {1222418, 53409}, {1300239, 44779}, {1366423, 39704}});
  const auto late = collectives({{104591, 458},  {153235, 3433},  {219116, 1219}, {306214, 2517},
                                 {373770, 550},  {445750, 568},   {518214, 523},  {586952, 3061},
                                 {656791, 518},  {730378, 1600},  {799385, 504},  {860661, 695},
                                 {925530, 6708}, {997945, 567},   {1069419, 467}, {1130334, 410},
                                 {1197113, 362}, {1267182, 8648}, {1342348, 347}, {1405668, 540}});
  const Clock own;
  const Clock fitted = fit_clock(waiting, late, {.of_reference = own, .is_one_group = true})
                           .value_or(Clock{.margin_ns = -1});
  EXPECT_LE(std::abs(fitted.offset_at(0)), fitted.margin_ns);
  EXPECT_LT(std::abs(fitted.offset_at(0)), 1000 * kUs);
}

TEST(Job, AProfilerThatBeganLaterOrLostACollectiveStillMatches) {
  Simulation job = job_with({0, 3000});
  std::vector<Event>& events = job.ranks[1].trace.events;
  const ptrdiff_t in_a_step = std::ssize(events) / kSteps;
  events.erase(events.begin() + 20 * in_a_step + 2);
  events.erase(events.begin(), events.begin() + 7 * in_a_step);
  job.set_clock(1, 123'456'789);
  const Report report = job.report();
  EXPECT_EQ(report.ranks[1].communication.clock_offset_ns, -123'456'789);
  EXPECT_EQ(report.ranks[1].communication.late_ns, kUs * 3000 * (kSteps - 8));
}

TEST(Job, FilesOfDifferentJobsAreNotMatched) {
  Simulation job = job_with({0, 0});
  job.ranks[1] = std::move(job_with({1700, 1700}).ranks[1]);
  const Report report = job.report();
  EXPECT_EQ(report.ranks[0].communication.late_ns, kUnknown);
  EXPECT_THAT(warnings_of(report), Contains(HasSubstr("no collective of ranks 0, 1 matches")));
}

TEST(Job, MissingRanksAreNamedAndTheOthersCompared) {
  Simulation job = job_with({0, 0, 3000, 0, 0, 0});
  job.ranks.resize(3);
  job.ranks.erase(job.ranks.begin() + 1);
  const Report report = job.report();
  EXPECT_THAT(warnings_of(report), Contains(HasSubstr("ranks 1, 3-5 of 6 are missing")));
  ASSERT_EQ(late_findings(report).size(), 1);
  EXPECT_THAT(late_findings(report)[0].ranks, ElementsAre(2));
  EXPECT_EQ(late_findings(report)[0].saved_ns.low, 0);
}

TEST(Job, ASummarySurvivesAsBytesAndDamageIsRefused) {
  const Simulation job = grid_with(3000);
  JobMerge merged;
  std::string bytes;
  for (const Scene& scene : job.ranks)
    merged.add(summary_from_bytes(bytes = to_bytes(summarize(scene.trace))));
  EXPECT_EQ(render::render(std::move(merged).finish(), Format::json, ""),
            render::render(job.report(), Format::json, ""));
  EXPECT_THROW(summary_from_bytes(bytes.substr(0, bytes.size() / 2)), InputError);
  EXPECT_THROW(summary_from_bytes(bytes.replace(9, 1, "x")), InputError);
}

TEST(Job, BytesKeepEveryBitOfANumberOrAText) {
  const std::string not_utf8("\xff\0\xc3", 3);
  const Report summary{
      .calls_per_step = {{not_utf8, 0.1 + 0.2}, {"tiny", 5e-324}, {"vast", HUGE_VAL}}};
  EXPECT_EQ(summary_from_bytes(to_bytes(summary)).calls_per_step, summary.calls_per_step);
}

}  // namespace
}  // namespace gapscope::test
