#include "workloads/harness/comparison.h"

#include <fmt/format.h>

#include "base/numbers.h"
#include "experiment/statistics.h"
#include "render/sections/findings.h"

namespace gapscope::workloads {
namespace {

constexpr double kMostUnlikeStepCounts = 1.5;

std::string difference(const std::vector<double>& first, const std::vector<double>& second,
                       double tolerance) {
  if (first.empty() || second.empty()) return {};
  if (first.size() != second.size())
    return fmt::format("they print {} and {} values", first.size(), second.size());
  double largest = 0;
  for (size_t i = 0; i < first.size(); ++i)
    largest = std::max({largest, std::abs(first[i]), std::abs(second[i])});
  for (size_t i = 0; i < first.size(); ++i) {
    if (std::abs(first[i] - second[i]) > tolerance * largest) {
      return fmt::format("their value {} of {} is {:.9g} and {:.9g}, beyond the tolerance of {}",
                         i + 1, first.size(), first[i], second[i], tolerance);
    }
  }
  return {};
}

std::optional<Estimate> predicted_saving(const analyzers::Report& profile, const Variant& fixed) {
  const analyzers::Findings& findings = profile.findings;
  std::optional<Estimate> saved_ns;
  if (!fixed.fixes) {
    saved_ns = findings.fully_compiled_ns;
  } else if (!fixed.fixes->empty()) {
    saved_ns.emplace();
    for (const analyzers::Finding& finding : findings.ranked) {
      if (std::ranges::count(*fixed.fixes, finding.kind) > 0) *saved_ns += finding.saved_ns;
    }
    // Fixes that cut the same time do not add up.
    if (findings.all_fixes_ns && findings.all_fixes_ns->expected < saved_ns->expected)
      saved_ns = findings.all_fixes_ns;
  }
  if (!saved_ns) return {};
  return render::saving_of(profile, *saved_ns);
}

std::vector<double> step_times_ns(const Entry& entry) {
  std::vector<double> times_ns(entry.timings.size());
  std::ranges::transform(entry.timings, times_ns.begin(), &Timing::step_ns);
  return times_ns;
}

Comparison compared(const Entry& before, const Entry& after, double tolerance) {
  Comparison comparison{&before, &after, disagreement(before, after, tolerance)};
  if (!comparison.refusal.empty()) return comparison;
  comparison.speedup = experiment::paired_speedup(step_times_ns(before), step_times_ns(after));
  const std::optional<analyzers::Ledger> first = step_ledger(before);
  const std::optional<analyzers::Ledger> second = step_ledger(after);
  if (first && second) comparison.change = analyzers::Change{*first, *second};
  return comparison;
}

}  // namespace

Estimate step_ns(const Entry& entry) { return experiment::geometric_mean(step_times_ns(entry)); }

std::optional<int64_t> compile_ns(const Entry& entry) {
  std::vector<int64_t> times_ns;
  for (const Timing& timing : entry.timings) {
    if (timing.compile_ns) times_ns.push_back(std::llround(*timing.compile_ns));
  }
  if (times_ns.empty()) return {};
  return median(times_ns);
}

std::optional<analyzers::Ledger> step_ledger(const Entry& entry) {
  const double whole_ns = step_ns(entry).expected;
  analyzers::Ledger ledger;
  // A floor's kernels are its own code, which a profile cannot tell from the rest of that.
  if (entry.variant.is_native_floor() ||
      (entry.variant.is_floor && entry.profile && !entry.profile->findings.saw_operators)) {
    ledger[analyzers::Category::compute] = std::llround(whole_ns);
    return ledger;
  }
  if (!entry.profile) return {};
  analyzers::Ledger profiled = entry.profile->steady.ledger;
  profiled[analyzers::Category::profiler] = 0;
  if (profiled.total_ns() == 0) return {};
  for (const analyzers::Category category : all_values<analyzers::Category>())
    ledger[category] = std::llround(whole_ns * ratio(profiled[category], profiled.total_ns()));
  return ledger;
}

std::string disagreement(const Entry& first, const Entry& second, double tolerance) {
  for (size_t round = 0; round < first.timings.size(); ++round) {
    const Timing& one = first.timings[round];
    const Timing& other = second.timings[round];
    if ((one.recorded_steps == analyzers::StepSource::whole_run) !=
        (other.recorded_steps == analyzers::StepSource::whole_run)) {
      return "steps were found in only one of them; call gapscope.step() in both";
    }
    const double counts_ratio =
        ratio(std::max(one.samples, other.samples), std::min(one.samples, other.samples));
    if (one.recorded_steps && other.recorded_steps && counts_ratio > kMostUnlikeStepCounts &&
        (one.recorded_steps != other.recorded_steps ||
         one.recorded_steps == analyzers::StepSource::period ||
         one.recorded_steps == analyzers::StepSource::training_call)) {
      return fmt::format(
          "{} and {} steps were inferred, so one may be an inner loop; call gapscope.step() in "
          "both",
          one.samples, other.samples);
    }
    if (std::string found = difference(one.values, other.values, tolerance); !found.empty())
      return found;
  }
  return {};
}

const Entry* reference_of(const Case& of) {
  const auto merit = [&](const Entry& entry) {
    const auto allies = std::ranges::count_if(of.entries, [&](const Entry& other) {
      return other.is_measured() && disagreement(entry, other, of.tolerance).empty();
    });
    return std::pair(allies, -step_ns(entry).expected);
  };
  const Entry* best = nullptr;
  for (const Entry& entry : of.entries) {
    if (!entry.is_measured()) continue;
    if (entry.variant.is_floor) return &entry;
    if (best == nullptr || merit(entry) > merit(*best)) best = &entry;
  }
  return best;
}

std::optional<Comparison> against_reference(const Case& of, const Entry& entry) {
  if (!entry.is_measured() || &entry == reference_of(of)) return {};
  return compared(entry, *reference_of(of), of.tolerance);
}

std::optional<Comparison> improvement_by(const Case& of, const Entry& entry) {
  const auto before = std::ranges::find(of.entries, entry.variant.improves,
                                        [](const Entry& other) { return other.variant.name; });
  if (before == of.entries.end() || !before->is_measured() || !entry.is_measured()) return {};
  Comparison comparison = compared(*before, entry, of.tolerance);
  if (comparison.refusal.empty() && before->profile)
    comparison.predicted_saving = predicted_saving(*before->profile, entry.variant);
  return comparison;
}

bool is_sound(const Results& results) {
  bool has_measured = false;
  for (const Case& each : results.cases) {
    for (const Entry& entry : each.entries) {
      if (!entry.failure.empty()) return false;
      has_measured = has_measured || entry.is_measured();
      for (const auto& comparison : {against_reference(each, entry), improvement_by(each, entry)}) {
        if (comparison && !comparison->refusal.empty()) return false;
      }
    }
  }
  return has_measured;
}

}  // namespace gapscope::workloads
