#pragma once

#include <string_view>

#include "formats/events/builder.h"

namespace gapscope::formats {

/// The label, correlation and detail of an NVTX range. PyTorch's emit_nvtx writes an operator as
/// "aten::mm, seq = 7, op_id = 12, sizes = [[2, 3], [3, 4]]".
Event describe_nvtx_range(TraceBuilder& builder, std::string_view text);

}  // namespace gapscope::formats
