// Bounds on what an importer accepts, far above any real trace. docs/importing.md lists them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace gapscope::formats {

constexpr size_t kMiB = size_t{1} << 20U;

constexpr size_t kNestingLimit = 200;
/// One event, or any other value outside the list of events.
constexpr size_t kJsonValueLimitBytes = 256 * kMiB;
/// Protocol buffers end here.
constexpr size_t kXPlaneLimitBytes = 2048 * kMiB;

constexpr uint64_t kUnpackedLimitBytes = uint64_t{128} << 30U;
/// Real traces pack 5 to 50 times; only filler comes near deflate's 1,032.
constexpr uint64_t kPackingRatioLimit = 400;
constexpr uint64_t kPackingRatioCheckedFromBytes = 64 * kMiB;

}  // namespace gapscope::formats
