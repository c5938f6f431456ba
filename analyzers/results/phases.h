// How a run divides into phases. They do not overlap, and cover it from the end of its imports.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "analyzers/results/category.h"
#include "analyzers/results/fields.h"

namespace gapscope::analyzers {

// The names are public. A range of the user's makes a phase of its own name.
constexpr std::string_view kSetupPhase = "setup";
constexpr std::string_view kCompilePhase = "compile";
constexpr std::string_view kDataPhase = "data";
constexpr std::string_view kForwardPhase = "forward";
constexpr std::string_view kBackwardPhase = "backward";
constexpr std::string_view kOptimizerPhase = "optimizer";
/// Where one compiled call holds the forward pass, the backward pass and the update.
constexpr std::string_view kStepPhase = "step";
constexpr std::string_view kEvalPhase = "eval";
constexpr std::string_view kCheckpointPhase = "checkpoint";
constexpr std::string_view kRolloutPhase = "rollout";
constexpr std::string_view kPrefillPhase = "prefill";
constexpr std::string_view kDecodePhase = "decode";
constexpr std::string_view kRequestPhase = "request";
constexpr std::string_view kIdlePhase = "idle";
constexpr std::string_view kOtherPhase = "other";

struct PhaseTime {
  /// How often the phase began; 0 where only samples show it.
  int64_t count = 0;
  Ledger ledger;

  [[nodiscard]] int64_t total_ns() const { return ledger.total_ns(); }
};

constexpr void describe_fields(FieldsOf<PhaseTime>, const auto& field) {
  field("count", &PhaseTime::count);
  field("ledger", &PhaseTime::ledger);
}

using Phases = std::map<std::string, PhaseTime>;

/// The ledger of the whole run.
inline Ledger ledger_of(const Phases& phases) {
  Ledger ledger;
  for (const auto& [name, phase] : phases) ledger += phase.ledger;
  return ledger;
}

}  // namespace gapscope::analyzers
