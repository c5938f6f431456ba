// What the Trace Event Format has no place for (roles, stacks, syncs, owners of memory), as
// metadata records that viewers skip. formats/chrome/exported.cpp reads them back.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "trace/model/trace.h"

namespace gapscope::formats {

/// The name of these records; the first one in a file marks it as an export.
constexpr std::string_view kModelRecordName = "gapscope";

/// Calls `write` with each row as a JSON list: the table's name, then its columns. A row comes
/// after those that it refers to. `origin_ns` is what has been subtracted from the events' times.
void for_model_rows(const Trace& trace, int64_t origin_ns,
                    const std::function<void(std::string_view)>& write);

}  // namespace gapscope::formats
