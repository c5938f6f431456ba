// A throwaway layer for all that a program writes.
//
// A program that is run only to be timed still saves checkpoints and deletes old ones. In a layer
// it sees its own changes, and no real file changes. The command is started through `gapscope
// layer`, which enters the layer and then becomes the program (launch.h). There are two kinds:
//
// - `overlay` mounts overlayfs over every file system, in a namespace (overlay.h).
// - `redirect` needs no privilege: a supervisor rewrites the paths of system calls (supervisor.h).
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/vocabulary.h"
#include "process/process.h"

namespace gapscope::process {

GAPSCOPE_VOCABULARY(LayerKind, none, overlay, redirect);

struct WriteLayer {
  LayerKind kind{};
  /// An empty folder that takes the writes. It serves one run.
  std::filesystem::path folder;
  /// Existing folders that are written for real. A rename into or out of one fails with EXDEV.
  std::vector<std::filesystem::path> shared;
};

/// The first kind that holds in a test below `scratch`, or none, with the reasons in `why_not`.
/// $GAPSCOPE_WRITE_LAYER limits the choice; a value that names no kind is an InputError.
LayerKind find_write_layer(const std::filesystem::path& scratch, std::string& why_not);

/// The command as it is to be started. Its environment reaches only the program.
Command within(const WriteLayer& layer, Command command);

/// Removes the layer's folder, whatever the modes of what is in it.
void discard(const WriteLayer& layer);

}  // namespace gapscope::process
