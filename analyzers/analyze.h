// From a trace to its report. The stages are pure functions, and each uses only those before it:
//
//   timeline/     indexes the events by thread and stream
//   steps/        finds the ranks, their steps and their steady state
//   device/       ties launches to device work, and follows the critical path through both
//   operations/   finds the operators of a step, and the chains that a compiler could fuse
//   ledger/       charges each moment of the critical path to a cause
//   phases/      says which phase each moment of the whole run is in
//   calls/        divides the run among Python functions, and among modules
//   what_if/      replays the run with a fix applied
//   findings/     names what to fix, and prices it by that replay
//   report/       runs all these for each rank, and fills in the types of results/
//   segments/     does so for each part of a paused or thinned run, and adds them up
//   memory/       explains the peak and the growth of memory, and why it ran out
//   job/          merges the ranks of all files, and compares them by their collectives/
//
// diff/ then compares one run with another.
#pragma once

#include "analyzers/results/report.h"

namespace gapscope::analyzers {

/// The report on a trace's ranks, each by itself and with its log of collectives. Until the
/// ranks are compared, their clock offset is the trace's distance from the epoch, or 0.
Report summarize(const Trace& trace);

Report analyze(const Trace& trace);

}  // namespace gapscope::analyzers
