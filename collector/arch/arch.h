// What the collector has to know of the processor: its registers, its stack frames and a few of its
// instructions. Each processor has a folder here, which defines the same names in namespace `arch`.
// The order of the registers is part of the spool's format, in `spool::Registers`.
#pragma once

#if defined(__x86_64__)
#include "collector/arch/x86_64/machine.h"  // IWYU pragma: export
#else
#error "collector/arch has no folder for this processor"
#endif
