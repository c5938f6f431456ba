// Identifies Python code objects and defines them in a stream.
#pragma once

#include <optional>

#include "collector/core/stream.h"
#include "collector/python/interpreter.h"

namespace gapscope::collector::python {

struct Code {
  uint64_t key;
  Owner owner;
};

Owner owner_of_file(std::string_view file);

/// The code object at `address`, whose first bytes are readable at `header`; nothing if it is some
/// other object. Async-signal-safe.
std::optional<Code> identify_code(const Layout& layout, uintptr_t address, uintptr_t header,
                                  Stream& stream);

}  // namespace gapscope::collector::python
