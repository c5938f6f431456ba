#include "cli/check.h"

#include <fmt/format.h>
#include <charconv>

#include "base/quantities.h"
#include "base/text.h"
#include "check/check.h"
#include "check/report/formats.h"
#include "cli/commands.h"
#include "cli/installation.h"
#include "cli/trace_files.h"
#include "process/cleanup.h"
#include "process/interrupts.h"
#include "trace/spool/host.h"

namespace gapscope::cli {
namespace {

constexpr int kRegression = 1;
constexpr int kCommandFailed = 2;

double threshold_of(std::string_view option, std::string_view text) {
  double percent = 0;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), percent).ptr;
  const std::string_view unit(end, text.data() + text.size());
  // A bare 0.05 more likely means 5% than a twentieth of one.
  if (unit.empty() && percent > 0 && percent < 1) {
    throw InputError(fmt::format("{0} {1} is ambiguous; write it as {2:.6g}% or {1}%", option, text,
                                 100 * percent));
  }
  if ((unit != "%" && !unit.empty()) || !(percent > 0 && percent < 1e6))
    throw InputError(fmt::format("{} {} is no percentage above 0; write it as 5%", option, text));
  return percent / 100;
}

void check_usage(const CheckOptions& options) {
  const auto is_blank = [](const std::string& command) {
    return command.find_first_not_of(" \t\n") == std::string::npos;
  };
  const bool has_base = !is_blank(options.base);
  const bool has_head = !is_blank(options.head);
  if (!options.new_baseline.empty()) {
    if (has_base != has_head && options.baseline.empty()) return;
    throw InputError(
        "a baseline is of one command; try `gapscope check --base COMMAND --save-baseline FILE`");
  }
  if (!has_head || has_base != options.baseline.empty()) {
    throw InputError(
        "check needs --head, and one of --base and --baseline; try `gapscope check --base "
        "\"python old.py\" --head \"python new.py\"`");
  }
}

int run_check(const CheckOptions& options) {
  check::CheckRules rules{threshold_of("--threshold", options.threshold), options.fail_on_counts};
  if (!options.per.empty()) rules.measure = from_name<check::Measure>(options.per);
  if (options.memory_threshold)
    rules.memory_threshold = threshold_of("--memory-threshold", *options.memory_threshold);
  const process::CleanupProcess cleanup;
  const ScratchFolder scratch;
  process::CleanupProcess::remove_at_end(scratch / "");
  // The rest of the time is for ending the commands and for the report.
  const auto limit_ns = static_cast<int64_t>(0.97 * options.time_limit_s * kSecondNs);
  const check::RunSettings settings{collector_path(), scratch / "", spool::now_ns() + limit_ns};
  const process::InterruptWatch interrupts;
  std::optional<StatusLine> status(std::in_place, "");
  const auto show_task = [&](const std::string& task) { status->set_task(task); };

  if (!options.new_baseline.empty()) {
    check::check_baseline_output(options.new_baseline);
    const check::Baseline baseline = check::measure_baseline(
        options.base.empty() ? options.head : options.base, settings, show_task);
    check::write_baseline(baseline, options.new_baseline);
    status.reset();
    write_all(stdout, fmt::format("Saved the counts and {} to {}.\n",
                                  counted(std::ssize(baseline.measurements.runs), "timed run"),
                                  printable(options.new_baseline)));
    if (baseline.measurements.runs.size() < check::kLeastRounds)
      complain(
          "that is too few runs to compare times with; raise --time-limit, or run fewer steps");
    return 0;
  }
  const check::CheckResult result =
      options.baseline.empty()
          ? check::compare_commands(options.base, options.head, !options.one_at_a_time, rules,
                                    settings, show_task)
          : check::compare_with_baseline(check::read_baseline(options.baseline), options.head,
                                         rules, settings, show_task);
  status.reset();
  write_all(stdout, check::render(result, from_name<check::CheckFormat>(options.format),
                                  wants_colour(stdout)));
  return result.verdict.answer == check::Answer::regression ? kRegression : 0;
}

}  // namespace

int check(const CheckOptions& options) {
  check_usage(options);
  try {
    return run_check(options);
  } catch (const check::CommandFailed& failure) {
    complain(failure.what());
    for (const std::string& line : failure.stderr_lines())
      write_all(stderr, "  | " + printable(line) + "\n");
  } catch (const process::Interrupted& interruption) {
    std::raise(interruption.signal());
  }
  return kCommandFailed;
}

}  // namespace gapscope::cli
