#pragma once

#include <string>

#include "analyzers/diff/diff.h"
#include "analyzers/results/report.h"

namespace gapscope::render {

/// The fields are a public contract, described in docs/report.md: add to them, rename nothing.
std::string to_json(const analyzers::Report& report);
/// Likewise, in docs/diff.md.
std::string to_json(const analyzers::Diff& diff, std::string_view before_name,
                    std::string_view after_name);

}  // namespace gapscope::render
