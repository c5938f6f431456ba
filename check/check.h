// The regression check: it measures until it can decide, or its time ends.
#pragma once

#include <functional>

#include "analyzers/regression/check_result.h"
#include "check/baseline.h"
#include "check/rounds.h"
#include "trace/error.h"

namespace gapscope::checking {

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
CheckResult compare_commands(const std::string& base, const std::string& head, bool may_take_turns,
                             const CheckRules& rules, const Workplace& workplace,
                             const Narrator& narrate);

CheckResult compare_with_baseline(const Baseline& baseline, const std::string& head,
                                  const CheckRules& rules, const Workplace& workplace,
                                  const Narrator& narrate);

Baseline measure_baseline(const std::string& command, const Workplace& workplace,
                          const Narrator& narrate);

}  // namespace gapscope::checking
