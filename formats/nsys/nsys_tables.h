#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "trace/store/sqlite.h"

namespace gapscope::formats {

/// Rows of an Nsight Systems export, in which any table or column may be missing.
class NsysTables {
 public:
  explicit NsysTables(const std::filesystem::path& path);

  [[nodiscard]] bool has(std::string_view table) { return !columns_of(table).empty(); }
  int64_t count(std::string_view table);
  /// Whether pages are missing. Each table of such a file ends at the first one that it needs.
  [[nodiscard]] bool cut_short() const { return cut_short_; }

  /// Visits each row, if the table exists. A column that it lacks reads as NULL.
  template <typename Visit>
  void for_rows(std::string_view table, std::initializer_list<std::string_view> columns,
                const Visit& visit) {
    if (!has(table)) return;
    up_to_the_cut([&] {
      sqlite::Statement rows(database_, selection(table, columns));
      while (rows.step()) visit(rows);
    });
  }

 private:
  void up_to_the_cut(const std::function<void()>& read) const;
  std::vector<std::string> columns_of(std::string_view table);
  std::string selection(std::string_view table, std::initializer_list<std::string_view> columns);

  sqlite::Database database_;
  bool cut_short_;
};

}  // namespace gapscope::formats
