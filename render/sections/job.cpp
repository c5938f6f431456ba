// The ranks and their communication.

#include <fmt/format.h>
#include <algorithm>

#include "analyzers/results/ranks.h"
#include "base/numbers.h"
#include "base/quantities.h"
#include "render/json/described.h"
#include "render/sections/sections.h"

namespace gapscope::render {
namespace {

using Style = Column::Style;

constexpr size_t kMostRanks = 16;

/// All of a small job; of a large one, the first and those that the others wait for most.
std::vector<const analyzers::RankSummary*> shown_ranks(const analyzers::Report& report) {
  std::vector<const analyzers::RankSummary*> shown;
  shown.reserve(report.ranks.size());
  for (const analyzers::RankSummary& rank : report.ranks) shown.push_back(&rank);
  if (shown.size() <= kMostRanks) return shown;
  std::ranges::stable_sort(
      shown.begin() + 1, shown.end(), std::greater(),
      [](const analyzers::RankSummary* rank) { return rank->communication.held_up_ns; });
  shown.resize(kMostRanks / 2);
  std::ranges::sort(shown);
  return shown;
}

std::string clocks_phrase(const analyzers::Report& report) {
  int64_t offset_ns = 0;
  int64_t margin_ns = 0;
  for (const analyzers::RankSummary& rank : report.ranks) {
    offset_ns = std::max(offset_ns, std::abs(rank.communication.clock_offset_ns));
    margin_ns = std::max(margin_ns, rank.communication.clock_margin_ns);
  }
  if (margin_ns == 0) return "";
  if (offset_ns == 0) return fmt::format("The clocks agree to within {}.", duration(margin_ns));
  return fmt::format(
      "The clocks differ by up to {}, and were aligned on the collectives to within {}.",
      duration(offset_ns), duration(margin_ns));
}

Section communication_table(const analyzers::Report& report) {
  const analyzers::Communication all = analyzers::communication_of(report);
  const int64_t in_ledger_ns = report.steady.ledger[analyzers::Category::communication];
  if (all.collectives == 0 || ratio(in_ledger_ns + all.hidden_ns, report.steady_ns) < 0.01)
    return {};
  const std::string count = rounded(ratio(all.collectives, report.step_count()));
  Section section{
      fmt::format("Communication, in {} collective{} a step", count, count == "1" ? "" : "s"),
      {{}, {"share", Style::number}, {"a step", Style::number}, {}}};
  const auto add = [&](const char* name, int64_t ns, const char* meaning) {
    section.rows.push_back({{name, percent(ratio(ns, report.steady_ns)),
                             duration(ns / report.step_count()), meaning}});
  };
  if (all.waiting_ns == kUnknown) {
    add("exposed", in_ledger_ns, "the exchange, or a rank that is not here");
  } else {
    add("waiting", all.waiting_ns, "for a late rank");
    const bool has_all =
        report.job.missing_ranks.empty() && analyzers::ranks_that_end_early(report).empty();
    add("exposed", in_ledger_ns - all.waiting_ns,
        has_all ? "the exchange itself" : "the exchange, or a rank that is not here");
  }
  add("hidden", all.hidden_ns, "behind other work, and so free");
  if (const std::string clocks = clocks_phrase(report); !clocks.empty())
    section.paragraphs.push_back(clocks);
  return section;
}

Section ranks_table(const analyzers::Report& report) {
  if (report.ranks.size() < 2) return {};
  const bool has_hosts = std::ranges::any_of(report.ranks, [&](const analyzers::RankSummary& rank) {
    return rank.host != report.ranks.front().host;
  });
  const bool is_matched = analyzers::communication_of(report).matched > 0;
  Section section{"Ranks", {{"rank", Style::number}}};
  std::vector<Column>& columns = section.columns;
  if (has_hosts) columns.push_back({"host", Style::code});
  for (const char* heading : {"pid", "steps", "median"})
    columns.push_back({heading, Style::number});
  if (is_matched)
    columns.insert(columns.end(), {{"waits", Style::number}, {"waited for", Style::number}});
  columns.push_back({"of its time"});
  for (const analyzers::RankSummary* rank : shown_ranks(report)) {
    const auto a_step = [&](int64_t ns, int64_t steps) {
      return ns == kUnknown ? "" : duration(ns / std::max<int64_t>(1, steps));
    };
    std::vector<std::string> cells = {std::to_string(report.number_of(*rank))};
    if (has_hosts) cells.push_back(rank->host);
    cells.insert(cells.end(), {std::to_string(rank->pid), with_commas(rank->steps.count),
                               duration(rank->steps.median_ns)});
    if (is_matched) {
      cells.push_back(a_step(rank->communication.waiting_ns, rank->steps.count));
      cells.push_back(
          a_step(rank->communication.held_up_ns, report.step_count() - rank->steps.count));
    }
    cells.push_back(main_categories(rank->ledger));
    section.rows.push_back({std::move(cells)});
  }
  if (section.rows.size() < report.ranks.size()) {
    section.paragraphs = {
        fmt::format("JSON has {} more.", report.ranks.size() - section.rows.size())};
  }
  return section;
}

std::vector<Section> job_tables(const ReportContext& context) {
  return {communication_table(context.report), ranks_table(context.report)};
}

Json communication_json(const analyzers::Communication& communication,
                        const analyzers::Ledger& ledger) {
  const int64_t exposed_ns =
      ledger[analyzers::Category::communication] - std::max<int64_t>(0, communication.waiting_ns);
  Json json = json_of(communication);
  insert_after(json, "waiting_ns", {{"exposed_ns", exposed_ns}});
  return json;
}

Json rank_json(const analyzers::Report& report, const analyzers::RankSummary& rank) {
  const analyzers::Communication& own = rank.communication;
  Json json = json_of(rank);
  json["rank"] = report.number_of(rank);
  insert_after(
      json, "ledger",
      {{"late_ns", known(own.late_ns)},
       {"held_up_ns", known(own.held_up_ns)},
       {"communication", communication_json(own, rank.ledger)},
       {"clock_offset_ns", own.clock_margin_ns != kUnknown ? Json(own.clock_offset_ns) : Json()},
       {"clock_margin_ns", known(own.clock_margin_ns)}});
  return json;
}

Json job_json(const ReportContext& context) {
  const analyzers::Report& report = context.report;
  Json ranks = Json::array();
  for (const analyzers::RankSummary& rank : report.ranks) ranks.push_back(rank_json(report, rank));
  Json missing = Json::array();
  for (const auto& [first, last] : report.job.missing_ranks)
    missing.push_back({{"first", first}, {"last", last}});
  Json job = json_of(report.job);
  insert_after(job, "world_size", {{"missing_ranks", missing}});
  return {{"ranks", ranks},
          {"communication",
           communication_json(analyzers::communication_of(report), report.steady.ledger)},
          {"job", job}};
}

}  // namespace

const ReportSection kJobSection{job_tables, job_json};

}  // namespace gapscope::render
