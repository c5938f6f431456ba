// Reads `Detail::attributes`. Each call parses them anew.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "trace/model/trace.h"

namespace gapscope::inline trace {

/// Empty if there is no text under `key`.
std::string text_attribute(const Trace& trace, const Event& event, std::string_view key);

std::optional<int64_t> integer_attribute(const Trace& trace, DetailId detail, std::string_view key);

/// The number under `key`, if there are events and all of them have the same.
std::optional<int64_t> common_attribute(const Trace& trace, std::span<const Event> events,
                                        std::string_view key);

}  // namespace gapscope::inline trace
