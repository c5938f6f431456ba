#pragma once

#include "render/document.h"
#include "render/phrases.h"

namespace gapscope::render {

/// A saving as a share of the steady state without the profiler.
Estimate saving_of(const analyzers::Report& report, const Estimate& saved_ns);

/// What to make of a report with no finding; empty if it has one.
std::string nothing_to_gain_phrase(const analyzers::Report& report);

std::string cleared_phrase(const analyzers::ClearedSuspect& suspect, const LocationNamer& name);

Section findings_section(const analyzers::Report& report, const LocationNamer& name);
Section predictions_section(const analyzers::Report& report);
Section cleared_section(const analyzers::Report& report, const LocationNamer& name);

}  // namespace gapscope::render
