#include <pybind11/functional.h>
#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include "analyzers/analyze.h"
#include "formats/load.h"
#include "python/native/bindings.h"
#include "render/render.h"
#include "trace/store/reader.h"
#include "trace/store/writer.h"

namespace gapscope::python {
namespace {

namespace py = pybind11;

/// Hands out whole columns, in the order of the events' starts.
class Columns {
 public:
  explicit Columns(const Trace& trace) : trace_(&trace) {
    for (const Event& event : trace.events) {
      const EventKind kind = trace.kind(event);
      if (kind != EventKind::call && kind != EventKind::scope) rows_.push_back(&event);
    }
    std::ranges::stable_sort(rows_, {}, &Event::start_ns);
  }

  template <typename Value>
  [[nodiscard]] py::array_t<int64_t> numbers(const Value& value_of) const {
    py::array_t<int64_t> column(std::ssize(rows_));
    std::ranges::transform(rows_, column.mutable_data(), [&](const Event* event) {
      return static_cast<int64_t>(value_of(*event));
    });
    return column;
  }

  /// Codes, with -1 for none, and the texts that they stand for.
  template <typename Value>
  [[nodiscard]] py::tuple texts(const Value& string_of) const {
    std::vector<int64_t> codes(trace_->strings.id_limit(), -1);
    std::vector<std::string_view> categories;
    const auto column = numbers([&](const Event& event) {
      const StringId id = string_of(event);
      if (is_set(id) && codes[index_of(id)] < 0) {
        codes[index_of(id)] = std::ssize(categories);
        categories.push_back(trace_->strings[id]);
      }
      return codes[index_of(id)];
    });
    return py::make_tuple(column, categories);
  }

 private:
  const Trace* trace_;
  std::vector<const Event*> rows_;
};

py::dict event_columns(const Trace& trace) {
  const Columns columns(trace);
  const auto site = [&](const Event& e) { return trace.frames[trace.stacks[e.stack].user_frame]; };
  const auto track = [&](const Event& e) -> const Track& { return trace.tracks[e.track]; };
  py::dict all;
  all["kind"] = py::make_tuple(columns.numbers([&](const Event& e) { return trace.kind(e); }),
                               kNamesOf<EventKind>);
  all["name"] = columns.texts([&](const Event& e) { return trace.labels[e.label].name; });
  all["start_ns"] = columns.numbers([](const Event& e) { return e.start_ns; });
  all["duration_ns"] = columns.numbers([](const Event& e) { return e.duration_ns; });
  all["pid"] =
      columns.numbers([&](const Event& e) { return trace.processes[track(e).process].pid; });
  all["tid"] = columns.numbers([&](const Event& e) { return track(e).number; });
  all["file"] = columns.texts([&](const Event& e) { return site(e).file; });
  all["line"] =
      columns.numbers([&](const Event& e) { return site(e).line > 0 ? site(e).line : kUnknown; });
  all["shapes"] = columns.texts([&](const Event& e) { return trace.details[e.detail].shapes; });
  all["dtypes"] = columns.texts([&](const Event& e) { return trace.details[e.detail].dtypes; });
  all["device"] = columns.numbers([&](const Event& e) { return track(e).device; });
  all["bytes"] = columns.numbers([&](const Event& e) { return trace.details[e.detail].bytes; });
  return all;
}

/// They are too many for the report's JSON. What is not known has no key.
py::list memory_readings(const analyzers::Report& report) {
  py::list rows;
  const auto add = [&](const auto& memory, std::string_view device, std::string_view framework,
                       const char* outer_name) {
    for (const analyzers::MemoryPoint& point : memory.over_time) {
      py::dict row;
      row["device"] = device;
      if (!framework.empty()) row["framework"] = framework;
      if (memory.rank != kUnknown) row["rank"] = memory.rank;
      row["pid"] = memory.pid;
      row["start_ns"] = point.start_ns;
      row["end_ns"] = point.end_ns;
      row["least_bytes"] = point.least_bytes;
      row["most_bytes"] = point.most_bytes;
      if (point.outer_bytes > 0) row[outer_name] = point.outer_bytes;
      rows.append(row);
    }
  };
  for (const analyzers::DeviceMemory& memory : report.memory.devices)
    add(memory, memory.device, memory.framework, "reserved_bytes");
  for (const analyzers::ProcessMemory& memory : report.memory.processes)
    add(memory, kWholeProcess, "", "with_workers_bytes");
  return rows;
}

}  // namespace

void bind_traces(py::module_& module) {
  using WithoutGil = py::call_guard<py::gil_scoped_release>;
  py::class_<analyzers::Report>(module, "Report")
      .def("memory_readings", memory_readings)
      .def("render", [](const analyzers::Report& report, std::string_view format,
                        std::string_view name, bool details) {
        return render::render(report, from_name<render::Format>(format), name, false, details);
      });
  py::class_<analyzers::Diff>(module, "Diff")
      .def(py::init([](const analyzers::Report& before, const analyzers::Report& after,
                       std::string_view per) {
        if (per.empty()) return compare(before, after);
        return compare(before, after, from_name<analyzers::DiffBasis>(per));
      }))
      .def("render", [](const analyzers::Diff& diff, std::string_view format,
                        std::string_view before_name, std::string_view after_name) {
        return render::render(diff, from_name<render::Format>(format), before_name, after_name);
      });
  py::class_<Trace>(module, "Trace")
      .def("analyze", &analyzers::analyze, WithoutGil())
      .def("event_columns", event_columns);
  module.def(
      "load", [](const std::string& path) { return formats::load_trace(path); }, WithoutGil());
  module.def("metadata", [](const std::string& path, std::string_view key) {
    return py::bytes(is_our_trace(path) ? read_trace_metadata(path, key) : "");
  });
  module.def("add_source_lines", [](const std::string& path, const SourceLookup& lookup) {
    add_source_lines(path, lookup);
  });
}

}  // namespace gapscope::python
