// base/ has what any program needs, and knows nothing of traces: errors, text, files, intervals and
// numbers. A fault in what the user gave is an InputError, which each entry point catches and
// shows.
#pragma once

#include <stdexcept>

namespace gapscope::inline base {

/// Bad input or usage. The message is one line: the cause, then the remedy after a semicolon.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace gapscope::inline base
