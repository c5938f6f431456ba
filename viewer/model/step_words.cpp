#include "viewer/model/step_words.h"

#include <fmt/format.h>

#include "base/quantities.h"

namespace gapscope::viewer {

std::string step_name(const Overview& overview, size_t index) {
  const std::string number = with_commas(static_cast<int64_t>(index) + 1);
  if (overview.step_unit == "token") return "Token " + number;
  if (overview.step_unit == "request") return "Request " + number;
  return "Step " + number;
}

std::vector<std::string> step_notes(const StepSummary& step) {
  std::vector<std::string> notes;
  if (step.apart_ns > 0) {
    notes.push_back(fmt::format("Without {} of evaluation, rollout, checkpoint, prefill or idling.",
                                duration(step.apart_ns)));
  }
  const std::string between_bounds = duration(step.at.duration_ns() - step.apart_ns);
  if (between_bounds != duration(step.own_ns)) {
    notes.push_back(fmt::format(
        "It overlaps others, and its ledger is of the {} between its bounds.", between_bounds));
  }
  return notes;
}

}  // namespace gapscope::viewer
