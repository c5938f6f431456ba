// An overview as the rows that a trace stores, so that a long run opens at once.
#pragma once

#include <filesystem>

#include "viewer/overview/overview.h"

namespace gapscope::viewer {

/// A shorter trace is read and analysed in a fraction of a second.
constexpr bool wants_overview(int64_t events) { return events >= 200'000; }

/// Adds it to the file that holds `trace`. A file that cannot be written is left as it is.
void store_overview(const Trace& trace, const analyzers::Report& report,
                    const std::filesystem::path& path);

/// Nothing if the file has none, or one that is stale, damaged or from another release.
std::optional<Overview> read_overview(const std::filesystem::path& path);

}  // namespace gapscope::viewer
