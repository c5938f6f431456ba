// Times a floor under Google Benchmark, and prints the line of results of programs/timing.py.
#include <benchmark/benchmark.h>
#include <dlfcn.h>
#include <xmmintrin.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cmath>
#include <iostream>
#include <numeric>
#include <utility>

#include "trace/spool/collector_api.h"
#include "workloads/native/floors.h"
#include "workloads/native/moments.h"
#include "workloads/native/options.h"

namespace gapscope::workloads::floors {
namespace {

constexpr int kFirstSteps = 5;
constexpr size_t kReusedDraws = 1024;
constexpr double kShortestBlockS = 1e-3;
constexpr double kFewestBlocks = 3;
/// A second of the scalar HMC would leave a gigabyte of step marks.
constexpr double kMostRecordedSteps = 100'000;
constexpr unsigned kFlushDenormals = 0x8040;

/// Keeps the time of each repetition, and shows only their summary.
class BlockReporter final : public benchmark::ConsoleReporter {
 public:
  BlockReporter() : ConsoleReporter(OO_None) { SetOutputStream(&std::cerr); }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.run_type == Run::RT_Aggregate) {
        ConsoleReporter::ReportRuns({run});
      } else {
        step_ns.push_back(run.GetAdjustedRealTime());
        total_cpu_ns += run.GetAdjustedCPUTime();
      }
    }
  }

  std::vector<double> step_ns;
  double total_cpu_ns = 0;
};

/// Null unless gapscope records this process.
const CollectorApi* recording_collector() {
  const auto* api = static_cast<const CollectorApi*>(dlsym(RTLD_DEFAULT, kCollectorApiSymbol));
  return api != nullptr && api->wants_marks() ? api : nullptr;
}

/// A loss as it is, or the first coordinates of a position and the mean of all.
std::vector<float> values_of(const Options& options, std::vector<float> result) {
  if (options.workload == "mlp") return result;
  const float mean = std::reduce(result.begin(), result.end()) / static_cast<float>(result.size());
  result.resize(std::min<size_t>(result.size(), 3));
  result.push_back(mean);
  return result;
}

std::unique_ptr<Workload> make(const Options& options) {
  if (options.workload == "mlp") return make_mlp(options.batch);
  const auto all_steps = kFirstSteps + static_cast<size_t>(options.steps);
  return make_hmc(options.dimensions, options.moments ? all_steps : kReusedDraws);
}

/// On a workload of its own, so that the timed one takes just the steps that were asked for.
double rough_step_s(const Options& options) {
  const auto workload = make(options);
  const auto began = std::chrono::steady_clock::now();
  std::chrono::duration<double> spent{};
  int steps = 0;
  for (int round = 1; spent.count() < 10 * kShortestBlockS; round *= 2) {
    for (int step = 0; step < round; ++step) workload->step();
    steps += round;
    spent = std::chrono::steady_clock::now() - began;
  }
  return spent.count() / steps;
}

/// With all its digits. JSON has no NaN and no infinity.
std::string json_of(double number) {
  std::array<char, 32> text{};
  if (!std::isfinite(number)) return "null";
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), number).ptr};
}

template <typename Number>
std::string json_of(const std::vector<Number>& numbers) {
  std::string list;
  for (const Number number : numbers) list += (list.empty() ? "" : ",") + json_of(number);
  return "[" + list + "]";
}

std::string json_of(const Moments& moments) {
  return "{" +
         (moments.correlation ? R"("correlation":)" + json_of(*moments.correlation) + "," : "") +
         R"("mean":)" + json_of(moments.mean) + R"(,"variance":)" + json_of(moments.variance) + "}";
}

/// Prints the line of results.
void measure(const Options& options) {
  const auto workload = make(options);
  std::vector<float> values;
  for (int step = 0; step < kFirstSteps; ++step) {
    workload->step();
    std::ranges::copy(values_of(options, workload->result()), std::back_inserter(values));
  }

  const CollectorApi* collector = recording_collector();
  const double step_s = rough_step_s(options);
  int block = static_cast<int>(std::ceil(kShortestBlockS / step_s));
  double steps = options.seconds / step_s;
  if (collector != nullptr) steps = std::min(steps, kMostRecordedSteps);
  int blocks = static_cast<int>(std::max(kFewestBlocks, steps / block));
  if (options.steps > 0) {
    while (options.steps % block != 0) --block;  // repetitions are all of one length
    blocks = options.steps / block;
  }

  bool has_begun = false;
  std::vector<float> positions;
  const auto time_block = [&](benchmark::State& state) {
    if (collector != nullptr && !std::exchange(has_begun, true)) collector->mark_step();
    for ([[maybe_unused]] const auto iteration : state) {
      workload->step();
      if (options.moments) std::ranges::copy(workload->result(), std::back_inserter(positions));
      if (collector != nullptr) collector->mark_step();
    }
  };
  benchmark::RegisterBenchmark(options.workload.c_str(), time_block)
      ->Iterations(block)
      ->Repetitions(blocks)
      ->UseRealTime();
  BlockReporter reporter;
  benchmark::RunSpecifiedBenchmarks(&reporter);

  std::cout << R"({"compile_ns":0,"cpu_ns":)" << json_of(reporter.total_cpu_ns / blocks);
  if (options.moments)
    std::cout << R"(,"moments":)" << json_of(moments_of(positions, workload->result().size()));
  std::cout << R"(,"step_ns":)" << json_of(reporter.step_ns) << R"(,"values":)" << json_of(values)
            << R"(,"versions":{"c++":")" << __VERSION__ << R"(","eigen":")" << eigen_version()
            << "\"}}\n";
}

int run(int argc, char** argv) {
  std::vector<char*> words(argv, argv + argc);
  const Options options = take_options(words);
  if (options.wants_help) {
    std::cout << kUsage;
    return 0;
  }
  int count = static_cast<int>(words.size());
  benchmark::Initialize(&count, words.data());
  if (benchmark::ReportUnrecognizedArguments(count, words.data())) return 2;

  // As XLA does: the moments of a dead unit decay into denormals, which are slow.
  _mm_setcsr(_mm_getcsr() | kFlushDenormals);
  measure(options);
  return 0;
}

}  // namespace
}  // namespace gapscope::workloads::floors

int main(int argc, char** argv) {
  try {
    return gapscope::workloads::floors::run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
