// Julia has no operators to watch, but its matrix products all pass through libblastrampoline. They
// give its steps, and the line of a sample in a BLAS kernel, which cannot be unwound.
#pragma once

namespace gapscope::collector::julia {

/// Puts our hooks before the BLAS that Julia has chosen, and again once it chooses another. Returns
/// a problem for the report, once, or null. For the monitor's thread alone.
const char* watch_products();

}  // namespace gapscope::collector::julia
