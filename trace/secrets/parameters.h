// In `connect("db", "x")` nothing names the secret, but the file's `def connect(host, password)`
// does.
#pragma once

#include <span>
#include <string>

namespace gapscope::inline trace {

/// Masks the strings that a Python file passes by position to secret parameters of its own
/// functions and classes.
void mask_positional_secrets(std::span<std::string> lines);

}  // namespace gapscope::inline trace
