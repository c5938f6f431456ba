#include "analyzers/job/summary_bytes.h"

#include <zlib.h>

#include <cereal/archives/binary.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/utility.hpp>
#include <cereal/types/vector.hpp>
#include <sstream>

#include "base/error.h"

namespace gapscope::analyzers {

template <typename Archive, typename Enum>
void serialize(Archive& archive, TimeBy<Enum>& times) {
  for (const Enum value : all_values<Enum>()) archive(times[value]);
}

/// A structured binding takes all fields or does not compile, so none can be forgotten.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define GAPSCOPE_FIELDS(Type, ...)                \
  template <typename Archive>                     \
  void serialize(Archive& archive, Type& whole) { \
    auto& [__VA_ARGS__] = whole;                  \
    archive(__VA_ARGS__);                         \
  }
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace gapscope::analyzers
namespace gapscope::inline base {
GAPSCOPE_FIELDS(Interval, start_ns, end_ns)
GAPSCOPE_FIELDS(Estimate, low, expected, high)
}  // namespace gapscope::inline base
namespace gapscope::analyzers {
GAPSCOPE_FIELDS(SourceLocation, file, line, function, source)
GAPSCOPE_FIELDS(Breakdown, ledger, activities, lines, operators)
GAPSCOPE_FIELDS(Tally, count, duration_ns, bytes)
GAPSCOPE_FIELDS(DeviceTotals, name, busy_ns, span_ns, streams)
GAPSCOPE_FIELDS(Totals, kernels, copies, memsets, devices)
GAPSCOPE_FIELDS(CopyGroup, direction, host_memory, size_class)
GAPSCOPE_FIELDS(DeviceUse, steady_ns, idle_ns, starved, kernels, copies)
GAPSCOPE_FIELDS(Wait, name, outer_operator, place, host_ns, own_ns, copy_ns, own_bytes, direction,
                has_copy, queue_was_full, waited, waited_work, longest_work, launched_at, group,
                leads_group)
GAPSCOPE_FIELDS(StepStats, count, median_ns, source, estimated, trend_ns, margin_ns)
GAPSCOPE_FIELDS(Communication, collectives, matched, hidden_ns, waiting_ns, late_ns, held_up_ns,
                clock_offset_ns, clock_margin_ns)
GAPSCOPE_FIELDS(Collective, at, group, kind)
GAPSCOPE_FIELDS(Stall, at, ns)
GAPSCOPE_FIELDS(Occupation, place, outer_operator, category)
GAPSCOPE_FIELDS(Stint, at, ns, occupation)
GAPSCOPE_FIELDS(CollectiveLog, files, groups, has_only_world, collectives, stalls, occupations,
                stints)
GAPSCOPE_FIELDS(RankSummary, rank, pid, command, steps, ledger, steady, host, communication, log)
GAPSCOPE_FIELDS(RecompileReason, text, count)
GAPSCOPE_FIELDS(CompiledFunction, count, duration_ns, steady_count, steady_ns, phases_ns, reasons)
GAPSCOPE_FIELDS(Compiles, functions, graph_breaks)
GAPSCOPE_FIELDS(Finding, kind, category, place, other_places, summary, evidence, advice, saved_ns,
                ranks)
GAPSCOPE_FIELDS(ClearedSuspect, place, summary, counted_at)
GAPSCOPE_FIELDS(Findings, ranked, cleared, all_fixes_ns, fully_compiled_ns, cuda_graph_ns,
                saw_operators)
GAPSCOPE_FIELDS(CaptureSummary, source, complete, dropped, windowed_ns, sampled_ns, samples,
                guessed_ns, run_queue_ns, work_without_launch, work_before_launch,
                early_synchronizations, warnings, paused_ns, thinned_ns)
GAPSCOPE_FIELDS(GroupSummary, name, ranks, collectives, waiting_ns)
GAPSCOPE_FIELDS(JobSummary, world_size, missing_ranks, groups, file_offsets_ns)
GAPSCOPE_FIELDS(SlowStep, pid, start_ns, since_start_ns, duration_ns, usual_ns, category, place,
                excess_ns)
GAPSCOPE_FIELDS(SlowSteps, count, duration_ns, longest)
GAPSCOPE_FIELDS(Report, startup_ns, steady_ns, trailing_ns, steady, calls_per_step, ranks, waits,
                device, compiles, findings, totals, capture, job, slow_steps)

namespace {

constexpr std::string_view kHeading = "gapscope " GAPSCOPE_VERSION " summary\n";

std::string checksum_line(std::string_view body) {
  return std::to_string(crc32_z(0, reinterpret_cast<const Bytef*>(body.data()), body.size())) +
         "\n";
}

}  // namespace

std::string to_bytes(const Report& summary) {
  std::ostringstream stream;
  cereal::BinaryOutputArchive{stream}(summary);
  const std::string body = std::move(stream).str();
  return std::string(kHeading) + checksum_line(body) + body;
}

Report summary_from_bytes(std::string_view bytes) {
  if (!bytes.starts_with(kHeading)) {
    throw InputError("a summary is not from gapscope " GAPSCOPE_VERSION
                     "; install the same release on every worker");
  }
  bytes.remove_prefix(kHeading.size());
  const std::string_view body = bytes.substr(bytes.find('\n') + 1);
  if (!bytes.starts_with(checksum_line(body)))
    throw InputError("a summary was damaged on its way; try again");
  std::istringstream stream{std::string(body)};
  Report summary;
  cereal::BinaryInputArchive{stream}(summary);
  return summary;
}

}  // namespace gapscope::analyzers
