// How long the steps took, and what came before and after them.

#include "render/json/described.h"
#include "render/sections/sections.h"

namespace gapscope::render {
namespace {

std::vector<Section> steps_tables(const ReportContext& context) {
  return {{.heading = "Step time", .chart_ns = context.report.steps().trend_ns}};
}

Json steps_json(const ReportContext& context) {
  const analyzers::Report& report = context.report;
  return {{"steps", json_of(report.steps())},
          {"startup_ns", report.startup_ns},
          {"steady_ns", report.steady_ns},
          {"trailing_ns", report.trailing_ns}};
}

}  // namespace

const ReportSection kStepsSection{steps_tables, steps_json};

}  // namespace gapscope::render
