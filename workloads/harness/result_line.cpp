#include "workloads/harness/result_line.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/json.h"
#include "process/process.h"

namespace gapscope::workloads {
namespace {

using nlohmann::json;

/// Libraries may still print as the process exits.
constexpr size_t kLinesSearched = 50;
constexpr double kLongestNs = 1e15;

[[noreturn]] void refuse_field(std::string_view key, std::string_view expected) {
  throw InputError(fmt::format("\"{}\" in its line of results is not {}", key, expected));
}

double nanoseconds(const json& value, std::string_view key) {
  if (!value.is_number() || value.get<double>() < 0 || value.get<double>() > kLongestNs)
    refuse_field(key, "made of times in nanoseconds");
  return value.get<double>();
}

/// The field, if it is there and is of the type of `empty`; else `empty`.
json field(const json& line, std::string_view key, const json& empty) {
  if (!line.contains(key) || line[key].is_null()) return empty;
  if (line[key].type() != empty.type())
    refuse_field(key, empty.is_array() ? "a list" : "an object");
  return line[key];
}

std::optional<double> optional_nanoseconds(const json& line, std::string_view key) {
  if (!line.contains(key) || line[key].is_null()) return {};
  return nanoseconds(line[key], key);
}

Timing timing_in_line(const json& line) {
  const json steps = field(line, "step_ns", json::array());
  Timing timing{.samples = std::ssize(steps),
                .cpu_ns = optional_nanoseconds(line, "cpu_ns"),
                .compile_ns = optional_nanoseconds(line, "compile_ns")};
  for (const json& step : steps)
    timing.step_ns += nanoseconds(step, "step_ns") / static_cast<double>(steps.size());
  if (timing.step_ns < 0.01) refuse_field("step_ns", "a list of times above 0, in nanoseconds");
  for (const json& value : field(line, "values", json::array())) {
    if (!value.is_number()) refuse_field("values", "a flat list of numbers");
    timing.values.push_back(value.get<double>());
  }
  const json phases = field(line, "phases_ns", json::object());
  for (const auto& [name, ns] : phases.items())
    timing.phases_ns[name] = nanoseconds(ns, "phases_ns");
  const json versions = field(line, "versions", json::object());
  for (const auto& [name, version] : versions.items()) {
    if (version.is_structured()) refuse_field("versions", "made of text");
    timing.versions[name] = version.is_string() ? version.get<std::string>() : dump_json(version);
  }
  return timing;
}

}  // namespace

std::optional<Timing> timing_in(std::string_view output) {
  for (Words lines = process::last_lines(output, kLinesSearched); !lines.empty();
       lines.pop_back()) {
    const std::string& text = lines.back();
    if (text.find('{') == std::string::npos || text.find("step_ns") == std::string::npos) continue;
    const json line = parse_json(text);
    if (line.is_discarded()) {
      throw InputError(
          "its line of results is not JSON; print it with json.dumps on a line of its own, and "
          "look for a NaN or an infinity in it");
    }
    if (line.contains("step_ns")) return timing_in_line(line);
  }
  return {};
}

}  // namespace gapscope::workloads
