#include "analyzers/regression/intervals.h"

#include <cmath>
#include <limits>
#include <numeric>
#include <span>

#include "analyzers/regression/student_t.h"

namespace gapscope {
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

}  // namespace

Estimate trimmed_mean(std::vector<double> values, double confidence) {
  if (values.size() < 2) return around(mean_of(values), kEndless);
  std::ranges::sort(values);
  // Of five, trimming would leave too few to tell the scatter by.
  const size_t cut = values.size() > 5 ? values.size() / 5 : 0;
  const std::span<const double> middle = std::span(values).subspan(cut, values.size() - 2 * cut);
  const double lowest = middle.front();
  const double highest = middle.back();
  for (double& value : values) value = std::clamp(value, lowest, highest);
  const auto kept = static_cast<double>(middle.size());
  const double standard_error = std::sqrt(squared_deviations(values) / (kept * (kept - 1)));
  return around(mean_of(middle), student_t_factor(confidence, kept - 1) * standard_error);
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

}  // namespace gapscope
