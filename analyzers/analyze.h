#pragma once

#include "analyzers/results/report.h"

namespace gapscope::analyzers {

/// The report on a trace's ranks, each by itself and with its log of collectives. Until the
/// ranks are compared, their clock offset is the trace's distance from the epoch, or 0.
Report summarize(const Trace& trace);

Report analyze(const Trace& trace);

}  // namespace gapscope::analyzers
