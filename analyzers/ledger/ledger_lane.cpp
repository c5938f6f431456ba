#include "analyzers/ledger/ledger_lane.h"

#include <cmath>

namespace gapscope::analyzers {
namespace {

constexpr uint32_t kCodedDurationsNs = 1U << 16U;
constexpr uint32_t kFirstLargeCode = 1U << 31U;

void add_blend(Amounts& sums_ns, const Amounts& shares, int64_t duration_ns) {
  for (size_t i = 0; i < sums_ns.size(); ++i)
    sums_ns[i] += shares[i] * static_cast<double>(duration_ns);
}

}  // namespace

void Pieces::append(int64_t duration_ns, BlendId blend) {
  if (duration_ns <= 0) return;
  if (!codes_.empty() && (*this)[size() - 1].blend == blend) {
    duration_ns += (*this)[size() - 1].duration_ns;
    if (codes_.back() >= kFirstLargeCode) large_.pop_back();
    codes_.pop_back();
  }
  if (duration_ns < kCodedDurationsNs && index_of(blend) < kFirstLargeCode / kCodedDurationsNs) {
    codes_.push_back(static_cast<uint32_t>(blend) * kCodedDurationsNs +
                     static_cast<uint32_t>(duration_ns));
  } else {
    codes_.push_back(kFirstLargeCode + static_cast<uint32_t>(large_.size()));
    large_.push_back({duration_ns, blend});
  }
}

Pieces::Piece Pieces::operator[](size_t index) const {
  const uint32_t code = codes_[index];
  if (code >= kFirstLargeCode) return large_[code - kFirstLargeCode];
  return {code % kCodedDurationsNs, static_cast<BlendId>(code / kCodedDurationsNs)};
}

void Pieces::move_to(Pieces& other, int64_t duration_ns) {
  while (duration_ns > 0 && !codes_.empty()) {
    const Piece first = (*this)[0];
    const int64_t moved_ns = std::min(duration_ns, first.duration_ns - moved_of_first_ns_);
    other.append(moved_ns, first.blend);
    duration_ns -= moved_ns;
    moved_of_first_ns_ += moved_ns;
    if (moved_of_first_ns_ < first.duration_ns) break;
    moved_of_first_ns_ = 0;
    codes_.pop_front();
  }
  other.append(duration_ns, pure(Category::unattributed));
}

Blends::Blends() : shares_(kValueCount<Category>) {
  for (size_t i = 0; i < shares_.size(); ++i) shares_[i][i] = 1;
}

BlendId Blends::add(const Amounts& amounts) {
  const auto blend = static_cast<BlendId>(shares_.size());
  shares_.push_back(shares_[index_of(Category::unattributed)]);
  set(blend, amounts);
  return blend;
}

void Blends::set(BlendId blend, const Amounts& amounts) {
  const double total = std::accumulate(amounts.begin(), amounts.end(), 0.0);
  if (total <= 0) return;
  for (size_t i = 0; i < amounts.size(); ++i) shares_[index_of(blend)][i] = amounts[i] / total;
}

LedgerLane::LedgerLane(int64_t start_ns, Pieces pieces, Blends blends)
    : pieces_(std::move(pieces)), blends_(std::move(blends)), span_{start_ns, start_ns} {
  checkpoint_sums_ns_.reserve(pieces_.size() / kPiecesPerCheckpoint + 1);
  Amounts sums_ns{};
  for (size_t i = 0; i < pieces_.size(); ++i) {
    const Pieces::Piece piece = pieces_[i];
    if (i % kPiecesPerCheckpoint == 0) {
      checkpoint_starts_ns_.push_back(span_.end_ns);
      checkpoint_sums_ns_.push_back(sums_ns);
    }
    add_blend(sums_ns, blends_[piece.blend], piece.duration_ns);
    span_.end_ns += piece.duration_ns;
  }
}

Ledger LedgerLane::during(Interval range) const {
  const Amounts amounts_ns = Cursor(*this).ns_during(range);
  Ledger ledger;
  for (const Category category : all_values<Category>())
    ledger[category] = std::max<int64_t>(0, std::llround(amounts_ns[index_of(category)]));
  const auto largest = std::ranges::max_element(amounts_ns) - amounts_ns.begin();
  ledger[static_cast<Category>(largest)] += range.within(span_).duration_ns() - ledger.total_ns();
  return ledger;
}

Amounts LedgerLane::Cursor::ns_during(Interval range) {
  range = range.within(lane_->span_);
  if (range.empty()) return {};
  const Amounts before_ns = ns_until(range.start_ns);
  Amounts amounts_ns = ns_until(range.end_ns);
  for (size_t i = 0; i < amounts_ns.size(); ++i) amounts_ns[i] -= before_ns[i];
  return amounts_ns;
}

Amounts LedgerLane::Cursor::ns_until(int64_t time_ns) {
  const std::vector<int64_t>& starts_ns = lane_->checkpoint_starts_ns_;
  const size_t next = piece_ / kPiecesPerCheckpoint + 1;
  if (time_ns < piece_start_ns_ || (next < starts_ns.size() && starts_ns[next] <= time_ns)) {
    const auto checkpoint =
        static_cast<size_t>(std::ranges::upper_bound(starts_ns, time_ns) - starts_ns.begin()) - 1;
    piece_ = checkpoint * kPiecesPerCheckpoint;
    piece_start_ns_ = starts_ns[checkpoint];
    before_piece_ns_ = lane_->checkpoint_sums_ns_[checkpoint];
  }
  Pieces::Piece piece = lane_->pieces_[piece_];
  for (; piece_start_ns_ + piece.duration_ns < time_ns; piece = lane_->pieces_[++piece_]) {
    add_blend(before_piece_ns_, lane_->blends_[piece.blend], piece.duration_ns);
    piece_start_ns_ += piece.duration_ns;
  }
  Amounts sums_ns = before_piece_ns_;
  add_blend(sums_ns, lane_->blends_[piece.blend], time_ns - piece_start_ns_);
  return sums_ns;
}

}  // namespace gapscope::analyzers
