#pragma once

#include "render/sections/sections.h"

namespace gapscope::render {

/// "the CPU" or "cuda:0", with the rank where there are several.
std::string device_phrase(const analyzers::Report& report, std::string_view device, int64_t rank);

/// "the container's 2 GB"
std::string limit_phrase(MemoryLimit limit, int64_t bytes);

/// Empty unless the program ran out of memory.
std::string out_of_memory_phrase(const ReportContext& context);

/// The largest few, under `heading`.
Section memory_shares_table(const ReportContext& context, std::string heading,
                            std::span<const analyzers::MemoryShare> shares, int64_t total_bytes);

}  // namespace gapscope::render
