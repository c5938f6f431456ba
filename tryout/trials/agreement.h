// Whether a patched run computes what the unpatched one does.
//
// Each run leaves series of sketches: of its losses, its optimizers' updates, its samples, what
// its functions return, its variables and what it prints. Two unpatched runs show how far each
// series differs by itself. Beyond that, a patch may differ by rounding. Training amplifies
// rounding, so no fixed bound holds for long; but it does so gradually, whereas another
// computation shows at once, or as a jump:
//
//   step          1      2      10     100    400    401
//   rounding      1e-7   1e-7   3e-7   1e-5   2e-3   3e-3     agrees
//   other maths   2e-3                                        differs from the start
//   stale value   1e-7   1e-7   1e-7   1e-7   1e-7   4e-2     differs from step 401
//
// Some programs amplify faster: Adam turns the sign of a tiny gradient into a whole step. A third
// unpatched run, which is nudged, shows how fast.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace gapscope::tryout {

struct Agreement {
  enum class Kind { nothing_to_compare, same, different };
  Kind kind{};
  /// The largest, relative to the values.
  double difference = 0;
  /// For the user, as a clause.
  std::string phrase;
  /// It has grown by degrees to where a user would see it, and further than the nudged run's.
  bool has_drifted = false;
  /// The most by which the nudged run differs.
  double nudged_difference = 0;
  /// The series that the patch has removed or thinned.
  std::vector<std::string> lost;
};

struct Expectation {
  /// The patch does not even round otherwise.
  bool is_exact = false;
  /// It changes only how they are loaded.
  bool samples_are_evidence = false;
  /// A run of the unpatched program with rounding errors put into its weights, if there is one.
  const nlohmann::json* nudged = nullptr;
};

/// Each is the answer of a run in the mode "check".
Agreement agreement_of(const nlohmann::json& unpatched, const nlohmann::json& unpatched_again,
                       const nlohmann::json& patched, const Expectation& expected);

}  // namespace gapscope::tryout
