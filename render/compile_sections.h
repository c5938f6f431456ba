#pragma once

#include "render/document.h"
#include "render/phrases.h"

namespace gapscope::render {

Section compiles_section(const analyzers::Report& report, const LocationNamer& name);
Section graph_breaks_section(const analyzers::Compiles& compiles, const LocationNamer& name);

/// Those that cost the steady state most come first, then those that cost the start-up most.
inline auto costliest_compiles_first(const analyzers::Compiles& compiles) {
  return costliest_first(compiles.functions, [](const analyzers::CompiledFunction& function) {
    return std::pair(function.steady_ns, function.duration_ns);
  });
}

}  // namespace gapscope::render
