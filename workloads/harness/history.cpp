#include "workloads/harness/history.h"

#include <fmt/format.h>
#include <fstream>

#include "base/error.h"
#include "base/quantities.h"
#include "render/json/values.h"
#include "workloads/harness/comparison.h"

namespace gapscope::workloads {
namespace {

namespace fs = std::filesystem;
using sqlite::Database;
using sqlite::Statement;

constexpr int32_t kApplicationId = 0x47415042;  // "GAPB"
constexpr int32_t kFormatVersion = 1;
constexpr size_t kRunsInTrend = 40;

constexpr std::string_view kSchema = R"sql(
CREATE TABLE runs(id INTEGER PRIMARY KEY, time TEXT, gapscope TEXT, device TEXT, seconds REAL,
  host TEXT, cpu TEXT, cpus INTEGER, memory_bytes INTEGER, gpus TEXT, system TEXT, kernel TEXT);
CREATE TABLE results(id INTEGER PRIMARY KEY, run INTEGER REFERENCES runs, source TEXT,
  workload TEXT, name TEXT, variant TEXT, step_ns REAL, low_ns REAL, high_ns REAL,
  compile_ns INTEGER, saving REAL, predicted_saving REAL, ledger TEXT);
CREATE TABLE processes(result INTEGER REFERENCES results, round INTEGER, step_ns REAL,
  compile_ns REAL);
CREATE TABLE versions(result INTEGER REFERENCES results, name TEXT, version TEXT);
CREATE INDEX versions_by_result ON versions(result);
)sql";

/// Looks at the header alone, since opening another program's database may change its files.
fs::path checked(const fs::path& path, Database::Mode mode) {
  constexpr size_t kApplicationIdOffset = 68;
  std::error_code ignored;
  if (!fs::exists(path, ignored) || (fs::is_regular_file(path) && fs::is_empty(path))) {
    if (mode == Database::Mode::read) {
      throw InputError(
          fmt::format("{} holds no results yet; run `gapscope bench` first", path.string()));
    }
    fs::create_directories(path.parent_path(), ignored);
    return path;
  }
  std::array<char, kApplicationIdOffset + 4> header{};
  if (fs::is_regular_file(path))
    std::ifstream(path, std::ios::binary).read(header.data(), header.size());
  const std::string_view bytes(header.data(), header.size());
  if (!bytes.starts_with("SQLite format 3") || !bytes.ends_with("GAPB")) {
    throw InputError(fmt::format(
        "{} is not a history of `gapscope bench`; name another with --history", path.string()));
  }
  return path;
}

void bind(Statement& statement, int at, const std::string& text) { statement.bind(at, text); }
void bind(Statement& statement, int at, int64_t value) { statement.bind(at, value); }
void bind(Statement& statement, int at, double value) {
  sqlite3_bind_double(statement.handle(), at + 1, value);
}
template <typename Value>
void bind(Statement& statement, int at, const std::optional<Value>& value) {
  if (value) workloads::bind(statement, at, *value);
}

/// Returns the id of the new row.
template <typename... Values>
int64_t insert(Database& database, std::string_view table, const Values&... values) {
  const Words marks(sizeof...(values), "?");
  Statement statement(database,
                      fmt::format("INSERT INTO {} VALUES({})", table, fmt::join(marks, ",")));
  int at = 0;
  (workloads::bind(statement, at++, values), ...);
  statement.step();
  return sqlite3_last_insert_rowid(database.handle());
}

constexpr std::optional<int64_t> kNewId;

void add_entry(Database& database, int64_t run, const Case& of, const Entry& entry) {
  std::optional<double> saving;
  std::optional<double> predicted;
  if (const auto comparison = improvement_by(of, entry);
      comparison && comparison->refusal.empty()) {
    saving = comparison->saving().expected;
    if (comparison->predicted_saving) predicted = comparison->predicted_saving->expected;
  }
  std::optional<std::string> ledger;
  if (const std::optional<analyzers::Ledger> parts = step_ledger(entry))
    ledger = render::json_of(*parts).dump();
  const Estimate step = step_ns(entry);
  const int64_t result = insert(database, "results", kNewId, run, of.source, of.workload, of.name(),
                                entry.variant.name, step.expected, step.low, step.high,
                                compile_ns(entry), saving, predicted, ledger);
  int64_t round = 0;
  for (const Timing& timing : entry.timings)
    insert(database, "processes", result, ++round, timing.step_ns, timing.compile_ns);
  for (const auto& [name, version] : entry.timings.front().versions)
    insert(database, "versions", result, name, version);
}

/// Without the host's name, which a CI machine has anew for each job.
std::string hardware_of(std::string_view cpu, int64_t cpus, std::string_view gpus) {
  return fmt::format("{}, {}{}{}", cpu, counted(cpus, "CPU"), gpus.empty() ? "" : ", ", gpus);
}

}  // namespace

bool Trend::is_of(const Case& of, const Results& results) const {
  const experiment::Machine& machine = results.machine;
  return name == of.name() && source == of.source && device == results.settings.device &&
         hardware == hardware_of(machine.cpu, machine.cpus, machine.gpus);
}

fs::path default_history_path() {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return fs::path(value != nullptr ? value : "");
  };
  const fs::path data = variable("XDG_DATA_HOME");
  return (data.is_absolute() ? data : variable("HOME") / ".local/share") /
         "gapscope/bench-history.db";
}

History::History(const fs::path& path, Database::Mode mode) : database_(checked(path, mode), mode) {
  // Another run may be creating it too.
  database_.execute(mode == Database::Mode::write ? "BEGIN IMMEDIATE" : "BEGIN");
  const int64_t version = database_.integer("PRAGMA user_version");
  if (version > kFormatVersion) {
    throw InputError(fmt::format(
        "{} was written by a later gapscope; upgrade, or name another history with --history",
        path.string()));
  }
  if (version == 0) {
    database_.execute(fmt::format("PRAGMA application_id={}; PRAGMA user_version={}; {}",
                                  kApplicationId, kFormatVersion, kSchema));
  }
  database_.execute("COMMIT");
}

void History::add(const Results& results) {
  const experiment::Machine& machine = results.machine;
  std::optional<int64_t> run;
  database_.execute("BEGIN IMMEDIATE");
  for (const Case& each : results.cases) {
    for (const Entry& entry : each.entries) {
      if (!entry.is_measured()) continue;
      if (!run) {
        run = insert(database_, "runs", kNewId, results.time, std::string(GAPSCOPE_VERSION),
                     results.settings.device, results.settings.seconds, machine.host, machine.cpu,
                     machine.cpus, machine.memory_bytes, machine.gpus, machine.system,
                     machine.kernel);
      }
      add_entry(database_, *run, each, entry);
    }
  }
  database_.execute("COMMIT");
}

std::vector<Trend> History::trends() {
  Statement rows(database_, R"sql(
    SELECT workload, name, source, device, cpu, cpus, gpus, run, time, variant, low_ns, step_ns,
      high_ns, results.id
    FROM results JOIN runs ON runs.id = run WHERE low_ns > 0 AND low_ns <= step_ns
      AND step_ns <= high_ns AND high_ns < 1e300 ORDER BY run, results.id)sql");
  Statement versions(database_, "SELECT name, version FROM versions WHERE result = ?");
  const auto text = [&](int column) { return std::string(rows.text(column)); };
  const auto real = [&](int column) { return sqlite3_column_double(rows.handle(), column); };
  std::vector<Trend> trends;
  std::map<Words, std::pair<size_t, int64_t>> position_and_last_run;
  while (rows.step()) {
    const std::string hardware = hardware_of(rows.text(4), rows.integer(5), rows.text(6));
    const auto [known, is_new] =
        position_and_last_run.try_emplace({text(1), text(2), text(3), hardware}, trends.size(), 0);
    if (is_new) trends.push_back({text(0), text(1), text(2), text(3), hardware});
    auto& [position, last_run] = known->second;
    Trend& trend = trends[position];
    if (std::exchange(last_run, rows.integer(7)) != rows.integer(7) || is_new)
      trend.runs.push_back({text(8)});
    if (trend.runs.size() > kRunsInTrend) trend.runs.erase(trend.runs.begin());
    if (std::ranges::count(trend.variants, text(9)) == 0) trend.variants.push_back(text(9));
    trend.runs.back().step_ns[text(9)] = {real(10), real(11), real(12)};
    versions.bind(0, rows.integer(13));
    while (versions.step())
      trend.runs.back().versions[std::string(versions.text(0))] = versions.text(1);
  }
  return trends;
}

}  // namespace gapscope::workloads
