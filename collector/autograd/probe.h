// Finds the steps of a program that trains with NumPy and autograd, which has no operators that we
// record. Its one script wraps the library's backward pass, and records a range for each.
#pragma once

#include "collector/core/probe.h"

namespace gapscope::collector::autograd {

extern const Probe kProbe;

}  // namespace gapscope::collector::autograd
