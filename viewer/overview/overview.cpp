#include "viewer/overview/overview.h"

#include "analyzers/device/rank.h"
#include "analyzers/results/warnings.h"
#include "base/numbers.h"
#include "render/sections/findings.h"

namespace gapscope::viewer {

RankSteps steps_of(const analyzers::Rank& rank, const analyzers::LedgerLane& lane) {
  const Process& process = rank.timeline.trace().processes[rank.steps.process];
  RankSteps summaries{process.rank, process.pid};
  summaries.steps.reserve(rank.steps.known.size());
  for (const Interval step : rank.steps.known) {
    const Interval at =
        rank.steps.source == analyzers::StepSource::whole_run ? step : rank.with_device_work(step);
    const int64_t recorded_ns = covered_ns(rank.timeline.windows(rank.steps.process), step);
    summaries.steps.push_back(
        {at, step.start_ns, recorded_ns >= step.duration_ns(), lane.during(at)});
  }
  return summaries;
}

Overview overview_of(const analyzers::Report& report, std::vector<RankSteps> ranks) {
  Overview overview{.steps_phrase = report.steady_ns > 0 ? render::steps_phrase(report) : "",
                    .verdict = render::verdict_phrase(report),
                    .ledger = report.steady.ledger,
                    .step_count = report.step_count(),
                    .warnings = analyzers::warnings_of(report),
                    .ranks = std::move(ranks)};
  const render::LocationNamer name(report);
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
  for (const StepSummary& step : steps) durations_ns.push_back(step.at.duration_ns());
  const int64_t median_ns = median(durations_ns);
  const auto oddness = [&](const StepSummary& step) {
    // A step with no compute has lost its kernels. Of equals, the one nearest the run's middle.
    return std::tuple(!step.is_detailed, step.ledger[analyzers::Category::compute] == 0,
                      std::abs(step.at.duration_ns() - median_ns),
                      std::abs(&step - &steps[steps.size() / 2]));
  };
  return static_cast<size_t>(std::ranges::min_element(steps, {}, oddness) - steps.begin());
}

}  // namespace gapscope::viewer
