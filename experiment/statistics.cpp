#include "experiment/statistics.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>
#include <span>

#include "base/student_t.h"

namespace gapscope::experiment {
namespace {

constexpr double kEndless = std::numeric_limits<double>::infinity();

double mean_of(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) /
         static_cast<double>(std::max<size_t>(values.size(), 1));
}

double squared_deviations(std::span<const double> values) {
  const double mean = mean_of(values);
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return squares;
}

Estimate around(double centre, double margin) { return {centre - margin, centre, centre + margin}; }

/// From each end. Of five, trimming would leave too few to tell the scatter by.
size_t trimmed_of(size_t values) { return values > 5 ? values / 5 : 0; }

std::vector<double> logarithms_of(const std::vector<int64_t>& values) {
  std::vector<double> logarithms(values.size());
  std::ranges::transform(values, logarithms.begin(), [](int64_t each) { return std::log(each); });
  return logarithms;
}

double geometric_mean_of(const std::vector<int64_t>& values) {
  return values.empty() ? 0 : std::exp(mean_of(logarithms_of(values)));
}

Estimate as_slowdown(Estimate logarithm) {
  for (const auto level : kEstimateLevels) logarithm.*level = std::expm1(logarithm.*level);
  return logarithm;
}

Estimate difference_across_occasions(const std::vector<double>& earlier,
                                     const std::vector<double>& later, double confidence) {
  const double difference = mean_of(later) - mean_of(earlier);
  if (earlier.size() < 2 || later.size() < 2) return around(difference, kEndless);
  const auto first = static_cast<double>(earlier.size());
  const auto second = static_cast<double>(later.size());
  const double freedom = first + second - 2;
  const double variance = (squared_deviations(earlier) + squared_deviations(later)) / freedom;
  constexpr double kDriftVarianceShare = 0.25;
  return around(difference,
                student_t_factor(confidence, freedom) *
                    std::sqrt(variance * (1 / first + 1 / second + kDriftVarianceShare)));
}

}  // namespace

Estimate trimmed_mean(std::vector<double> values, double confidence) {
  if (values.size() < 2) return around(mean_of(values), kEndless);
  std::ranges::sort(values);
  const size_t cut = trimmed_of(values.size());
  const std::span<const double> middle = std::span(values).subspan(cut, values.size() - 2 * cut);
  const double lowest = middle.front();
  const double highest = middle.back();
  for (double& value : values) value = std::clamp(value, lowest, highest);
  const auto kept = static_cast<double>(middle.size());
  const double standard_error = std::sqrt(squared_deviations(values) / (kept * (kept - 1)));
  return around(mean_of(middle), student_t_factor(confidence, kept - 1) * standard_error);
}

Estimate geometric_mean(const std::vector<double>& values) {
  const auto count = static_cast<double>(values.size());
  std::vector<double> logarithms(values.size());
  std::ranges::transform(values, logarithms.begin(), [](double each) { return std::log(each); });
  const double mean = mean_of(logarithms);
  const double variance = squared_deviations(logarithms) / (count - 1);
  const double margin = student_t_factor(0.95, count - 1) * std::sqrt(variance / count);
  return {std::exp(mean - margin), std::exp(mean), std::exp(mean + margin)};
}

Estimate paired_speedup(const std::vector<double>& base, const std::vector<double>& head) {
  std::vector<double> ratios(base.size());
  std::ranges::transform(base, head, ratios.begin(), std::divides());
  return geometric_mean(ratios);
}

Estimate paired_slowdown(const std::vector<int64_t>& base_ns, const std::vector<int64_t>& head_ns,
                         double confidence) {
  std::vector<double> differences(std::min(base_ns.size(), head_ns.size()));
  std::ranges::transform(logarithms_of(head_ns), logarithms_of(base_ns), differences.begin(),
                         std::minus());
  return as_slowdown(trimmed_mean(std::move(differences), confidence));
}

Estimate unpaired_slowdown(const std::vector<int64_t>& base_ns, const std::vector<int64_t>& head_ns,
                           double confidence) {
  return as_slowdown(
      difference_across_occasions(logarithms_of(base_ns), logarithms_of(head_ns), confidence));
}

TypicalTimes geometric_means(const std::vector<int64_t>& base_ns,
                             const std::vector<int64_t>& head_ns) {
  return {geometric_mean_of(base_ns), geometric_mean_of(head_ns)};
}

TypicalTimes trimmed_geometric_means(const std::vector<int64_t>& base_ns,
                                     const std::vector<int64_t>& head_ns) {
  std::vector<size_t> rounds(std::min(base_ns.size(), head_ns.size()));
  std::iota(rounds.begin(), rounds.end(), 0);
  std::ranges::sort(rounds, {}, [&](size_t round) {
    return static_cast<double>(head_ns[round]) / static_cast<double>(base_ns[round]);
  });
  const size_t cut = trimmed_of(rounds.size());
  std::vector<int64_t> kept_base_ns;
  std::vector<int64_t> kept_head_ns;
  for (const size_t round : std::span(rounds).subspan(cut, rounds.size() - 2 * cut)) {
    kept_base_ns.push_back(base_ns[round]);
    kept_head_ns.push_back(head_ns[round]);
  }
  return geometric_means(kept_base_ns, kept_head_ns);
}

}  // namespace gapscope::experiment
