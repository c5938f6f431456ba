// Named host events without arguments, for every probe that has only those.
#pragma once

#include <cstdint>
#include <string_view>

#include "trace/spool/format.h"

namespace gapscope::collector {

constexpr size_t kMaxNameBytes = 1024;

/// `token` pairs the two calls; it must be unique among open events.
void begin_event(EventKind kind, std::string_view name, uint64_t token);
void end_event(uint64_t token);

/// Records a finished event at the user's running line, or at `record.line` of `file`.
void record_event(spool::EventRecord record, std::string_view name,
                  std::string_view attributes = {}, std::string_view file = {},
                  std::string_view function = {});

}  // namespace gapscope::collector
