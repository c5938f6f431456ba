// What must hold on any timeline, sensible or not.

#include <gtest/gtest.h>

#include <array>
#include <random>
#include <set>

#include "analyzers/analyze.h"
#include "analyzers/device/rank.h"
#include "render/render.h"
#include "tests/support/scene.h"

namespace gapscope::test {
namespace {

using namespace analyzers;
using namespace render;

class RandomTimeline {
 public:
  explicit RandomTimeline(unsigned seed) : random_(seed) {}

  Trace make() {
    for (int64_t process = 0, count = between(1, 2); process < count; ++process) {
      if (process > 0) scene_.add_process(200);
      add_thread(true);
      if (between(0, 1) == 1) {
        scene_.thread = scene_.add_thread(scene_.trace.processes[scene_.process].pid + 1);
        add_thread(false);
      }
    }
    if (between(0, 2) == 0) {
      scene_.trace.capture.windowed = true;
      scene_.trace.windows = {{scene_.process, 0, between(1, 3000) * kUs}};
    }
    return std::move(scene_.trace);
  }

 private:
  int64_t between(int64_t low, int64_t high) {
    return std::uniform_int_distribution(low, high)(random_);
  }
  int32_t line() { return static_cast<int32_t>(between(0, 4)); }

  void add_thread(bool steps) {
    const bool marks = steps && between(0, 1) == 1;
    const bool sampled = between(0, 1) == 1;
    int64_t now_us = 0;
    for (int64_t i = 0, count = between(1, 120); i < count; ++i) {
      now_us += between(1, 60);
      if (marks && i % 20 == 0) scene_.host(EventKind::range, "Optimizer.step#SGD.step", now_us, 3);
      if (sampled)
        scene_.sample(now_us, all_values<Activity>()[static_cast<size_t>(between(0, 20))], line(),
                      i % 3 == 0);
      if (sampled) scene_.clock(now_us, now_us / 2, i);
      // Some overlap the next, as asynchronous ranges do.
      scene_.op(between(0, 1) == 1 ? "aten::mm" : "autograd::engine::evaluate_function: X", now_us,
                between(0, 90), line());
      add_device_call(now_us + 1);
    }
    if (steps) add_scopes(now_us);
  }

  /// Of training, of generation or of a service, overlapping at will.
  void add_scopes(int64_t end_us) {
    const std::array<std::array<Role, 3>, 4> kinds = {
        {{Role::training_pass, Role::inference_pass, Role::backward},
         {Role::inference_pass, Role::inference_pass, Role::module},
         {Role::request, Role::request, Role::inference_pass},
         {Role::training_call, Role::compiled_call, Role::task}}};
    const auto kind = static_cast<size_t>(between(0, 4));
    for (int64_t now_us = 0; kind < kinds.size() && now_us < end_us; now_us += between(1, 80)) {
      const Role role = kinds[kind][static_cast<size_t>(between(0, 2))];
      scene_.scope(role, role == Role::module ? "Net.layer (Linear)" : "Net (Net)", now_us,
                   between(1, 120), 1, between(0, 9) == 0 ? 7 : 1);
      if (between(0, 30) == 0) scene_.host(EventKind::range, "mine", now_us, between(1, 300));
    }
  }

  void add_device_call(int64_t now_us) {
    const int64_t stream = between(7, 9);
    // A little before its launch or the stream's last work, now and then, as with skewed clocks.
    const int64_t start_us = std::max(now_us, free_at_us_[stream]) + between(-3, 30);
    const int64_t duration_us = between(0, 150);
    switch (between(0, 7)) {
      case 0: scene_.call("cudaStreamSynchronize", now_us, between(0, 400)); return;
      case 1:
        scene_.copy(scene_.call("cudaMemcpyAsync", now_us, between(0, 300)), start_us, duration_us,
                    CopyDirection::DtoH, 8);
        return;
      case 2: scene_.kernel(0, start_us, duration_us, stream); break;
      case 3:
        scene_.trace.syncs.push_back({scene_.process, scene_.call("cudaStreamWaitEvent", now_us, 1),
                                      SyncKind::stream_wait, scene_.stream(stream),
                                      scene_.stream(7), between(1, 40)});
        return;
      case 4: scene_.host(EventKind::gc, "gc", now_us, between(0, 20)); return;
      default:
        scene_.kernel(scene_.launch(now_us), start_us, duration_us, stream,
                      stream == 9 ? "nccl" : "gemm");
    }
    free_at_us_[stream] = start_us + duration_us;
  }

  std::mt19937 random_;
  Scene scene_;
  std::map<int64_t, int64_t> free_at_us_;
};

template <typename Map>
Ledger sum_of(const Map& split) {
  Ledger sum;
  for (const auto& [key, ledger] : split) sum += ledger;
  return sum;
}

/// A step begins when the device has done what came before it, and may by then be done itself.
bool all_steps_end_behind_earlier_work(const Trace& trace) {
  const Timeline timeline(trace);
  return std::ranges::all_of(find_ranks(timeline), [&](const Steps& steps) {
    return !steps.steady.empty() && Rank(timeline, steps).with_device_work(steps.steady).empty();
  });
}

// A sanitized build takes twenty times as long for each, and the plain one runs them all.
#ifdef __SANITIZE_ADDRESS__
constexpr unsigned kSeeds = 40;
#else
constexpr unsigned kSeeds = 300;
#endif

TEST(Properties, MergingRunsIsAStableSort) {
  using Item = std::pair<size_t, size_t>;
  std::mt19937 random(1);
  for (size_t size = 0; size < 200; ++size) {
    std::vector<Item> items;
    items.reserve(size);
    for (size_t i = 0; i < size; ++i) items.emplace_back(i * (size % 3) / 4 + random() % 20, i);
    std::vector<Item> expected = items;
    std::ranges::sort(expected);
    merge_runs_by(items, &Item::first);
    ASSERT_EQ(items, expected);
  }
}

TEST(Properties, TheLedgerAndItsSplitsAddUp) {
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    const Trace trace = RandomTimeline(seed).make();
    const Report report = analyze(trace);
    ASSERT_TRUE(report.steady_ns > 0 || all_steps_end_behind_earlier_work(trace)) << seed;
    ASSERT_EQ(report.steady.ledger.total_ns(), report.steady_ns) << seed;
    ASSERT_EQ(sum_of(report.steady.lines), report.steady.ledger) << seed;
    ASSERT_EQ(sum_of(report.steady.operators), report.steady.ledger) << seed;
    for (const Category category : all_values<Category>())
      ASSERT_GE(report.steady.ledger[category], 0) << seed;
    for (const Wait& wait : report.waits) ASSERT_LE(wait.waited.total_ns(), wait.host_ns) << seed;
    for (const Format format : all_values<Format>())
      ASSERT_NE(render::render(report, format, "random"), "") << seed;
  }
}

TEST(Properties, PhasesAndOwnTimesEachAddUpToTheRun) {
  std::set<StepSource> sources;
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    const Trace trace = RandomTimeline(seed).make();
    const Timeline timeline(trace);
    int64_t run_ns = 0;
    for (const Steps& steps : find_ranks(timeline)) {
      run_ns += Rank(timeline, steps).run().duration_ns();
      sources.insert(steps.source);
    }
    const Report report = analyze(trace);
    ASSERT_EQ(report.run_ns(), run_ns) << seed;
    ASSERT_GE(run_ns, report.steady_ns) << seed;
    int64_t own_ns = 0;
    for (const FunctionTime& function : report.calls.functions()) {
      ASSERT_GE(function.self_ns, 0) << seed;
      ASSERT_LE(function.self_ns, function.total_ns) << seed;
      ASSERT_LE(function.total_ns, run_ns) << seed;
      own_ns += function.self_ns;
    }
    ASSERT_EQ(own_ns, run_ns) << seed;
    for (const auto& [name, phase] : report.phases) {
      for (const Category category : all_values<Category>())
        ASSERT_GE(phase.ledger[category], 0) << seed;
    }
  }
  EXPECT_GE(sources.size(), 4U);
}

TEST(Properties, TheReportIgnoresTheOrderOfEventsAndTheClocksOrigin) {
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    Trace trace = RandomTimeline(seed).make();
    const std::string expected = render::render(analyze(trace), Format::json, "");
    std::mt19937 random(seed);
    std::ranges::shuffle(trace.events, random);
    std::ranges::shuffle(trace.samples, random);
    std::ranges::shuffle(trace.syncs, random);
    ASSERT_EQ(render::render(analyze(trace), Format::json, ""), expected) << seed;

    const int64_t shift_ns = seed % 2 == 0 ? 1'700'000'000'000'000'123 : -987'654'321'000;
    for (Event& event : trace.events) event.start_ns += shift_ns;
    for (Sample& sample : trace.samples) sample.time_ns += shift_ns;
    for (ThreadClock& clock : trace.thread_clocks) clock.time_ns += shift_ns;
    for (Window& window : trace.windows)
      window = {window.process, window.start_ns + shift_ns, window.end_ns + shift_ns};
    ASSERT_EQ(render::render(analyze(trace), Format::json, ""), expected) << seed;
  }
}

}  // namespace
}  // namespace gapscope::test
