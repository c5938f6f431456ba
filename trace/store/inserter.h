#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "trace/model/trace.h"
#include "trace/secrets/secrets.h"
#include "trace/store/sqlite.h"

namespace gapscope::inline trace {

/// An integer that is stored as NULL when it equals `absent`.
struct Nullable {
  int64_t value;
  int64_t absent;
};

/// Inserts rows one at a time. Absent ids, strings and numbers become NULL, and every text is
/// masked.
class Inserter {
 public:
  /// `strings` are needed by rows that have a StringId.
  Inserter(sqlite::Database& database, std::string_view table, size_t columns,
           const StringPool* strings = nullptr)
      : strings_(strings),
        insert_(database, fmt::format("INSERT OR REPLACE INTO {} VALUES({})", table,
                                      fmt::join(std::vector(columns, '?'), ","))) {}

  template <typename... Values>
  void operator()(const Values&... values) {
    int parameter = 0;
    (bind(parameter++, values), ...);
    insert_.step();
  }

 private:
  template <typename Value>
  void bind(int parameter, const Value& value) {
    if constexpr (std::is_same_v<Value, Nullable>) {
      value.value == value.absent ? insert_.bind_null(parameter)
                                  : insert_.bind(parameter, value.value);
    } else if constexpr (std::is_same_v<Value, StringId>) {
      is_set(value) ? bind(parameter, (*strings_)[value]) : insert_.bind_null(parameter);
    } else if constexpr (Vocabulary<Value>) {
      insert_.bind(parameter, name_of(value));
    } else if constexpr (std::is_enum_v<Value>) {
      bind(parameter, Nullable{static_cast<int64_t>(value), 0});
    } else if constexpr (std::is_integral_v<Value>) {
      insert_.bind(parameter, static_cast<int64_t>(value));
    } else {
      insert_.bind(parameter, masked(value));
    }
  }

  const StringPool* strings_;
  sqlite::Statement insert_;
};

}  // namespace gapscope::inline trace
