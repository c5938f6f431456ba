// The steady state by category, and by the activities within each.

#include <fmt/format.h>

#include "base/numbers.h"
#include "render/sections/sections.h"

namespace gapscope::render {
namespace {

using Style = Column::Style;

std::string layer_name(Activity activity) {
  switch (activity) {
    case Activity::framework_python: return "Python in the framework";
    case Activity::framework_unsplit: return "not split further";
    case Activity::launch: return "launches";
    case Activity::user_python: return "Python";
    case Activity::user_native: return "native code";
    case Activity::lock: return "locks and other threads";
    case Activity::io: return "I/O";
    case Activity::blocked: return "sleep, locks or I/O";
    case Activity::device_gap: return "device idle with work queued";
    case Activity::unknown: return "on the host";
    default: return spoken(activity);
  }
}

std::vector<Activity> activities_of(const analyzers::Breakdown& steady,
                                    analyzers::Category category) {
  std::vector<Activity> found = steady.activities.ranked();
  std::erase_if(found,
                [&](Activity activity) { return analyzers::category_of(activity) != category; });
  return found;
}

/// The activity that is nearly all of a category, if its name says more than the category's.
std::string main_activity_of(const analyzers::Breakdown& steady, analyzers::Category category) {
  if (category == analyzers::Category::fusion_gap) return "what fusing kernels would save";
  const Activity main = activities_of(steady, category).front();
  const bool dominates = ratio(steady.activities[main], steady.ledger[category]) > 0.9;
  const bool says_more =
      category == analyzers::Category::user_code || category == analyzers::Category::wait ||
      category == analyzers::Category::transfer || category == analyzers::Category::unattributed;
  return dominates && says_more ? layer_name(main) : "";
}

std::vector<Section> ledger_tables(const ReportContext& context) {
  Section section{"",
                  {{}, {"", Style::bar}, {"share", Style::number}, {"a step", Style::number}, {}}};
  const analyzers::Report& report = context.report;
  // A step's mean would differ from the headline's median by what lies between the steps.
  const bool serves = report.requests.most_at_once > 0;
  const bool in_all = shows_phases(report) || report.requests.most_at_once > 1 ||
                      std::ranges::any_of(report.ranks, [](const analyzers::RankSummary& rank) {
                        return rank.steps.apart_ns > 0;
                      });
  // With a GPU's window, the ledger is for only as many steps as that has.
  const double extent = ratio(report.steps().all_steady(), report.steps().count);
  if (in_all) {
    section.heading =
        fmt::format("Why, in the {} {}", context.per_rank(scaled(report.steady_ns, extent)),
                    serves ? "with a request running" : "from the first steady step to the last");
    section.columns[2].heading = section.columns[3].heading = "";
  }
  section.bar_whole_ns = context.report.steady_ns;
  for (const analyzers::Category category : context.report.steady.ledger.ranked()) {
    const int64_t ns = context.report.steady.ledger[category];
    if (ratio(ns, context.report.steady_ns) < 0.001) break;
    Row& row = section.rows.emplace_back(
        Row{{spoken(category), "", context.share(ns),
             in_all ? context.per_rank(scaled(ns, extent)) : context.per_step(ns),
             main_activity_of(context.report.steady, category)}});
    row.bar[category] = ns;
  }
  return {section};
}

Json ledger_json(const ReportContext& context) {
  return {{"ledger", json_of(context.report.steady.ledger)}};
}

std::vector<Section> activity_tables(const ReportContext& context) {
  constexpr auto kOverhead = analyzers::Category::framework_overhead;
  const analyzers::Breakdown& steady = context.report.steady;
  if (ratio(steady.ledger[kOverhead], context.report.steady_ns) < 0.05) return {};
  std::vector<std::string> layers;
  for (const Activity layer : activities_of(steady, kOverhead))
    layers.push_back(
        fmt::format("{} {}", layer_name(layer), context.share(steady.activities[layer])));
  return {{.heading = "Framework overhead by layer",
           .paragraphs = {fmt::format("{}", fmt::join(layers, ", "))},
           .is_detail = true}};
}

Json activity_json(const ReportContext& context) {
  const analyzers::TimeBy<Activity>& activities = context.report.steady.activities;
  Json json = Json::object();
  for (const Activity activity : activities.ranked()) {
    json[std::string(name_of(analyzers::category_of(activity)))][std::string(name_of(activity))] =
        activities[activity];
  }
  return {{"activities", json}};
}

}  // namespace

const ReportSection kLedgerSection{ledger_tables, ledger_json};
const ReportSection kActivitiesSection{activity_tables, activity_json};

}  // namespace gapscope::render
