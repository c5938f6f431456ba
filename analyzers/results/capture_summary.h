// How much of the run the trace holds, and how far it can be trusted.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "analyzers/results/fields.h"

namespace gapscope::analyzers {

struct CaptureSummary {
  std::string source;
  bool complete = true;
  int64_t dropped = 0;
  int64_t windowed_ns = 0;  // steady time in which every operator was recorded
  int64_t sampled_ns = 0;
  int64_t samples = 0;
  int64_t guessed_ns = 0;
  int64_t run_queue_ns = 0;
  int64_t work_without_launch = 0;
  int64_t work_before_launch = 0;
  int64_t early_synchronizations = 0;
  /// Those that need no sum over the ranks; `warnings_of` has all.
  std::vector<std::string> warnings;
  int64_t paused_ns = 0;
  int64_t thinned_ns = 0;  // steady time of which the trace has only a summary
};

/// What is not stored holds for the whole trace, and is read from there.
constexpr void describe_fields(FieldsOf<CaptureSummary>, const auto& field) {
  field("complete", &CaptureSummary::complete, kSmallest, kNotStored);
  field("dropped", &CaptureSummary::dropped, kNotStored);
  field("warnings", &CaptureSummary::warnings, kDistinct);
  field("source", &CaptureSummary::source, kFirstKnown, kNotStored);
  field("samples", &CaptureSummary::samples);
  field("paused_ns", &CaptureSummary::paused_ns, kLargest, kNotStored);
  field("thinned_ns", &CaptureSummary::thinned_ns);
  field("windowed_ns", &CaptureSummary::windowed_ns, kNotReported);
  field("sampled_ns", &CaptureSummary::sampled_ns, kNotReported);
  field("guessed_ns", &CaptureSummary::guessed_ns, kNotReported);
  field("run_queue_ns", &CaptureSummary::run_queue_ns, kNotReported);
  field("work_without_launch", &CaptureSummary::work_without_launch, kNotReported);
  field("work_before_launch", &CaptureSummary::work_before_launch, kNotReported);
  field("early_synchronizations", &CaptureSummary::early_synchronizations, kNotReported);
}

}  // namespace gapscope::analyzers
