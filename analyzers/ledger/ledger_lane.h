// The ledger at each instant. Samples and the fusion model give shares rather than moments, so an
// instant holds a blend of categories. A piece takes 6 bytes, and the ledger of any range takes
// O(log n).
#pragma once

#include <deque>

#include "analyzers/results/category.h"
#include "base/interval.h"

namespace gapscope::analyzers {

/// An amount of each category, in any unit.
using Amounts = std::array<double, kValueCount<Category>>;

enum class BlendId : uint32_t {};

/// The blend that is all one category.
constexpr BlendId pure(Category category) { return static_cast<BlendId>(category); }

/// Stretches of time in order, without their starts.
class Pieces {
 public:
  struct Piece {
    int64_t duration_ns = 0;
    BlendId blend{};
  };

  void append(int64_t duration_ns, BlendId blend);
  /// Moves the first `duration_ns` to the end of `other`; what is lacking is unattributed.
  void move_to(Pieces& other, int64_t duration_ns);

  [[nodiscard]] size_t size() const { return codes_.size(); }
  Piece operator[](size_t index) const;

 private:
  /// There are about two pieces to an event. Nearly all fit in their code; the others' codes are
  /// places in `large_`.
  std::deque<uint32_t> codes_;
  std::deque<Piece> large_;
  int64_t moved_of_first_ns_ = 0;
};

class Blends {
 public:
  Blends();

  BlendId add(const Amounts& amounts);
  void set(BlendId blend, const Amounts& amounts);
  /// The shares add up to 1.
  const Amounts& operator[](BlendId blend) const { return shares_[index_of(blend)]; }

 private:
  std::vector<Amounts> shares_;
};

class LedgerLane {
 public:
  LedgerLane(int64_t start_ns, Pieces pieces, Blends blends);

  [[nodiscard]] Interval span() const { return span_; }

  /// Adds up to the part of `range` that lies within the span, exactly.
  [[nodiscard]] Ledger during(Interval range) const;

  /// Reads in constant time as long as each range begins near the end of the one before.
  class Cursor {
   public:
    explicit Cursor(const LedgerLane& lane) : lane_(&lane) {}
    Amounts ns_during(Interval range);

   private:
    Amounts ns_until(int64_t time_ns);

    const LedgerLane* lane_;
    size_t piece_ = 0;
    int64_t piece_start_ns_ = INT64_MAX;
    Amounts before_piece_ns_{};
  };

 private:
  static constexpr size_t kPiecesPerCheckpoint = 64;

  Pieces pieces_;
  Blends blends_;
  Interval span_;
  std::vector<int64_t> checkpoint_starts_ns_;
  std::vector<Amounts> checkpoint_sums_ns_;
};

}  // namespace gapscope::analyzers
