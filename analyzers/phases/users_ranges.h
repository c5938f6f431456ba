#pragma once

#include <map>
#include <string>
#include <vector>

#include "analyzers/device/rank.h"

namespace gapscope::analyzers {

/// The outermost ranges that the program opens itself, by their names without numbers. One that is
/// around nearly all of the loop, as "train" or "step 7" are, gives way to the phases inside it.
std::map<std::string, std::vector<Interval>> phases_of_users_ranges(const Rank& rank);

}  // namespace gapscope::analyzers
