// Times commands against each other in rounds of short turns, for the benchmarks in Python.
//
// Its one argument is a JSON object:
//   variants       a list of commands, each a list of words
//   turn_s, cpu    the mean length of a turn, and where the turns are taken
//   margin         rounds go on until each interval of CPU times reaches no further to either side,
//   least_rounds   but for at least so many,
//   time_limit_s   and for no longer than this
//
// A command prints "ready" after its start-up, and keeps working until it gets SIGCONT. Then it
// times its steps, and prints a line {"steps": ..., "cpu_ns": ..., "start_ns": ..., "end_ns": ...}
// with the last two on CLOCK_MONOTONIC. All commands of a round get the same PYTHONHASHSEED.
//
// The answer is a JSON object, also after Ctrl-C. `cpu` and `wall` each have every variant's
// `step_ns` for each round, and `slowdowns[i][j]`, that of variant i against an earlier one, j.

#include <fmt/format.h>

#include <fmt/ranges.h>
#include <cstdio>
#include <deque>
#include <functional>
#include <random>

#include "base/error.h"
#include "base/json.h"
#include "base/numbers.h"
#include "base/strings.h"
#include "experiment/experiment.h"
#include "experiment/statistics.h"
#include "experiment/turns.h"
#include "process/cleanup.h"
#include "process/interrupts.h"
#include "trace/spool/host.h"

namespace gapscope::experiment {
namespace {

using Json = nlohmann::json;
using Words = std::vector<std::string>;
using Times = std::vector<std::vector<int64_t>>;

int64_t nanoseconds_of(const Json& seconds) { return scaled(kSecondNs, seconds); }

/// Throws InputError if the command has failed.
Json results_of(process::Child& child, const Words& words) {
  const process::Outcome outcome = child.finish();
  for (const std::string& line : process::last_lines(outcome.output, 10)) {
    if (Json results = parse_json(line); outcome.succeeded() && results.contains("cpu_ns"))
      return results;
  }
  throw InputError(fmt::format("`{}` {} and gave no times:\n{}", fmt::join(words, " "),
                               outcome.ending(),
                               fmt::join(process::last_lines(outcome.errors, 20), "\n")));
}

class Timer {
 public:
  Timer(std::vector<Words> variants, TurnPlan plan)
      : variants_(std::move(variants)), plan_(plan), wall_ns_(variants_.size()) {}

  /// Gives the CPU time of each variant's step.
  std::optional<std::vector<int64_t>> time_round(const Round& round) {
    const std::string seed = std::to_string(std::random_device()());
    std::deque<process::Child> children;
    std::vector<TurnTaker> runs;
    std::vector<Json> results(variants_.size());
    for (const size_t variant : round.order) {
      process::Child& child =
          children.emplace_back(process::Command{variants_[variant], {{"PYTHONHASHSEED", seed}}});
      runs.push_back({&child, [&] { return contains(child.output_so_far(), "ready\n"); },
                      [&, variant] { results[variant] = results_of(child, variants_[variant]); }});
    }
    if (!take_turns(runs, plan_)) return {};
    std::vector<int64_t> cpu_ns(variants_.size());
    for (size_t run = 0; run < runs.size(); ++run) {
      const size_t variant = round.order[run];
      const Json& told = results[variant];
      const double per_step = 1 / told.at("steps").get<double>();
      const Interval timed{told.at("start_ns"), told.at("end_ns")};
      cpu_ns[variant] = scaled(told.at("cpu_ns"), per_step);
      wall_ns_[variant].push_back(
          scaled(timed.duration_ns() - covered_ns(children[run].stops(), timed), per_step));
    }
    return cpu_ns;
  }

  [[nodiscard]] const Times& wall_ns() const { return wall_ns_; }

 private:
  std::vector<Words> variants_;
  TurnPlan plan_;
  Times wall_ns_;
};

Json json_of(const Times& times_ns, double confidence) {
  Json slowdowns;
  for (size_t head = 0; head < times_ns.size(); ++head) {
    Json& row = slowdowns.emplace_back(Json::array());
    for (size_t base = 0; base < head; ++base) {
      const Estimate slowdown = paired_slowdown(times_ns[base], times_ns[head], confidence);
      row.push_back(
          {{"low", slowdown.low}, {"expected", slowdown.expected}, {"high", slowdown.high}});
    }
  }
  return {{"step_ns", times_ns}, {"slowdowns", slowdowns}};
}

Json answer_to(const Json& request) {
  if (!can_take_turns()) throw InputError("this kernel does not list a process's children");
  const process::CleanupProcess cleanup;
  const process::InterruptWatch interrupts;
  const Goal goal{.margin = request.at("margin"),
                  .least_rounds = request.at("least_rounds"),
                  .deadline_ns = spool::now_ns() + nanoseconds_of(request.at("time_limit_s"))};
  // A round that has begun may end late, unless it seems to hang.
  Timer timer(request.at("variants"),
              {nanoseconds_of(request.at("turn_s")), goal.deadline_ns + 60 * kSecondNs,
               request.at("cpu").get<int>()});
  const PairedTimes times = time_variants(request.at("variants").size(), goal,
                                          std::bind_front(&Timer::time_round, &timer));
  return {{"ending", name_of(times.ending)},
          {"cpu", json_of(times.times_ns, goal.confidence)},
          {"wall", json_of(timer.wall_ns(), goal.confidence)}};
}

}  // namespace
}  // namespace gapscope::experiment

int main(int count, char** arguments) {
  try {
    if (count != 2) throw gapscope::InputError("usage: time_variants JSON; see time_variants.cpp");
    const auto answer = gapscope::experiment::answer_to(gapscope::parse_json(arguments[1]));
    fmt::print("{}\n", gapscope::dump_json(answer));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  }
}
