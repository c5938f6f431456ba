#include "viewer/overview/stored_overview.h"

#include "analyzers/ledger/ledger_over_time.h"
#include "analyzers/segments/segments.h"
#include "base/error.h"
#include "base/json.h"
#include "trace/store/summaries.h"

namespace gapscope::viewer {
namespace {

using nlohmann::json;

constexpr size_t kFirstLedgerColumn = 6;
/// The first of the columns that older traces lack.
constexpr size_t kOwnTimeColumn = kFirstLedgerColumn + kValueCount<analyzers::Category>;

std::vector<std::string> step_columns() {
  std::vector<std::string> columns = {"rank",   "pid",           "start_ns",
                                      "end_ns", "host_start_ns", "detailed"};
  for (const analyzers::Category category : all_values<analyzers::Category>())
    columns.push_back(std::string(name_of(category)) + "_ns");
  columns.insert(columns.end(), {"own_ns", "apart_ns"});
  return columns;
}

json stored_ledger(const analyzers::Ledger& ledger) {
  json stored;
  for (const analyzers::Category category : all_values<analyzers::Category>())
    stored[std::string(name_of(category))] = ledger[category];
  return stored;
}

std::string answer_of(const Overview& overview) {
  json answer = {{"version", GAPSCOPE_VERSION}, {"steps", overview.steps_phrase},
                 {"verdict", overview.verdict}, {"step_count", overview.step_count},
                 {"remarks", overview.remarks}, {"warnings", overview.warnings},
                 {"findings", json::array()}};
  answer["ledger"] = stored_ledger(overview.ledger);
  answer["run_ns"] = overview.run_ns;
  answer["rank_count"] = overview.rank_count;
  answer["totals_heading"] = overview.totals_heading;
  answer["step_unit"] = overview.step_unit;
  answer["phases"] = json::array();
  for (const PhaseShare& phase : overview.phases) {
    answer["phases"].push_back({{"name", phase.name},
                                {"repeats", phase.repeats},
                                {"ledger", stored_ledger(phase.ledger)}});
  }
  for (const FindingCard& card : overview.findings) {
    json places = json::array();
    for (const analyzers::SourceLocation& place : card.places)
      places.push_back({{"file", place.file}, {"line", place.line}});
    answer["findings"].push_back({{"kind", name_of(card.kind)},
                                  {"category", name_of(card.category)},
                                  {"places", places},
                                  {"place", card.place_name},
                                  {"source", card.source},
                                  {"saving", card.saving},
                                  {"paragraphs", card.paragraphs}});
  }
  return dump_json(answer);
}

/// Small enough that the categories of a ledger can be added up.
int64_t checked_amount(int64_t ns) {
  if (ns < 0 || ns > kTimeLimitNs / 16) throw InputError("a stored duration is out of range");
  return ns;
}

int64_t checked_time(int64_t ns) {
  if (ns <= -kTimeLimitNs || ns >= kTimeLimitNs) throw InputError("a stored time is out of range");
  return ns;
}

analyzers::Ledger ledger_from(const json& stored) {
  analyzers::Ledger ledger;
  for (const analyzers::Category category : all_values<analyzers::Category>())
    ledger[category] = checked_amount(stored.at(std::string(name_of(category))));
  return ledger;
}

Overview overview_from(const json& answer) {
  Overview overview{.steps_phrase = answer.at("steps"),
                    .verdict = answer.at("verdict"),
                    .ledger = ledger_from(answer.at("ledger")),
                    .step_count = answer.at("step_count"),
                    .remarks = answer.at("remarks"),
                    .warnings = answer.at("warnings"),
                    // Older traces lack these keys.
                    .run_ns = answer.value("run_ns", int64_t{0}),
                    .rank_count = std::max<int64_t>(1, answer.value("rank_count", int64_t{1})),
                    .totals_heading = answer.value("totals_heading", ""),
                    .step_unit = answer.value("step_unit", "")};
  for (const json& phase : answer.value("phases", json::array()))
    overview.phases.push_back(
        {phase.at("name"), phase.at("repeats"), ledger_from(phase.at("ledger"))});
  for (const json& card : answer.at("findings")) {
    std::vector<analyzers::SourceLocation> places;
    for (const json& place : card.at("places"))
      places.push_back({place.at("file"), place.at("line")});
    overview.findings.push_back(
        {from_name<analyzers::FindingKind>(card.at("kind").get<std::string>()),
         from_name<analyzers::Category>(card.at("category").get<std::string>()), std::move(places),
         card.at("place"), card.at("source"), card.at("saving"), card.at("paragraphs")});
  }
  return overview;
}

void add_step(std::span<const int64_t> row, std::vector<RankSteps>& ranks) {
  if (ranks.empty() || ranks.back().rank != row[0] || ranks.back().pid != row[1])
    ranks.push_back({row[0], row[1]});
  StepSummary& step = ranks.back().steps.emplace_back(
      StepSummary{{checked_time(row[2]), checked_time(row[3])}, checked_time(row[4]), row[5] != 0});
  for (const analyzers::Category category : all_values<analyzers::Category>())
    step.ledger[category] = checked_amount(row[kFirstLedgerColumn + index_of(category)]);
  const bool has_own_time = row.size() > kOwnTimeColumn;
  step.own_ns = checked_amount(has_own_time ? row[kOwnTimeColumn] : step.at.duration_ns());
  step.apart_ns = has_own_time ? checked_amount(row[kOwnTimeColumn + 1]) : 0;
}

/// Leaves in `columns` those that were read.
std::optional<SummaryRows> read_old_or_new(const std::filesystem::path& path,
                                           std::vector<std::string>& columns) {
  try {
    return read_summaries(path, columns);
  } catch (const InputError&) {
    columns.resize(kOwnTimeColumn);
    return read_summaries(path, columns);
  }
}

}  // namespace

void store_overview(const Trace& trace, const analyzers::Report& report,
                    const std::filesystem::path& path) {
  SummaryRows rows{answer_of(overview_of(report, {}))};
  const analyzers::Timeline timeline(trace);
  // Rows for the steps would reach across pauses, or take a full trace beyond its size.
  std::vector<analyzers::Steps> ranks = analyzers::has_segments(trace)
                                            ? std::vector<analyzers::Steps>()
                                            : analyzers::find_ranks(timeline);
  if (ranks.size() != report.ranks.size()) ranks.clear();  // trials, which the viewer joins
  for (analyzers::Steps& found : ranks) {
    const analyzers::Rank rank(timeline, std::move(found));
    const RankSteps summaries = steps_of(rank, analyzers::ledger_over_time(rank).lane);
    for (const StepSummary& step : summaries.steps) {
      rows.step_values.insert(rows.step_values.end(),
                              {summaries.rank, summaries.pid, step.at.start_ns, step.at.end_ns,
                               step.host_start_ns, step.is_detailed ? 1 : 0});
      for (const analyzers::Category category : all_values<analyzers::Category>())
        rows.step_values.push_back(step.ledger[category]);
      rows.step_values.insert(rows.step_values.end(), {step.own_ns, step.apart_ns});
    }
  }
  try {
    write_summaries(path, std::ssize(trace.events), step_columns(), rows);
  } catch (const InputError&) {
    return;  // the trace is whole without them, and only opens more slowly
  }
}

std::optional<Overview> read_overview(const std::filesystem::path& path) {
  try {
    std::vector<std::string> columns = step_columns();
    const std::optional<SummaryRows> rows = read_old_or_new(path, columns);
    if (!rows) return {};
    const json answer = parse_json(rows->answer);
    if (answer.at("version") != GAPSCOPE_VERSION) return {};
    Overview overview = overview_from(answer);
    for (size_t at = 0; at < rows->step_values.size(); at += columns.size())
      add_step(std::span(rows->step_values).subspan(at, columns.size()), overview.ranks);
    return overview;
  } catch (const InputError&) {
    return {};
  } catch (const json::exception&) {
    return {};
  }
}

}  // namespace gapscope::viewer
