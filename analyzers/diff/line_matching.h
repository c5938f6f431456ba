// Finds a line of one version of a program in another, from the lines that two traces name.
//
//   before                      after
//   10  x = load()              12  x = load()              the same text, 2 further down
//   11  y = model(x)            13  y = model(x.half())     edited, but 2 further down as well
//                               14  log(y.item())           new
//   12  y.backward()            15  y.backward()            the same text
#pragma once

#include <map>
#include <vector>

#include "analyzers/results/source_location.h"

namespace gapscope::analyzers {

/// For each place of `before` that has a counterpart in `after`, that counterpart; none is used
/// twice. Files are paired by the ends of their paths, else by the lines that they share. Lines are
/// paired by their text, and an edited one by its distance from unchanged lines of its function.
std::map<SourceLocation, SourceLocation> match_lines(const std::vector<SourceLocation>& before,
                                                     const std::vector<SourceLocation>& after);

}  // namespace gapscope::analyzers
