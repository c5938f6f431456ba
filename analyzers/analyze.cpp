#include "analyzers/analyze.h"

#include "analyzers/job/job.h"
#include "analyzers/memory/memory.h"
#include "analyzers/report/caveats.h"
#include "analyzers/report/device_use.h"
#include "analyzers/report/rank_report.h"
#include "analyzers/segments/segments.h"
#include "analyzers/segments/stored_stall.h"
#include "trace/model/left_out.h"
#include "trace/model/process_groups.h"

namespace gapscope::analyzers {
namespace {

Report analyze_unbroken(const Trace& trace) {
  const Timeline timeline(trace);
  Report report{.totals = totals_of(timeline), .capture = capture_of(trace)};
  merge(report, analyze_ranks(timeline, find_ranks(timeline)));
  return report;
}

}  // namespace

Report summarize(const Trace& trace) {
  Report report = has_segments(trace) ? analyze_segments(trace) : analyze_unbroken(trace);
  if (report.ranks.empty()) report.ranks.emplace_back();
  if (trace.processes.ids().empty()) {
    report.capture.warnings.emplace_back(
        "no process was recorded; a program that is linked statically, is setuid or clears "
        "LD_PRELOAD cannot be");
  }
  const int64_t base_time_ns = metadata_number(trace, "base_time_ns").value_or(0);
  for (RankSummary& rank : report.ranks) rank.communication.clock_offset_ns = base_time_ns;
  report.memory = memory_of(trace, report);
  report.stalled = stalled_processes_of(trace);
  // Advice on speed would be drawn from the hang itself.
  if (is_all_stall(report.stalled)) report.findings = {};
  report.job.world_size = count_in_metadata(trace, kWorldSizeKey);
  return report;
}

Report analyze(const Trace& trace) {
  JobMerge job;
  job.add(summarize(trace));
  return std::move(job).finish();
}

}  // namespace gapscope::analyzers
