#pragma once

#include "check/report/check_result.h"
#include "render/document/document.h"

namespace gapscope::check {

/// "Regression: the step is 15% slower (12% to 18%), ..."
std::string verdict_phrase(const CheckResult& result);

/// "Operators went from 200 to 230 a step, most at train.py:12."
std::string count_phrase(const CheckResult& result, const CountChange& count);

render::Document lay_out(const CheckResult& result);

}  // namespace gapscope::check
