#include "check/baseline.h"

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

render::Json json_of(const analyzers::OtherWork& other) {
  render::Json parts = render::Json::array();
  for (const analyzers::MarkedLoop& loop : other.parts)
    parts.push_back({{"ns", loop.ns}, {"steps", loop.steps}});
  return {{"loops_ns", other.loops_ns},     {"loop_steps", other.loop_steps},
          {"guessed_ns", other.guessed_ns}, {"rest_ns", other.rest_ns},
          {"lines", json_of(other.lines)},  {"parts", parts}};
}

render::Json json_of(const analyzers::Timing& timing) {
  return {{"wall_ns", timing.wall_ns},
          {"startup_ns", timing.startup_ns},
          {"steady_ns", timing.steady_ns},
          {"steps", timing.steps},
          {"steps_are_estimated", timing.steps_are_estimated},
          {"lines", json_of(timing.lines)},
          {"run_queue_ns", timing.run_queue_ns},
          {"other_work", timing.other ? json_of(*timing.other) : render::Json()}};
}

render::Json json_of(const analyzers::Count& count) {
  render::Json lines = render::Json::array();
  for (const auto& [place, amount] : count.lines)
    lines.push_back(render::joined(render::json_of(place), {{"per_step", amount}}));
  return {{"per_step", count.per_step}, {"margin", count.margin}, {"lines", lines}};
}

render::Json json_of(const std::map<analyzers::Counter, analyzers::Count>& counts) {
  render::Json json;
  for (const analyzers::Counter counter : all_values<analyzers::Counter>()) {
    const auto count = counts.find(counter);
    json[std::string(name_of(counter))] =
        json_of(count == counts.end() ? analyzers::Count() : count->second);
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

std::map<analyzers::Counter, analyzers::Count> counts_in(const render::Json& json) {
  std::map<analyzers::Counter, analyzers::Count> counts;
  for (const analyzers::Counter counter : all_values<analyzers::Counter>()) {
    const render::Json& stored = json.at(std::string(name_of(counter)));
    analyzers::Count& count = counts[counter];
    count = {amount_in(stored.at("per_step")), amount_in(stored.at("margin"))};
    for (const render::Json& line : stored.at("lines"))
      count.lines[place_in(line)] = amount_in(line.at("per_step"));
  }
  return counts;
}

analyzers::Timing timing_in(const render::Json& json) {
  analyzers::Timing timing{nanoseconds_in(json.at("wall_ns")),
                           nanoseconds_in(json.at("startup_ns")),
                           nanoseconds_in(json.at("steady_ns")), amount_in(json.at("steps")),
                           json.at("steps_are_estimated")};
  if (timing.steps > 0) timing.steps = std::max(1.0, timing.steps);
  timing.lines = lines_in(json);
  if (has(json, "run_queue_ns")) timing.run_queue_ns = nanoseconds_in(json["run_queue_ns"]);
  if (has(json, "other_work")) {
    const render::Json& other = json["other_work"];
    timing.other = {nanoseconds_in(other.at("loops_ns")), amount_in(other.at("loop_steps")),
                    nanoseconds_in(other.at("guessed_ns")), nanoseconds_in(other.at("rest_ns")),
                    lines_in(other)};
    for (const render::Json& loop : other.at("parts"))
      timing.other->parts.push_back({nanoseconds_in(loop.at("ns")), amount_in(loop.at("steps"))});
  }
  return timing;
}

Baseline baseline_in(const render::Json& json) {
  const render::Json& machine = json.at("machine");
  Baseline baseline{
      {machine.at("host"), machine.at("cpu"), machine.at("cpus"), machine.at("memory_bytes"),
       machine.at("gpus"), machine.at("system"), machine.at("kernel")},
      {json.at("command"), {timing_in(json.at("survey")), json.at("steps_are_guessed")}}};
  analyzers::Survey& survey = baseline.measurements.survey;
  survey.counts = counts_in(json.at("counts"));
  if (has(json, "other_counts")) survey.other_counts = counts_in(json["other_counts"]);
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
  const workloads::Machine& machine = baseline.machine;
  const analyzers::Measurements& measured = baseline.measurements;
  const auto& other_counts = measured.survey.other_counts;
  render::Json runs = render::Json::array();
  for (const analyzers::Timing& run : measured.runs) runs.push_back(json_of(run));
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
       {"counts", json_of(measured.survey.counts)},
       {"other_counts", other_counts.empty() ? render::Json() : json_of(other_counts)},
       {"steps_are_guessed", measured.survey.steps_are_guessed},
       {"survey", json_of(measured.survey.timing)},
       {"runs_are_recorded_whole", measured.runs_are_recorded_whole},
       {"runs", runs}}));
  file.rename_to(path);
}

}  // namespace gapscope::check
