// Says what a large unattributed share of an imported trace is, and how to record what it lacks.
#pragma once

#include <string>
#include <vector>

#include "analyzers/device/rank.h"
#include "analyzers/ledger/charges.h"

namespace gapscope::analyzers {

/// They hold no figures, so that like ranks give one note between them.
std::vector<std::string> notes_on_unattributed(const Rank& rank, const Charges& charges);

}  // namespace gapscope::analyzers
