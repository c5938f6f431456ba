// Which events are collectives.
#pragma once

#include <optional>
#include <vector>

#include "trace/model/collective_kind.h"
#include "trace/model/trace.h"

namespace gapscope::frameworks {

/// By label: nothing unless its events span a collective itself, rather than the launch of one.
/// Empty if no label's do.
std::vector<std::optional<CollectiveKind>> collective_kinds(const Trace& trace);

}  // namespace gapscope::frameworks
