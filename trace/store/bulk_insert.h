// Appends many rows of integers with one statement, which reads them from a virtual table. Binding
// them as parameters costs more than storing them.
#pragma once

#include <array>

#include "trace/store/sqlite.h"

namespace gapscope::inline trace::sqlite {

using IntegerRow = std::array<int64_t, 8>;

/// `columns` are what to store of each row, whose values are named a to h, as in "NULL, a, b".
void bulk_insert(Database& database, std::string_view table, std::string_view columns, size_t count,
                 const std::function<IntegerRow(size_t)>& row_at);

}  // namespace gapscope::inline trace::sqlite
