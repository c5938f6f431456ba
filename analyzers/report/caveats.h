// What a reader must know before trusting a report.
#pragma once

#include "analyzers/device/rank.h"
#include "analyzers/ledger/charges.h"
#include "analyzers/results/report.h"

namespace gapscope::analyzers {

void note_ending(const Process& process, CaptureSummary& capture);
void note_gaps_in_modules(const Rank& rank, Report& report);

CaptureSummary capture_of(const Trace& trace);
CaptureSummary capture_of(const Rank& rank, const Charges& charges, const Breakdown& breakdown);

}  // namespace gapscope::analyzers
