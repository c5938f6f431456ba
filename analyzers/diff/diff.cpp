#include "analyzers/diff/diff.h"

#include <fmt/format.h>

#include "analyzers/diff/caveats.h"
#include "analyzers/diff/line_matching.h"
#include "analyzers/diff/phase_changes.h"
#include "analyzers/diff/run_coverage.h"
#include "analyzers/diff/unlike_steps.h"
#include "base/error.h"
#include "base/numbers.h"

namespace gapscope::analyzers {
namespace {

/// One report, divided by its steps or its ranks.
class Side {
 public:
  Side(const Report& report, DiffBasis basis)
      : report_(&report),
        divisor_(std::max<int64_t>(
            1, basis == DiffBasis::step ? report.step_count() : std::ssize(report.ranks))) {
    for (const Category category : all_values<Category>())
      ledger_[category] = divided(report.steady.ledger[category]);

    // One run's length has no scatter to show.
    if (basis == DiffBasis::step) margin_ns_ = report.steps().margin_ns;
  }

  [[nodiscard]] const Report& report() const { return *report_; }
  [[nodiscard]] const Ledger& ledger() const { return ledger_; }

  [[nodiscard]] int64_t run_queue_ns() const { return divided(report_->capture.run_queue_ns); }
  [[nodiscard]] int64_t running_ns() const {
    return std::max<int64_t>(0, ledger_.total_ns() - ledger_[Category::wait] - run_queue_ns());
  }

  /// Time spent waiting for a CPU, for each moment of running.
  [[nodiscard]] double delay() const { return ratio(run_queue_ns(), running_ns()); }

  [[nodiscard]] DiffSide summary() const {
    const int64_t ranks = std::ssize(report_->ranks);
    int64_t apart_ns = 0;
    for (const RankSummary& rank : report_->ranks) apart_ns += rank.steps.apart_ns;
    return {.steps = report_->steps(),
            .ranks = ranks,
            .startup_ns = report_->startup_ns / ranks,
            .margin_ns = margin_ns_,
            .source = report_->capture.source,
            .steady_ns = report_->steady_ns / ranks,
            .apart_ns = divided(std::max<int64_t>(0, apart_ns))};
  }

  /// Rounds the running total, so that the parts add up to `ledger()` exactly.
  template <typename Key>
  [[nodiscard]] std::map<Key, Ledger> divided(std::map<Key, Ledger> parts) const {
    Ledger so_far;
    for (auto& [key, part] : parts) {
      for (const Category category : all_values<Category>()) {
        const int64_t given_ns = divided(so_far[category]);
        so_far[category] += part[category];
        part[category] = divided(so_far[category]) - given_ns;
      }
    }
    return parts;
  }

  [[nodiscard]] std::optional<double> calls_of(const std::string& name) const {
    const auto found = report_->calls_per_step.find(name);
    if (found == report_->calls_per_step.end()) return {};
    return found->second / static_cast<double>(report_->ranks.size()) *
           ratio(report_->step_count(), divisor_);
  }

  [[nodiscard]] std::map<Role, KernelChange::Use> kernels_by_class() const {
    std::map<Role, EventSum> by_class;
    for (const auto& [kernel, events] : report_->device.kernels) by_class[kernel.second] += events;
    std::map<Role, KernelChange::Use> uses;
    for (const auto& [role, events] : by_class)
      uses[role] = {ratio(events.count, divisor_), divided(events.duration_ns)};
    return uses;
  }

  /// A part varies with the whole, and its share is as uncertain as the samples that divided it.
  [[nodiscard]] std::optional<double> margin_of(int64_t part_ns, bool is_whole) const {
    if (margin_ns_ == kUnknown) return {};
    const CaptureSummary& capture = report_->capture;
    const double share = ratio(part_ns, ledger_.total_ns());
    const double from_steps_ns = share * static_cast<double>(margin_ns_);
    if (is_whole || capture.samples == 0) return from_steps_ns;
    // Agresti and Coull's interval, which also holds for a part that no sample fell into.
    const auto samples = static_cast<double>(capture.samples);
    const double adjusted = (share * samples + 2) / (samples + 4);
    return std::hypot(from_steps_ns, 1.96 * ratio(capture.sampled_ns, divisor_) *
                                         std::sqrt(adjusted * (1 - adjusted) / (samples + 4)));
  }

 private:
  [[nodiscard]] int64_t divided(int64_t ns) const { return (ns + divisor_ / 2) / divisor_; }

  const Report* report_;
  int64_t divisor_;
  Ledger ledger_;
  int64_t margin_ns_ = kUnknown;
};

std::vector<SourceLocation> places_of(const std::map<SourceLocation, Ledger>& lines) {
  std::vector<SourceLocation> places;
  places.reserve(lines.size());
  for (const auto& [place, ledger] : lines) places.push_back(place);
  return places;
}

class Comparison {
 public:
  Comparison(const Side& before, const Side& after) : before_(&before), after_(&after) {}

  [[nodiscard]] Change whole() const {
    return change_of(before_->ledger(), after_->ledger(), /*is_whole=*/true);
  }

  /// Over the shorter running time, so that what the programs differ in is not counted.
  [[nodiscard]] int64_t crowding_ns() const {
    return scaled(std::min(before_->running_ns(), after_->running_ns()),
                  after_->delay() - before_->delay());
  }

  /// Judged as if the more crowded run had been no more crowded than the other.
  [[nodiscard]] std::optional<Category> cause() const {
    const double least_delay = std::min(before_->delay(), after_->delay());
    const auto eased = [&](const Side& side, Category category) {
      return scaled(side.ledger()[category],
                    category == Category::wait ? 1 : (1 + least_delay) / (1 + side.delay()));
    };
    const auto moved_ns = [&](const CategoryChange& change) {
      return direction() * (eased(*after_, change.category) - eased(*before_, change.category));
    };
    const std::vector<CategoryChange> changes = categories();
    const CategoryChange& top = *std::ranges::max_element(changes, {}, moved_ns);
    const int64_t least_ns = std::max(top.margin_ns, std::abs(whole().delta_ns()) / 20);
    if (whole().is_within_noise() || moved_ns(top) <= least_ns) return {};
    return top.category;
  }

  [[nodiscard]] std::vector<CategoryChange> categories() const {
    std::vector<CategoryChange> changes;
    for (const Category category : all_values<Category>()) {
      Ledger before;
      Ledger after;
      before[category] = before_->ledger()[category];
      after[category] = after_->ledger()[category];
      changes.push_back({change_of(before, after), category});
    }
    return ranked(std::move(changes));
  }

  [[nodiscard]] std::vector<LineChange> lines() const {
    const auto before = before_->divided(before_->report().steady.lines);
    auto after = after_->divided(after_->report().steady.lines);
    std::map<SourceLocation, SourceLocation> matches =
        match_lines(places_of(before), places_of(after));
    matches[{}] = {};
    std::vector<LineChange> changes;
    for (const auto& [place, ledger] : before) {
      const auto match = matches.find(place);
      const auto other =
          after.extract(match == matches.end() ? SourceLocation{"", -1} : match->second);
      changes.push_back({change_of(ledger, other ? other.mapped() : Ledger()), place,
                         other ? other.key() : SourceLocation()});
    }
    for (const auto& [place, ledger] : after) changes.push_back({change_of({}, ledger), {}, place});
    return ranked(std::move(changes));
  }

  [[nodiscard]] std::vector<OperatorChange> operators() const {
    std::map<std::string, std::pair<Ledger, Ledger>> both;
    for (const auto& [name, ledger] : before_->divided(before_->report().steady.operators))
      both[name].first = ledger;
    for (const auto& [name, ledger] : after_->divided(after_->report().steady.operators))
      both[name].second = ledger;
    std::vector<OperatorChange> changes;
    changes.reserve(both.size());
    for (const auto& [name, ledgers] : both) {
      changes.push_back({change_of(ledgers.first, ledgers.second), name, before_->calls_of(name),
                         after_->calls_of(name)});
    }
    return ranked(std::move(changes));
  }

  [[nodiscard]] std::vector<KernelChange> kernels() const {
    std::map<Role, KernelChange> both;
    for (const auto& [role, use] : before_->kernels_by_class()) both[role].before = use;
    for (const auto& [role, use] : after_->kernels_by_class()) both[role].after = use;
    std::vector<KernelChange> changes;
    changes.reserve(both.size());
    for (const auto& [role, change] : both) changes.push_back({role, change.before, change.after});
    std::ranges::stable_sort(changes, std::greater(), [&](const KernelChange& change) {
      return direction() * (change.after.duration_ns - change.before.duration_ns);
    });
    return changes;
  }

 private:
  [[nodiscard]] Change change_of(const Ledger& before, const Ledger& after,
                                 bool is_whole = false) const {
    const std::optional<double> first = before_->margin_of(before.total_ns(), is_whole);
    const std::optional<double> second = after_->margin_of(after.total_ns(), is_whole);
    return {before, after, first && second ? std::llround(std::hypot(*first, *second)) : kUnknown};
  }

  [[nodiscard]] int64_t direction() const {
    return after_->ledger().total_ns() < before_->ledger().total_ns() ? -1 : 1;
  }

  template <typename Part>
  [[nodiscard]] std::vector<Part> ranked(std::vector<Part> parts) const {
    const int64_t sign = direction();
    std::ranges::stable_sort(parts, std::greater(),
                             [&](const Part& part) { return sign * part.delta_ns(); });
    return parts;
  }

  const Side* before_;
  const Side* after_;
};

bool has_named_operators(const Report& report) {
  return std::ranges::any_of(report.steady.operators,
                             [](const auto& row) { return !row.first.empty(); });
}

/// Windows are few, and may all have fallen into another loop.
bool misses_operators_of(const Report& report, const Report& other) {
  return report.capture.samples > 0 && report.capture.windowed_ns == 0 &&
         !has_named_operators(report) && has_named_operators(other);
}

Diff subtract(const Report& before, const Report& after, DiffBasis basis) {
  const Side first(before, basis);
  const Side second(after, basis);
  const Comparison comparison(first, second);
  return {basis,
          first.summary(),
          second.summary(),
          comparison.whole(),
          comparison.crowding_ns(),
          comparison.cause(),
          comparison.categories(),
          comparison.lines(),
          comparison.operators(),
          comparison.kernels()};
}

}  // namespace

Ledger Change::drivers() const {
  const int64_t sign = delta_ns() < 0 ? -1 : 1;
  Ledger moved;
  for (const Category category : all_values<Category>())
    moved[category] = std::max<int64_t>(0, sign * delta_ns(category));
  return moved;
}

Diff compare(const Report& before, const Report& after, std::optional<DiffBasis> wanted) {
  bool both_have_steps = true;
  for (const auto& [report, which] : {std::pair(&before, "first"), {&after, "second"}}) {
    if (report->steady_ns == 0) {
      throw InputError(
          fmt::format("the {} trace holds no recorded time; see `gapscope report` on it", which));
    }
    both_have_steps = both_have_steps && report->steps().source != StepSource::whole_run;
  }
  const UnlikeSteps unlike = both_have_steps ? find_unlike_steps(before, after) : UnlikeSteps();
  const bool are_alike = both_have_steps && unlike.reason.empty();
  const DiffBasis basis = both_have_steps
                              ? wanted.value_or(are_alike ? DiffBasis::step : DiffBasis::run)
                              : DiffBasis::run;
  // An optimizer's passes are phases wherever they lie, so none of them can be in the set-up.
  const bool with_setup = before.steps().source != StepSource::optimizer ||
                          after.steps().source != StepSource::optimizer;
  const bool by_whole_run =
      basis == DiffBasis::run && !are_alike && phases_cover_run(before) &&
      phases_cover_run(after) &&
      (unlike.are_of_different_loops || leave_out_unequal_parts(before, after, with_setup));
  Diff diff = by_whole_run ? subtract(as_whole_run(before), as_whole_run(after), basis)
                           : subtract(before, after, basis);
  diff.scope = by_whole_run ? DiffScope::whole_run : DiffScope::steady_state;
  if (!wanted) diff.why_not_steps = unlike.reason;
  diff.compares_operators =
      by_whole_run || (!misses_operators_of(before, after) && !misses_operators_of(after, before));
  diff.phases = phase_changes(before, after);
  diff.peaks = peak_changes(before, after);
  diff.warnings = caveats_of(diff, before, after, unlike.reason);
  return diff;
}

}  // namespace gapscope::analyzers
