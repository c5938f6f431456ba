#pragma once

#include "process/layer/layer.h"

namespace gapscope::process {

/// Enters the layer and executes the command, which keeps our id and our parent. The caller must
/// have one thread. Throws if either fails.
[[noreturn]] void become_in_layer(WriteLayer layer, const Command& command);

}  // namespace gapscope::process
