#pragma once

#include "recorder/frames/compiled_frames.h"

namespace gapscope::recorder {

/// A Julia thread's whole stack, innermost first. Unwinding the copy gets through code that keeps
/// no frame pointer, and the return addresses that the collector followed reach beyond the copy.
std::vector<AddressSpace::Location> julia_stack(const spool::Registers& registers,
                                                std::string_view copy,
                                                std::span<const uint64_t> return_addresses,
                                                AddressSpace& code, CompiledFrames& frames);

}  // namespace gapscope::recorder
