#include "viewer/model/details.h"

#include <fmt/format.h>
#include <fstream>

#include "base/json.h"
#include "base/numbers.h"
#include "base/quantities.h"
#include "base/text.h"
#include "render/document/palette.h"
#include "trace/model/source_line.h"
#include "trace/secrets/secrets.h"
#include "viewer/model/bands.h"
#include "viewer/model/viewport.h"

namespace gapscope::viewer {
namespace {

using nlohmann::json;

constexpr size_t kLongestValueBytes = 2000;
constexpr size_t kMostFrames = 200;
constexpr uintmax_t kLargestSourceBytes = 2'000'000;

void add(std::vector<Fact>& facts, std::string_view name, std::string_view value) {
  if (!value.empty())
    facts.push_back({printable(name), printable(value.substr(0, kLongestValueBytes))});
}

/// Printing JSON recurses, so what nests absurdly counts as malformed.
json parsed(std::string_view text) {
  constexpr int kDeepest = 16;
  return parse_json(text, [](int depth, json::parse_event_t, json&) { return depth <= kDeepest; });
}

std::string text_of(const json& value) {
  return value.is_string() ? value.get<std::string>() : dump_json(value);
}

/// "float32[32,128], float32[128]"
std::string tensors_of(std::string_view shapes_text, std::string_view dtypes_text) {
  const json shapes = parsed(shapes_text);
  const json dtypes = parsed(dtypes_text);
  if (!shapes.is_array()) return std::string(shapes_text);
  std::string text;
  for (size_t i = 0; i < shapes.size(); ++i) {
    const std::string dtype = dtypes.is_array() && i < dtypes.size() ? text_of(dtypes[i]) : "";
    const std::string argument = dtype + (shapes[i].empty() ? "" : dump_json(shapes[i]));
    if (!argument.empty()) text += (text.empty() ? "" : ", ") + argument;
  }
  return text;
}

void add_detail(const Trace& trace, const Event& event, std::vector<Fact>& facts) {
  const Detail& detail = trace.details[event.detail];
  const auto& strings = trace.strings;
  add(facts, "inputs", tensors_of(strings[detail.shapes], strings[detail.dtypes]));
  add(facts, "outputs", tensors_of(strings[detail.output_shapes], strings[detail.output_dtypes]));
  if (detail.bytes >= 0) {
    add(facts, "size", byte_size(detail.bytes));
    const double per_second = 1e9 * ratio(detail.bytes, event.duration_ns);
    if (per_second > 0 && per_second < 1e18)
      add(facts, "bandwidth", byte_size(std::llround(per_second)) + "/s");
  }
  if (detail.direction != CopyDirection::unknown) add(facts, "direction", spoken(detail.direction));
  if (detail.host_memory != HostMemory::unknown)
    add(facts, "host memory", spoken(detail.host_memory));
  if (detail.collective_ranks > 0) add(facts, "ranks", with_commas(detail.collective_ranks));
  if (const json attributes = parsed(strings[detail.attributes]); attributes.is_object()) {
    for (const auto& [key, value] : attributes.items()) add(facts, key, text_of(value));
  }
}

void add_path_share(const Part& part, const Event& event, std::vector<Fact>& facts) {
  const TracedRank* traced = part.rank_of(part.trace.tracks[event.track].process);
  if (traced == nullptr) return;
  const Interval at =
      Interval{event.start_ns, event.end_ns()}.within(traced->over_time.lane.span());
  if (at.empty()) return;
  const auto path = traced->over_time.path.find(event.track);
  const int64_t on_path_ns =
      path != traced->over_time.path.end() ? covered_ns(path->second, at) : 0;
  add(facts, "on the critical path",
      on_path_ns == 0 ? "no" : percent(ratio(on_path_ns, event.duration_ns)) + " of it");
}

std::vector<std::string> stack_of(const Trace& trace, StackId stack) {
  std::vector<std::string> lines;
  for (; is_set(stack) && lines.size() < kMostFrames; stack = trace.stacks[stack].caller) {
    const FrameId frame = trace.stacks[stack].frame;
    lines.push_back(fmt::format("{}  {}", line_name(trace, frame),
                                printable(trace.strings[trace.frames[frame].function])));
  }
  return lines;
}

/// An inner event often has no stack, and then that of the nearest event around it applies.
StackId stack_around(const Part& part, analyzers::EventIndex event) {
  const Event& own = part.timeline[event];
  if (is_set(own.stack)) return own.stack;
  for (const Rows::Layer layer : {Rows::Layer::events, Rows::Layer::calls}) {
    const Rows::Stack rows = part.rows.stack_of(own.track, layer);
    for (size_t row = rows.first + rows.count; row-- > rows.first;) {
      const Positions there = part.rows.within(row, {own.start_ns, own.start_ns + 1});
      if (there.empty()) continue;
      const Event& outer = part.timeline[part.rows.event_at(there.first)];
      if (outer.end_ns() >= own.end_ns() && is_set(outer.stack)) return outer.stack;
    }
  }
  return {};
}

std::vector<std::string> lines_of_file(const std::filesystem::path& path) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error) ||
      std::filesystem::file_size(path, error) > kLargestSourceBytes) {
    return {};
  }
  std::vector<std::string> lines;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  return lines;
}

std::string shown_line(std::string_view line) {
  std::string text;
  for (const char c : masked(line.substr(0, kLongestValueBytes))) {
    if (c != '\r') text += c == '\t' ? std::string(4, ' ') : std::string(1, c);
  }
  return printable(text);
}

}  // namespace

std::string line_name(const Trace& trace, FrameId frame) {
  if (!is_set(frame)) return "";
  const std::string_view file = trace.strings[trace.frames[frame].file];
  const std::string name = printable(file.substr(file.rfind('/') + 1));
  return trace.frames[frame].line > 0 ? fmt::format("{}:{}", name, trace.frames[frame].line) : name;
}

std::vector<SourceLine> source_around(const analyzers::Report& report,
                                      const analyzers::SourceLocation& place) {
  if (!place.known()) return {};
  std::map<int32_t, SourceLine> recorded = {{place.line, {place.line, place.source}}};
  std::map<int32_t, std::string> functions = {{place.line, place.function}};
  for (const auto& [other, cost] : report.steady.lines) {
    if (other.file != place.file || other.line <= 0) continue;
    recorded[other.line] = {other.line, other.source, cost};
    functions[other.line] = other.function;
  }
  const std::vector<std::string> file = lines_of_file(place.file);
  const bool is_unchanged = std::ranges::all_of(recorded, [&](const auto& entry) {
    const auto index = static_cast<size_t>(entry.first) - 1;
    return index < file.size() &&
           (entry.second.text.empty() || entry.second.text == quotable_source_line(file[index]));
  });
  for (int32_t number = 1; is_unchanged && number <= std::ssize(file); ++number) {
    recorded[number].number = number;
    recorded[number].text = file[static_cast<size_t>(number) - 1];
  }
  std::vector<SourceLine> lines;
  lines.reserve(recorded.size());
  for (const auto& [number, line] : recorded) {
    // Without its text, the function is the next best thing to know a line by.
    const bool is_lost = !is_unchanged && line.text.empty() && !functions[number].empty();
    lines.push_back(
        {number, shown_line(is_lost ? "(in " + functions[number] + ")" : line.text), line.cost});
  }
  return lines;
}

Details details_of(const Job& job, EventRef ref) {
  const Part& part = *job.parts[ref.part];
  const Trace& trace = part.trace;
  const Event& event = part.timeline[ref.event];
  const Label& label = part.timeline.label(ref.event);
  Details details{.name = part.name_of(event.label), .links = links_of(part, ref.event)};
  std::vector<Fact>& facts = details.facts;
  add(facts, "duration", duration(event.duration_ns));
  add(facts, "kind",
      spoken(label.kind) + (label.role != Role::none ? ", " + spoken(label.role) : "") + " on " +
          track_name(trace, event.track));
  add(facts, "start", exact_time(event.start_ns - job.extent.start_ns, 1));
  const bool waits = std::ranges::any_of(details.links, [&](const Link& link) {
    return link.kind == Link::Kind::wait && link.call == ref.event;
  });
  // The path of a call that waits runs through the work that it waits for.
  if (!waits) add_path_share(part, event, facts);
  add_detail(trace, event, facts);
  for (const Link& link : details.links) {
    const Event& work = part.timeline[link.work];
    if (link.kind == Link::Kind::launch && link.call == ref.event &&
        trace.kind(work) == EventKind::copy && trace.details[work.detail].bytes >= 0) {
      add(facts, "copies", byte_size(trace.details[work.detail].bytes));
    }
  }
  if (trace.name(event.label) != details.name) add(facts, "full name", trace.name(event.label));

  analyzers::EventIndex on_host = ref.event;
  for (const Link& link : details.links) {
    if (link.kind == Link::Kind::launch && link.work == ref.event) on_host = link.call;
  }
  details.stack = stack_of(trace, stack_around(part, on_host));
  details.place = analyzers::location_of(trace, part.timeline.call_site(on_host).site);
  details.source = source_around(job.report, details.place);
  return details;
}

}  // namespace gapscope::viewer
