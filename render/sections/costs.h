// Time with its ledger, as several sections show it.
#pragma once

#include <string>

#include "render/sections/sections.h"

namespace gapscope::render {

/// Of the steady state; what costs less is not worth a row.
constexpr double kLeastShare = 0.01;

/// With no rows yet, and columns for a share, a bar, `subject` and its main categories.
Section cost_table(const ReportContext& context, std::string heading, std::string subject);

/// The costliest lines; no rows if none of them is known.
Section lines_table(const ReportContext& context, std::string heading,
                    const analyzers::Breakdown& breakdown, size_t most_rows);

Json cost_json(const analyzers::Ledger& cost);
Json lines_json(const analyzers::Breakdown& breakdown);

}  // namespace gapscope::render
