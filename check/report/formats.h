// The report of a check. layout.h words a CheckResult as a document, which becomes text or
// Markdown. JSON and JUnit are written from the result itself, with the same sentences.
#pragma once

#include "check/report/check_result.h"

namespace gapscope::check {

GAPSCOPE_VOCABULARY(CheckFormat, text, json, markdown, junit);

/// `colour` applies to text only.
std::string render(const CheckResult& result, CheckFormat format, bool colour = false);

}  // namespace gapscope::check
