#pragma once

#include "analyzers/regression/check_result.h"

namespace gapscope::check {

GAPSCOPE_VOCABULARY(CheckFormat, text, json, markdown, junit);

/// `colour` applies to text only.
std::string render(const analyzers::CheckResult& result, CheckFormat format, bool colour = false);

}  // namespace gapscope::check
