#include "render/report/report.h"

#include <fmt/format.h>
#include <algorithm>
#include <array>
#include <iterator>
#include <utility>

#include "render/sections/memory.h"
#include "render/sections/sections.h"
#include "render/sections/stall.h"
#include "trace/model/no_python_frames.h"

namespace gapscope::render {
namespace {

/// These keep the order in which they were released. Any other key follows, in its section's turn.
constexpr std::array kFirstKeys = {
    "schema",     "verdict",    "steps",    "startup_ns",      "steady_ns", "trailing_ns",
    "ledger",     "activities", "findings", "nothing_to_gain", "what_if",   "cleared",
    "slow_steps", "waits",      "lines",    "operators",       "compiles",  "graph_breaks",
    "device",     "totals",     "ranks",    "communication",   "job",       "capture"};

void put_missing_frames_first(Document& document) {
  std::vector<std::string> first;
  for (Section& section : document.sections) {
    std::erase_if(section.warnings, [&](const std::string& warning) {
      if (!warning.starts_with(kNoPythonFrames)) return false;
      first.push_back(warning);
      return true;
    });
  }
  if (!first.empty()) document.sections.insert(document.sections.begin(), {.warnings = first});
}

}  // namespace

Document lay_out(const analyzers::Report& report, std::string_view trace_name) {
  Document document{fmt::format("gapscope report on {}", trace_name), speed_phrase(report)};
  const ReportContext context(report);
  std::string trouble = out_of_memory_phrase(context);
  if (trouble.empty()) trouble = stall_phrase(context);
  if (is_all_stall(report.stalled)) {
    document.headline = trouble;
    document.sections = kStallSection.tables(context);
    document.sections.push_back({.warnings = report.capture.warnings});
    return document;
  }
  for (const ReportSection* section : kReportSections) {
    if (section == &kPhasesSection && !trouble.empty()) {
      document.sections.push_back({.heading = "The time until then",
                                   .paragraphs = {std::exchange(document.headline, trouble)}});
    }
    std::ranges::move(section->tables(context), std::back_inserter(document.sections));
  }
  put_missing_frames_first(document);
  return document;
}

std::string to_json(const analyzers::Report& report) {
  Json json;
  for (const char* key : kFirstKeys) json[key] = nullptr;
  json["schema"] = 1;
  const ReportContext context(report);
  const std::string stall = stall_phrase(context);
  json["verdict"] = stall.empty() ? verdict_phrase(report) : stall;
  for (const ReportSection* section : kReportSections) json.update(section->json(context));
  return printed(json);
}

}  // namespace gapscope::render
