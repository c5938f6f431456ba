// Facts on a job's ranks that both its analysis and its report need.
#pragma once

#include <span>

#include "analyzers/results/report.h"

namespace gapscope::analyzers {

/// "rank 3", "ranks 1, 4-7", from sorted numbers or from runs of them.
std::string ranks_phrase(std::span<const int64_t> numbers);
std::string ranks_phrase(std::span<const std::pair<int64_t, int64_t>> runs);

/// The numbers of those that have far fewer steps than the others, as when a file is cut short.
std::vector<int64_t> ranks_that_end_early(const Report& report);

/// Over all ranks. `waiting_ns` is kUnknown if no collective was matched.
Communication communication_of(const Report& report);

}  // namespace gapscope::analyzers
