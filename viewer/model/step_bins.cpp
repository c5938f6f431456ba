#include "viewer/model/step_bins.h"

#include "base/numbers.h"

namespace gapscope::viewer {
namespace {

constexpr size_t kMostBins = 8192;
constexpr int64_t kMostMediansHigh = 3;

template <typename BinAt>
std::vector<StepBin> group(size_t count, size_t most, const BinAt& bin_at) {
  std::vector<StepBin> groups(std::min(count, std::max<size_t>(most, 1)));
  for (size_t i = 0; i < count; ++i) groups[i * groups.size() / count] += bin_at(i);
  return groups;
}

}  // namespace

StepBin& StepBin::operator+=(const StepBin& later) {
  if (count == 0) return *this = later;
  count += later.count;
  sum += later.sum;
  own_ns += later.own_ns;
  any_detailed = any_detailed || later.any_detailed;
  if (later.slowest_ns > slowest_ns) {
    slowest = later.slowest;
    slowest_ns = later.slowest_ns;
  }
  return *this;
}

StepBins::StepBins(std::span<const StepSummary> steps) {
  std::vector<int64_t> durations_ns;
  durations_ns.reserve(steps.size());
  bins_ = group(steps.size(), kMostBins, [&](size_t i) {
    const StepSummary& step = steps[i];
    durations_ns.push_back(step.own_ns);
    ceiling_ns_ = std::max(ceiling_ns_, step.own_ns);
    return StepBin{i, 1, step.ledger, i, step.own_ns, step.is_detailed, step.own_ns};
  });
  const int64_t usual_ns = quantile(std::move(durations_ns), 0.5);
  if (usual_ns > 0 && ceiling_ns_ / kMostMediansHigh > usual_ns)
    ceiling_ns_ = kMostMediansHigh * usual_ns;
}

std::vector<StepBin> StepBins::grouped(size_t most) const {
  return group(bins_.size(), most, [&](size_t i) -> const StepBin& { return bins_[i]; });
}

size_t step_at(std::span<const StepSummary> steps, int64_t time_ns) {
  const auto after = std::ranges::upper_bound(
      steps, time_ns, {}, [](const StepSummary& step) { return step.at.start_ns; });
  return after == steps.begin() ? 0 : static_cast<size_t>(after - steps.begin()) - 1;
}

}  // namespace gapscope::viewer
