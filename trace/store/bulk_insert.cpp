#include "trace/store/bulk_insert.h"

#include <fmt/format.h>

namespace gapscope::inline trace::sqlite {
namespace {

/// The table's one cursor, which lives on the caller's stack.
struct Feed : sqlite3_vtab_cursor {
  size_t count = 0;
  const std::function<IntegerRow(size_t)>* row_at = nullptr;
  size_t index = 0;
  IntegerRow row{};

  int go_to(size_t wanted) {
    index = wanted;
    if (index < count) row = (*row_at)(index);
    return SQLITE_OK;
  }
};

/// SQLite lets go of it only at a later statement.
struct Table : sqlite3_vtab {
  Feed* feed = nullptr;
};

Feed& feed_of(sqlite3_vtab_cursor* cursor) { return *static_cast<Feed*>(cursor); }

constexpr sqlite3_module kFeedModule{
    .xConnect =
        [](sqlite3* database, void* feed, int, const char* const*, sqlite3_vtab** table, char**) {
          const int status =
              sqlite3_declare_vtab(database, "CREATE TABLE feed(a, b, c, d, e, f, g, h)");
          if (status != SQLITE_OK) return status;
          *table = new (std::nothrow) Table{{}, static_cast<Feed*>(feed)};
          return *table != nullptr ? SQLITE_OK : SQLITE_NOMEM;
        },
    .xBestIndex = [](sqlite3_vtab*, sqlite3_index_info*) { return SQLITE_OK; },
    .xDisconnect =
        [](sqlite3_vtab* table) {
          delete static_cast<Table*>(table);
          return SQLITE_OK;
        },
    .xOpen =
        [](sqlite3_vtab* table, sqlite3_vtab_cursor** cursor) {
          *cursor = static_cast<Table*>(table)->feed;
          return SQLITE_OK;
        },
    .xClose = [](sqlite3_vtab_cursor*) { return SQLITE_OK; },
    .xFilter = [](sqlite3_vtab_cursor* at, int, const char*, int,
                  sqlite3_value**) { return feed_of(at).go_to(0); },
    .xNext = [](sqlite3_vtab_cursor* at) { return feed_of(at).go_to(feed_of(at).index + 1); },
    .xEof = [](sqlite3_vtab_cursor* at) { return feed_of(at).index < feed_of(at).count ? 0 : 1; },
    .xColumn =
        [](sqlite3_vtab_cursor* at, sqlite3_context* context, int column) {
          sqlite3_result_int64(context, feed_of(at).row[static_cast<size_t>(column)]);
          return SQLITE_OK;
        }};

}  // namespace

void bulk_insert(Database& database, std::string_view table, std::string_view columns, size_t count,
                 const std::function<IntegerRow(size_t)>& row_at) {
  if (count == 0) return;
  // OR FAIL spares SQLite a journal of the statement's own.
  const std::string sql = fmt::format("INSERT OR FAIL INTO {} SELECT {} FROM feed", table, columns);
  Feed feed{{}, count, &row_at};
  if (sqlite3_create_module(database.handle(), "feed", &kFeedModule, &feed) != SQLITE_OK)
    database.fail();
  const auto forget_feed = [](sqlite3* handle) {
    sqlite3_create_module(handle, "feed", nullptr, nullptr);
  };
  const std::unique_ptr<sqlite3, decltype(forget_feed)> registration(database.handle());
  database.execute(sql);
}

}  // namespace gapscope::inline trace::sqlite
