// The layer of kind `overlay`: a new root, in which each file system is an overlay of the real one.
//
// The new root starts empty, so what is not put there cannot be written. What cannot be overlaid is
// put there read-only. An ordinary user needs a user namespace, which has two restrictions:
//
// - A folder with a mount point below it cannot be overlaid. It is rebuilt entry by entry.
// - Other users' folders cannot be copied up, and so nothing below them could be written. Those on
//   the way to where the program is likely to write are made in the upper layer beforehand.
#pragma once

#include <string>
#include <vector>

#include "process/layer/layer.h"

namespace gapscope::process {

/// Moves this process into the new root. `words` are searched for paths. Throws.
void enter_overlay(const WriteLayer& layer, const std::vector<std::string>& words);

}  // namespace gapscope::process
