#include "analyzers/memory/memory.h"

#include <gmock/gmock.h>

#include <cmath>

#include "base/numbers.h"
#include "render/render.h"
#include "trace/model/hardware.h"

namespace gapscope::analyzers {
namespace {

using frameworks::MemoryFindingKind;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr int64_t kMb = 1'000'000;
constexpr int64_t kSteps = 400;
constexpr int64_t kStepNs = 10 * kMillisecondNs;

using BytesAtStep = std::function<int64_t(int64_t)>;

/// One rank of 400 steps, with a reading for each.
class Memory : public testing::Test {
 protected:
  Memory() {
    trace.memory.reserve(4);
    report.ranks.push_back({.pid = 7,
                            .steps = {kSteps, kStepNs, StepSource::optimizer},
                            .steady = {0, kSteps * kStepNs}});
  }

  MemoryLog& tensors(const BytesAtStep& kept, const std::string& device = "cpu") {
    MemoryLog& log = trace.memory.emplace_back(MemoryLog{process, device, "torch"});
    const size_t line = log.find_or_add({"train.py", 12, "main", "keep(x)"});
    for (int64_t step = 0; step < kSteps; ++step) {
      const int64_t bytes = kept(step);
      log.add({step * kStepNs, (step + 1) * kStepNs, bytes, bytes, 0, 0, 1, {0, bytes}});
      log.peak_bytes = std::max(log.peak_bytes, bytes);
    }
    log.owners.push_back({line, "", MemoryUse::other, false, log.peak_bytes, kept(kSteps - 1)});
    return log;
  }

  MemoryLog& whole(const BytesAtStep& resident, const BytesAtStep& writable) {
    MemoryLog& log = trace.memory.emplace_back(MemoryLog{process, std::string(kWholeProcess)});
    for (int64_t step = 0; step < kSteps; ++step) {
      const int64_t bytes = 300 * kMb + resident(step);
      log.add({step * kStepNs, (step + 1) * kStepNs, bytes, bytes, 900 * kMb + writable(step)});
      log.peak_bytes = std::max(log.peak_bytes, bytes);
    }
    log.limit = MemoryLimit::container;
    log.limit_bytes = 2000 * kMb;
    log.spare_bytes = log.limit_bytes - log.peak_bytes;
    return log;
  }

  /// 50 layers of 10 MB.
  MemoryLog& activations(MemoryUse use, bool freed_in_backward) {
    MemoryLog& log = tensors(constant(100 * kMb));
    log.owners.push_back({log.find_or_add({"train.py", 20}), "Net.layer", use, freed_in_backward,
                          500 * kMb, 500 * kMb});
    log.peak_bytes += log.most_activation_bytes = 500 * kMb;
    log.largest_activation_bytes = 10 * kMb;
    trace.label(EventKind::scope, Role::backward, "backward");
    return log;
  }

  static BytesAtStep constant(int64_t bytes) {
    return [=](int64_t) { return bytes; };
  }
  static BytesAtStep linear(int64_t bytes) {
    return [=](int64_t step) { return step * bytes; };
  }

  const MemoryReport& judged() { return report.memory = memory_of(trace, report); }
  const DeviceMemory& device() { return judged().devices.at(0); }
  const OutOfMemory& failure() { return judged().failures.at(0); }
  std::string text() {
    judged();
    return render::render(report, render::Format::text, "run.db", false, false);
  }

  Trace trace;
  ProcessId process = trace.processes.add({.pid = 7, .end_ns = kSteps * kStepNs});
  Report report;
};

TEST_F(Memory, ALeakHasItsLineItsRateAndTheTimeThatIsLeft) {
  tensors([](int64_t step) { return step * kMb + step % 7 * 20 * kMb; });
  whole(linear(kMb), linear(kMb));
  ASSERT_THAT(device().growth, testing::SizeIs(1));
  EXPECT_EQ(device().growth[0].place.line, 12);
  EXPECT_NEAR(device().growth[0].bytes_per_step, kMb, kMb * 0.05);
  EXPECT_NEAR(device().runs_out_after_ns, 13 * kSecondNs, kSecondNs);
  EXPECT_THAT(text(), HasSubstr("train.py:12  kept tensors"));
}

TEST_F(Memory, ALeakInEachEpochIsOneToo) {
  tensors([](int64_t step) { return step / 70 * 70 * kMb; });
  ASSERT_THAT(device().growth, testing::SizeIs(1));
  EXPECT_NEAR(device().growth[0].bytes_per_step, kMb, kMb * 0.15);
}

TEST_F(Memory, WhatLevelsOffOrIsFreedAgainIsNoLeak) {
  for (const BytesAtStep& bytes : std::vector<BytesAtStep>{
           constant(kMb), [](int64_t step) { return std::min<int64_t>(step, 100) * kMb; },
           [](int64_t step) { return std::min<int64_t>(step, 330) * kMb; },
           [](int64_t step) { return scaled(400 * kMb, 1 - std::exp(ratio(-step, 100))); },
           [](int64_t step) { return step % 150 * kMb; },
           [](int64_t step) { return step % 300 * kMb; },
           [](int64_t step) { return step > 350 ? 400 * kMb : 0; }}) {
    trace.memory.clear();
    tensors(bytes);
    EXPECT_THAT(device().growth, IsEmpty()) << bytes(399);
    EXPECT_TRUE(device().growth_is_known);
  }
}

TEST_F(Memory, RanksShareTheTimeThatIsLeft) {
  tensors(linear(kMb));
  whole(linear(kMb), linear(kMb));
  report.ranks.push_back({.pid = 8, .steady = report.ranks[0].steady});
  EXPECT_NEAR(device().runs_out_after_ns, 6.5 * kSecondNs, kSecondNs);
}

TEST_F(Memory, TensorsThatReplaceOlderOnesAreNoLeak) {
  tensors(linear(kMb)).is_exact = false;
  whole(constant(0), constant(0));
  EXPECT_THAT(device().growth, IsEmpty());
  trace.memory.pop_back();
  whole(linear(kMb), linear(kMb));
  EXPECT_THAT(device().growth, testing::SizeIs(1));
}

TEST_F(Memory, TheCacheOfOneTextIsNoLeak) {
  tensors(linear(kMb));
  report.ranks[0].steps.source = StepSource::token;
  EXPECT_THAT(device().growth, IsEmpty());
  EXPECT_FALSE(device().growth_is_known);
}

TEST_F(Memory, AFewStepsCannotTell) {
  tensors(linear(kMb));
  report.ranks[0].steps = {3, kSteps * kStepNs / 3, StepSource::optimizer};
  EXPECT_FALSE(device().growth_is_known);
  EXPECT_THAT(text(), testing::Not(HasSubstr("grow")));
}

TEST_F(Memory, GrowthOutsideTensorsIsNamedSoButNotABufferThatFills) {
  tensors(constant(kMb));
  whole(linear(kMb), constant(0));
  EXPECT_THAT(device().growth, IsEmpty());
  trace.memory.pop_back();
  whole(linear(kMb), linear(kMb));
  ASSERT_THAT(device().growth, ElementsAre(Field(&MemoryGrowth::outside_tensors, true)));
  EXPECT_FALSE(device().growth[0].place.known());
  EXPECT_NEAR(device().growth[0].bytes_per_step, kMb, kMb * 0.05);
}

TEST_F(Memory, AGraphThatNoBackwardPassFreesIsWaste) {
  MemoryLog& log = activations(MemoryUse::evaluation_activations, false);
  ASSERT_THAT(device().findings, ElementsAre(Field(&MemoryFinding::kind,
                                                   MemoryFindingKind::evaluation_with_gradients)));
  EXPECT_EQ(device().findings[0].bytes, 470 * kMb);
  EXPECT_EQ(device().findings[0].place.line, 20);
  log.owners.back().freed_in_backward = true;  // as for a saliency map
  EXPECT_THAT(device().findings, IsEmpty());
}

TEST_F(Memory, ActivationsTellWhatCheckpointsFreeAndWhatBatchFits) {
  activations(MemoryUse::activations, true);
  whole(constant(660 * kMb), constant(0));
  ASSERT_THAT(device().findings,
              ElementsAre(Field(&MemoryFinding::kind, MemoryFindingKind::checkpointing)));
  EXPECT_NEAR(device().findings[0].bytes, 359 * kMb, kMb);
  EXPECT_THAT(device().batch_factor, testing::Optional(testing::DoubleNear(2.34, 0.01)));
  EXPECT_THAT(text(), testing::Not(HasSubstr("checkpoint")));
  trace.memory.back().limit_bytes = 1100 * kMb;
  EXPECT_THAT(text(), HasSubstr("checkpoint"));
}

TEST_F(Memory, TheLayersOfAFirstPassThatRunsOutAreNoLeak) {
  MemoryLog& log = tensors(linear(4 * kMb));
  log.owners[0].use = MemoryUse::activations;
  log.largest_activation_bytes = 4 * kMb;
  whole(linear(4 * kMb), linear(4 * kMb)).failure = {MemoryFailureKind::killed, kSteps * kStepNs};
  EXPECT_EQ(failure().cause, OutOfMemoryCause::growth);
  report.ranks[0].steps.source = StepSource::period;
  EXPECT_EQ(failure().cause, OutOfMemoryCause::tensors);
  EXPECT_THAT(failure().advice, HasSubstr("checkpoint"));
  EXPECT_THAT(text(), testing::StartsWith("Out of memory on the CPU: the kernel killed"));
}

TEST_F(Memory, AKillThatTheKernelDidNotCountIsForMemoryOnlyNearTheLimit) {
  trace.processes[process].end = ProcessEnd::killed;
  MemoryLog& log = whole(constant(1000 * kMb), constant(0));
  EXPECT_THAT(judged().failures, IsEmpty());
  log.limit_bytes = 1350 * kMb;
  EXPECT_EQ(failure().cause, OutOfMemoryCause::outside_tensors);
  EXPECT_THAT(text(), testing::StartsWith("Probably out of memory"));
}

TEST_F(Memory, AGpusRefusalIsToldApartByWhatWasReserved) {
  store_gpu_properties(1, {.memory_bytes = 1000 * kMb}, trace);
  MemoryLog& log = tensors(constant(600 * kMb), "cuda:1");
  const auto cause = [&](int64_t request_mb, int64_t held_mb, int64_t reserved_mb) {
    log.failure = {MemoryFailureKind::refused, 0, 1, request_mb * kMb, held_mb * kMb,
                   reserved_mb * kMb};
    return failure().cause;
  };
  EXPECT_EQ(cause(100, 600, 950), OutOfMemoryCause::fragmentation);
  EXPECT_THAT(failure().advice, HasSubstr("expandable_segments"));
  EXPECT_EQ(cause(400, 600, 950), OutOfMemoryCause::tensors);
  EXPECT_EQ(cause(900, 600, 610), OutOfMemoryCause::request);
  EXPECT_EQ(cause(20, 300, 310), OutOfMemoryCause::others);
}

TEST_F(Memory, ALeakOnAGpuOutweighsPiecesAndALowerLimit) {
  store_gpu_properties(1, {.memory_bytes = 80'000 * kMb}, trace);
  MemoryLog& log = tensors(linear(4 * kMb), "cuda:1");
  const int64_t held_bytes = log.readings.back().most_bytes;
  log.failure = {MemoryFailureKind::refused, kSteps * kStepNs, 1, kMb, held_bytes,
                 held_bytes * 5 / 4};
  EXPECT_EQ(failure().cause, OutOfMemoryCause::growth);
}

TEST_F(Memory, WorkersCopyADatasetButNotTheWeightsThatTheirParentWrites) {
  tensors(constant(500 * kMb));
  MemoryLog& log = whole(constant(0), constant(0));
  log.workers = 2;
  log.copied_bytes = 600 * kMb;
  EXPECT_THAT(judged().processes.at(0).findings, IsEmpty());
  log.copied_bytes = 1100 * kMb;
  EXPECT_THAT(judged().processes.at(0).findings,
              ElementsAre(Field(&MemoryFinding::bytes, 600 * kMb)));
}

}  // namespace
}  // namespace gapscope::analyzers
