// Reads the name stack that each operation of an XLA program keeps from its tracing.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gapscope::frameworks {

struct NamedScope {
  /// The jitted function, then each scope after a dot.
  std::string path;
  bool is_backward = false;
};

/// "update.Net.layers_2" for "jit(update)/transpose(jvp(Net))/layers_2/dot_general". Nothing if the
/// operation is in no scope of the program's.
std::optional<NamedScope> named_scope_of(std::string_view operation);

}  // namespace gapscope::frameworks
