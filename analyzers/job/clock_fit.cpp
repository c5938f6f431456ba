#include "analyzers/job/clock_fit.h"

#include <map>

#include "base/numbers.h"

namespace gapscope::analyzers {
namespace {

using Collectives = std::span<const Collective>;

/// How many more collectives one profiler may have seen before the other began, if their clocks
/// give no hint.
constexpr int64_t kMostShift = 128;
constexpr int64_t kPairsToJudgeShift = 256;
/// A lost collective makes even the right shift rough.
constexpr size_t kMostShiftsToTry = 8;
constexpr size_t kPairsToFollowOffset = 9;
constexpr int64_t kSlackNs = 100 * kMicrosecondNs;
/// Twice what a poor crystal is off by.
constexpr double kMostDrift = 200e-6;
constexpr double kLeastPaired = 0.7;
constexpr size_t kLeastPairsInKnot = 16;
constexpr int64_t kLeastKnotNs = 1000 * kMillisecondNs;

struct Pair {
  Collective reference;
  Collective own;

  [[nodiscard]] int64_t offset_ns() const { return reference.at.end_ns - own.at.end_ns; }
  /// The offsets under which neither had ended before the other began.
  [[nodiscard]] int64_t least_offset_ns() const { return reference.at.start_ns - own.at.end_ns; }
  [[nodiscard]] int64_t most_offset_ns() const { return reference.at.end_ns - own.at.start_ns; }
  [[nodiscard]] bool allows(int64_t offset_ns, int64_t slack_ns) const {
    return offset_ns >= least_offset_ns() - slack_ns && offset_ns <= most_offset_ns() + slack_ns;
  }
};

struct Offset {
  int64_t likely_ns = 0;
  int64_t least_ns = INT64_MIN;
  int64_t most_ns = INT64_MAX;
};

/// The median, as far as every pair allows it: a member that waited may always wake late.
Offset offset_of(std::span<const Pair> pairs) {
  Offset offset;
  std::vector<int64_t> offsets_ns;
  for (const Pair& pair : pairs) {
    offsets_ns.push_back(pair.offset_ns());
    offset.least_ns = std::max(offset.least_ns, pair.least_offset_ns());
    offset.most_ns = std::min(offset.most_ns, pair.most_offset_ns());
  }
  offset.likely_ns = median(offsets_ns);
  if (offset.least_ns <= offset.most_ns)
    offset.likely_ns = std::clamp(offset.likely_ns, offset.least_ns, offset.most_ns);
  return offset;
}

/// The two sequences from the first collective that they share.
struct Shifted {
  Shifted(Collectives all_reference, Collectives all_own, int64_t shift)
      : reference(all_reference.subspan(skipped(all_reference, shift))),
        own(all_own.subspan(skipped(all_own, -shift))) {}

  static size_t skipped(Collectives all, int64_t count) {
    return static_cast<size_t>(std::clamp<int64_t>(count, 0, std::ssize(all)));
  }
  [[nodiscard]] size_t size() const { return std::min(reference.size(), own.size()); }
  Pair operator[](size_t index) const { return {reference[index], own[index]}; }

  Collectives reference;
  Collectives own;
};

/// How much the offset jumps from pair to pair. Steps vary in length, so it is least for the right
/// pairs; drift hardly adds to it.
template <typename Pairs>
double roughness_ns(const Pairs& pairs) {
  const size_t count = std::min<size_t>(pairs.size(), kPairsToJudgeShift);
  size_t unlike = 0;
  double jumps_ns = 0;
  for (size_t i = 0; i < count; ++i) {
    unlike += pairs[i].reference.kind != pairs[i].own.kind ? 1U : 0U;
    jumps_ns += std::abs(static_cast<double>(pairs[i].offset_ns()) -
                         static_cast<double>(pairs[i > 0 ? i - 1 : 0].offset_ns()));
  }
  return count == 0 || 4 * unlike > count ? HUGE_VAL : jumps_ns / static_cast<double>(count);
}

/// The shift that holds if the clocks agree already, where the two overlap in time.
std::optional<int64_t> shift_by_time(Collectives reference, Collectives own) {
  const auto end_of = [](const Collective& each) { return each.at.end_ns; };
  const int64_t from_ns = std::max(reference.front().at.start_ns, own.front().at.start_ns);
  if (from_ns >= std::min(reference.back().at.end_ns, own.back().at.end_ns)) return {};
  return (std::ranges::lower_bound(reference, from_ns, {}, end_of) - reference.begin()) -
         (std::ranges::lower_bound(own, from_ns, {}, end_of) - own.begin());
}

struct Candidate {
  Shifted shifted;
  double handicap = 1;
};

std::vector<Candidate> likely_shifts(Collectives reference, Collectives own) {
  std::multimap<double, Candidate> by_roughness;
  const auto consider = [&](const Shifted& shifted, double handicap) {
    const double roughness = handicap * roughness_ns(shifted);
    if (std::isfinite(roughness)) by_roughness.emplace(roughness, Candidate{shifted, handicap});
  };
  const size_t shorter = std::min(reference.size(), own.size());
  consider({reference, own, 0}, 1);
  if (const std::optional<int64_t> shift = shift_by_time(reference, own)) {
    const Shifted shifted(reference, own, *shift);
    if (shifted.size() >= std::min<size_t>(shorter, 4)) consider(shifted, 0.9);
  }
  for (int64_t shift = -kMostShift; shift <= kMostShift; ++shift) {
    // A few pairs may be smooth by chance.
    const Shifted shifted(reference, own, shift);
    if (shifted.size() >= 4 && 2 * shifted.size() >= shorter) consider(shifted, 2);
  }
  std::vector<Candidate> likely;
  for (const auto& [roughness, candidate] : by_roughness) {
    if (likely.size() < kMostShiftsToTry) likely.push_back(candidate);
  }
  return likely;
}

/// Walks both, passing over a collective that the other lacks. Empty if that is too often so.
std::vector<Pair> pair_up(const Shifted& shifted) {
  std::vector<Pair> pairs;
  for (size_t i = 0; i < std::min(shifted.size(), kPairsToFollowOffset); ++i)
    pairs.push_back(shifted[i]);
  int64_t offset_ns = offset_of(pairs).likely_ns;
  int64_t paired_at_ns = pairs.back().own.at.end_ns;
  pairs.clear();
  size_t reference = 0;
  size_t own = 0;
  while (reference < shifted.reference.size() && own < shifted.own.size()) {
    const Pair pair{shifted.reference[reference], shifted.own[own]};
    const int64_t drift_ns = scaled(std::abs(pair.own.at.end_ns - paired_at_ns), kMostDrift);
    if (pair.reference.kind != pair.own.kind || !pair.allows(offset_ns, kSlackNs + drift_ns)) {
      ++(pair.offset_ns() < offset_ns ? reference : own);
      continue;
    }
    pairs.push_back(pair);
    ++reference;
    ++own;
    if (pairs.size() < kPairsToFollowOffset) continue;
    const std::span<const Pair> latest = std::span(pairs).last(kPairsToFollowOffset);
    offset_ns = offset_of(latest).likely_ns;
    paired_at_ns = latest.front().own.at.end_ns;
  }
  const auto passed = static_cast<int64_t>(std::min(reference, own));
  if (ratio(std::ssize(pairs), passed) < kLeastPaired) pairs.clear();
  return pairs;
}

/// Returns how far off the knot can be, given that no member leaves before all have come.
int64_t add_knot(std::span<const Pair> pairs, Clock& clock) {
  const auto [offset_ns, least_ns, most_ns] = offset_of(pairs);
  clock.knots.push_back({pairs[pairs.size() / 2].own.at.end_ns, offset_ns});
  return std::max(std::abs(offset_ns - least_ns), std::abs(most_ns - offset_ns));
}

Clock clock_of(std::span<const Pair> pairs) {
  Clock clock;
  std::vector<int64_t> margins_ns;
  while (!pairs.empty()) {
    size_t count = kLeastPairsInKnot;
    while (count < pairs.size() &&
           pairs[count].own.at.end_ns - pairs.front().own.at.end_ns < kLeastKnotNs) {
      ++count;
    }
    if (count + kLeastPairsInKnot > pairs.size()) count = pairs.size();
    margins_ns.push_back(add_knot(pairs.first(count), clock));
    pairs = pairs.subspan(count);
  }
  clock.margin_ns = median(margins_ns);
  return clock;
}

std::vector<Pair> smoothest_pairs(Collectives reference, Collectives own) {
  std::vector<Pair> best;
  double least_ns = HUGE_VAL;
  for (const auto& [shifted, handicap] : likely_shifts(reference, own)) {
    std::vector<Pair> pairs = pair_up(shifted);
    const double roughness = handicap * roughness_ns(pairs);
    if (roughness >= least_ns) continue;
    least_ns = roughness;
    best = std::move(pairs);
  }
  return best;
}

/// Of the fewer of the two, those that end together with one of the other's.
double share_ending_together(Collectives reference, Collectives own, const Clock& clock,
                             int64_t within_ns) {
  const auto end_of = [](const Collective& each) { return each.at.end_ns; };
  const auto has_peer = [&](const Collective& each) {
    const int64_t end_ns = clock.in_job_time(each.at).end_ns;
    const auto peer = std::ranges::lower_bound(reference, end_ns - within_ns, {}, end_of);
    return peer != reference.end() && peer->at.end_ns <= end_ns + within_ns;
  };
  return ratio(std::ranges::count_if(own, has_peer),
               std::min(std::ssize(reference), std::ssize(own)));
}

}  // namespace

int64_t Clock::offset_at(int64_t time_ns) const {
  if (knots.size() < 2) return knots.empty() ? 0 : knots.front().offset_ns;
  const auto after =
      std::ranges::upper_bound(knots.begin() + 1, knots.end() - 1, time_ns, {}, &Knot::time_ns);
  const Knot& before = after[-1];
  // The drift is carried on beyond the outermost knots, but not far.
  const double share = ratio(time_ns - before.time_ns, after->time_ns - before.time_ns);
  return before.offset_ns +
         scaled(after->offset_ns - before.offset_ns, std::clamp(share, -0.5, 1.5));
}

Interval Clock::in_job_time(Interval own) const {
  const auto moved = [&](int64_t ns) {
    return std::clamp(ns + offset_at(ns), -kTimeLimitNs, kTimeLimitNs);
  };
  const int64_t start_ns = moved(own.start_ns);
  return {start_ns, std::max(moved(own.end_ns), start_ns + (own.empty() ? 0 : 1))};
}

std::optional<Clock> fit_clock(Collectives reference, Collectives own, const ClockHints& hints) {
  if (reference.empty() || own.empty()) return {};
  Clock same{hints.of_reference.knots};
  const int64_t same_end_ns = hints.shares_host ? 5 * kSlackNs : kSlackNs / 5;
  // Collectives that the two do not share would pull a fit away from a clock that is right.
  if (!hints.is_one_group &&
      share_ending_together(reference, own, same, same_end_ns) >= 1 - kLeastPaired)
    return Clock{same.knots, hints.shares_host ? 0 : same_end_ns};
  std::vector<Pair> pairs = smoothest_pairs(reference, own);
  if (pairs.empty()) return {};
  // A root may leave before the others come, so its times bound nothing.
  const auto has_root = [](const Pair& pair) { return !awaits_all(pair.own.kind); };
  if (2 * std::ranges::count_if(pairs, has_root) <= std::ssize(pairs))
    std::erase_if(pairs, has_root);
  const auto is_allowed = [&](const Pair& pair) {
    return pair.allows(hints.of_reference.offset_at(pair.own.at.end_ns), 0);
  };
  if (hints.shares_host &&
      ratio(std::ranges::count_if(pairs, is_allowed), std::ssize(pairs)) > 0.98)
    return same;
  Clock fitted = clock_of(pairs);
  if (!hints.is_one_group && share_ending_together(reference, own, fitted, kSlackNs) < kLeastPaired)
    return {};
  return fitted;
}

}  // namespace gapscope::analyzers
