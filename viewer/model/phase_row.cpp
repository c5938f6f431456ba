#include "viewer/model/phase_row.h"

#include <fmt/format.h>

#include "base/numbers.h"
#include "base/quantities.h"

namespace gapscope::viewer {
namespace {

constexpr size_t kLeastPhaseStride = 32;
constexpr size_t kMostCaptionedPhases = 8;

int64_t end_of_stretch(const analyzers::PartSpan& stretch) { return stretch.at.end_ns; }

/// A phase is laid down from several kinds of evidence, and so in pieces that touch.
void join_stretches(std::vector<analyzers::PartSpan>& stretches) {
  size_t kept = 0;
  for (const analyzers::PartSpan next : stretches) {
    if (kept > 0 && stretches[kept - 1].part == next.part) {
      stretches[kept - 1].at.cover(next.at);
    } else {
      stretches[kept++] = next;
    }
  }
  stretches.resize(kept);
  stretches.shrink_to_fit();
}

}  // namespace

PhaseRow::PhaseRow(analyzers::PhaseLane lane)
    : lane_(std::move(lane)), stride_(std::max(kLeastPhaseStride, lane_.phases.size())) {
  join_stretches(lane_.spans);
  std::vector<int64_t> before_ns(lane_.phases.size());
  for (size_t first = 0; first <= lane_.spans.size(); first += stride_) {
    sums_ns_.insert(sums_ns_.end(), before_ns.begin(), before_ns.end());
    add_stretches(first, std::min(first + stride_, lane_.spans.size()), before_ns);
  }
}

std::vector<PhaseBlock> PhaseRow::blocks_in(Interval range, int64_t fold_ns) const {
  const std::vector<analyzers::PartSpan>& stretches = lane_.spans;
  const auto first_ending_after = [&](int64_t time_ns) {
    return static_cast<size_t>(std::ranges::upper_bound(stretches, time_ns, {}, end_of_stretch) -
                               stretches.begin());
  };
  std::vector<PhaseBlock> blocks;
  size_t first = first_ending_after(range.start_ns);
  while (first < stretches.size() && stretches[first].at.start_ns < range.end_ns) {
    const int64_t start_ns = stretches[first].at.start_ns;
    const size_t end = std::max(first + 1, first_ending_after(start_ns + fold_ns));
    blocks.push_back({{start_ns, stretches[end - 1].at.end_ns}, first, end});
    first = end;
  }
  return blocks;
}

void PhaseRow::add_stretches(size_t first, size_t end, std::vector<int64_t>& times_ns) const {
  for (size_t i = first; i < end; ++i)
    times_ns[lane_.spans[i].part] += lane_.spans[i].at.duration_ns();
}

void PhaseRow::times_in(const PhaseBlock& block, std::vector<int64_t>& times_ns) const {
  const size_t count = lane_.phases.size();
  times_ns.assign(count, 0);
  const size_t first_sum = (block.first + stride_ - 1) / stride_;
  const size_t last_sum = block.end / stride_;
  if (first_sum >= last_sum) return add_stretches(block.first, block.end, times_ns);
  for (size_t phase = 0; phase < count; ++phase)
    times_ns[phase] = sums_ns_[last_sum * count + phase] - sums_ns_[first_sum * count + phase];
  add_stretches(block.first, first_sum * stride_, times_ns);
  add_stretches(last_sum * stride_, block.end, times_ns);
}

PhaseCaption caption_of(const PhaseRow& row, const PhaseBlock& block) {
  const std::string length = duration(block.at.duration_ns());
  if (block.count() == 1) {
    const analyzers::PhaseLane::Named& phase = row.phases()[row.phase_of(block)];
    PhaseCaption caption{fmt::format("{}: {}", phase.name, length)};
    if (phase.count == 0) caption.lines.emplace_back("Only samples show it, so its ends are rough");
    return caption;
  }
  std::vector<int64_t> times_ns;
  row.times_in(block, times_ns);
  PhaseCaption caption{"Phases in these " + length};
  while (caption.lines.size() < kMostCaptionedPhases) {
    const auto longest = std::ranges::max_element(times_ns);
    if (*longest == 0) break;
    const auto phase = static_cast<size_t>(longest - times_ns.begin());
    caption.lines.push_back(fmt::format("{} {}", percent(ratio(*longest, block.at.duration_ns())),
                                        row.phases()[phase].name));
    *longest = 0;
  }
  return caption;
}

}  // namespace gapscope::viewer
