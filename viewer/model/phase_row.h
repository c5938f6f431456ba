// A rank's phases in time, with running sums, so that drawing them costs what the pixels do.
#pragma once

#include "analyzers/phases/phase_lane.h"

namespace gapscope::viewer {

/// One stretch of a phase, or neighbours that are too short to tell apart.
struct PhaseBlock {
  Interval at;
  /// Positions among the row's stretches.
  size_t first = 0;
  size_t end = 0;

  [[nodiscard]] size_t count() const { return end - first; }
};

class PhaseRow {
 public:
  explicit PhaseRow(analyzers::PhaseLane lane);

  [[nodiscard]] std::span<const analyzers::PhaseLane::Named> phases() const { return lane_.phases; }
  /// Of the block's first stretch, as a position in `phases`.
  [[nodiscard]] size_t phase_of(const PhaseBlock& block) const {
    return lane_.spans[block.first].part;
  }

  /// Those that reach into `range`, in order. Neighbours that together span no more than `fold_ns`
  /// become one.
  [[nodiscard]] std::vector<PhaseBlock> blocks_in(Interval range, int64_t fold_ns) const;

  /// Replaces `times_ns` with the block's time in each of `phases`.
  void times_in(const PhaseBlock& block, std::vector<int64_t>& times_ns) const;

 private:
  void add_stretches(size_t first, size_t end, std::vector<int64_t>& times_ns) const;

  analyzers::PhaseLane lane_;
  /// No less than the number of phases, so that the sums never outgrow the stretches.
  size_t stride_;
  /// Each phase's time before every `stride_`th stretch.
  std::vector<int64_t> sums_ns_;
};

/// What a tooltip says of a block.
struct PhaseCaption {
  std::string heading;
  std::vector<std::string> lines;
};

PhaseCaption caption_of(const PhaseRow& row, const PhaseBlock& block);

}  // namespace gapscope::viewer
