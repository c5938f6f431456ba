#pragma once

#include "analyzers/regression/check_result.h"
#include "analyzers/render/document.h"

namespace gapscope {

/// "Regression: the step is 15% slower (12% to 18%), ..."
std::string verdict_phrase(const CheckResult& result);

/// "Operators went from 200 to 230 a step, most at train.py:12."
std::string count_phrase(const CheckResult& result, const CountChange& count);

Document lay_out(const CheckResult& result);

}  // namespace gapscope
