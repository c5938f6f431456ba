#include "viewer/overview/overview.h"

#include <fmt/format.h>

#include "analyzers/device/rank.h"
#include "analyzers/report/step_times.h"
#include "analyzers/results/warnings.h"
#include "base/numbers.h"
#include "render/sections/findings.h"
#include "render/sections/sections.h"

namespace gapscope::viewer {
namespace {

std::vector<PhaseShare> phase_shares_of(const render::ReportContext& context) {
  std::vector<PhaseShare> shares;
  for (const render::Section& table : render::kPhasesSection.tables(context)) {
    for (const render::Row& row : table.rows)
      shares.push_back({row.cells.front(), row.cells.back(), row.bar});
  }
  return shares;
}

}  // namespace

RankSteps steps_of(const analyzers::Rank& rank, const analyzers::LedgerLane& lane) {
  const Process& process = rank.timeline.trace().processes[rank.steps.process];
  RankSteps summaries{process.rank, process.pid};
  const analyzers::StepTimes times(rank);
  const bool is_whole_run = rank.steps.source == analyzers::StepSource::whole_run;
  summaries.steps.reserve(rank.steps.known.size());
  for (size_t i = 0; i < rank.steps.known.size(); ++i) {
    const Interval step = rank.steps.known[i];
    const Interval at = is_whole_run ? step : rank.with_device_work(step);
    const int64_t recorded_ns = covered_ns(rank.timeline.windows(rank.steps.process), step);
    StepSummary summary{at, step.start_ns, recorded_ns >= step.duration_ns()};
    for (const Interval own : gaps_between(times.apart, at)) summary.ledger += lane.during(own);
    summary.apart_ns = covered_ns(times.apart, at);
    summary.own_ns = is_whole_run ? at.duration_ns() - summary.apart_ns : times.own_ns[i];
    summaries.steps.push_back(summary);
  }
  return summaries;
}

Overview overview_of(const analyzers::Report& report, std::vector<RankSteps> ranks) {
  const render::ReportContext context(report);
  Overview overview{.steps_phrase = report.steady_ns > 0 ? render::steps_phrase(report) : "",
                    .verdict = render::verdict_phrase(report),
                    .ledger = report.steady.ledger,
                    .step_count = report.step_count(),
                    .warnings = analyzers::warnings_of(report),
                    .ranks = std::move(ranks),
                    .phases = phase_shares_of(context),
                    .run_ns = report.run_ns(),
                    .rank_count = std::ssize(report.ranks),
                    .totals_heading = render::kLedgerSection.tables(context).front().heading,
                    .step_unit = report.steps().unit};
  const render::LocationNamer& name = context.name;
  const render::Section findings = render::what_to_fix_table(report, name);
  for (const render::Row& row : findings.rows) {
    const analyzers::Finding& finding = report.findings.ranked[overview.findings.size()];
    FindingCard& card = overview.findings.emplace_back(
        FindingCard{finding.kind, finding.category, finding.other_places, name(finding.place),
                    row.quote, row.cells.back(), row.notes});
    if (finding.place.known()) card.places.insert(card.places.begin(), finding.place);
  }
  overview.remarks = findings.paragraphs;
  for (const std::string& cleared : render::cleared_table(report, name).paragraphs)
    overview.remarks.push_back("Not a problem: " + cleared);
  return overview;
}

size_t typical_step(std::span<const StepSummary> steps) {
  std::vector<int64_t> durations_ns;
  durations_ns.reserve(steps.size());
  for (const StepSummary& step : steps) durations_ns.push_back(step.own_ns);
  const int64_t median_ns = median(durations_ns);
  const auto oddness = [&](const StepSummary& step) {
    // A step with no compute has lost its kernels. Of equals, the one nearest the run's middle.
    return std::tuple(
        !step.is_detailed, step.apart_ns > 0, step.ledger[analyzers::Category::compute] == 0,
        std::abs(step.own_ns - median_ns), std::abs(&step - &steps[steps.size() / 2]));
  };
  return static_cast<size_t>(std::ranges::min_element(steps, {}, oddness) - steps.begin());
}

}  // namespace gapscope::viewer
