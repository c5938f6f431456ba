// How far the report can be trusted.

#include <fmt/format.h>
#include <cmath>

#include "analyzers/results/warnings.h"
#include "base/numbers.h"
#include "base/quantities.h"
#include "render/json/described.h"
#include "render/sections/sections.h"

namespace gapscope::render {
namespace {

std::vector<Section> capture_tables(const ReportContext& context) {
  const analyzers::Report& report = context.report;
  const analyzers::CaptureSummary& capture = report.capture;
  std::vector<std::string> sentences;
  if (capture.samples > 0) {
    // The 95% margin of a share near one half, over the part that samples divided.
    const double margin = 100 * ratio(capture.sampled_ns, report.steady_ns) /
                          std::sqrt(static_cast<double>(capture.samples));
    sentences.push_back(fmt::format("Shares are estimated from {}, to within {}.",
                                    counted(capture.samples, "sample"),
                                    counted(std::lround(std::ceil(margin)), "point")));
  }
  if (report.coverage() < 0.99) {
    sentences.push_back(
        fmt::format("Operators were recorded for {} of the time (--full records all).",
                    percent(report.coverage())));
  }
  if (capture.source == "gapscope" && report.steady_ns > 0) {
    sentences.push_back(
        fmt::format("Profiler cost {}; {} dropped.",
                    context.share(report.steady.ledger[analyzers::Category::profiler]),
                    capture.dropped > 0 ? counted(capture.dropped, "record") : "nothing"));
  }
  Section section;
  if (!sentences.empty()) section.paragraphs = {fmt::format("{}", fmt::join(sentences, " "))};
  for (const std::string& warning : analyzers::warnings_of(report))
    section.warnings.push_back(warning + ".");
  return {section};
}

Json capture_json(const ReportContext& context) {
  Json capture = json_of(context.report.capture);
  insert_after(capture, "dropped", {{"coverage", context.report.coverage()}});
  capture["warnings"] = analyzers::warnings_of(context.report);
  return {{"capture", capture}};
}

}  // namespace

const ReportSection kCaptureSection{capture_tables, capture_json};

}  // namespace gapscope::render
