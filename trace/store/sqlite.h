// Ownership and error handling around SQLite's C interface.
#pragma once

#include <sqlite3.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace gapscope::inline trace::sqlite {

/// Every failure is an InputError that names the file.
class Database {
 public:
  enum class Mode { read, write };

  Database(const std::filesystem::path& path, Mode mode);

  void execute(const std::string& sql);
  /// The first column of the first row, or 0.
  int64_t integer(std::string_view sql);
  /// Passes the integer `columns` of each row to `visit`, in the order of the row ids. The rows
  /// never leave SQLite's loop, which nearly halves the time of a long scan.
  void scan(std::string_view columns, std::string_view table,
            const std::function<void(const int64_t*)>& visit, int64_t after_row = 0);
  [[noreturn]] void fail() const;

  [[nodiscard]] sqlite3* handle() const { return handle_.get(); }
  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_{nullptr, sqlite3_close_v2};
};

/// Parameters and columns both count from 0.
class Statement {
 public:
  Statement(Database& database, std::string_view sql);

  void bind(int parameter, int64_t value) { sqlite3_bind_int64(handle(), parameter + 1, value); }
  void bind(int parameter, std::string_view text);
  void bind_null(int parameter) { sqlite3_bind_null(handle(), parameter + 1); }

  /// Advances to the next row; after the last one the statement can be run again.
  bool step();

  [[nodiscard]] int64_t integer(int column) const { return sqlite3_column_int64(handle(), column); }
  [[nodiscard]] int64_t integer_or(int column, int64_t if_null) const {
    return is_null(column) ? if_null : integer(column);
  }
  [[nodiscard]] std::string_view text(int column) const;
  [[nodiscard]] bool is_null(int column) const {
    return sqlite3_column_type(handle(), column) == SQLITE_NULL;
  }
  [[nodiscard]] sqlite3_stmt* handle() const { return handle_.get(); }

 private:
  Database* database_;
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> handle_{nullptr, sqlite3_finalize};
};

}  // namespace gapscope::inline trace::sqlite
