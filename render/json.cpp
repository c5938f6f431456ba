#include "render/json.h"

#include "analyzers/results/ranks.h"
#include "analyzers/results/warnings.h"
#include "render/compile_sections.h"
#include "render/finding_sections.h"
#include "render/job_sections.h"
#include "render/json_values.h"
#include "render/phrases.h"

namespace gapscope::render {
namespace {

using render::json_of;

Json json_of(const analyzers::EventSum& events) {
  return {{"count", events.count}, {"duration_ns", events.duration_ns}};
}

Json cost_of(const analyzers::Ledger& ledger) {
  return {{"total_ns", ledger.total_ns()}, {"ledger", json_of(ledger)}};
}

Json lines_of(const analyzers::Breakdown& breakdown) {
  Json lines = Json::array();
  for (const auto* entry : costliest_first(breakdown.lines, &analyzers::Ledger::total_ns)) {
    lines.push_back(joined(json_of(entry->first), cost_of(entry->second)));
  }
  return lines;
}

Json operators_of(const analyzers::Report& report) {
  Json operators = Json::array();
  for (const auto* entry : costliest_first(report.steady.operators, &analyzers::Ledger::total_ns)) {
    const auto calls = report.calls_per_step.find(entry->first);
    const Json per_step = calls == report.calls_per_step.end()
                              ? Json()
                              : Json(calls->second / static_cast<double>(report.ranks.size()));
    operators.push_back(joined({{"name", known(entry->first)}, {"calls_per_step", per_step}},
                               cost_of(entry->second)));
  }
  return operators;
}

Json activities_of(const analyzers::TimeBy<Activity>& activities) {
  Json json = Json::object();
  for (const Activity activity : activities.ranked()) {
    json[std::string(name_of(analyzers::category_of(activity)))][std::string(name_of(activity))] =
        activities[activity];
  }
  return json;
}

Json json_of_saving(const analyzers::Report& report, const std::optional<Estimate>& saved_ns) {
  if (!saved_ns) return {};
  const Estimate saving = saving_of(report, *saved_ns);
  const auto to_four_places = [](double share) { return std::round(1e4 * share) / 1e4; };
  return {{"saving", to_four_places(saving.expected)},
          {"saving_low", to_four_places(saving.low)},
          {"saving_high", to_four_places(saving.high)}};
}

Json findings_of(const analyzers::Report& report) {
  Json findings = Json::array();
  for (const analyzers::Finding& finding : report.findings.ranked) {
    Json json = {{"kind", name_of(finding.kind)}, {"category", name_of(finding.category)}};
    json.update(json_of(finding.place));
    json.update(
        {{"summary", finding.summary}, {"advice", finding.advice}, {"evidence", finding.evidence}});
    json.update(json_of_saving(report, finding.saved_ns));
    Json& others = json["other_lines"] = Json::array();
    for (const analyzers::SourceLocation& place : finding.other_places)
      others.push_back(json_of(place));
    if (!finding.ranks.empty()) json["ranks"] = finding.ranks;
    findings.push_back(std::move(json));
  }
  return findings;
}

Json predictions_of(const analyzers::Report& report) {
  return {{"all_fixes", json_of_saving(report, report.findings.all_fixes_ns)},
          {"fully_compiled", json_of_saving(report, report.findings.fully_compiled_ns)},
          {"cuda_graph", json_of_saving(report, report.findings.cuda_graph_ns)}};
}

Json cleared_of(const analyzers::Report& report) {
  const LocationNamer name(report);
  Json cleared = Json::array();
  for (const analyzers::ClearedSuspect& suspect : report.findings.cleared) {
    cleared.push_back(joined(
        json_of(suspect.place),
        {{"summary", cleared_phrase(suspect, name)}, {"counted_at", json_of(suspect.counted_at)}}));
  }
  return cleared;
}

Json waits_of(const analyzers::Report& report) {
  const LocationNamer name(report);
  Json waits = Json::array();
  for (const analyzers::Wait& wait : report.waits) {
    waits.push_back(joined(joined({{"name", wait.name}}, json_of(wait.place)),
                           {{"host_ns", wait.host_ns},
                            {"own_ns", wait.own_ns},
                            {"waited_for", waited_for_phrase(wait, name)},
                            {"operator", known(wait.outer_operator)},
                            {"own_bytes", known(wait.own_bytes)},
                            {"direction", wait.has_copy ? Json(name_of(wait.direction)) : Json()},
                            {"queue_full", wait.queue_was_full},
                            {"waited", json_of(wait.waited)},
                            {"launched_at", json_of(wait.launched_at)},
                            {"similar", json_of(wait.group)}}));
  }
  return waits;
}

Json json_of(const analyzers::Totals& totals) {
  Json json = {{"kernels", json_of(totals.kernels)},
               {"memcpy", Json::object()},
               {"memsets", json_of(totals.memsets)},
               {"devices", Json::object()}};
  for (const auto& [direction, events] : totals.copies) {
    json["memcpy"][std::string(name_of(direction))] =
        joined(json_of(events), {{"bytes", known(events.bytes)}});
  }
  for (const auto& [number, device] : totals.devices) {
    json["devices"][std::to_string(number)] = {{"busy_ns", device.busy_ns},
                                               {"span_ns", device.span_ns},
                                               {"streams", device.streams},
                                               {"name", known(device.name)}};
  }
  return json;
}

Json json_of(const analyzers::DeviceUse& use) {
  if (use.steady_ns == 0) return {};
  Json json = {{"idle_ns", use.idle_ns},
               {"starved", joined(cost_of(use.starved.ledger), {{"lines", lines_of(use.starved)}})},
               {"kernels", Json::array()},
               {"copies", Json::array()}};
  for (const auto* entry : costliest_first(use.kernels, &analyzers::EventSum::duration_ns)) {
    const auto& [name, role] = entry->first;
    json["kernels"].push_back(
        joined({{"name", name}, {"class", role == Role::none ? Json() : Json(name_of(role))}},
               json_of(entry->second)));
  }
  for (const auto* entry : costliest_first(use.copies, &analyzers::EventSum::duration_ns)) {
    json["copies"].push_back(joined({{"direction", name_of(entry->first.direction)},
                                     {"host_memory", name_of(entry->first.host_memory)},
                                     {"bytes", known(entry->second.bytes)}},
                                    json_of(entry->second)));
  }
  return json;
}

Json compiles_of(const analyzers::Compiles& compiles) {
  Json list = Json::array();
  for (const auto* entry : costliest_compiles_first(compiles)) {
    const auto& [key, function] = *entry;
    Json reasons = Json::array();
    for (const analyzers::RecompileReason& reason : function.reasons)
      reasons.push_back({{"reason", reason.text}, {"count", reason.count}});
    list.push_back(joined(joined({{"name", key.first}}, json_of(key.second)),
                          {{"count", function.count},
                           {"duration_ns", function.duration_ns},
                           {"steady_count", function.steady_count},
                           {"steady_ns", function.steady_ns},
                           {"phases", function.phases_ns},
                           {"recompiles", reasons}}));
  }
  return list;
}

Json graph_breaks_of(const analyzers::Compiles& compiles) {
  Json list = Json::array();
  for (const auto* entry : costliest_first(compiles.graph_breaks, std::identity())) {
    const auto& [place, reason] = entry->first;
    list.push_back(joined(json_of(place), {{"reason", known(reason)}, {"count", entry->second}}));
  }
  return list;
}

Json json_of(const analyzers::Communication& communication, const analyzers::Ledger& ledger) {
  return {{"collectives", communication.collectives},
          {"matched", communication.matched},
          {"waiting_ns", known(communication.waiting_ns)},
          {"exposed_ns", ledger[analyzers::Category::communication] -
                             std::max<int64_t>(0, communication.waiting_ns)},
          {"hidden_ns", communication.hidden_ns}};
}

Json ranks_of(const analyzers::Report& report) {
  Json ranks = Json::array();
  for (const analyzers::RankSummary& rank : report.ranks) {
    const analyzers::Communication& own = rank.communication;
    ranks.push_back(
        {{"rank", report.number_of(rank)},
         {"steps", json_of(rank.steps)},
         {"ledger", json_of(rank.ledger)},
         {"late_ns", known(own.late_ns)},
         {"held_up_ns", known(own.held_up_ns)},
         {"communication", json_of(own, rank.ledger)},
         {"clock_offset_ns", own.clock_margin_ns != kUnknown ? Json(own.clock_offset_ns) : Json()},
         {"clock_margin_ns", known(own.clock_margin_ns)},
         {"host", known(rank.host)},
         {"pid", rank.pid},
         {"command", known(rank.command)}});
  }
  return ranks;
}

Json json_of(const analyzers::JobSummary& job) {
  Json missing = Json::array();
  for (const auto& [first, last] : job.missing_ranks)
    missing.push_back({{"first", first}, {"last", last}});
  Json groups = Json::array();
  for (const analyzers::GroupSummary& group : job.groups) {
    groups.push_back({{"name", known(group.name)},
                      {"ranks", group.ranks},
                      {"collectives", group.collectives},
                      {"waiting_ns", group.waiting_ns}});
  }
  return {{"world_size", known(job.world_size)}, {"missing_ranks", missing}, {"groups", groups}};
}

Json json_of(const analyzers::SlowSteps& slow) {
  Json longest = Json::array();
  for (const analyzers::SlowStep& step : slow.longest) {
    longest.push_back(joined({{"pid", step.pid},
                              {"since_start_ns", step.since_start_ns},
                              {"duration_ns", step.duration_ns},
                              {"usual_ns", step.usual_ns},
                              {"category", name_of(step.category)},
                              {"excess_ns", step.excess_ns}},
                             render::json_of(step.place)));
  }
  return {{"count", slow.count}, {"duration_ns", slow.duration_ns}, {"longest", longest}};
}

}  // namespace

std::string to_json(const analyzers::Report& report) {
  const analyzers::CaptureSummary& capture = report.capture;
  const Json json = {
      {"schema", 1},
      {"verdict", verdict_phrase(report)},
      {"steps", json_of(report.steps())},
      {"startup_ns", report.startup_ns},
      {"steady_ns", report.steady_ns},
      {"trailing_ns", report.trailing_ns},
      {"ledger", json_of(report.steady.ledger)},
      {"activities", activities_of(report.steady.activities)},
      {"findings", findings_of(report)},
      {"nothing_to_gain", known(nothing_to_gain_phrase(report))},
      {"what_if", predictions_of(report)},
      {"cleared", cleared_of(report)},
      {"slow_steps", json_of(report.slow_steps)},
      {"waits", waits_of(report)},
      {"lines", lines_of(report.steady)},
      {"operators", operators_of(report)},
      {"compiles", compiles_of(report.compiles)},
      {"graph_breaks", graph_breaks_of(report.compiles)},
      {"device", json_of(report.device)},
      {"totals", json_of(report.totals)},
      {"ranks", ranks_of(report)},
      {"communication", json_of(analyzers::communication_of(report), report.steady.ledger)},
      {"job", json_of(report.job)},
      {"capture",
       {{"complete", capture.complete},
        {"dropped", capture.dropped},
        {"coverage", report.coverage()},
        {"warnings", analyzers::warnings_of(report)},
        {"source", capture.source},
        {"samples", capture.samples},
        {"paused_ns", capture.paused_ns},
        {"thinned_ns", capture.thinned_ns}}}};
  return printed(json);
}

}  // namespace gapscope::render
