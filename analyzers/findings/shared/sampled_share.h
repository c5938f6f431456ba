// Prices the removal of code that stacks show, over the whole run and not only in its windows.
#pragma once

#include <functional>
#include <map>
#include <string_view>
#include <utility>

#include "analyzers/findings/shared/context.h"

namespace gapscope::analyzers {

/// The host's time under some Python or native functions.
struct TimeUnder {
  /// For each line and category, the share of its time.
  std::map<std::pair<LineKey, Category>, double> shares;
  LineKeys line_keys;
  int64_t ns = 0;
};

TimeUnder time_under(
    const FindingContext& context,
    const std::function<bool(std::string_view file, std::string_view function)>& is_wanted);

/// Removes `share` of that time.
Fix removing(const FindingContext& context, TimeUnder time, Estimate share);

}  // namespace gapscope::analyzers
