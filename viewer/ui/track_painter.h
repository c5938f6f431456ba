// Draws one side's bands for one frame, and tells what lies under the pointer.
#pragma once

#include "viewer/model/bands.h"
#include "viewer/ui/widgets.h"

namespace gapscope::viewer {

BandHeights band_heights(const Theme& theme);

struct Pointed {
  const Band* band = nullptr;
  std::optional<Block> block;
  std::optional<PhaseBlock> phases;
  const Sample* sample = nullptr;
  /// The pointer is where nothing was recorded.
  bool is_unrecorded = false;
};

class TrackPainter {
 public:
  /// `area` is the part of the screen that shows time. The bands begin at `top_px`, which lies
  /// above it when they are scrolled.
  TrackPainter(const Ui& ui, const Side& side, const Box& area, float top_px,
               std::span<const PlacedBand> placed);

  /// `pointer` is nothing while it is elsewhere.
  Pointed paint_bands(std::optional<ImVec2> pointer);
  void paint_links(size_t part, std::span<const Link> links, bool is_strong) const;
  void paint_links_in_view() const;
  void outline(EventRef ref, ImU32 colour) const;

  /// Nothing if its band is closed. In a folded track, it lies in the row that is shown.
  [[nodiscard]] std::optional<Box> box_of(EventRef ref) const;

 private:
  [[nodiscard]] float x_of(int64_t time_ns) const;
  [[nodiscard]] Box span_of(Interval at, float top_px, float bottom_px) const;
  [[nodiscard]] Box box_of(const PlacedBand& place) const;
  [[nodiscard]] bool is_in_sight(const Box& box) const;
  [[nodiscard]] bool is_pointed(const Box& box, float slack_px) const;

  void paint_phases(const Band& band, const Box& box);
  void paint_ledger(const Band& band, const Box& box) const;
  /// In order; none if they would be too close to tell apart.
  [[nodiscard]] std::vector<float> step_bounds_px(const Band& band) const;
  void paint_track(const Band& band, const PlacedBand& place, const Box& box);
  void paint_unrecorded(const Band& band, const Box& box);
  void paint_samples(const Band& band, const Box& box);
  void paint_row(const Band& band, size_t row, const Box& box, std::span<const Interval> path);

  const Ui* ui_;
  const Side* side_;
  const Job* job_;
  Box area_;
  float top_px_;
  std::span<const PlacedBand> placed_;
  Viewport view_;
  BandHeights heights_;
  int64_t pixel_ns_;
  std::optional<ImVec2> pointer_;
  Pointed pointed_;
  std::vector<Block> blocks_;
};

}  // namespace gapscope::viewer
