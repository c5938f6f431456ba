// The rare steps that took far longer than the others.

#include <fmt/format.h>

#include "base/numbers.h"
#include "base/quantities.h"
#include "render/json/described.h"
#include "render/sections/sections.h"

namespace gapscope::render {
namespace {

using Style = Column::Style;

std::vector<Section> slow_steps_tables(const ReportContext& context) {
  const analyzers::SlowSteps& slow = context.report.slow_steps;
  const analyzers::StepStats& steps = context.report.steps();
  Section section{
      fmt::format("{}, {} of the time", counted(slow.count, "rare slow step"),
                  context.share(scaled(slow.duration_ns, ratio(steps.count, steps.all_steady())))),
      {{"after", Style::number},
       {"took", Style::number},
       {"most of the excess"},
       {"line", Style::code}}};
  analyzers::SourceLocation previous;
  for (const analyzers::SlowStep& step : slow.longest) {
    section.rows.push_back(
        {.cells = {duration(step.since_start_ns), duration(step.duration_ns),
                   fmt::format("{} of {}", duration(step.excess_ns), spoken(step.category)),
                   context.name(step.place)},
         .quote = step.place == previous ? "" : step.place.source});
    previous = step.place;
  }
  return {section};
}

Json slow_steps_json(const ReportContext& context) {
  return {{"slow_steps", json_of(context.report.slow_steps)}};
}

}  // namespace

const ReportSection kSlowStepsSection{slow_steps_tables, slow_steps_json};

}  // namespace gapscope::render
