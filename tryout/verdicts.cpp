#include "tryout/verdicts.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/numbers.h"
#include "base/quantities.h"
#include "experiment/statistics.h"
#include "tryout/trials/agreement.h"

namespace gapscope::tryout {
namespace {

constexpr int64_t kLeastOneTimeNs = kSecondNs;
// An allocator's luck moves a peak by this much.
constexpr double kLeastPeakShare = 0.02;
constexpr int64_t kLeastPeakBytes = 4'000'000;

/// Several as one: it is as doubtful as the most doubtful of them.
Remedy together(const Plan& plan, std::span<const size_t> numbers) {
  Remedy all{.keeps = Keeps::exactly};
  for (const size_t number : numbers) {
    const Remedy& each = plan.remedies[number];
    all.keeps = std::max(all.keeps, each.keeps);
    all.draws |= each.draws;
    all.changes_loader |= each.changes_loader;
    if (numbers.size() == 1) all.note = each.note;
  }
  return all;
}

std::vector<std::string> notes_on(const Remedy& remedy, const Agreement& agreement,
                                  const RunResult& run) {
  std::vector<std::string> notes;
  if (agreement.kind == Agreement::Kind::nothing_to_compare)
    notes.emplace_back("This remedy cannot change a result.");
  if (agreement.nudged_difference > 0 && agreement.has_drifted) {
    notes.push_back(fmt::format("With no patch, a rounding error in the weights grows to {}.",
                                percent(agreement.nudged_difference)));
  }
  if (remedy.draws) {
    notes.emplace_back(
        "That is with random numbers held equal; a real run may draw others from the same seed.");
  }
  if (!remedy.note.empty()) notes.push_back(remedy.note);
  if (remedy.keeps != Keeps::unknown) return notes;
  if (!agreement.lost.empty()) {
    notes.push_back(fmt::format("It removes or thins {}, so those were not compared.",
                                fmt::join(agreement.lost, " and ")));
  }
  if (!run.answer.at("ended"))
    notes.push_back(fmt::format("Nothing after step {} was compared.", with_commas(run.steps)));
  return notes;
}

bool has_optimizer(const RunResult& run) {
  const auto is_of_updates = [](const nlohmann::json& each) {
    return each.at("kind") == "parameters";
  };
  const nlohmann::json& series = run.answer.at("series");
  return std::any_of(series.begin(), series.end(), is_of_updates);
}

std::optional<PeakEffect> effect_on_peak(std::vector<int64_t> unpatched,
                                         const std::vector<int64_t>& own) {
  unpatched.resize(std::min(unpatched.size(), own.size()));
  if (unpatched.size() < 2 || median(unpatched) == 0) return {};
  std::vector<double> changes(unpatched.size());
  std::ranges::transform(own, unpatched, changes.begin(), [](int64_t after, int64_t before) {
    return static_cast<double>(after - before);
  });
  const Estimate change = experiment::trimmed_mean(std::move(changes), 0.95);
  PeakEffect effect{median(unpatched)};
  const auto least_bytes = static_cast<double>(
      std::max(kLeastPeakBytes, scaled(effect.unpatched_bytes, kLeastPeakShare)));
  if (change.low >= least_bytes || change.high <= -least_bytes)
    effect.change_bytes = std::llround(change.expected);
  return effect;
}

void drop(Trial& trial, const std::string& reason) {
  trial.fate = Fate::dropped;
  trial.reason = reason;
}

}  // namespace

bool gains(const Estimate& saving) { return saving.low > 0 && saving.expected >= kLeastGain; }

void judge_results(Attempt& attempt, const Plan& plan, const std::array<RunResult, 2>& unpatched,
                   const RunResult& run, const std::function<const RunResult&()>& nudged) {
  Trial& trial = attempt.trial;
  if (!run.failure.empty()) return drop(trial, run.failure);
  const Remedy remedy = together(plan, attempt.remedies);
  // A worker has one thread, and may round otherwise.
  const bool is_exact = remedy.keeps == Keeps::exactly && !remedy.changes_loader;
  Expectation expected{is_exact, remedy.changes_loader};
  Agreement agreement =
      agreement_of(unpatched[0].answer, unpatched[1].answer, run.answer, expected);
  const bool may_round = !is_exact && remedy.keeps != Keeps::less_precisely;
  const bool is_in_doubt = agreement.has_drifted || agreement.kind == Agreement::Kind::different;
  if (may_round && is_in_doubt && has_optimizer(unpatched[0]) && nudged().failure.empty()) {
    expected.nudged = &nudged().answer;
    agreement = agreement_of(unpatched[0].answer, unpatched[1].answer, run.answer, expected);
  }
  trial.results = agreement.phrase;
  if (agreement.kind != Agreement::Kind::nothing_to_compare) {
    trial.difference = agreement.difference;
  } else if (!is_exact) {
    return drop(trial, agreement.phrase);
  }
  if (remedy.keeps == Keeps::less_precisely && run.steps == unpatched[0].steps) {
    attempt.reservation = "it trades precision for speed";
  } else if (agreement.kind == Agreement::Kind::different) {
    return drop(trial, "it changes the results: " + agreement.phrase);
  } else if (agreement.has_drifted && expected.nudged != nullptr) {
    attempt.reservation = "its results drift further than rounding explains";
  } else if (agreement.has_drifted && remedy.keeps == Keeps::unknown) {
    attempt.reservation = "rounding can drift so, but so can a small change in the maths";
  }
  trial.notes = notes_on(remedy, agreement, run);
  const int64_t usual_ns = std::max(unpatched[0].start_up_ns, unpatched[1].start_up_ns);
  if (trial.one_time_ns == 0 &&
      run.start_up_ns - usual_ns >= std::max(kLeastOneTimeNs, usual_ns / 2))
    trial.one_time_ns = run.start_up_ns - usual_ns;
  attempt.may_be_timed = true;
}

bool judge_times(Attempt& attempt, const TimedVariant& unpatched, const TimedVariant& own,
                 bool admits_lower_precision) {
  Trial& trial = attempt.trial;
  if (!own.failure.empty()) {
    drop(trial, own.failure);
    return false;
  }
  const bool is_far_slower = !own.times_ns.empty() && own.times_ns[0] > 2 * unpatched.times_ns[0];
  if (own.times_ns.size() < 2 && !is_far_slower) return false;
  const Estimate saving = saving_between(unpatched, own);
  trial.saving = saving;
  trial.rounds = static_cast<int>(own.times_ns.size());
  trial.ram = effect_on_peak(unpatched.ram_bytes, own.ram_bytes);
  trial.gpu = effect_on_peak(unpatched.gpu_bytes, own.gpu_bytes);
  if (!gains(saving)) {
    drop(trial, saving.high < 0 || is_far_slower ? "it is slower"
                : saving.low > 0                 ? "its gain is too small for an edit"
                                                 : "no gain could be told from noise");
    return false;
  }
  const bool is_withheld = !attempt.reservation.empty() && !admits_lower_precision;
  trial.fate = is_withheld ? Fate::on_request : Fate::left_out;
  trial.reason = is_withheld ? attempt.reservation : "no time was left to try it with the others";
  return !is_withheld;
}

}  // namespace gapscope::tryout
