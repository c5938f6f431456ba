#pragma once

#include "analyzers/diff/diff.h"
#include "render/document.h"

namespace gapscope::render {

/// "A step went from 4.10 ms to 1.20 ms: ..."
std::string verdict_phrase(const analyzers::Diff& diff);

/// Chooses what of a diff people see. JSON has all of it.
Document lay_out(const analyzers::Diff& diff, std::string_view before_name,
                 std::string_view after_name);

}  // namespace gapscope::render
