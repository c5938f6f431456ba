// Finds one rank's clock from another's. The members of a collective leave it at nearly the same
// moment, so the differences of their ends are the offset, which is followed as it drifts. Which
// collectives belong together is not known, since one recording may have begun earlier. But steps
// vary in length, so only the right pairing gives a steady difference:
//
//   ends on the reference      110   230   320   460   550
//   ends on this rank           30   120   260   350
//   paired from the first       80   110    60   110          rough
//   shifted by one             200   200   200   200          so the offset is 200
#pragma once

#include <optional>
#include <span>

#include "analyzers/results/collective_log.h"
#include "trace/model/trace.h"

namespace gapscope::analyzers {

struct Clock {
  struct Knot {
    int64_t time_ns = 0;
    int64_t offset_ns = 0;
  };

  /// The offset runs straight from each to the next. With none, it is 0.
  std::vector<Knot> knots;
  int64_t margin_ns = 0;

  /// What turns a time of this clock into the job's.
  [[nodiscard]] int64_t offset_at(int64_t time_ns) const;
  [[nodiscard]] Interval in_job_time(Interval own) const;
};

struct ClockHints {
  const Clock& of_reference;
  /// Then the reference's clock is taken if it fits.
  bool shares_host = false;
  /// Otherwise some of the collectives may be of groups that only one of the two is in.
  bool is_one_group = false;
};

/// Both are collectives by end, and `reference` has the job's time. Nothing if the two are not the
/// same collectives.
std::optional<Clock> fit_clock(std::span<const Collective> reference,
                               std::span<const Collective> own, const ClockHints& hints);

}  // namespace gapscope::analyzers
