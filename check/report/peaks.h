// What the report of a check says of the peak of memory.
#pragma once

#include "check/report/check_result.h"
#include "render/document/document.h"
#include "render/json/values.h"

namespace gapscope::check {

/// "the peak of memory on cpu went from 120 MB to 920 MB (+667%), most at train.py:12 (+800 MB)".
/// Empty without a threshold.
std::string memory_phrase(const MemoryVerdict& memory);

render::Section peaks_section(const CheckResult& result);
/// Of a regression.
render::Section holders_section(const MemoryVerdict& memory);

render::Json memory_json(const CheckResult& result);

}  // namespace gapscope::check
