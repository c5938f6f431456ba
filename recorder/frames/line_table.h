#pragma once

#include <cstdint>
#include <string_view>

namespace gapscope::recorder {

/// The source line of a bytecode offset, from a copy of CPython's `co_linetable`; 0 if unknown.
/// PyCode_Addr2Line would do it, but only inside the host and on an object that may have died.
int32_t line_at(int python_minor, std::string_view line_table, int32_t first_line,
                int64_t bytecode_offset);

}  // namespace gapscope::recorder
