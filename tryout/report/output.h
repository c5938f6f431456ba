#pragma once

#include <string>

#include "render/render.h"
#include "tryout/report/result.h"

namespace gapscope::tryout {

std::string render(const TryResult& result, render::Format format, bool colour = false);

/// "saves 21% (19 to 23%)", or "1.4x slower".
std::string gain_phrase(const Estimate& saving);

}  // namespace gapscope::tryout
