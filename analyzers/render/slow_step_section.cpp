#include "analyzers/render/slow_step_section.h"

#include "analyzers/numbers.h"
#include "analyzers/render/palette.h"
#include "analyzers/render/quantities.h"
#include "analyzers/render/sentence.h"

namespace gapscope {

Section slow_steps_section(const Report& report, const PlaceNamer& name) {
  using Style = Column::Style;
  const SlowSteps& slow = report.slow_steps;
  Section section{sentence("{}, {} of the time", counted(slow.count, "rare slow step"),
                           percent(ratio(slow.duration_ns, report.steady_ns))),
                  {{"after", Style::number},
                   {"took", Style::number},
                   {"most of the excess"},
                   {"line", Style::code}}};
  Place previous;
  for (const SlowStep& step : slow.longest) {
    section.rows.push_back(
        {.cells = {duration(step.since_start_ns), duration(step.duration_ns),
                   sentence("{} of {}", duration(step.excess_ns), spoken(step.category)),
                   name(step.place)},
         .quote = step.place == previous ? "" : step.place.source});
    previous = step.place;
  }
  return section;
}

}  // namespace gapscope
