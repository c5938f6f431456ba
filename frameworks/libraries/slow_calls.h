// Library calls that are often used in a slow way, and what is known about each.
//
// A row of the table tells from one sampled stack whether the sample is that call's, whether it
// shows the slow use, and whether the fix would leave it. The same call is harmless on whole
// batches, so a row counts only if enough of its samples show the slow use.
#pragma once

#include <string_view>

#include "base/estimate.h"
#include "frameworks/interface/finding_kind.h"
#include "trace/model/trace.h"

namespace gapscope::frameworks {

struct SlowCall {
  /// What stacks cannot show, and the rest of the trace must.
  enum class Needs {
    nothing,
    /// The call takes longer as the run goes on.
    growth,
    /// Its result is then cropped, to a small part.
    crop_after,
    /// The operators at its lines pick many elements, and nothing else runs for each of them.
    only_picking,
    /// A loader does little else, so that the fix does away with the loader.
    most_of_loader,
  };

  /// The subject of "takes 3 ms a step".
  std::string_view what;
  std::string_view evidence;
  /// It states what it needs to be safe.
  std::string_view advice;
  /// Of the time that does not stay. docs/findings.md has the measurements.
  Estimate removed;
  /// The share of its samples that must show the slow use.
  double least_proof = 0.25;
  Needs needs = Needs::nothing;
  /// Advice with its condition, for where the slow use is not shown. It may be empty.
  std::string_view hint;
  /// Outside a loader.
  FindingKind kind = FindingKind::slow_user_code;
};

struct SampleInCall {
  /// Null if the sample is in no known call.
  const SlowCall* call = nullptr;
  bool proves = false;
  /// The fix leaves this work, such as copying the rows.
  bool stays = false;
  /// Whether the hint is worth giving for such work.
  bool calls_for_hint = true;
};

SampleInCall slow_call_of(const Trace& trace, const Sample& sample);

/// How an operator takes parts of an array.
enum class Picking { none, range, part, each_row };

Picking picking_of(std::string_view operator_name);

}  // namespace gapscope::frameworks
