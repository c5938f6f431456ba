#include "check/measure/baseline.h"

#include <fmt/format.h>
#include <cstring>
#include <fstream>

#include "base/error.h"
#include "base/temporary_file.h"
#include "render/json/values.h"
#include "trace/secrets/secrets.h"

namespace gapscope::check {
namespace {

namespace fs = std::filesystem;

constexpr const char* kVersionKey = "gapscope_baseline";
constexpr int kVersion = 1;
/// Sums of any number of these stay far from overflow.
constexpr double kLargestAmount = 1e15;

render::Json json_of(const std::map<analyzers::SourceLocation, analyzers::Ledger>& ledgers) {
  render::Json lines = render::Json::array();
  for (const auto& [place, ledger] : ledgers) {
    render::Json categories = render::Json::object();
    for (const analyzers::Category category : ledger.ranked())
      categories[std::string(name_of(category))] = ledger[category];
    lines.push_back(render::joined(render::json_of(place), {{"ledger", categories}}));
  }
  return lines;
}

render::Json json_of(const OutsideMainLoop& outside) {
  render::Json parts = render::Json::array();
  for (const MarkedLoop& loop : outside.parts)
    parts.push_back({{"ns", loop.ns}, {"steps", loop.steps}});
  return {{"loops_ns", outside.loops_ns},     {"loop_steps", outside.loop_steps},
          {"guessed_ns", outside.guessed_ns}, {"rest_ns", outside.rest_ns},
          {"lines", json_of(outside.lines)},  {"parts", parts}};
}

render::Json json_of(const MemoryPeaks& memory) {
  render::Json peaks = render::Json::array();
  for (const Peak& peak : memory.peaks) {
    render::Json lines = render::Json::array();
    for (const analyzers::MemoryShare& share : peak.shares) {
      lines.push_back(render::joined(render::json_of(share.place),
                                     {{"bytes", share.bytes}, {"use", name_of(share.use)}}));
    }
    peaks.push_back({{"device", peak.device},
                     {"bytes", peak.bytes},
                     {"exact", peak.is_exact},
                     {"lines", lines}});
  }
  return {{"peaks", peaks}, {"partial", memory.is_partial}, {"ran_out", memory.ran_out}};
}

render::Json json_of(const Timing& timing) {
  return {{"wall_ns", timing.wall_ns},
          {"startup_ns", timing.startup_ns},
          {"steady_ns", timing.steady_ns},
          {"steps", timing.steps},
          {"steps_are_estimated", timing.steps_are_estimated},
          {"lines", json_of(timing.lines)},
          {"run_queue_ns", timing.run_queue_ns},
          {"phases", timing.phases},
          {"warm_up_steps", timing.warm_up_steps},
          {"memory", timing.memory ? json_of(*timing.memory) : render::Json()},
          {"other_work", timing.outside ? json_of(*timing.outside) : render::Json()}};
}

render::Json step_kind_json(const std::optional<analyzers::StepStats>& kind) {
  if (!kind) return {};
  return {{"source", name_of(kind->source)}, {"unit", kind->unit}, {"batches", kind->batches}};
}

render::Json json_of(const Count& count) {
  render::Json lines = render::Json::array();
  for (const auto& [place, amount] : count.lines)
    lines.push_back(render::joined(render::json_of(place), {{"per_step", amount}}));
  return {{"per_step", count.per_step}, {"margin", count.margin}, {"lines", lines}};
}

render::Json json_of(const std::map<Counter, Count>& counts) {
  render::Json json;
  for (const Counter counter : all_values<Counter>()) {
    const auto count = counts.find(counter);
    json[std::string(name_of(counter))] = json_of(count == counts.end() ? Count() : count->second);
  }
  return json;
}

/// For the fields that the first release did not write.
bool has(const render::Json& json, const char* key) {
  return json.contains(key) && !json[key].is_null();
}

double amount_in(const render::Json& json) {
  const double amount = json;
  if (!(amount >= 0 && amount <= kLargestAmount))
    throw std::out_of_range(fmt::format("{} is no time or count", json.dump()));
  return amount;
}

int64_t nanoseconds_in(const render::Json& json) { return std::llround(amount_in(json)); }

analyzers::SourceLocation place_in(const render::Json& json) {
  const auto text = [&](const char* key) {
    return json.at(key).is_null() ? "" : json.at(key).get<std::string>();
  };
  return {text("file"), json.at("line").is_null() ? 0 : json.at("line").get<int32_t>(),
          text("function"), masked(text("source"))};
}

std::map<analyzers::SourceLocation, analyzers::Ledger> lines_in(const render::Json& json) {
  std::map<analyzers::SourceLocation, analyzers::Ledger> lines;
  for (const render::Json& line : json.at("lines")) {
    for (const auto& [category, ns] : line.at("ledger").items())
      lines[place_in(line)][from_name<analyzers::Category>(category)] += nanoseconds_in(ns);
  }
  return lines;
}

std::map<Counter, Count> counts_in(const render::Json& json) {
  std::map<Counter, Count> counts;
  for (const Counter counter : all_values<Counter>()) {
    const render::Json& stored = json.at(std::string(name_of(counter)));
    Count& count = counts[counter];
    count = {amount_in(stored.at("per_step")), amount_in(stored.at("margin"))};
    for (const render::Json& line : stored.at("lines"))
      count.lines[place_in(line)] = amount_in(line.at("per_step"));
  }
  return counts;
}

MemoryPeaks memory_in(const render::Json& json) {
  MemoryPeaks memory{.is_partial = json.at("partial"), .ran_out = json.at("ran_out")};
  for (const render::Json& stored : json.at("peaks")) {
    Peak peak{stored.at("device"), std::llround(amount_in(stored.at("bytes"))), stored.at("exact")};
    if (peak.device.empty() || stored.at("lines").size() > kMostMemoryLines)
      throw std::out_of_range("a peak of memory has no device, or too many lines");
    for (const render::Json& line : stored.at("lines")) {
      peak.shares.push_back({place_in(line), std::llround(amount_in(line.at("bytes"))),
                             from_name<MemoryUse>(line.at("use").get<std::string>())});
    }
    memory.peaks.push_back(std::move(peak));
  }
  return memory;
}

Timing timing_in(const render::Json& json) {
  Timing timing{nanoseconds_in(json.at("wall_ns")), nanoseconds_in(json.at("startup_ns")),
                nanoseconds_in(json.at("steady_ns")), amount_in(json.at("steps")),
                json.at("steps_are_estimated")};
  if (timing.steps > 0) timing.steps = std::max(1.0, timing.steps);
  timing.lines = lines_in(json);
  if (has(json, "run_queue_ns")) timing.run_queue_ns = nanoseconds_in(json["run_queue_ns"]);
  if (has(json, "phases")) {
    for (const auto& [name, ns] : json["phases"].items()) timing.phases[name] = nanoseconds_in(ns);
  }
  if (has(json, "warm_up_steps")) timing.warm_up_steps = amount_in(json["warm_up_steps"]);
  if (has(json, "memory")) timing.memory = memory_in(json["memory"]);
  if (has(json, "other_work")) {
    const render::Json& outside = json["other_work"];
    timing.outside = {nanoseconds_in(outside.at("loops_ns")), amount_in(outside.at("loop_steps")),
                      nanoseconds_in(outside.at("guessed_ns")),
                      nanoseconds_in(outside.at("rest_ns")), lines_in(outside)};
    for (const render::Json& loop : outside.at("parts"))
      timing.outside->parts.push_back({nanoseconds_in(loop.at("ns")), amount_in(loop.at("steps"))});
  }
  return timing;
}

Baseline baseline_in(const render::Json& json) {
  const render::Json& machine = json.at("machine");
  Baseline baseline{
      {machine.at("host"), machine.at("cpu"), machine.at("cpus"), machine.at("memory_bytes"),
       machine.at("gpus"), machine.at("system"), machine.at("kernel")},
      {json.at("command"), {timing_in(json.at("survey")), json.at("steps_are_guessed")}}};
  CountingRun& counting_run = baseline.measurements.counting_run;
  counting_run.counts = counts_in(json.at("counts"));
  if (has(json, "other_counts")) counting_run.other_counts = counts_in(json["other_counts"]);
  if (has(json, "step_kind")) {
    const render::Json& kind = json["step_kind"];
    counting_run.step_kind = analyzers::StepStats{
        .source = from_name<analyzers::StepSource>(kind.at("source").get<std::string>()),
        .unit = kind.at("unit").get<std::string>(),
        .batches = std::llround(amount_in(kind.at("batches")))};
  }
  if (has(json, "batch_size"))
    counting_run.batch_size = std::llround(amount_in(json["batch_size"]));
  for (const render::Json& run : json.at("runs"))
    baseline.measurements.runs.push_back(timing_in(run));
  baseline.measurements.runs_are_recorded_whole = json.at("runs_are_recorded_whole");
  return baseline;
}

/// Null if the file is no baseline.
render::Json parsed(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file || fs::is_directory(path)) {
    throw InputError(fmt::format("cannot read {}: {}; check the path", path.string(),
                                 std::strerror(file ? EISDIR : errno)));
  }
  const auto is_shallow = [](int depth, render::Json::parse_event_t /*event*/,
                             render::Json& /*value*/) { return depth < 16; };
  render::Json json = render::Json::parse(file, is_shallow, /*allow_exceptions=*/false);
  return json.is_object() && json.contains(kVersionKey) ? json : render::Json();
}

}  // namespace

Baseline read_baseline(const fs::path& path) {
  constexpr std::string_view kRemedy =
      "make one with `gapscope check --base COMMAND --save-baseline FILE`";
  const render::Json json = parsed(path);
  if (json.is_null())
    throw InputError(
        fmt::format("{} is no baseline, or no valid JSON; {}", path.string(), kRemedy));
  if (!json[kVersionKey].is_number() || json[kVersionKey] < kVersion)
    throw InputError(
        fmt::format("the baseline {} has no valid version; {}", path.string(), kRemedy));
  if (json[kVersionKey] != kVersion) {
    throw InputError(
        fmt::format("{} is a baseline of a later release; upgrade gapscope", path.string()));
  }
  try {
    return baseline_in(json);
  } catch (const std::exception& error) {
    throw InputError(
        fmt::format("the baseline {} is damaged ({}); {}", path.string(), error.what(), kRemedy));
  }
}

void check_baseline_output(const fs::path& path) {
  if (fs::exists(path) &&
      (!fs::is_regular_file(path) || (!fs::is_empty(path) && parsed(path).is_null()))) {
    throw InputError(
        fmt::format("{} is no baseline, and would be lost; choose another file", path.string()));
  }
  const TemporaryFile trial(path, TemporaryFile::Access::usual);
}

void write_baseline(const Baseline& baseline, const fs::path& path) {
  const experiment::Machine& machine = baseline.machine;
  const Measurements& measured = baseline.measurements;
  const auto& other_counts = measured.counting_run.other_counts;
  render::Json runs = render::Json::array();
  for (const Timing& run : measured.runs) runs.push_back(json_of(run));
  TemporaryFile file(path, TemporaryFile::Access::usual);
  file.write(render::printed(
      {{kVersionKey, kVersion},
       {"command", masked_command(measured.command)},
       {"machine",
        {{"host", machine.host},
         {"cpu", machine.cpu},
         {"cpus", machine.cpus},
         {"memory_bytes", machine.memory_bytes},
         {"gpus", machine.gpus},
         {"system", machine.system},
         {"kernel", machine.kernel}}},
       {"counts", json_of(measured.counting_run.counts)},
       {"other_counts", other_counts.empty() ? render::Json() : json_of(other_counts)},
       {"steps_are_guessed", measured.counting_run.steps_are_guessed},
       {"step_kind", step_kind_json(measured.counting_run.step_kind)},
       {"batch_size", measured.counting_run.batch_size},
       {"survey", json_of(measured.counting_run.timing)},
       {"runs_are_recorded_whole", measured.runs_are_recorded_whole},
       {"runs", runs}}));
  file.rename_to(path);
}

}  // namespace gapscope::check
