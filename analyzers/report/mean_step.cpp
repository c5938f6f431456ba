#include "analyzers/report/mean_step.h"

#include <iterator>

#include "analyzers/ledger/ledger.h"
#include "analyzers/report/breakdown.h"
#include "base/numbers.h"

namespace gapscope::analyzers {
namespace {

/// By running totals, so that the parts still add up exactly.
class Scaler {
 public:
  explicit Scaler(double factor) : factor_(factor) {}
  void scale(int64_t& ns) {
    const int64_t before_ns = std::exchange(total_ns_, total_ns_ + ns);
    ns = scaled(total_ns_, factor_) - scaled(before_ns, factor_);
  }

 private:
  double factor_;
  int64_t total_ns_ = 0;
};

void scale_category(Category category, double factor, Breakdown& breakdown) {
  Scaler(factor).scale(breakdown.ledger[category]);
  Scaler lines(factor);
  for (auto& [line, ledger] : breakdown.lines) lines.scale(ledger[category]);
  Scaler operators(factor);
  for (auto& [name, ledger] : breakdown.operators) operators.scale(ledger[category]);
  Scaler activities(factor);
  for (const Activity activity : all_values<Activity>()) {
    if (category_of(activity) == category) activities.scale(breakdown.activities[activity]);
  }
}

/// What the host did more of outside the window than in so many steps inside it.
class HostExcess {
 public:
  HostExcess(const Breakdown& inside, double times, Breakdown outside) : more_(std::move(outside)) {
    const auto less = [&](Category category, int64_t& ns, int64_t inside_ns) {
      if (category != Category::profiler) ns = std::max<int64_t>(0, ns - scaled(inside_ns, times));
    };
    more_.ledger = {};
    for (auto& [line, ledger] : more_.lines) {
      const auto known = inside.lines.find(line);
      for (const Category category : all_values<Category>())
        less(category, ledger[category], known != inside.lines.end() ? known->second[category] : 0);
      more_.ledger += ledger;
    }
    for (const Activity activity : all_values<Activity>())
      less(category_of(activity), more_.activities[activity], inside.activities[activity]);
  }

  [[nodiscard]] int64_t ns_of(Category category) const { return more_.ledger[category]; }

  /// Adds that many times its time for `from` at the same lines, as `to`.
  void add(Category from, double factor, Category to, Breakdown& breakdown) const {
    const std::vector<Activity> ranked = more_.activities.ranked();
    const auto found = std::ranges::find(ranked, to, category_of);
    const Activity activity = found != ranked.end() ? *found : Activity::unknown;
    to = category_of(activity);
    for (const auto& [line, ledger] : more_.lines) {
      const int64_t ns = scaled(ledger[from], factor);
      if (ns <= 0) continue;
      for (int64_t* sum_ns : {&breakdown.ledger[to], &breakdown.lines[line][to],
                              &breakdown.operators[""][to], &breakdown.activities[activity]})
        *sum_ns += ns;
    }
  }

 private:
  Breakdown more_;
};

/// Outside the window, waiting for the GPU looks like either of these.
bool may_be_gpu(Category category) {
  return category == Category::framework_overhead || category == Category::unattributed;
}

}  // namespace

Breakdown host_while_busy(const Rank& rank, std::span<const Interval> stretches) {
  std::vector<Interval> busy;
  for (const Interval stretch : stretches)
    std::ranges::copy(gaps_between(rank.steps.idle, stretch), std::back_inserter(busy));
  return break_down(rank.timeline.trace(), charge_host_during(rank, busy));
}

MeanStep mean_step_of(const Rank& window, const Breakdown& recorded, const Rank& all) {
  // What a shared machine's speed changes by itself.
  constexpr double kDrift = 0.15;
  const double part = ratio(window.steps.count, all.steps.count);
  const int64_t own_ns = recorded.ledger.total_ns() - recorded.ledger[Category::profiler];
  // As the host sees them, since the GPU's first recorded work may seem to have been queued for
  // ever.
  std::vector<Interval> outside = {{all.steps.steady.start_ns, window.steps.steady.start_ns},
                                   {window.steps.steady.end_ns, all.steps.steady.end_ns}};
  std::erase_if(outside, [](Interval each) { return each.empty(); });
  if (part <= 0 || part >= 1 || own_ns <= 0 || outside.empty()) return {recorded};

  const double times = 1 / part - 1;
  const Breakdown host = host_while_busy(all, outside);
  const HostExcess excess(host_while_busy(window, {&window.steady, 1}), times, host);
  int64_t seen_ns = 0;
  int64_t doubtful_ns = 0;
  for (const Category category : all_values<Category>()) {
    if (category != Category::profiler)
      (may_be_gpu(category) ? doubtful_ns : seen_ns) += excess.ns_of(category);
  }
  // Work that a GPU hides makes no step longer, so only as much counts as the steps have grown.
  const int64_t alike_ns = scaled(own_ns, times);
  const int64_t longer_ns = host.ledger.total_ns() - host.ledger[Category::profiler] - alike_ns;
  const int64_t told_ns = std::clamp<int64_t>(longer_ns, 0, seen_ns);
  const int64_t untold_ns =
      doubtful_ns > 0 ? std::max<int64_t>(0, longer_ns - told_ns - scaled(alike_ns, kDrift)) : 0;
  const double likeness = (1 + ratio(alike_ns + longer_ns - told_ns - untold_ns, own_ns)) * part;

  Breakdown mean = recorded;
  for (const Category category : all_values<Category>())
    scale_category(category, category == Category::profiler ? part : likeness, mean);
  for (const Category category : all_values<Category>()) {
    if (may_be_gpu(category)) {
      excess.add(category, part * ratio(untold_ns, doubtful_ns), Category::unattributed, mean);
    } else {
      const double share = category == Category::profiler ? 1 : ratio(told_ns, seen_ns);
      excess.add(category, part * share, category, mean);
    }
  }
  return {std::move(mean), likeness};
}

}  // namespace gapscope::analyzers
