// Stands in front of a function of a library that is loaded already. Unlike a symbol of ours, this
// works whether or not we were preloaded, and leaves a process that is not recorded as it is.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

namespace gapscope::collector {

struct ImportHook {
  std::string_view symbol;
  void* replacement;
  /// How many slots have been pointed at it.
  size_t slots = 0;
};

/// Rewrites the slots through which the libraries whose file names begin with `library` call these
/// functions. Their addresses, as the program may take them, stay the same.
void hook_imports(std::string_view library, std::span<ImportHook> hooks);

}  // namespace gapscope::collector
