#pragma once

#include <string>

#include "check/report/check_result.h"

namespace gapscope::check {

/// One test for the time and, if they may fail the check, one for each count and one for memory.
std::string to_junit(const CheckResult& result);

}  // namespace gapscope::check
