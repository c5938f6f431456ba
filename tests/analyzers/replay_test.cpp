#include "analyzers/what_if/replay.h"

#include <gmock/gmock.h>

#include <filesystem>
#include <random>

#include "formats/load.h"
#include "tests/support/program.h"

namespace gapscope::test {
namespace {

using namespace analyzers;
using namespace formats;

Fix halved_kernels() {
  return {.work = [](WorkIndex) { return WorkSaving{Estimate::exactly(0.5)}; }};
}

struct Replayed {
  double recorded_ns;
  double unedited_ns;
  double edited_ns;
};

std::vector<Replayed> replay_ranks(const Trace& trace, const Fix& fix) {
  const Timeline timeline(trace);
  std::vector<Replayed> ranks;
  for (Steps& steps : find_ranks(timeline)) {
    const Rank rank(timeline, std::move(steps));
    const Replay replay(rank);
    ranks.push_back({static_cast<double>(replay.recorded_ns()),
                     replay.duration_ns({}, false).expected,
                     replay.duration_ns(fix, false).expected});
  }
  return ranks;
}

struct Edits {
  bool halves_kernels = false;
  bool halves_python = false;
  bool drops_waits = false;
};

/// The same random program, written with or without the edits.
Trace random_program(unsigned seed, Edits edits) {
  std::mt19937 random(seed);
  Program p;
  p.has_device = true;
  const int64_t longest_us = int64_t{20} << (seed % 6);
  const auto some_us = [&](int64_t most_us, bool halved) {
    return (1 + static_cast<int64_t>(random()) % most_us) * (halved ? 1 : 2);
  };
  p.repeat(5, [&] {
    for (int action = 0; action < 40; ++action) {
      p.spend(some_us(100, edits.halves_python), Activity::user_python, 1);
      p.enqueue(2, some_us(longest_us, edits.halves_kernels));
      if (random() % 8 == 0 && !edits.drops_waits) p.synchronize(3);
    }
  });
  return std::move(p.trace);
}

TEST(Replay, AnEditedProgramTakesAsLongAsItsOriginalReplayedWithTheEdit) {
  for (unsigned seed = 0; seed < 48; ++seed) {
    const Edits edits{(seed / 6 & 1U) != 0, (seed / 6 & 2U) != 0, (seed / 6 & 4U) != 0};
    std::vector<Fix> fixes;
    if (edits.halves_kernels) fixes.push_back(halved_kernels());
    if (edits.drops_waits) fixes.push_back({.unblocks = [](EventIndex) { return true; }});
    if (edits.halves_python) {
      fixes.push_back(reducing_host_time(Estimate::exactly(0.5), [](const HostCause& cause) {
        return cause.activity == Activity::user_python;
      }));
    }
    const double known_ns = replay_ranks(random_program(seed, edits), {}).at(0).recorded_ns;
    const Replayed replayed = replay_ranks(random_program(seed, {}), together(fixes)).at(0);
    EXPECT_NEAR(replayed.unedited_ns / replayed.recorded_ns, 1, 0.001) << seed;
    EXPECT_NEAR(replayed.edited_ns / known_ns, 1, 0.003) << seed;
  }
}

TEST(Replay, WorkOffTheCriticalPathSavesNothing) {
  Scene s;
  s.one_step(0, 1020);
  s.kernel(s.launch(0), 10, 1000);
  s.kernel(s.launch(5), 15, 600, 8, "beside");
  s.call("cudaDeviceSynchronize", 20, 1000);
  const auto halving = [&](WorkIndex halved) {
    const Fix fix{.work = [&](WorkIndex work) {
      return work == halved ? halved_kernels().work(work) : WorkSaving{};
    }};
    return replay_ranks(s.trace, fix).at(0).edited_ns / kUs;
  };
  EXPECT_NEAR(halving(1), 1020, 1);
  EXPECT_NEAR(halving(0), 625, 1);  // the other stream's kernel is the longer one now
}

TEST(Replay, AStreamKeepsWaitingForTheOneThatItFollowed) {
  Scene s;
  s.one_step(0, 1420);
  s.kernel(s.launch(0), 10, 1000);
  s.kernel(s.launch(5), 1012, 400, 8);
  s.call("cudaDeviceSynchronize", 20, 1400);
  EXPECT_NEAR(replay_ranks(s.trace, halved_kernels()).at(0).edited_ns / kUs, 720, 1);
}

TEST(Replay, ARunMayEndWithWorkThatNobodyWaitsFor) {
  Scene s;
  s.kernel(s.launch(0), 10, 1000);
  EXPECT_NEAR(replay_ranks(s.trace, halved_kernels()).at(0).edited_ns / kUs, 510, 1);
}

class Recordings : public testing::Test {
 protected:
  void SetUp() override {
    const char* named = std::getenv("GAPSCOPE_TEST_TRACES");
    if (named == nullptr) GTEST_SKIP() << "GAPSCOPE_TEST_TRACES names no recordings";
    folder = named;
  }
  std::filesystem::path folder;
};

TEST_F(Recordings, UneditedEachTakesItsRecordedTime) {
  int ranks = 0;
  for (const auto& file : std::filesystem::directory_iterator(folder)) {
    if (file.path().extension() != ".gz") continue;
    for (const Replayed& rank : replay_ranks(load_trace(file.path()), halved_kernels())) {
      EXPECT_NEAR(rank.unedited_ns / rank.recorded_ns, 1, 0.03) << file.path();
      fmt::print("{}: {:.3f} ms recorded, {:.3f} replayed, {:.3f} with its work halved\n",
                 file.path().filename().string(), rank.recorded_ns / 1e6, rank.unedited_ns / 1e6,
                 rank.edited_ns / 1e6);
      ++ranks;
    }
  }
  EXPECT_GT(ranks, 0);
}

TEST_F(Recordings, FasterKernelsHelpOnlyWhereTheHostWaitsForThem) {
  const auto gain_ms = [&](const char* name) {
    const Replayed rank = replay_ranks(load_trace(folder / name), halved_kernels()).at(0);
    return (rank.unedited_ns - rank.edited_ns) / 1e6;
  };
  EXPECT_LT(gain_ms("kineto_b200_eager_stacks.json.gz"), 1);  // of 84
  EXPECT_NEAR(gain_ms("kineto_amd_vllm_hip_graph.json.gz"), 10.7 / 2, 0.8);
}

}  // namespace
}  // namespace gapscope::test
