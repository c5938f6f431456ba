#include "analyzers/report/step_margin.h"

#include "base/numbers.h"
#include "base/student_t.h"

namespace gapscope::analyzers {
namespace {

constexpr int64_t kBatches = 10;

std::vector<double> mean_step_of_batches(const Rank& rank) {
  const std::vector<Interval>& steps = rank.steps.known;
  const size_t batches = std::min<size_t>(kBatches, steps.size());
  std::vector<double> means_ns;
  for (size_t batch = 0; batch < batches; ++batch) {
    const size_t first = batch * steps.size() / batches;
    const size_t end = (batch + 1) * steps.size() / batches;
    int64_t total_ns = 0;
    for (size_t step = first; step < end; ++step)
      total_ns += rank.with_device_work(steps[step]).duration_ns();
    means_ns.push_back(ratio(total_ns, static_cast<int64_t>(end - first)));
  }
  return means_ns;
}

/// Where steps are counted from a random count of operators, its scatter over equal intervals of
/// time holds both the program's variation and the count's own.
std::vector<double> operators_of_batches(const Rank& rank) {
  std::vector<double> counts;
  const int64_t length_ns = rank.steady.duration_ns() / kBatches;
  for (int64_t batch = 0; batch < kBatches; ++batch) {
    const int64_t start_ns = rank.steady.start_ns + batch * length_ns;
    const auto clocks =
        rank.timeline.clocks_over(rank.steps.thread, {start_ns, start_ns + length_ns});
    if (clocks) counts.push_back(static_cast<double>(clocks->operators));
  }
  return counts;
}

}  // namespace

int64_t mean_step_margin_ns(const Rank& rank) {
  const std::vector<double> values =
      rank.steps.count_is_estimate() ? operators_of_batches(rank) : mean_step_of_batches(rank);
  const double sum = std::accumulate(values.begin(), values.end(), 0.0);
  if (values.size() < 2 || sum <= 0) return kUnknown;
  const auto count = static_cast<double>(values.size());
  const double mean = sum / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  const double standard_error = std::sqrt(squares / (count - 1) / count);
  return scaled(rank.steady_ns() / rank.steps.count,
                student_t_factor(0.95, count - 1) * standard_error / mean);
}

}  // namespace gapscope::analyzers
