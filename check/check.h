// The regression check: it measures until it can decide, or its time ends.
#pragma once

#include <functional>

#include "analyzers/regression/check_result.h"
#include "base/error.h"
#include "check/baseline.h"
#include "check/rounds.h"

namespace gapscope::check {

class CommandFailed : public InputError {
 public:
  CommandFailed(const std::string& message, std::vector<std::string> stderr_lines)
      : InputError(message), stderr_lines_(std::move(stderr_lines)) {}
  [[nodiscard]] const std::vector<std::string>& stderr_lines() const { return stderr_lines_; }

 private:
  std::vector<std::string> stderr_lines_;
};

/// Is told what is being done.
using Narrator = std::function<void(const std::string&)>;

/// Commands are for the shell.
analyzers::CheckResult compare_commands(const std::string& base, const std::string& head,
                                        bool may_take_turns, const analyzers::CheckRules& rules,
                                        const Workplace& workplace, const Narrator& narrate);

analyzers::CheckResult compare_with_baseline(const Baseline& baseline, const std::string& head,
                                             const analyzers::CheckRules& rules,
                                             const Workplace& workplace, const Narrator& narrate);

Baseline measure_baseline(const std::string& command, const Workplace& workplace,
                          const Narrator& narrate);

}  // namespace gapscope::check
