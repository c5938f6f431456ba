// Runs the planner in tryout/python/gapscope_planner, and reads what it has decided.
#pragma once

#include <optional>
#include <span>

#include "analyzers/results/source_location.h"
#include "tryout/trials/workplace.h"

namespace gapscope::tryout {

/// What a remedy does to the results, where its conditions hold. The surest is first.
GAPSCOPE_VOCABULARY(Keeps, exactly, to_rounding, less_precisely, unknown);

struct Remedy {
  std::string title;
  analyzers::SourceLocation place;
  Keeps keeps{};
  std::string refusal;
  std::string note;
  /// The program then gets other random numbers from the same seed.
  bool draws = false;
  bool changes_loader = false;
  /// Of one group, a patch has one remedy. A fallback is tried only if the others all fail.
  std::string group;
  bool is_fallback = false;
  std::optional<double> predicted;
};

struct Plan {
  analyzers::SourceLocation loop;
  /// The steps between which a trial is timed, and that up to which it is compared; 0 for its end.
  int64_t first = 0;
  int64_t last = 0;
  int64_t last_checked = 0;
  int64_t steps_in_run = 0;
  /// It runs for a time, and not for a number of steps.
  bool goes_by_clock = false;
  std::vector<Remedy> remedies;
};

/// All throw InputError with the planner's own reason.
class Planner {
 public:
  /// Checks that the user's patches apply. If there are any, they are the only remedies.
  Planner(const Workplace& place, const std::vector<std::filesystem::path>& patches);

  /// Returns the variant that is to be surveyed.
  [[nodiscard]] std::filesystem::path prepare_survey(const nlohmann::json& profile) const;
  [[nodiscard]] Plan plan(const nlohmann::json& survey) const;
  /// The variant with those remedies, by their numbers in the plan. It has a file `patch`.
  [[nodiscard]] std::filesystem::path variant(std::span<const size_t> remedies) const;

 private:
  void run(const std::vector<std::string>& arguments) const;

  const Workplace& place_;
};

}  // namespace gapscope::tryout
