// How the whole run divides into phases.
#include <fmt/format.h>

#include <algorithm>

#include "render/json/described.h"
#include "render/sections/costs.h"
#include "render/sections/sections.h"

namespace gapscope::render {
namespace {

using Style = Column::Style;

constexpr size_t kMostPhaseRows = 9;

std::string count_of_phase(const analyzers::Report& report, std::string_view name,
                           const analyzers::PhaseTime& phase) {
  // The others are put together from many pieces, or the headline counts them.
  const bool is_counted =
      std::ranges::count(
          std::array{analyzers::kSetupPhase, analyzers::kCompilePhase, analyzers::kDataPhase,
                     analyzers::kForwardPhase, analyzers::kBackwardPhase,
                     analyzers::kOptimizerPhase, analyzers::kStepPhase, analyzers::kDecodePhase,
                     analyzers::kRequestPhase, analyzers::kIdlePhase, analyzers::kOtherPhase},
          name) == 0;
  const int64_t count = phase.count / std::ssize(report.ranks);
  return is_counted && count > 1
             ? fmt::format("{} x {}", with_commas(count), duration(phase.total_ns() / phase.count))
             : "";
}

std::vector<Section> phases_tables(const ReportContext& context) {
  const analyzers::Report& report = context.report;
  if (!shows_phases(report)) return {};
  Section section{
      "The whole run",
      {{}, {"", Style::bar}, {"", Style::number}, {"", Style::number}, {"", Style::number}}};
  section.bar_whole_ns = report.run_ns();
  for (const auto* entry : costliest_first(report.phases, &analyzers::PhaseTime::total_ns)) {
    const auto& [name, phase] = *entry;
    if (section.rows.size() == kMostPhaseRows ||
        ratio(phase.total_ns(), section.bar_whole_ns) < kLeastShare / 2)
      break;
    section.rows.push_back(
        {{name, "", context.run_share(phase.total_ns()), context.per_rank(phase.total_ns()),
          count_of_phase(report, name, phase)},
         phase.ledger});
  }
  return {section};
}

Json phases_json(const ReportContext& context) {
  Json phases = Json::array();
  for (const auto* entry : costliest_first(context.report.phases, &analyzers::PhaseTime::total_ns))
    phases.push_back(joined({{"name", entry->first}, {"count", entry->second.count}},
                            cost_json(entry->second.ledger)));
  return {{"run_ns", context.report.run_ns()}, {"phases", phases}};
}

}  // namespace

const ReportSection kPhasesSection{phases_tables, phases_json};

}  // namespace gapscope::render
