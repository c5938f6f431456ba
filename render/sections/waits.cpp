// The calls that blocked longest, and what they waited for.

#include <fmt/format.h>
#include <algorithm>

#include "base/numbers.h"
#include "base/quantities.h"
#include "render/json/described.h"
#include "render/sections/costs.h"
#include "render/sections/sections.h"

namespace gapscope::render {
namespace {

using Style = Column::Style;

constexpr size_t kMostWaitRows = 5;

/// "18 earlier kernels and copies (12.5 ms), chiefly gemm, launched at train.py:85"
std::string waited_for_phrase(const analyzers::Wait& wait, const LocationNamer& name) {
  const int64_t unexplained_ns = wait.waited[analyzers::Category::unattributed];
  std::vector<std::string> parts;
  if (wait.waited_work > 0) {
    std::string work =
        wait.waited_work == 1
            ? fmt::format("{} ({})", wait.longest_work,
                          duration(wait.waited.total_ns() - unexplained_ns))
            : fmt::format("{} earlier kernels and copies ({}), chiefly {}",
                          with_commas(wait.waited_work),
                          duration(wait.waited.total_ns() - unexplained_ns), wait.longest_work);
    if (wait.launched_at.known()) work += fmt::format(", launched at {}", name(wait.launched_at));
    parts.push_back(wait.queue_was_full ? "room in the launch queue, behind " + work : work);
  }
  if (ratio(unexplained_ns, wait.host_ns) > 0.05) {
    parts.push_back(
        fmt::format("{} in which the trace shows no work and no reason", duration(unexplained_ns)));
  }
  return parts.empty() ? "nothing else" : fmt::format("{}", fmt::join(parts, ", and "));
}

std::string wait_phrase(const ReportContext& context, const analyzers::Wait& wait) {
  std::vector<std::string> sentences;
  if (ratio(wait.group.duration_ns, context.report.steady_ns) < kLeastShare)
    sentences.emplace_back("Too short to matter.");
  if (wait.has_copy) {
    const bool is_innocent = ratio(wait.waited.total_ns(), wait.host_ns) > 0.5;
    sentences.push_back(fmt::format(
        "{} is {}{} and takes {}.", is_innocent ? "The copy is not to blame: it" : "Its copy",
        wait.own_bytes != kUnknown ? byte_size(wait.own_bytes) + " " : "", spoken(wait.direction),
        duration(wait.copy_ns)));
  }
  sentences.push_back(fmt::format("The call waits for {}.", waited_for_phrase(wait, context.name)));
  return fmt::format("{}", fmt::join(sentences, " "));
}

void drop_column(Section& section, ptrdiff_t column) {
  section.columns.erase(section.columns.begin() + column);
  for (Row& row : section.rows) row.cells.erase(row.cells.begin() + column);
}

std::vector<Section> waits_tables(const ReportContext& context) {
  Section section{"Blocking calls",
                  {{"longest", Style::number},
                   {"call", Style::code},
                   {"line", Style::code},
                   {"calls", Style::number},
                   {"in all", Style::number}}};
  std::vector<analyzers::Wait> leaders;
  std::ranges::copy_if(context.report.waits, std::back_inserter(leaders),
                       &analyzers::Wait::leads_group);
  std::ranges::stable_sort(leaders, std::greater(),
                           [](const analyzers::Wait& w) { return w.group.duration_ns; });
  // Of those that do not matter, one is shown, which clears the rest as well.
  const auto mattering = std::ranges::count_if(leaders, [&](const analyzers::Wait& w) {
    return ratio(w.group.duration_ns, context.report.steady_ns) >= kLeastShare;
  });
  leaders.resize(std::min({leaders.size(), kMostWaitRows, static_cast<size_t>(mattering) + 1}));
  for (const analyzers::Wait& wait : leaders) {
    const std::string call = wait.outer_operator.empty()
                                 ? wait.name
                                 : fmt::format("{} in {}", wait.name, wait.outer_operator);
    section.rows.push_back(
        {.cells = {duration(wait.host_ns), call, context.name(wait.place),
                   with_commas(wait.group.count), duration(wait.group.duration_ns)},
         .quote = wait.place.source,
         .notes = {wait_phrase(context, wait)}});
  }
  if (std::ranges::none_of(leaders, &analyzers::SourceLocation::known, &analyzers::Wait::place))
    drop_column(section, 2);
  return {section};
}

Json waits_json(const ReportContext& context) {
  Json waits = Json::array();
  for (const analyzers::Wait& wait : context.report.waits) {
    Json entry = json_of(wait);
    insert_after(entry, "own_ns", {{"waited_for", waited_for_phrase(wait, context.name)}});
    if (!wait.has_copy) entry["direction"] = nullptr;
    waits.push_back(std::move(entry));
  }
  return {{"waits", waits}};
}

}  // namespace

const ReportSection kWaitsSection{waits_tables, waits_json};

}  // namespace gapscope::render
