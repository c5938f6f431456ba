#include <cstring>
#include <nlohmann/json.hpp>

#include "formats/load.h"
#include "python/native/call.h"
#include "render/render.h"
#include "trace/store/reader.h"
#include "trace/store/writer.h"

namespace gapscope::python {
namespace {

using Json = nlohmann::ordered_json;

std::string json_text(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

/// Whole columns of 64-bit numbers, in the order of the events' starts.
class Columns {
 public:
  explicit Columns(const Trace& trace) : trace_(&trace) {
    for (const Event& event : trace.events) {
      const EventKind kind = trace.kind(event);
      if (kind != EventKind::call && kind != EventKind::scope) rows_.push_back(&event);
    }
    std::ranges::stable_sort(rows_, {}, &Event::start_ns);
  }

  /// With `categories`, the numbers are their codes.
  void add_numbers(const char* name, const auto& value_of, Json categories = {}) {
    std::string& column = columns_.emplace_back(rows_.size() * sizeof(int64_t), '\0');
    for (size_t row = 0; row < rows_.size(); ++row) {
      const auto value = static_cast<int64_t>(value_of(*rows_[row]));
      std::memcpy(&column[row * sizeof(value)], &value, sizeof(value));
    }
    categories_[name] = std::move(categories);
  }

  /// As codes, with -1 for none.
  void add_texts(const char* name, const auto& string_of) {
    std::vector<int64_t> codes(trace_->strings.id_limit(), -1);
    std::vector<std::string_view> categories;
    add_numbers(name, [&](const Event& event) {
      const StringId id = string_of(event);
      if (is_set(id) && codes[index_of(id)] < 0) {
        codes[index_of(id)] = std::ssize(categories);
        categories.push_back(trace_->strings[id]);
      }
      return codes[index_of(id)];
    });
    categories_[name] = categories;
  }

  /// The columns, and then the JSON of their names and categories.
  Texts finish() && {
    columns_.push_back(json_text(categories_));
    return std::move(columns_);
  }

 private:
  const Trace* trace_;
  std::vector<const Event*> rows_;
  Texts columns_;
  Json categories_;
};

Value event_columns(const Call& call) {
  const auto& trace = call.object<Trace>(0);
  const auto site = [&](const Event& e) { return trace.frames[trace.stacks[e.stack].user_frame]; };
  const auto track = [&](const Event& e) -> const Track& { return trace.tracks[e.track]; };
  Columns all(trace);
  all.add_numbers(
      "kind", [&](const Event& e) { return trace.kind(e); }, kNamesOf<EventKind>);
  all.add_texts("name", [&](const Event& e) { return trace.labels[e.label].name; });
  all.add_numbers("start_ns", [](const Event& e) { return e.start_ns; });
  all.add_numbers("duration_ns", [](const Event& e) { return e.duration_ns; });
  all.add_numbers("pid", [&](const Event& e) { return trace.processes[track(e).process].pid; });
  all.add_numbers("tid", [&](const Event& e) { return track(e).number; });
  all.add_texts("file", [&](const Event& e) { return site(e).file; });
  all.add_numbers("line",
                  [&](const Event& e) { return site(e).line > 0 ? site(e).line : kUnknown; });
  all.add_texts("shapes", [&](const Event& e) { return trace.details[e.detail].shapes; });
  all.add_texts("dtypes", [&](const Event& e) { return trace.details[e.detail].dtypes; });
  all.add_numbers("device", [&](const Event& e) { return track(e).device; });
  all.add_numbers("bytes", [&](const Event& e) { return trace.details[e.detail].bytes; });
  return {std::move(all).finish()};
}

/// They are too many for the report's JSON. What is not known has no key.
Value memory_readings(const Call& call) {
  const auto& report = call.object<analyzers::Report>(0);
  Json rows = Json::array();
  const auto add = [&](const auto& memory, std::string_view device, std::string_view framework,
                       const char* outer_name) {
    for (const analyzers::MemoryPoint& point : memory.over_time) {
      Json row;
      row["device"] = device;
      if (!framework.empty()) row["framework"] = framework;
      if (memory.rank != kUnknown) row["rank"] = memory.rank;
      row["pid"] = memory.pid;
      row["start_ns"] = point.start_ns;
      row["end_ns"] = point.end_ns;
      row["least_bytes"] = point.least_bytes;
      row["most_bytes"] = point.most_bytes;
      if (point.outer_bytes > 0) row[outer_name] = point.outer_bytes;
      rows.push_back(std::move(row));
    }
  };
  for (const analyzers::DeviceMemory& memory : report.memory.devices)
    add(memory, memory.device, memory.framework, "reserved_bytes");
  for (const analyzers::ProcessMemory& memory : report.memory.processes)
    add(memory, kWholeProcess, "", "with_workers_bytes");
  return {{json_text(rows)}};
}

Value load(const Call& call) { return {.object = formats::load_trace(call.texts.at(0))}; }

Value analyze(const Call& call) { return {.object = analyzers::analyze(call.object<Trace>(0))}; }

Value render_report(const Call& call) {
  const bool has_details = !call.texts.at(2).empty();
  return {
      {render::render(call.object<analyzers::Report>(0), from_name<render::Format>(call.texts[0]),
                      call.texts[1], false, has_details)}};
}

Value compare_reports(const Call& call) {
  const auto& before = call.object<analyzers::Report>(0);
  const auto& after = call.object<analyzers::Report>(1);
  const std::string& per = call.texts.at(0);
  if (per.empty()) return {.object = compare(before, after)};
  return {.object = compare(before, after, from_name<analyzers::DiffBasis>(per))};
}

Value render_diff(const Call& call) {
  return {
      {render::render(call.object<analyzers::Diff>(0), from_name<render::Format>(call.texts.at(0)),
                      call.texts.at(1), call.texts.at(2))}};
}

Value metadata(const Call& call) {
  const std::string& path = call.texts.at(0);
  return {{is_our_trace(path) ? read_trace_metadata(path, call.texts.at(1)) : ""}};
}

Value add_lines(const Call& call) {
  add_source_lines(call.texts.at(0), [&](std::string_view file, int64_t line) {
    return call.ask({std::string(file), std::to_string(line)}).at(0);
  });
  return {};
}

}  // namespace

Functions trace_functions() {
  return {{"load", load},
          {"event_columns", event_columns},
          {"analyze", analyze},
          {"memory_readings", memory_readings},
          {"render_report", render_report},
          {"compare", compare_reports},
          {"render_diff", render_diff},
          {"metadata", metadata},
          {"add_source_lines", add_lines}};
}

}  // namespace gapscope::python
