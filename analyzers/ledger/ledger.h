// Divides a rank's time among causes, so that the parts add up to the whole exactly.
//
// Only the critical path is charged. Its stretches on a device go to their kernel or copy, at the
// line that launched it. Those on the host are cut where the innermost event changes
// (host_segments.h). Some events tell what the thread did; other time is divided as the samples in
// it are (host_charges.h).
//
//   path      [ operator on the host, 4 ms ][ gc, 1 ms ][ kernel on the device, 5 ms ]
//   samples     dispatcher, 3 x kernel
//   ledger    1 ms overhead, 3 ms compute    1 ms gc     3 ms compute, 2 ms fusion gap
//
// The fusion gap is the share of a kernel that fusing its chain would save; here that is 40%.
#pragma once

#include "analyzers/device/critical_path.h"
#include "analyzers/device/run_path.h"
#include "analyzers/ledger/charges.h"
#include "analyzers/ledger/host_charges.h"
#include "analyzers/operations/savings.h"

namespace gapscope::analyzers {

/// Charges every nanosecond of the rank's steady state to what its critical path was doing.
/// `fusion_gaps` tells how much of each kernel is spent on intermediates.
Charges charge_steady_state(const Rank& rank, const OperationSavings& fusion_gaps);
/// Likewise for a part of it, less the sorted and disjoint stretches that are `left_out`.
Charges charge_path(const Rank& rank, Interval part, const OperationSavings& fusion_gaps,
                    std::span<const Interval> left_out);

/// A ledger for each of so many parts of the whole run, which `spans` cover in order. Work on a
/// device belongs to the part that launched it.
std::vector<Ledger> ledgers_of_parts(const Rank& rank, const RunPath& path,
                                     std::span<const PartSpan> spans, size_t parts,
                                     const OperationSavings& fusion_gaps);

/// Charges `stretches`, sorted and disjoint, to what the host was doing, on the path or not.
Charges charge_host_during(const Rank& rank, std::span<const Interval> stretches);

/// What a stretch of the path that is not the host's is charged to.
Cause cause_of(const Rank& rank, const PathSegment& segment);

/// `stretches`, sorted and disjoint, by the thread that held the host up.
SpansByThread by_thread(const Rank& rank, std::span<const Interval> stretches);

}  // namespace gapscope::analyzers
