// A summary as bytes, to pass between processes of the same release. It is no stored format.
#pragma once

#include "analyzers/results/report.h"

namespace gapscope::analyzers {

std::string to_bytes(const Report& summary);

/// Throws InputError for those of another release, and for any that were damaged.
Report summary_from_bytes(std::string_view bytes);

}  // namespace gapscope::analyzers
