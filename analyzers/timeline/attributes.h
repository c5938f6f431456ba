#pragma once

#include <string>

#include "trace/model/trace.h"

namespace gapscope::analyzers {

/// The text under `key` in the event's attributes; empty if there is none. It parses them anew.
std::string text_attribute(const Trace& trace, const Event& event, std::string_view key);

}  // namespace gapscope::analyzers
