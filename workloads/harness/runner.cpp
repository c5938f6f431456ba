#include "workloads/harness/runner.h"

#include <fmt/format.h>

#include "analyzers/analyze.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/temporary_file.h"
#include "experiment/experiment.h"
#include "formats/load.h"
#include "process/interrupts.h"
#include "trace/store/reader.h"
#include "workloads/harness/result_line.h"

namespace gapscope::workloads {
namespace {

namespace fs = std::filesystem;

constexpr size_t kLinesOfFailure = 8;
/// On the usual budget, a few seconds of steps may hold no window in which operators are recorded.
constexpr std::string_view kProfileBudget = "20%";

/// Throws InputError unless the command succeeds.
std::string output_of(const process::Command& command, Entry& entry) {
  process::Outcome outcome = process::run_captured(command);
  if (outcome.succeeded()) return std::move(outcome.output);
  entry.last_output = process::last_lines(outcome.errors.empty() ? outcome.output : outcome.errors,
                                          kLinesOfFailure);
  throw InputError(fmt::format("it {}{}", outcome.ending(),
                               outcome.timed_out ? "; allow it more with --time-limit" : ""));
}

/// "mlp.batch.16.jax-jit.db"
std::string trace_name(const Case& of, const Entry& entry) {
  std::string name;
  for (const char c : fmt::format("{} {} db", of.name(), entry.variant.name)) {
    const bool starts_word = name.empty() || name.ends_with('.');
    const bool separates = c == ' ' || c == '/' || c == '.';
    if (!starts_word || (!separates && c != '-')) name += separates ? '.' : c;
  }
  return name;
}

Timing timing_of(const analyzers::Report& report) {
  const int64_t unprofiled_ns =
      report.steady_ns - report.steady.ledger[analyzers::Category::profiler];
  if (unprofiled_ns <= 0) throw InputError("it printed no line of results, and recorded no time");
  return {.step_ns = ratio(unprofiled_ns, std::max<int64_t>(1, report.step_count())),
          .samples = report.steps().count,
          .recorded_steps = report.steps().source};
}

}  // namespace

Runner::Runner(Settings settings, fs::path gapscope, fs::path traces, fs::path scratch,
               Announce announce)
    : settings_(std::move(settings)),
      gapscope_(std::move(gapscope)),
      traces_(std::move(traces)),
      scratch_(std::move(scratch)),
      announce_(std::move(announce)) {}

void Runner::run(std::vector<Case>& cases) {
  for (const Case& each : cases) {
    for (const Entry& entry : each.entries) {
      if (entry.can_run())
        processes_in_all_ += settings_.processes + (entry.profiled_command ? 1 : 0);
    }
  }
  for (auto each = cases.begin(); each != cases.end(); ++each) {
    try {
      measure(*each);
    } catch (const process::Interrupted&) {
      cases.erase(each, cases.end());
      throw;
    }
  }
}

void Runner::measure(Case& of) {
  std::vector<Entry*> entries;
  for (Entry& entry : of.entries) {
    if (entry.can_run()) entries.push_back(&entry);
  }
  const auto run_round = [&](const experiment::Round& round) {
    for (const size_t variant : round.order) {
      Entry& entry = *entries[variant];
      announce(of, entry, fmt::format("process {} of {}", round.number, settings_.processes));
      try {
        if (entry.can_run()) entry.timings.push_back(time_once(entry));
      } catch (const InputError& error) {
        entry.failure = error.what();
      }
    }
    return true;
  };
  experiment::run_rounds(
      entries.size(), [&](int rounds) { return rounds >= settings_.processes; }, run_round);
  for (Entry* entry : entries) {
    if (!entry->profiled_command) continue;
    announce(of, *entry, "profile");
    try {
      process::Command command = *entry->profiled_command;
      command.environment["GAPSCOPE_BUDGET"] = kProfileBudget;
      if (entry->can_run())
        entry->profile = record(command, traces_ / trace_name(of, *entry), *entry);
    } catch (const InputError& error) {
      entry->profile_failure = error.what();
    }
  }
}

Timing Runner::time_once(Entry& entry) const {
  const bool is_silent = !entry.timings.empty() && entry.timings.front().recorded_steps;
  if (!is_silent) {
    if (std::optional<Timing> timing = timing_in(output_of(entry.command, entry))) return *timing;
    if (!entry.variant.program.empty() || !entry.timings.empty())
      throw InputError("it printed no line of results with \"step_ns\"");
  }
  // Only a recording can tell such a command's steps from its start-up.
  const TemporaryFile trace(scratch_ / "timing", TemporaryFile::Access::owner_only);
  return timing_of(record(entry.command, trace.path(), entry));
}

analyzers::Report Runner::record(process::Command command, const fs::path& trace,
                                 Entry& entry) const {
  const Words launcher = {gapscope_, "run", "-o", trace, "--"};
  command.words.insert(command.words.begin(), launcher.begin(), launcher.end());
  // A run that records nothing leaves an earlier trace in its place.
  std::error_code missing;
  const auto earlier = fs::last_write_time(trace, missing);
  output_of(command, entry);
  if (is_our_trace(trace) && fs::last_write_time(trace) == earlier)
    throw InputError("it did no work that was recorded");
  return analyzers::analyze(formats::load_trace(trace));
}

void Runner::announce(const Case& of, const Entry& entry, std::string_view task) {
  const double share_done = ratio(processes_done_++, processes_in_all_);
  if (entry.can_run())
    announce_(fmt::format("{}: {}, {}", of.name(), entry.variant.name, task), share_done);
}

}  // namespace gapscope::workloads
