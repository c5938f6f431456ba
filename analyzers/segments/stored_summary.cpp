// A summary as JSON. Later releases must read it, so fields and the values of vocabularies go by
// name, and a field that is missing has its default.

#include <nlohmann/json.hpp>

#include "analyzers/segments/thinned_summary.h"
#include "base/error.h"
#include "trace/model/left_out.h"

namespace nlohmann {

template <gapscope::Vocabulary Enum>
struct adl_serializer<Enum> {
  static void to_json(json& out, Enum value) { out = gapscope::name_of(value); }
  static void from_json(const json& in, Enum& value) {
    value = gapscope::from_name<Enum>(in.get<std::string>());
  }
};

template <typename Enum>
struct adl_serializer<gapscope::analyzers::TimeBy<Enum>> {
  static void to_json(json& out, const gapscope::analyzers::TimeBy<Enum>& times) {
    out = json::object();
    for (const Enum value : times.ranked())
      out[std::string(gapscope::name_of(value))] = times[value];
  }
  static void from_json(const json& in, gapscope::analyzers::TimeBy<Enum>& times) {
    for (const auto& [name, ns] : in.items())
      times[gapscope::from_name<Enum>(name)] += ns.template get<int64_t>();
  }
};

template <>
struct adl_serializer<std::optional<gapscope::Estimate>> {
  static void to_json(json& out, const std::optional<gapscope::Estimate>& value) {
    if (value) out = {value->low, value->expected, value->high};
  }
  static void from_json(const json& in, std::optional<gapscope::Estimate>& value) {
    if (!in.is_null()) value = gapscope::Estimate{in.at(0), in.at(1), in.at(2)};
  }
};

}  // namespace nlohmann

namespace gapscope::analyzers {

#define GAPSCOPE_STORED NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT
}  // namespace gapscope::analyzers
namespace gapscope::inline base {
GAPSCOPE_STORED(Interval, start_ns, end_ns)
GAPSCOPE_STORED(Estimate, low, expected, high)
}  // namespace gapscope::inline base
namespace gapscope::analyzers {
GAPSCOPE_STORED(SourceLocation, file, line, function, source)
GAPSCOPE_STORED(Breakdown, ledger, activities, lines, operators)
GAPSCOPE_STORED(Tally, count, duration_ns, bytes)
GAPSCOPE_STORED(DeviceTotals, name, busy_ns, span_ns, streams)
GAPSCOPE_STORED(Totals, kernels, copies, memsets, devices)
GAPSCOPE_STORED(CopyGroup, direction, host_memory, size_class)
GAPSCOPE_STORED(DeviceUse, steady_ns, idle_ns, starved, kernels, copies)
GAPSCOPE_STORED(Wait, name, outer_operator, place, host_ns, own_ns, copy_ns, own_bytes, direction,
                has_copy, queue_was_full, waited, waited_work, longest_work, launched_at, group,
                leads_group)
GAPSCOPE_STORED(StepStats, count, median_ns, source, estimated, margin_ns)
GAPSCOPE_STORED(Communication, collectives, hidden_ns)
GAPSCOPE_STORED(RankSummary, rank, pid, command, steps, ledger, steady, host, communication)
GAPSCOPE_STORED(CaptureSummary, windowed_ns, sampled_ns, samples, guessed_ns, run_queue_ns,
                work_without_launch, work_before_launch, early_synchronizations, warnings,
                thinned_ns)
GAPSCOPE_STORED(RecompileReason, text, count)
GAPSCOPE_STORED(CompiledFunction, count, duration_ns, steady_count, steady_ns, phases_ns, reasons)
GAPSCOPE_STORED(Compiles, functions, graph_breaks)
GAPSCOPE_STORED(Finding, kind, category, place, other_places, summary, evidence, advice, saved_ns)
GAPSCOPE_STORED(ClearedSuspect, place, summary, counted_at)
GAPSCOPE_STORED(Findings, ranked, cleared, all_fixes_ns, fully_compiled_ns, cuda_graph_ns,
                saw_operators)
GAPSCOPE_STORED(SlowStep, pid, start_ns, since_start_ns, duration_ns, usual_ns, category, place,
                excess_ns)
GAPSCOPE_STORED(SlowSteps, count, duration_ns, longest)
GAPSCOPE_STORED(Report, steady_ns, trailing_ns, steady, calls_per_step, ranks, waits, device,
                compiles, findings, capture, slow_steps)
GAPSCOPE_STORED(StepRun, steps, ns)
GAPSCOPE_STORED(StepHistory, counts, runs)
GAPSCOPE_STORED(ReportSum, report, histories)
GAPSCOPE_STORED(SumsBySource, sums)
GAPSCOPE_STORED(ThinnedSummary, until_ns, stretches, since_last_step, totals, paused_ns)

namespace {

using nlohmann::json;

/// Numbers must be small enough to be added up.
bool check_value(int depth, json::parse_event_t /*event*/, const json& value) {
  constexpr int kDeepest = 32;
  constexpr auto kLargest = static_cast<double>(kTimeLimitNs) / 16;
  if (depth > kDeepest ||
      (value.is_number() && !(value.get<double>() >= -1 && value.get<double>() < kLargest)))
    throw InputError("a stored value is out of range");
  return true;
}

bool adds_up(const ReportSum& sum) {
  return sum.report.steady.ledger.total_ns() == sum.report.steady_ns;
}

}  // namespace

std::string stored_form(const ThinnedSummary& summary) {
  return json(summary).dump(-1, ' ', false, json::error_handler_t::replace);
}

std::optional<ThinnedSummary> stored_summary_of(const Trace& trace) {
  const auto text = trace.metadata.find(kThinnedSummaryKey);
  if (text == trace.metadata.end()) return {};
  try {
    auto summary = json::parse(text->second, check_value).get<ThinnedSummary>();
    std::erase_if(summary.stretches.sums, [](const ReportSum& sum) { return sum.empty(); });
    if (adds_up(summary.since_last_step) && std::ranges::all_of(summary.stretches.sums, adds_up))
      return summary;
    return {};
  } catch (const json::exception&) {
    return {};
  } catch (const InputError&) {
    return {};
  }
}

}  // namespace gapscope::analyzers
