// How often `gapscope check` is right. It gathers a pool of real runner, and then lets the check's
// own judge decide on them in many random orders.
//
// Usage: check_calibration PYTHON POOL_FOLDER
// What the folder holds already is not measured again.

#include <fmt/format.h>

#include <cmath>
#include <numbers>
#include <random>

#include "base/numbers.h"
#include "base/shell_word.h"
#include "check/check.h"
#include "experiment/experiment.h"
#include "process/interrupts.h"
#include "process/process.h"

namespace gapscope::check {
namespace {

namespace fs = std::filesystem;

constexpr int kTrials = 2000;

struct Plant {
  std::string framework;
  std::string line;
  int percent = 0;
  size_t rounds = 0;

  [[nodiscard]] std::string name() const {
    return percent == 0 ? framework + " unchanged"
                        : fmt::format("{} {} {}%", framework, line, percent);
  }
};

struct Pool {
  Plant plant;
  Measurements base;
  Measurements head;
};

Pool pool_of(const Plant& plant, const std::string& python, const fs::path& folder) {
  const fs::path base_file = folder / (plant.name() + " base.json");
  const fs::path head_file = folder / (plant.name() + " head.json");
  if (!fs::exists(head_file)) {
    fmt::print(stderr, "Measuring {}\n", plant.name());
    const std::string program =
        fmt::format("{} {} {} {} ", shell_word(python), shell_word(GAPSCOPE_PLANTED),
                    plant.framework, plant.line);
    std::string amount = "0";
    if (plant.percent > 0) {
      const auto sizing =
          process::run_captured({{"sh", "-c", fmt::format("{}{}%", program, plant.percent)}});
      if (!sizing.succeeded()) throw InputError(sizing.errors);
      amount = process::last_lines(sizing.output, 1).at(0);
    }
    const process::InterruptWatch interrupts;
    Runner runner({GAPSCOPE_COLLECTOR, folder}, {program + "0"}, {program + amount}, true);
    runner.add_counting_run(kBase);
    runner.add_counting_run(kHead);
    experiment::run_rounds(
        kSides, [&](int /*rounds*/) { return runner[kHead].runs.size() >= plant.rounds; },
        [&](const experiment::Round& round) { return runner.add_round(round); });
    write_baseline({{}, runner[kBase]}, base_file);
    write_baseline({{}, runner[kHead]}, head_file);
  }
  return {plant, read_baseline(base_file).measurements, read_baseline(head_file).measurements};
}

/// One-sided at 5%, by the normal approximation, with the runs taken as unpaired.
bool mann_whitney_finds_slower(const Verdict& verdict) {
  double wins = 0;
  for (const int64_t base_ns : verdict.base_ns)
    wins += static_cast<double>(
        std::ranges::count_if(verdict.head_ns, [&](int64_t ns) { return ns > base_ns; }));
  const auto runs = static_cast<double>(verdict.base_ns.size());
  const double z = (wins - runs * runs / 2 - 0.5) / std::sqrt(runs * runs * (2 * runs + 1) / 12);
  return std::erfc(z / std::numbers::sqrt2) / 2 < 0.05;
}

struct Score {
  int64_t trials = 0;
  int64_t regressions = 0;
  int64_t with_the_line = 0;
  int64_t inconclusive = 0;
  int64_t rounds = 0;
  int64_t mann_whitney = 0;
};

/// Draws without replacement, so a check that uses up the pool ends as if out of time. `factor`
/// slows the head further.
void add_trials(const Pool& pool, double threshold, double factor, Score& score) {
  std::mt19937 random(std::random_device{}());
  std::vector<size_t> order(pool.base.runs.size());
  std::iota(order.begin(), order.end(), 0);
  for (int trial = 0; trial < kTrials; ++trial) {
    std::ranges::shuffle(order, random);
    Measurements base{pool.base.command, pool.base.counting_run};
    Measurements head{pool.head.command, pool.head.counting_run};
    Verdict verdict{.wants_more_runs = true};
    for (size_t round = 0; round < order.size() && verdict.wants_more_runs; ++round) {
      base.runs.push_back(pool.base.runs[order[round]]);
      head.runs.push_back(pool.head.runs[order[round]]);
      // Of one program, either run may be the head's.
      if (pool.plant.percent == 0 && random() % 2 == 0)
        std::swap(base.runs.back(), head.runs.back());
      head.runs.back().steady_ns = scaled(head.runs.back().steady_ns, factor);
      verdict = judge(base, head, Pairing::rounds, {threshold});
    }
    const LineGrowth* cause = verdict.cause();
    ++score.trials;
    score.regressions += verdict.answer == Answer::regression ? 1 : 0;
    score.with_the_line +=
        cause != nullptr && cause->place.source.ends_with("planted: " + pool.plant.line) ? 1 : 0;
    score.inconclusive += verdict.answer == Answer::inconclusive ? 1 : 0;
    score.rounds += std::ssize(verdict.head_ns);
    score.mann_whitney += mann_whitney_finds_slower(verdict) ? 1 : 0;
  }
}

void print(const std::string& name, const std::string& facts, const Score& score) {
  const auto share = [&](int64_t count) { return 100 * ratio(count, score.trials); };
  fmt::print("{:<36}{:<30}{:>10.1f}%{:>10.1f}%{:>12.1f}%{:>8.1f}{:>12.1f}%\n", name, facts,
             share(score.regressions), share(score.with_the_line), share(score.inconclusive),
             ratio(score.rounds, score.trials), share(score.mann_whitney));
}

/// "+15.2% ±1.3%, runs ±12%": the slowdown with its scatter over runner, and that of single runs.
std::string facts_of(const Pool& pool) {
  const Verdict all = judge(pool.base, pool.head, Pairing::rounds, {});
  const auto scatter = [&](const auto& value_of) {
    const auto count = static_cast<double>(all.base_ns.size());
    double sum = 0;
    double squares = 0;
    for (size_t round = 0; round < all.base_ns.size(); ++round) {
      sum += value_of(round);
      squares += value_of(round) * value_of(round);
    }
    return 100 * std::sqrt((squares - sum * sum / count) / (count - 1));
  };
  return fmt::format("{:+.1f}% ±{:.1f}%, runs ±{:.0f}%",
                     100 * all.slowdown.value_or(Estimate()).expected, scatter([&](size_t round) {
                       return std::log(ratio(all.head_ns[round], all.base_ns[round]));
                     }),
                     scatter([&](size_t round) { return std::log(all.base_ns[round]); }));
}

void calibrate(const std::string& python, const fs::path& folder) {
  fs::create_directories(folder);
  std::vector<Pool> pools;
  for (const Plant& plant : std::vector<Plant>{{"jax", "python", 0, 20},
                                               {"jax", "operators", 15, 10},
                                               {"jax", "python", 15, 10},
                                               {"jax", "python", 3, 20},
                                               {"torch", "python", 0, 20},
                                               {"torch", "operators", 15, 10},
                                               {"torch", "larger", 15, 10}}) {
    pools.push_back(pool_of(plant, python, folder));
  }
  fmt::print("{:<36}{:<30}{:>11}{:>11}{:>13}{:>8}{:>13}\n", "", "measured", "regression",
             "right line", "inconclusive", "rounds", "Mann-Whitney");
  for (const Pool& pool : pools) {
    const bool is_small = pool.plant.percent > 0 && pool.plant.percent < 10;
    Score score;
    add_trials(pool, is_small ? 0.015 : CheckRules().threshold, 1, score);
    print(pool.plant.name() + (is_small ? ", threshold 1.5%" : ""), facts_of(pool), score);
  }
  fmt::print("\nThe unchanged pools with the head's times scaled, at a threshold of half that:\n");
  for (const double slowdown : {0.02, 0.03, 0.04, 0.05, 0.07}) {
    for (const bool is_slowed : {true, false}) {
      Score score;
      for (const Pool& pool : pools) {
        if (pool.plant.percent == 0)
          add_trials(pool, slowdown / 2, is_slowed ? 1 + slowdown : 1, score);
      }
      print(
          fmt::format("{:+.0f}%, threshold {:.1f}%", is_slowed ? 100 * slowdown : 0, 50 * slowdown),
          "", score);
    }
  }
}

}  // namespace
}  // namespace gapscope::check

int main(int count, char** arguments) {
  try {
    if (count != 3) throw gapscope::InputError("usage: check_calibration PYTHON POOL_FOLDER");
    gapscope::check::calibrate(arguments[1], arguments[2]);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  }
}
