// What to fix, and what it would save. The viewer and the benchmarks use these parts too.
#pragma once

#include <span>

#include "render/document/document.h"
#include "render/phrases/phrases.h"

namespace gapscope::render {

/// A saving as a share of the steady state without the profiler.
Estimate saving_of(const analyzers::Report& report, const Estimate& saved_ns);

/// Leads to the pages of these kinds of finding, which may repeat.
std::string examples_phrase(std::span<const std::string_view> kinds);

/// What to make of a report with no finding; empty if it has one.
std::string nothing_to_gain_phrase(const analyzers::Report& report);

Section what_to_fix_table(const analyzers::Report& report, const LocationNamer& name);
Section cleared_table(const analyzers::Report& report, const LocationNamer& name);

}  // namespace gapscope::render
