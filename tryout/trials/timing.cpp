#include "tryout/trials/timing.h"

#include <fmt/format.h>

#include <deque>

#include "base/error.h"
#include "base/numbers.h"
#include "base/quantities.h"
#include "experiment/experiment.h"
#include "experiment/statistics.h"
#include "experiment/turns.h"
#include "trace/spool/host.h"

namespace gapscope::tryout {
namespace {

constexpr size_t kLeastTimedRounds = 3;
constexpr size_t kMostTimedRounds = 10;
/// Of the step, to either side of a gain.
constexpr double kWantedMargin = 0.055;
constexpr int64_t kTurnNs = 60 * kMillisecondNs;

/// Giving up early can lose a small gain, but never claims a false one.
bool is_hopeless(const Estimate& saving, size_t rounds) {
  return saving.expected < kLeastGain && (saving.high < 0.1 || rounds > 4);
}

bool is_settled(const TimedVariant& base, const TimedVariant& head) {
  if (!head.failure.empty() || head.times_ns.size() >= kMostTimedRounds) return true;
  if (head.times_ns.empty()) return false;
  // No noise doubles a time, and such a variant would hold every round up.
  if (ratio(std::ranges::min(head.times_ns), std::ranges::max(base.times_ns)) > 2) return true;
  const Estimate saving = saving_between(base, head);
  const size_t rounds = head.times_ns.size();
  const bool is_clear = saving.low > 0 && saving.high - saving.low <= 2 * kWantedMargin;
  return rounds >= kLeastTimedRounds && (is_hopeless(saving, rounds) || is_clear);
}

bool is_settled_against_rival(const TimedVariant& head, const TimedVariant& rival) {
  if (!head.failure.empty() || !rival.failure.empty()) return true;
  const size_t rounds = head.times_ns.size();
  if (rounds < kLeastTimedRounds) return rounds > 0 && is_settled(rival, head);
  return is_hopeless(saving_between(rival, head), rounds) || clearly_beats(head, rival) ||
         rounds >= kMostTimedRounds;
}

void note_if_short(RunResult& result, const Order& order) {
  if (result.failure.empty() && result.steps < order.last)
    result.failure = fmt::format("it ended after {}", counted(result.steps, "step"));
}

}  // namespace

Estimate saving_between(const TimedVariant& base, const TimedVariant& head) {
  const Estimate slowdown = experiment::paired_slowdown(base.times_ns, head.times_ns, 0.95);
  return {-slowdown.high, -slowdown.expected, -slowdown.low};
}

bool clearly_beats(const TimedVariant& head, const TimedVariant& rival) {
  if (std::min(head.times_ns.size(), rival.times_ns.size()) < kLeastTimedRounds) return false;
  const Estimate saving = saving_between(rival, head);
  return saving.expected >= kLeastGain && saving.low >= kLeastGain / 2;
}

Timer::Timer(const Workplace& place, size_t most_at_a_time, bool may_take_turns)
    : place_(place),
      most_at_a_time_(most_at_a_time),
      may_take_turns_(may_take_turns && experiment::can_take_turns()) {}

std::optional<std::vector<RunResult>> Timer::run_in_turns(const Runs& runs) const {
  std::deque<TrialRun> started;
  std::vector<experiment::TurnTaker> takers;
  for (const TimedVariant* variant : runs) {
    TrialRun& run = started.emplace_back(place_, variant->order);
    takers.push_back(
        {.child = &run.child(),
         .has_started_up = [&run] { return run.has_begun_timing(); },
         .check_success = [] {},
         .steady_ns = variant->times_ns.empty() ? variant->expected_ns : median(variant->times_ns),
         // They share the cores while they start up.
         .most_ns = variant->order.most_ns * std::ssize(runs)});
  }
  if (!experiment::take_turns(takers, {kTurnNs, place_.after_share(1)})) return {};
  std::vector<RunResult> results;
  for (size_t i = 0; i < runs.size(); ++i) {
    note_if_short(results.emplace_back(started[i].finish()), runs[i]->order);
    if (!results.back().failure.empty()) return {};
  }
  return results;
}

std::vector<RunResult> Timer::run_round(const Runs& runs) {
  if (may_take_turns_ && runs.size() <= most_at_a_time_) {
    if (auto results = run_in_turns(runs)) return *results;
    may_take_turns_ = false;
  }
  std::vector<RunResult> results;
  for (const TimedVariant* variant : runs)
    note_if_short(results.emplace_back(run_alone(place_, variant->order)), variant->order);
  return results;
}

void Timer::time(std::span<TimedVariant> variants, int64_t deadline_ns, const std::string& task) {
  TimedVariant& base = variants.front();
  const auto is_open = [&](const TimedVariant& head) {
    return !is_settled(base, head) ||
           (head.rival && !is_settled_against_rival(head, variants[*head.rival]));
  };
  const auto takes_part = [&](const TimedVariant& head) {
    const auto needs_it = [&](const TimedVariant& other) {
      return other.rival && &variants[*other.rival] == &head && is_open(other);
    };
    return head.times_ns.size() == base.times_ns.size() &&
           (is_open(head) || std::ranges::any_of(variants, needs_it));
  };
  int64_t last_round_ns = 0;
  const auto is_enough = [&](int) { return std::ranges::none_of(variants.subspan(1), takes_part); };
  experiment::run_rounds(variants.size(), is_enough, [&](const experiment::Round& round) {
    const int64_t start_ns = spool::now_ns();
    const bool has_enough = base.times_ns.size() >= kLeastTimedRounds;
    if (start_ns + last_round_ns > (has_enough ? deadline_ns : place_.after_share(1))) return false;
    place_.show_task(fmt::format("{}, round {}", task, round.number));
    Runs runs;
    for (const size_t index : round.order) {
      if (index == 0 || takes_part(variants[index])) runs.push_back(&variants[index]);
    }
    const std::vector<RunResult> results = run_round(runs);
    if (spool::now_ns() > place_.after_share(1)) return false;
    for (size_t i = 0; i < runs.size(); ++i) {
      runs[i]->failure = results[i].failure;
      if (!results[i].failure.empty()) continue;
      runs[i]->times_ns.push_back(results[i].timed_ns);
      runs[i]->ram_bytes.push_back(results[i].ram_bytes);
      runs[i]->gpu_bytes.push_back(results[i].gpu_bytes);
    }
    if (!base.failure.empty())
      throw InputError(
          fmt::format("the program fails now and then with no patch: {}; mend it, and try again",
                      base.failure));
    last_round_ns = spool::now_ns() - start_ns;
    return true;
  });
}

}  // namespace gapscope::tryout
