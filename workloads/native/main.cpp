// Times a floor under Google Benchmark, and prints the line of results of programs/timing.py.
#include <benchmark/benchmark.h>
#include <dlfcn.h>
#include <xmmintrin.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <chrono>
#include <cmath>
#include <iostream>
#include <nlohmann/json.hpp>
#include <numeric>
#include <utility>

#include "trace/spool/collector_api.h"
#include "workloads/native/floors.h"
#include "workloads/native/moments.h"

namespace gapscope::workloads::floors {
namespace {

constexpr int kFirstSteps = 5;
constexpr size_t kReusedDraws = 1024;
constexpr double kShortestBlockS = 1e-3;
constexpr double kFewestBlocks = 3;
/// A second of the scalar HMC would leave a gigabyte of step marks.
constexpr double kMostRecordedSteps = 100'000;
constexpr unsigned kFlushDenormals = 0x8040;

struct Options {
  std::string workload;
  double seconds = 2;
  int steps = 0;
  int batch = 1024;
  int dimensions = 1;
  bool moments = false;
};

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

nlohmann::json measure(const Options& options) {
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

  nlohmann::json results{{"step_ns", reporter.step_ns},
                         {"cpu_ns", reporter.total_cpu_ns / blocks},
                         {"compile_ns", 0},
                         {"values", values},
                         {"versions", {{"eigen", eigen_version()}, {"c++", __VERSION__}}}};
  if (options.moments) results["moments"] = moments_of(positions, std::ssize(workload->result()));
  return results;
}

int run(int argc, char** argv) {
  CLI::App app("The MLP and HMC in plain C++. Google Benchmark's --benchmark_* options also work.");
  Options options;
  app.add_option("--workload", options.workload)->required()->check(CLI::IsMember({"mlp", "hmc"}));
  app.add_option("--variant")->check(CLI::IsMember({"cpp"}));
  app.add_option("--device")->check(CLI::IsMember({"cpu"}));
  auto* seconds = app.add_option("--seconds", options.seconds, "To time steps for");
  seconds->check(CLI::Range(1e-9, 1e5));
  auto* steps = app.add_option("--steps", options.steps, "To time")
                    ->check(CLI::PositiveNumber)
                    ->excludes(seconds);
  app.add_option("--batch", options.batch, "Of the MLP")->check(CLI::PositiveNumber);
  app.add_option("--dimensions", options.dimensions, "Of HMC")->check(CLI::PositiveNumber);
  app.add_flag("--moments", options.moments, "Estimate them; this is timed too")->needs(steps);
  app.allow_extras();
  try {
    app.parse(argc, argv);
    if (std::isnan(options.seconds)) throw CLI::ValidationError("--seconds", "not a number");
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  std::vector<std::string> extras = app.remaining();
  std::vector<char*> words{argv[0]};
  for (std::string& extra : extras) words.push_back(extra.data());
  int count = static_cast<int>(words.size());
  benchmark::Initialize(&count, words.data());
  if (benchmark::ReportUnrecognizedArguments(count, words.data())) return 2;

  // As XLA does: the moments of a dead unit decay into denormals, which are slow.
  _mm_setcsr(_mm_getcsr() | kFlushDenormals);
  std::cout << measure(options) << '\n';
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
