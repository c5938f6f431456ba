#include "workloads/harness/benchmark_json.h"

#include "experiment/statistics.h"
#include "render/json/values.h"
#include "workloads/harness/phrases.h"

namespace gapscope::workloads {
namespace {

render::Json json_of(const Estimate& estimate) {
  return {{"value", estimate.expected}, {"low", estimate.low}, {"high", estimate.high}};
}

render::Json json_of(const std::optional<Comparison>& comparison, const Entry* Comparison::*other) {
  if (!comparison) return {};
  const bool is_refused = !comparison->refusal.empty();
  return {{"variant", ((*comparison).*other)->variant.name},
          {"refused", render::known(comparison->refusal)},
          {"ratio", is_refused ? render::Json() : json_of(comparison->speedup)},
          {"saving", is_refused ? render::Json() : json_of(comparison->saving())},
          {"predicted_saving",
           comparison->predicted_saving ? json_of(*comparison->predicted_saving) : render::Json()},
          {"summary", comparison_phrase(*comparison)}};
}

render::Json details_of(const Case& of, const Entry& entry) {
  render::Json json = {{"workload", of.workload},
                       {"arguments", of.arguments},
                       {"variant", entry.variant.name},
                       {"skipped", render::known(entry.skipped)},
                       {"failed", render::known(entry.failure)}};
  if (!entry.is_measured()) return json;
  const std::optional<analyzers::Ledger> ledger = step_ledger(entry);
  const Timing& first = entry.timings.front();
  return render::joined(json,
                        {{"step_ns", json_of(step_ns(entry))},
                         {"timed_by", first.recorded_steps ? "recording" : "program"},
                         {"compile_ns", render::known(compile_ns(entry).value_or(kUnknown))},
                         {"ledger", ledger ? render::json_of(*ledger) : render::Json()},
                         {"versions", first.versions},
                         {"reference", json_of(against_reference(of, entry), &Comparison::after)},
                         {"improves", json_of(improvement_by(of, entry), &Comparison::before)}});
}

/// "mlp/jax-jit/batch/16"
std::string run_name(const Case& of, const Entry& entry) {
  std::string name = of.workload + "/" + entry.variant.name;
  for (const std::string& argument : of.arguments)
    name += "/" + argument.substr(argument.starts_with("--") ? 2 : 0);
  return name;
}

void add_runs(const std::string& name, size_t family, const Entry& entry, bool aggregates_only,
              render::Json& runs) {
  const render::Json shared = {
      {"name", name},     {"family_index", family},  {"per_family_instance_index", 0},
      {"run_name", name}, {"run_type", "iteration"}, {"repetitions", entry.timings.size()},
      {"threads", 1},     {"time_unit", "ns"}};
  std::vector<double> cpu_times_ns;
  for (const Timing& timing : entry.timings) {
    // The readers divide by it.
    cpu_times_ns.push_back(timing.cpu_ns > 0 ? *timing.cpu_ns : timing.step_ns);
    render::Json run = render::joined(shared, {{"repetition_index", cpu_times_ns.size() - 1},
                                               {"iterations", timing.samples},
                                               {"real_time", timing.step_ns},
                                               {"cpu_time", cpu_times_ns.back()}});
    if (timing.compile_ns) run["compile_ns"] = *timing.compile_ns;
    for (const auto& [phase, ns] : timing.phases_ns) run["phase_" + phase + "_ns"] = ns;
    if (!aggregates_only) runs.push_back(std::move(run));
  }
  runs.push_back(
      render::joined(shared, {{"name", name + "_geomean"},
                              {"run_type", "aggregate"},
                              {"aggregate_name", "geomean"},
                              {"aggregate_unit", "time"},
                              {"iterations", entry.timings.size()},
                              {"real_time", step_ns(entry).expected},
                              {"cpu_time", experiment::geometric_mean(cpu_times_ns).expected}}));
}

render::Json context_of(const Results& results) {
  const experiment::Machine& machine = results.machine;
  return {{"date", results.time},
          {"host_name", machine.host},
          {"executable", "gapscope bench"},
          {"num_cpus", machine.cpus},
          {"caches", render::Json::array()},
          {"library_build_type", "release"},
          {"json_schema_version", 1},
          {"gapscope_version", GAPSCOPE_VERSION},
          {"machine", machine.summary()},
          {"device", results.settings.device}};
}

}  // namespace

std::string to_benchmark_json(const Results& results, bool aggregates_only) {
  render::Json runs = render::Json::array();
  render::Json details = render::Json::array();
  for (const Case& each : results.cases) {
    for (const Entry& entry : each.entries) {
      if (entry.is_measured())
        add_runs(run_name(each, entry), details.size(), entry, aggregates_only, runs);
      details.push_back(details_of(each, entry));
    }
  }
  return render::printed({{"context", context_of(results)},
                          {"benchmarks", runs},
                          {"gapscope", {{"schema", 1}, {"results", details}}}});
}

}  // namespace gapscope::workloads
