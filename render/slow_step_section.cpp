#include "render/slow_step_section.h"

#include <fmt/format.h>

#include "base/numbers.h"
#include "base/quantities.h"
#include "render/palette.h"

namespace gapscope::render {

Section slow_steps_section(const analyzers::Report& report, const LocationNamer& name) {
  using Style = Column::Style;
  const analyzers::SlowSteps& slow = report.slow_steps;
  Section section{fmt::format("{}, {} of the time", counted(slow.count, "rare slow step"),
                              percent(ratio(slow.duration_ns, report.steady_ns))),
                  {{"after", Style::number},
                   {"took", Style::number},
                   {"most of the excess"},
                   {"line", Style::code}}};
  analyzers::SourceLocation previous;
  for (const analyzers::SlowStep& step : slow.longest) {
    section.rows.push_back(
        {.cells = {duration(step.since_start_ns), duration(step.duration_ns),
                   fmt::format("{} of {}", duration(step.excess_ns), spoken(step.category)),
                   name(step.place)},
         .quote = step.place == previous ? "" : step.place.source});
    previous = step.place;
  }
  return section;
}

}  // namespace gapscope::render
