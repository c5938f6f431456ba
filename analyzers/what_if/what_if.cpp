#include "analyzers/what_if/what_if.h"

#include "base/numbers.h"

namespace gapscope::analyzers {
namespace {

/// No fix leaves nothing to do.
constexpr double kLargestSaving = 0.995;
/// By how much one part of a step varies against the rest between runs, and with the caches that a
/// fix leaves it.
constexpr double kRunToRun = 0.15;

/// By a margin that is independent of the doubts that it has already.
Estimate widened(const Estimate& saving, double margin) {
  return {saving.expected - std::hypot(saving.expected - saving.low, margin), saving.expected,
          saving.expected + std::hypot(saving.high - saving.expected, margin)};
}

}  // namespace

WhatIf::WhatIf(const Rank& rank, const Charges& charges)
    : range_(rank.steps.steady),
      samples_(charges.samples),
      sampled_share_(ratio(charges.sampled_ns, rank.steady_ns())) {
  // Of an executor on the CPU only a part is recorded, which is too little for a replay.
  if (rank.graph.ending_in(rank.steady).empty() || !rank.timeline.has_gpu(rank.steps.process)) {
    for (const auto& [cause, ns] : charges.ns) {
      host_.emplace_back(HostCause{cause}, ns);
      if (cause.activity != Activity::profiler) unfixed_ns_ += static_cast<double>(ns);
    }
    // Sums of doubles must not depend on the order of a hash table.
    std::ranges::sort(host_, {}, [](const auto& entry) {
      return std::tuple(entry.first.site, entry.first.outer_operator, entry.first.activity);
    });
  } else {
    const Replay& replay = replay_.emplace(rank);
    range_ = replay.on_host();
    host_ = replay.host().totals();
    unfixed_ns_ = replay.duration_ns({}).expected;
  }
  range_ns_ = range_.duration_ns() - covered_ns(rank.steps.idle, range_);
  const double covered = ratio(range_.duration_ns(), rank.steps.steady.duration_ns());
  if (covered > 0) steps_ = static_cast<double>(rank.steps.count) * covered;
}

Estimate WhatIf::saving(const Fix& fix) const {
  Estimate saved_ns;
  if (replay_) {
    saved_ns = Estimate::exactly(unfixed_ns_);
    saved_ns += replay_->duration_ns(fix) * -1;
    // A removed wait has no range of its own, and the replay is not exact.
    saved_ns = saved_ns * Estimate{0.9, 1, 1.05};
  } else if (fix.host) {
    for (const auto& [cause, ns] : host_) {
      if (cause.activity != Activity::profiler)
        saved_ns += fix.host(cause) * static_cast<double>(ns);
    }
  }
  saved_ns += Estimate{fix.added_ns.high, fix.added_ns.expected, fix.added_ns.low} * -steps_;
  Estimate saving = share_of(saved_ns, unfixed_ns_);
  saving = {std::min(saving.low, saving.expected), saving.expected,
            std::max(saving.high, saving.expected)};
  if (!fix.is_timed) saving = with_sampling_error(saving);
  saving = widened(saving, kRunToRun * saving.expected * (1 - saving.expected));
  for (const auto level : kEstimateLevels)
    saving.*level = std::clamp(saving.*level, 0.0, kLargestSaving);
  return saving;
}

Estimate WhatIf::with_sampling_error(Estimate saving) const {
  if (samples_ == 0) return saving;
  const double part = std::min(1.0, saving.expected / std::max(sampled_share_, 1e-9));
  const double margin =
      2 * sampled_share_ * std::sqrt(part * (1 - part) / static_cast<double>(samples_));
  return widened(saving, margin);
}

}  // namespace gapscope::analyzers
