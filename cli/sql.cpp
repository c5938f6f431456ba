#include <fmt/format.h>
#include <unistd.h>

#include <charconv>
#include <iomanip>
#include <nlohmann/json.hpp>
#include <optional>
#include <sstream>

#include "base/error.h"
#include "base/strings.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/trace_files.h"
#include "recorder/recorder.h"
#include "trace/store/reader.h"

namespace gapscope::cli {
namespace {

using sqlite::Statement;
using Cells = std::vector<std::string>;

/// Columns are sized on this many rows, so that a long result can stream.
constexpr size_t kRowsToMeasure = 1000;

/// Opening the file read-only does not stop ATTACH or VACUUM INTO from writing others.
int allow_no_other_file(void* /*data*/, int action, const char* /*a*/, const char* /*b*/,
                        const char* /*c*/, const char* /*d*/) {
  return action == SQLITE_ATTACH ? SQLITE_DENY : SQLITE_OK;
}

Cells column_names(const Statement& query) {
  Cells names;
  for (int i = 0; i < sqlite3_column_count(query.handle()); ++i)
    names.emplace_back(sqlite3_column_name(query.handle(), i));
  return names;
}

Cells cells_of(const Statement& query) {
  Cells cells;
  for (int i = 0; i < sqlite3_column_count(query.handle()); ++i) cells.emplace_back(query.text(i));
  return cells;
}

void print_table(Statement& query, std::optional<StatusLine>& status) {
  std::vector<Cells> rows = {column_names(query)};
  bool more = true;
  while (rows.size() <= kRowsToMeasure && (more = query.step())) rows.push_back(cells_of(query));
  status.reset();
  std::vector<size_t> widths(rows.front().size());
  for (const Cells& row : rows) {
    for (size_t i = 0; i + 1 < row.size(); ++i)
      widths[i] = std::max(widths[i], printable(row[i]).size() + 2);
  }
  const auto print = [&](const Cells& row) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      line += fmt::format("{:{}}", printable(row[i]) + (i + 1 < row.size() ? " " : ""), widths[i]);
    }
    std::puts(line.c_str());
  };
  for (const Cells& row : rows) print(row);
  while (more && query.step()) print(cells_of(query));
}

/// A spreadsheet runs a cell that begins so as a formula, even in quotes.
bool is_formula(std::string_view cell) {
  const size_t first = cell.find_first_not_of(" \t\n");
  if (first == std::string_view::npos || !contains("=+-@", cell.substr(first, 1))) return false;
  double number = 0;
  const char* end = cell.data() + cell.size();
  return std::from_chars(cell.data() + (cell.front() == '+' ? 1 : 0), end, number).ptr != end;
}

std::string csv_cell(std::string_view text) {
  // A file may end up on a terminal too, but there line breaks and tabs do no harm.
  static const bool to_terminal = isatty(STDOUT_FILENO) != 0;
  std::string cell;
  for (size_t end = 0; end != std::string_view::npos;
       text.remove_prefix(std::min(end + 1, text.size()))) {
    end = to_terminal ? std::string_view::npos : text.find_first_of("\t\n");
    cell += printable(text.substr(0, end));
    if (end != std::string_view::npos) cell += text[end];
  }
  if (is_formula(cell)) cell.insert(0, 1, '\'');
  // Spreadsheets of some languages also split at semicolons.
  if (cell.find_first_of(",;\"\t\n") == std::string::npos) return cell;
  std::ostringstream quoted;
  quoted << std::quoted(cell, '"', '"');
  return quoted.str();
}

void print_csv_row(Cells cells) {
  for (std::string& cell : cells) cell = csv_cell(cell);
  fmt::print("{}\n", fmt::join(cells, ","));
}

void print_csv(Statement& query, std::optional<StatusLine>& status) {
  bool more = query.step();
  status.reset();
  print_csv_row(column_names(query));
  for (; more; more = query.step()) print_csv_row(cells_of(query));
}

void print_json(Statement& query, std::optional<StatusLine>& status) {
  using Json = nlohmann::ordered_json;
  const Cells names = column_names(query);
  bool more = query.step();
  status.reset();
  fmt::print("[");
  for (const char* separator = "\n"; more; more = query.step(), separator = ",\n") {
    Json row;
    for (int i = 0; const std::string& name : names) {
      switch (sqlite3_column_type(query.handle(), i)) {
        case SQLITE_NULL: row[name] = nullptr; break;
        case SQLITE_INTEGER: row[name] = query.integer(i); break;
        case SQLITE_FLOAT: row[name] = sqlite3_column_double(query.handle(), i); break;
        default: row[name] = query.text(i);
      }
      ++i;
    }
    fmt::print("{}{}", separator, row.dump(-1, ' ', true, Json::error_handler_t::replace));
  }
  fmt::print("\n]\n");
}

[[noreturn]] void refuse_query(std::string_view cause) {
  throw InputError(fmt::format(
      "the query failed: {}; give one statement that reads, as in `SELECT kind, name, start_ns, "
      "duration_ns, pid, tid, file, line FROM events`",
      cause));
}

void check_query(sqlite::Database& database, const std::string& query) {
  int statements = 0;
  for (const char* rest = query.c_str(); *rest != '\0';) {
    sqlite3_stmt* prepared = nullptr;
    if (sqlite3_prepare_v2(database.handle(), rest, -1, &prepared, &rest) != SQLITE_OK) {
      refuse_query(sqlite3_errmsg(database.handle()));
    }
    const bool writes = sqlite3_stmt_readonly(prepared) == 0;
    statements += prepared != nullptr ? 1 : 0;
    sqlite3_finalize(prepared);
    if (writes) refuse_query("it would write");
  }
  if (statements != 1) refuse_query(statements == 0 ? "it is empty" : "it has several statements");
}

}  // namespace

int sql(const std::filesystem::path& trace, const std::string& query, const std::string& format) {
  std::optional<StatusLine> status(std::in_place, "Waiting for the recorder");
  recorder::settle(trace);
  std::optional<ScratchFolder> scratch;
  if (!is_our_trace(trace)) save_trace(open_trace(trace, *status), scratch.emplace() / "trace.db");
  sqlite::Database database = open_our_trace(scratch ? *scratch / "trace.db" : trace);
  scratch.reset();  // the open file lives on, and a closed pipe then leaves nothing behind
  sqlite3_set_authorizer(database.handle(), allow_no_other_file, nullptr);
  check_query(database, query);

  status->set_task("Running the query");
  Statement rows(database, query);
  try {
    (format == "csv" ? print_csv : format == "json" ? print_json : print_table)(rows, status);
  } catch (const InputError&) {
    if (sqlite3_errcode(database.handle()) != SQLITE_ERROR) throw;
    refuse_query(sqlite3_errmsg(database.handle()));
  }
  write_all(stdout, "");
  return 0;
}

}  // namespace gapscope::cli
