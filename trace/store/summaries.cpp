#include "trace/store/summaries.h"

#include <fmt/format.h>

#include "trace/secrets/secrets.h"
#include "trace/store/reader.h"

namespace gapscope::inline trace {
namespace {

using sqlite::Database;
using sqlite::Statement;

constexpr std::string_view kCountEvents = "SELECT max(id) FROM spans";

}  // namespace

void write_summaries(const std::filesystem::path& path, int64_t events,
                     const std::vector<std::string>& step_columns, const SummaryRows& rows) {
  if (!is_our_trace(path)) return;
  Database database(path, Database::Mode::write);
  // They are not worth waiting for a reader, and it all happens under one short lock.
  database.execute("PRAGMA busy_timeout=200; PRAGMA synchronous=OFF; BEGIN EXCLUSIVE");
  if (database.integer(kCountEvents) != events) return;
  database.execute(
      fmt::format("DROP TABLE IF EXISTS summary; DROP TABLE IF EXISTS step_summaries;"
                  "CREATE TABLE summary(events INTEGER, answer TEXT);"
                  "CREATE TABLE step_summaries({} INTEGER)",
                  fmt::join(step_columns, " INTEGER, ")));
  Statement answer(database, "INSERT INTO summary VALUES(?, ?)");
  answer.bind(0, events);
  answer.bind(1, rows.answer);
  answer.step();
  Statement step(database, fmt::format("INSERT INTO step_summaries VALUES({})",
                                       fmt::join(std::vector(step_columns.size(), '?'), ",")));
  for (size_t i = 0; i < rows.step_values.size(); ++i) {
    step.bind(static_cast<int>(i % step_columns.size()), rows.step_values[i]);
    if ((i + 1) % step_columns.size() == 0) step.step();
  }
  database.execute("COMMIT");
}

std::optional<SummaryRows> read_summaries(const std::filesystem::path& path,
                                          const std::vector<std::string>& step_columns) {
  if (!is_our_trace(path)) return {};
  Database database = open_our_trace(path);
  database.execute("BEGIN");
  if (database.integer("SELECT count(*) FROM sqlite_schema WHERE name = 'summary'") == 0) return {};
  Statement answer(database, "SELECT events, answer FROM summary");
  if (!answer.step() || answer.integer(0) != database.integer(kCountEvents)) return {};
  SummaryRows rows{masked(answer.text(1))};
  database.scan(fmt::format("{}", fmt::join(step_columns, ", ")), "step_summaries",
                [&](const int64_t* row) {
                  rows.step_values.insert(rows.step_values.end(), row, row + step_columns.size());
                });
  return rows;
}

}  // namespace gapscope::inline trace
