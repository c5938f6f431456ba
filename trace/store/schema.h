#pragma once

#include <cstdint>

namespace gapscope::inline trace {

constexpr int32_t kApplicationId = 0x47415053;  // "GAPS"

/// Raised only when an older release would misread the file. A new table or nullable column does
/// not raise it; a raise needs a migration, since every released trace must keep opening.
constexpr int32_t kFormatVersion = 2;
/// Version 2 only adds pauses and thinning, so a trace with neither is written as this one.
constexpr int32_t kUnbrokenFormatVersion = 1;

extern const char* const kSchemaSql;

}  // namespace gapscope::inline trace
