// Charges a thread's time to causes.
//
// Events give exact durations but not what happened inside them; samples give the reverse. So like
// segments are pooled in strata whose durations are exact, and each stratum is divided as its
// samples are. One without samples is divided as similar strata are, and failing that by a guess.
#pragma once

#include <map>
#include <vector>

#include "analyzers/ledger/charges.h"
#include "analyzers/timeline/timeline.h"

namespace gapscope::analyzers {

/// Follows the charging piece by piece, in the order of time, to learn when each part was spent.
class ChargeObserver {
 public:
  virtual ~ChargeObserver() = default;
  /// The next piece has one cause.
  virtual void known(const Cause& cause, int64_t ns) = 0;
  /// A sample in the next piece, or a part of one.
  virtual void sampled(int64_t time_ns, const Cause& cause, double weight_ns) = 0;
  /// The next piece is divided with the others of its pool.
  virtual void pooled(Interval piece, size_t pool) = 0;
  /// After the last piece: a part of a pool's time.
  virtual void divided(size_t pool, const Cause& cause, int64_t ns) = 0;
};

/// A stretch of time that goes to one of several ledgers.
struct PartSpan {
  Interval at;
  uint32_t part = 0;
};

using SpansByThread = std::map<TrackId, std::vector<PartSpan>>;

/// Adds exactly the time in each span, which are sorted and disjoint, to its part. `as_one` is for
/// threads that take turns at the same work, and each have too few samples of their own.
void charge_hosts(const Timeline& timeline, const SpansByThread& spans, bool as_one,
                  std::span<Charges> parts);

/// Adds exactly the time in `spans`, which are sorted and disjoint.
void charge_host(const Timeline& timeline, TrackId thread, std::span<const Interval> spans,
                 Charges& charges, ChargeObserver* observer = nullptr);

}  // namespace gapscope::analyzers
