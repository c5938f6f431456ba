// No saving exceeds the time that the finding's own code takes.
#include <gmock/gmock.h>

#include <random>

#include "analyzers/analyze.h"
#include "tests/support/program.h"

namespace gapscope::test {
namespace {

using namespace analyzers;
using namespace render;

/// Pieces of a step, each at lines of its own. Some run only once in several steps.
class RandomProgram {
 public:
  explicit RandomProgram(unsigned seed) : random_(seed) {}

  Report report() {
    std::vector<std::pair<int64_t, std::function<void()>>> pieces;
    for (int32_t line = 10, end = 10 * static_cast<int32_t>(between(3, 6)); line < end; line += 10)
      pieces.emplace_back(between(0, 2) == 0 ? 6 : 1, piece_at(line));
    int64_t step = 0;
    return p_.report_on([&] {
      p_.matmul(5, 100);
      for (const auto& [every, piece] : pieces) {
        if (step % every == 0) piece();
      }
      ++step;
    });
  }

 private:
  int64_t between(int64_t low, int64_t high) {
    return std::uniform_int_distribution(low, high)(random_);
  }

  std::function<void()> piece_at(int32_t line) {
    const int64_t count = between(8, 40);
    const int64_t time_us = between(2, 150);
    const auto repeated = [count](const std::function<void()>& round) {
      return [count, round] {
        for (int64_t i = 0; i < count; ++i) round();
      };
    };
    switch (between(0, 6)) {
      case 0:
        return repeated([=, this] {
          p_.spend(time_us, Activity::user_python, line + 1);
          p_.run("aten::amin", line, {p_.run("aten::index", line, {p_.old(64)})});
        });
      case 1:
        return [=, this] {
          Tensor x = p_.old(time_us < 75 ? 4 : 1 << 20);
          for (int64_t i = 0; i < count; ++i)
            x = p_.run("aten::relu", line, {x}, time_us < 75 ? 0 : time_us);
          p_.spend(count * time_us, Activity::allocator, line + 1);
        };
      case 2:
        return [=, this] {
          const Tensor x = p_.run("aten::mm", line, {p_.old(1 << 20, "float64")}, 10 * time_us);
          p_.around(EventKind::op, Role::backward, "MmBackward0", line + 1,
                    [&] { p_.run("aten::mm", line + 1, {x}, count * time_us); });
        };
      case 3: return [=, this] { p_.spend(count * time_us, Activity::io, line); };
      case 4: return [=, this] { p_.spend(count * time_us, Activity::user_python, line); };
      case 5:
        return [=, this] {
          p_.around(EventKind::gc, Role::none, "gc", line,
                    [&] { p_.spend(count * time_us, Activity::gc, line); });
        };
      default:
        return [=, this] {
          p_.around(EventKind::range, Role::optimizer_step, "Optimizer.step#Adam.step", line,
                    repeated([&] { p_.run("aten::addcdiv_", line, {p_.old(64)}); }));
        };
    }
  }

  std::mt19937 random_;
  Program p_;
};

int64_t time_at_its_lines_ns(const Report& report, const Finding& finding) {
  int64_t total_ns = report.steady.lines.at(finding.place).total_ns();
  for (const SourceLocation& place : finding.other_places)
    total_ns += report.steady.lines.at(place).total_ns();
  return total_ns;
}

TEST(Savings, NoneExceedsTheTimeOfTheLinesThatItsFindingNames) {
  std::set<FindingKind> kinds;
  for (unsigned seed = 0; seed < 150; ++seed) {
    const Report report = RandomProgram(seed).report();
    int64_t all_ns = 0;
    for (const Finding& finding : report.findings.ranked) {
      kinds.insert(finding.kind);
      const int64_t own_ns = time_at_its_lines_ns(report, finding);
      all_ns += own_ns;
      ASSERT_LE(finding.saved_ns.expected, own_ns + 1) << seed << ' ' << name_of(finding.kind);
      ASSERT_LE(finding.saved_ns.expected, finding.saved_ns.high) << seed;
      ASSERT_LE(finding.saved_ns.high, own_ns + 1) << seed << ' ' << name_of(finding.kind);
    }
    ASSERT_LE(report.findings.all_fixes_ns.value_or(Estimate{}).high, all_ns + 1) << seed;
  }
  EXPECT_GE(kinds.size(), 8);
}

/// A policy at line 10 is called 40 times in one step of 24.
Report rollout_with(int32_t environment_line, bool reads_action) {
  Program p;
  int step = 0;
  p.repeat(48, [&] {
    for (int round = 0; round < (step % 24 == 12 ? 40 : 0); ++round) {
      Tensor x = p.old(64);
      for (const char* name : {"aten::linear", "aten::relu", "aten::mv", "aten::tanh"})
        x = p.run(name, 10, {x}, 6);
      if (reads_action) p.run("aten::item", 10, {x});
      p.spend(400, Activity::user_python, environment_line);
    }
    p.matmul(5, 20);
    ++step;
  });
  return analyze(p.trace);
}

TEST(Savings, BatchingAPolicyDoesNotSaveItsEnvironment) {
  for (const int32_t environment_line : {10, 11}) {
    for (const bool reads_action : {false, true}) {
      const Report report = rollout_with(environment_line, reads_action);
      const std::vector<Finding>& ranked = report.findings.ranked;
      const auto loop = std::ranges::find(ranked, FindingKind::operator_loop, &Finding::kind);
      ASSERT_NE(loop, ranked.end());
      EXPECT_LE(loop->saved_ns.expected, kUs * 2 * 40 * 44);
      EXPECT_THAT(loop->summary, testing::HasSubstr(reads_action ? "same 5 " : "same 4 "));
      EXPECT_EQ(loop->advice.find("environment") != std::string::npos, reads_action);
      EXPECT_EQ(ranked.front().kind, FindingKind::slow_user_code);
    }
  }
}

TEST(Savings, AGraphOnASimulatedGpuDoesNotSaveTheProgramsOwnPython) {
  Program p;
  p.has_device = true;
  const Report report = p.report_on([&] {
    for (int i = 0; i < 10; ++i) {
      p.spend(22, Activity::framework_python, 10);
      p.matmul(10, 5);
    }
    p.spend(400, Activity::user_python, 11);
  });
  EXPECT_NEAR(saving_of(report, report.findings.cuda_graph_ns.value()).expected, 0.35, 0.08);
}

}  // namespace
}  // namespace gapscope::test
