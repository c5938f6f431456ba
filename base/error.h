#pragma once

#include <stdexcept>

namespace gapscope::inline base {

/// Bad input or usage. The message is one line: the cause, then the remedy after a semicolon.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace gapscope::inline base
