// The tables of memory logs. Unlike all others, their rows change as a run goes on.
#pragma once

#include <span>

#include "trace/model/trace.h"
#include "trace/store/sqlite.h"

namespace gapscope::inline trace {

/// Writes the rows in which `logs` differ from `stored`, which the file holds.
void write_memory(sqlite::Database& database, std::span<const MemoryLog> logs,
                  std::span<const MemoryLog> stored);

/// Empty for a trace without these tables. Nothing if a row is damaged.
std::optional<std::vector<MemoryLog>> read_memory(sqlite::Database& database,
                                                  size_t process_id_limit);

}  // namespace gapscope::inline trace
