// The hidden command by which process::within starts a program.
#pragma once

#include <string>
#include <vector>

namespace gapscope::cli {

/// `arguments` are KIND FOLDER [--shared DIR]... [--env NAME=VALUE]... -- COMMAND...
/// Becomes the program, and so returns only if that cannot be started: with 127, after a message.
int run_in_layer(const std::vector<std::string>& arguments);

}  // namespace gapscope::cli
