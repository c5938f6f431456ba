#include "trace/store/sqlite.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <vector>

#include "base/error.h"

namespace gapscope::inline trace::sqlite {
namespace {

constexpr int kBusyTimeoutMs = 10'000;

std::string_view remedy_for(int code) {
  switch (code) {
    case SQLITE_FULL: return "free some space or choose another location";
    case SQLITE_BUSY:
    case SQLITE_LOCKED: return "close the program that holds it and try again";
    case SQLITE_CANTOPEN:
    case SQLITE_IOERR:
    case SQLITE_PERM:
    case SQLITE_READONLY: return "check the path, its permissions and the free space";
    default: return "the file is damaged or cut short, so copy or record it again";
  }
}

}  // namespace

Database::Database(const std::filesystem::path& path, Mode mode) : path_(path) {
  const int access =
      mode == Mode::read ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
  sqlite3* opened = nullptr;
  // An absolute path keeps names such as "file:x" and ":memory:" from meaning anything else.
  const int status = sqlite3_open_v2(std::filesystem::absolute(path).c_str(), &opened,
                                     access | SQLITE_OPEN_NOMUTEX, nullptr);
  handle_.reset(opened);
  if (status != SQLITE_OK) fail();
  sqlite3_busy_timeout(opened, kBusyTimeoutMs);
  sqlite3_db_config(opened, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr);
}

void Database::execute(const std::string& sql) {
  if (sqlite3_exec(handle(), sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) fail();
}

int64_t Database::integer(std::string_view sql) {
  Statement query(*this, sql);
  return query.step() ? query.integer(0) : 0;
}

void Database::scan(std::string_view columns, std::string_view table,
                    const std::function<void(const int64_t*)>& visit, int64_t after_row) {
  struct Scan {
    const std::function<void(const int64_t*)>& visit;
    std::vector<int64_t> row;
    std::exception_ptr failure;
  } scan{visit};
  const auto take_row = [](sqlite3_context* context, int count, sqlite3_value** values) {
    auto& running = *static_cast<Scan*>(sqlite3_user_data(context));
    try {
      running.row.resize(static_cast<size_t>(count));
      std::transform(values, values + count, running.row.begin(), sqlite3_value_int64);
      running.visit(running.row.data());
    } catch (...) {  // no exception may pass through SQLite
      running.failure = std::current_exception();
      sqlite3_result_error(context, "stopped", -1);
    }
  };
  sqlite3_create_function(handle(), "take_row", -1, SQLITE_UTF8 | SQLITE_DIRECTONLY, &scan, nullptr,
                          take_row, [](sqlite3_context*) {});
  const std::string query =
      fmt::format("SELECT take_row({}) FROM {} NOT INDEXED{}", columns, table,
                  after_row > 0 ? fmt::format(" WHERE rowid > {}", after_row) : "");
  const int status = sqlite3_exec(handle(), query.c_str(), nullptr, nullptr, nullptr);
  if (scan.failure) std::rethrow_exception(scan.failure);
  if (status != SQLITE_OK) fail();
}

void Database::fail() const {
  const std::string cause = sqlite3_errmsg(handle());
  const int code = sqlite3_errcode(handle());
  int system_error = 0;
  if (code == SQLITE_IOERR)
    sqlite3_file_control(handle(), "main", SQLITE_FCNTL_LAST_ERRNO, &system_error);
  throw InputError(fmt::format("{}: {}; {}", path_.string(), cause,
                               system_error == EFBIG ? "raise `ulimit -f`" : remedy_for(code)));
}

Statement::Statement(Database& database, std::string_view sql) : database_(&database) {
  sqlite3_stmt* prepared = nullptr;
  if (sqlite3_prepare_v2(database.handle(), sql.data(), static_cast<int>(sql.size()), &prepared,
                         nullptr) != SQLITE_OK) {
    database.fail();
  }
  handle_.reset(prepared);
}

void Statement::bind(int parameter, std::string_view text) {
  sqlite3_bind_text64(handle(), parameter + 1, text.empty() ? "" : text.data(), text.size(),
                      SQLITE_TRANSIENT, SQLITE_UTF8);  // NOLINT(performance-no-int-to-ptr)
}

bool Statement::step() {
  const int status = sqlite3_step(handle());
  if (status == SQLITE_ROW) return true;
  if (status != SQLITE_DONE) database_->fail();
  sqlite3_reset(handle());
  return false;
}

std::string_view Statement::text(int column) const {
  const auto* bytes = reinterpret_cast<const char*>(sqlite3_column_text(handle(), column));
  return {bytes, static_cast<size_t>(sqlite3_column_bytes(handle(), column))};
}

}  // namespace gapscope::inline trace::sqlite
