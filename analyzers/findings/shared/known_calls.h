// Which of the known slow calls (frameworks/libraries/slow_calls.h) this program makes.
//
// Samples are sorted by call and by the user's function around it. A call is certain if enough of
// its samples show the slow use, and the rest of the trace shows what the call's row asks for. The
// fix then removes, at each line, the share that those samples have there.
#pragma once

#include "analyzers/findings/shared/context.h"
#include "frameworks/libraries/slow_calls.h"

namespace gapscope::analyzers {

struct KnownCall {
  const frameworks::SlowCall* call = nullptr;
  LineKeys line_keys;
  bool is_certain = false;
  /// All that may be said if it is not. It may be empty.
  std::string_view hint;
  std::string evidence;
  /// Of all samples that were examined: those in the call, and those that its fix removes.
  double share = 0;
  Estimate removed;
  /// For calls outside loaders: the host's time in it, and the fix.
  int64_t ns = 0;
  Fix fix;
};

/// Those outside loaders that could matter, the costliest first.
std::vector<KnownCall> known_calls_of_program(const FindingContext& context);

/// Those in the loading that the workers do, or else in that of the rank's own threads.
std::vector<KnownCall> known_calls_of_loader(const FindingContext& context, bool in_workers);

/// The finding on one that is certain and outside loaders.
Candidate candidate_for(const FindingContext& context, const KnownCall& known);

/// The hints of those that are not certain and run at any of those lines.
std::string hints_at(std::span<const KnownCall> calls, const LineKeys& line_keys);

}  // namespace gapscope::analyzers
