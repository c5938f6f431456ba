#include "tryout/tryout.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/numbers.h"
#include "base/quantities.h"
#include "experiment/statistics.h"
#include "process/interrupts.h"
#include "recorder/machine/allowance.h"
#include "trace/spool/host.h"
#include "tryout/report/output.h"
#include "tryout/trials/first_look.h"
#include "tryout/trials/planner.h"
#include "tryout/trials/timing.h"
#include "tryout/verdicts.h"

namespace gapscope::tryout {
namespace {

/// The best of several small gains may be the luckiest, so it must show again.
constexpr double kBeyondLuck = 0.05;
// Shares of the time limit.
constexpr double kLongestCompiling = 0.2;
constexpr double kEndOfChecking = 0.55;
constexpr double kEndOfTiming = 0.75;
constexpr double kEndOfCombining = 0.95;

class Search {
 public:
  Search(const Workplace& place, const TryRules& rules)
      : place_(place), rules_(rules), planner_(place, rules.patches) {}

  void run() {
    make_plan();
    const auto is_open = [](const Attempt& each) { return each.trial.fate == Fate::untried; };
    if (std::ranges::none_of(attempts_, is_open)) return;
    check_unpatched();
    check(chosen([&](const Attempt& a) { return is_open(a) && !remedy_of(a).is_fallback; }));
    check(chosen([&](const Attempt& a) { return is_open(a) && is_needed(a); }));
    time_each();
    combine();
  }

  TryResult result() {
    for (Attempt& attempt : attempts_) {
      const bool is_in_best =
          best_ && std::ranges::count(best_->remedies, attempt.remedies.front()) > 0;
      if (is_in_best) {
        if (best_->remedies.size() == 1) attempt.trial = best_->trial;
        attempt.trial.fate = Fate::kept;
        attempt.trial.reason = "";
      }
      if (attempt.trial.fate == Fate::untried && remedy_of(attempt).is_fallback) continue;
      result_.trials.push_back(attempt.trial);
      result_.ran_out_of_time |= attempt.trial.fate == Fate::untried;
    }
    if (best_) result_.best = best_->trial;
    return result_;
  }

 private:
  using Attempts = std::vector<Attempt*>;

  Attempts chosen(const std::function<bool(const Attempt&)>& wanted) {
    Attempts found;
    for (Attempt& attempt : attempts_) {
      if (wanted(attempt)) found.push_back(&attempt);
    }
    return found;
  }

  [[nodiscard]] const Remedy& remedy_of(const Attempt& attempt) const {
    return plan_.remedies[attempt.remedies.front()];
  }

  [[nodiscard]] bool is_needed(const Attempt& fallback) const {
    return std::ranges::none_of(attempts_, [&](const Attempt& other) {
      return other.may_be_timed && remedy_of(other).group == remedy_of(fallback).group;
    });
  }

  void make_plan() {
    place_.show_task("Recording the program");
    const FirstLook look = take_first_look(place_);
    usual_ns_ = 3 * look.wall_ns + 10 * kSecondNs;
    const int64_t copies =
        recorder::spare_memory_bytes() / std::max<int64_t>(1, 3 * look.memory_bytes);
    const bool is_alone = look.must_run_alone || place_.layer == process::LayerKind::none;
    copies_ = is_alone ? 1 : static_cast<size_t>(std::max<int64_t>(1, copies));
    place_.show_task("Surveying its loops");
    const RunResult survey = run_alone(
        place_,
        {.mode = "survey",
         .variant = planner_.prepare_survey(look.profile),
         .stop_after_ns = look.has_ended ? scaled(look.wall_ns, 1.5) + 3 * kSecondNs : look.wall_ns,
         .most_ns = usual_ns_});
    if (!survey.failure.empty()) {
      throw InputError(fmt::format(
          "found no steps to time in the program: {}; try needs Python that keeps PYTHONPATH, and "
          "a loop that begins, or a run that ends, within an eighth of --time-limit",
          survey.failure));
    }
    plan_ = planner_.plan(survey.answer);
    if (!plan_.loop.known() && !survey.answer.at("ended"))
      throw InputError(
          "the program made too few steps in the time for a first look; raise --time-limit");
    timer_.emplace(place_, copies_, !plan_.goes_by_clock);
    result_.loop = plan_.loop;
    result_.steps_in_run = plan_.steps_in_run;
    for (size_t number = 0; number < plan_.remedies.size(); ++number) {
      const Remedy& remedy = plan_.remedies[number];
      attempts_.push_back({{number},
                           {.title = remedy.title,
                            .place = remedy.place,
                            .fate = remedy.refusal.empty() ? Fate::untried : Fate::refused,
                            .reason = remedy.refusal,
                            .predicted = remedy.predicted}});
    }
  }

  [[nodiscard]] Order order_for(const std::string& mode, std::span<const size_t> remedies) const {
    return {
        .mode = mode,
        .variant = planner_.variant(remedies),
        .first = plan_.first,
        .last = mode == "time" ? plan_.last : plan_.last_checked,
        .most_ns = usual_ns_ + (remedies.empty() ? 0 : scaled(place_.limit_ns, kLongestCompiling))};
  }

  [[nodiscard]] size_t checks_at_a_time() const {
    return plan_.goes_by_clock ? 1
                               : std::min({copies_, recorder::cores_in_reach().size(), size_t{4}});
  }

  void check_unpatched() {
    place_.show_task("Running it twice with no patch");
    run_all(place_, std::vector(2, order_for("check", {})), checks_at_a_time(),
            [&](size_t i, RunResult run) {
              if (!run.failure.empty())
                throw InputError(fmt::format(
                    "the program fails with no patch: {}; mend it, and try again", run.failure));
              unpatched_[i] = std::move(run);
            });
    if (unpatched_[0].steps != unpatched_[1].steps) {
      // It stops by a clock or by chance, so only its first part is alike in all runs.
      const int64_t sure = std::min(unpatched_[0].steps, unpatched_[1].steps) / 2;
      if (sure <= plan_.first)
        throw InputError(
            "two runs of the program make different numbers of steps, and few; let it run longer");
      plan_.last = std::min(plan_.last, plan_.last_checked = sure);
      result_.steps_in_run = 0;
      timer_.emplace(place_, copies_, false);
      check_unpatched();
    }
  }

  [[nodiscard]] int64_t per_window_ns(const RunResult& run) const {
    if (plan_.last == 0) return run.timed_ns;
    return std::max<int64_t>(
        1, scaled(run.timed_ns, ratio(plan_.last - plan_.first, run.steps - plan_.first)));
  }

  void check(const Attempts& attempts) {
    if (attempts.empty() || spool::now_ns() > place_.after_share(kEndOfCombining)) return;
    std::vector<Order> orders;
    for (Attempt* attempt : attempts) {
      orders.push_back(order_for("check", attempt->remedies));
      orders.back().start_by_ns =
          place_.after_share(attempt->remedies.size() > 1 ? 1 : kEndOfChecking);
      attempt->trial.patch = read_bytes(orders.back().variant / "patch");
    }
    size_t done = 0;
    const auto show = [&] {
      place_.show_task(fmt::format("Comparing results, {} of {}", std::min(done + 1, orders.size()),
                                   orders.size()));
    };
    show();
    run_all(place_, orders, checks_at_a_time(), [&](size_t i, const RunResult& run) {
      if (spool::now_ns() < place_.after_share(1))
        judge_results(*attempts[i], plan_, unpatched_, run,
                      [this]() -> const RunResult& { return nudged(); });
      attempts[i]->expected_ns = per_window_ns(run);
      ++done;
      show();
    });
  }

  const RunResult& nudged() {
    if (!nudged_) {
      place_.show_task("Seeing how far rounding errors grow");
      Order order = order_for("check", {});
      order.nudges = true;
      nudged_ = run_alone(place_, order);
    }
    return *nudged_;
  }

  /// Times them beside the unpatched program, which is the first of those that `judge` gets. That
  /// is called also if the rounds are interrupted.
  void time(const Attempts& attempts, double deadline, const std::string& task,
            const std::function<void(std::span<const TimedVariant>)>& judge,
            bool last_must_beat_first = false) {
    std::vector<TimedVariant> variants{
        {.order = order_for("time", {}), .expected_ns = per_window_ns(unpatched_[0])}};
    for (const Attempt* each : attempts)
      variants.push_back(
          {.order = order_for("time", each->remedies), .expected_ns = each->expected_ns});
    if (last_must_beat_first) variants.back().rival = 1;
    try {
      timer_->time(variants, place_.after_share(deadline), task);
    } catch (const process::Interrupted&) {
      judge(variants);
      throw;
    }
    judge(variants);
  }

  bool take_times(Attempt& attempt, const TimedVariant& base, const TimedVariant& own) {
    if (!own.times_ns.empty()) {
      result_.steps_timed = plan_.last - plan_.first;
      result_.step_ns = experiment::geometric_means(base.times_ns, own.times_ns).base_ns /
                        static_cast<double>(std::max<int64_t>(1, result_.steps_timed));
    }
    return judge_times(attempt, base, own, rules_.admits_lower_precision);
  }

  void time_each() {
    const Attempts timed = chosen(&Attempt::may_be_timed);
    if (timed.empty()) return;
    time(timed, kEndOfTiming, fmt::format("Timing {}", counted(std::ssize(timed), "change")),
         [&](std::span<const TimedVariant> variants) {
           for (size_t i = 0; i < timed.size(); ++i) {
             if (take_times(*timed[i], variants[0], variants[i + 1])) gainers_.push_back(timed[i]);
           }
           std::ranges::sort(gainers_, std::greater(),
                             [](const Attempt* a) { return a->trial.saving->expected; });
           if (!gainers_.empty()) best_ = *gainers_.front();
         });
  }

  /// `variants` are the unpatched program, the best so far, and `both`.
  void join(Attempt& next, const Attempt& both, std::span<const TimedVariant> variants) {
    next.trial.notes.insert(next.trial.notes.begin(),
                            fmt::format("On top of what was kept before it, it {} of the rest.",
                                        gain_phrase(saving_between(variants[1], variants[2]))));
    // The first was picked for its high figure, and these rounds are those of the whole's.
    if (Attempt again = *best_;
        again.remedies.size() == 1 &&
        judge_times(again, variants[0], variants[1], rules_.admits_lower_precision))
      gainers_.front()->trial = again.trial;
    best_ = both;
  }

  void try_with_best(Attempt& next) {
    const std::string& group = remedy_of(next).group;
    const auto is_of_group = [&](size_t number) { return plan_.remedies[number].group == group; };
    if (!group.empty() && std::ranges::any_of(best_->remedies, is_of_group)) {
      next.trial.reason = "another form of it gains more";
      return;
    }
    Attempt both{best_->remedies,
                 {.one_time_ns = best_->trial.one_time_ns + next.trial.one_time_ns}};
    both.remedies.push_back(next.remedies.front());
    try {
      check({&both});
    } catch (const InputError& refusal) {
      both.trial = {.fate = Fate::dropped, .reason = refusal.what()};
    }
    if (both.may_be_timed) {
      time(
          {&*best_, &both}, kEndOfCombining, "Timing changes together",
          [&](std::span<const TimedVariant> variants) {
            if (!take_times(both, variants[0], variants[2])) return;
            next.trial.reason = "it adds nothing measurable to those that were kept";
            if (clearly_beats(variants[2], variants[1])) join(next, both, variants);
          },
          /*last_must_beat_first=*/true);
    }
    if (both.trial.fate == Fate::dropped)
      next.trial.reason = "with those that were kept, " + both.trial.reason;
  }

  void combine() {
    for (size_t i = 1; i < gainers_.size(); ++i) try_with_best(*gainers_[i]);
    if (!best_ || best_->remedies.size() > 1 || best_->trial.saving->low >= kBeyondLuck) return;
    time({&*best_}, kEndOfCombining, "Timing the best again",
         [&](std::span<const TimedVariant> variants) {
           if (take_times(*best_, variants[0], variants[1])) return;
           gainers_.front()->trial = best_->trial;
           gainers_.front()->trial.fate = Fate::dropped;
           gainers_.front()->trial.reason = "its gain did not show again in fresh rounds";
           best_.reset();
         });
  }

  const Workplace& place_;
  const TryRules& rules_;
  Planner planner_;
  Plan plan_;
  std::optional<Timer> timer_;
  /// How many copies of the program fit the machine, and how long one may take.
  size_t copies_ = 1;
  int64_t usual_ns_ = 0;
  std::array<RunResult, 2> unpatched_;
  std::optional<RunResult> nudged_;
  std::vector<Attempt> attempts_;
  Attempts gainers_;
  std::optional<Attempt> best_;
  TryResult result_;
};

}  // namespace

TryResult try_remedies(const Workplace& place, const TryRules& rules,
                       const std::function<void()>& announce) {
  Search search(place, rules);
  announce();
  bool was_interrupted = false;
  try {
    search.run();
  } catch (const process::Interrupted&) {
    was_interrupted = true;
  }
  TryResult result = search.result();
  result.was_interrupted = was_interrupted;
  result.ran_out_of_time &= !was_interrupted;
  result.layer = name_of(place.layer);
  result.took_ns = spool::now_ns() - place.start_ns;
  return result;
}

}  // namespace gapscope::tryout
