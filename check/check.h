// The regression check: is the head command slower than the base, or its peak of memory higher,
// and at which line?
//
// Each side first runs once with every operator recorded, which gives exact counts. Then both are
// timed in paired rounds, or the head alone against a stored baseline (measure/). After each round
// the runs so far are judged (verdict/), and the check goes on until it can decide or its time
// ends. report/ lays the result out.
#pragma once

#include <functional>

#include "check/measure/baseline.h"
#include "check/measure/runner.h"
#include "check/report/check_result.h"

namespace gapscope::check {

/// Is told what is being done.
using ShowTask = std::function<void(const std::string&)>;

/// Commands are for the shell.
CheckResult compare_commands(const std::string& base, const std::string& head, bool may_take_turns,
                             const CheckRules& rules, const RunSettings& settings,
                             const ShowTask& show_task);

CheckResult compare_with_baseline(const Baseline& baseline, const std::string& head,
                                  const CheckRules& rules, const RunSettings& settings,
                                  const ShowTask& show_task);

Baseline measure_baseline(const std::string& command, const RunSettings& settings,
                          const ShowTask& show_task);

}  // namespace gapscope::check
