// Steps that get slower as the run goes on.
#include <fmt/format.h>

#include "render/json/described.h"
#include "render/sections/sections.h"

namespace gapscope::render {
namespace {

std::vector<Section> trend_tables(const ReportContext& context) {
  const analyzers::StepTrend& trend = context.report.trend;
  if (trend.first_ns == 0) return {};
  Section section{
      fmt::format("Steps get {:.1f}x slower: from {} in the first tenth to {} in the last",
                  trend.factor(), duration(trend.first_ns), duration(trend.last_ns)),
      {{"", Column::Style::code}, {}}};
  section.rows.push_back({.cells = {trend.place.known() ? context.name(trend.place) : "(no line)",
                                    fmt::format("grows by {}, mostly {}", duration(trend.growth_ns),
                                                spoken(trend.category))},
                          .quote = trend.place.source});
  return {section};
}

Json trend_json(const ReportContext& context) {
  const analyzers::StepTrend& trend = context.report.trend;
  return {{"trend",
           trend.first_ns > 0 ? joined({{"factor", trend.factor()}}, json_of(trend)) : Json()}};
}

}  // namespace

const ReportSection kTrendSection{trend_tables, trend_json};

}  // namespace gapscope::render
