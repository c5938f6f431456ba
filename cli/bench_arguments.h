// A header, so that CLI11 is compiled only once.
#pragma once

#include <CLI/CLI.hpp>

#include "cli/bench.h"
#include "cli/time_option.h"

namespace gapscope::cli {

inline void add_bench_arguments(CLI::App& command, BenchOptions& options) {
  const auto is_process_count = [](const std::string& text) {
    char* end = nullptr;
    const double count = std::strtod(text.c_str(), &end);
    return *end == '\0' && count >= 2 && count <= 1000
               ? ""
               : "an interval takes from 2 to 1000 processes";
  };

  command.add_option("WORKLOAD", options.workloads,
                     "A name that --list shows, or a TOML file of your own commands [all of ours]");
  command.add_flag("--quick", options.quick, "Fewer variants, in 3 processes of 0.5 s each");
  command.add_flag("--sweep", options.sweep, "Run each workload over its range of batch sizes");
  command.add_option("--variant", options.variants, "Run only these; repeatable")
      ->type_name("NAME")
      ->allow_extra_args(false)
      ->delimiter(',');
  command.add_option("--device", options.device, "[cpu]")->check(CLI::IsMember({"cpu", "cuda"}));
  command.add_option("--env", options.gymnasium_environment, "The Gymnasium environment of sac")
      ->type_name("NAME");
  command
      .add_option("--python", options.python,
                  "The Python to run with [that of gapscope's environment, if it has a framework]")
      ->type_name("PATH");
  command.add_option("--processes", options.processes, "How many time each variant [5]")
      ->type_name("N")
      ->check(is_process_count);
  add_time_option(command, "--seconds", options.seconds,
                  "For how long each process times steps [2]");
  add_time_option(command, "--time-limit", options.time_limit_s,
                  "The most that one may take in all [15m]");
  CLI::Option* traces = command.add_option("--traces", options.traces, "Keep the profiles there")
                            ->type_name("FOLDER");
  command.add_flag("--no-profile", options.no_profile, "Only time; explain nothing")
      ->excludes(traces);

  command.add_option("-f,--format", options.format, "Of stdout; json is Google Benchmark's [text]")
      ->check(CLI::IsMember({"text", "json", "markdown", "html"}));
  command
      .add_option("-o,--output", options.outputs,
                  "Also write .html, .json, .md or .txt; repeatable")
      ->type_name("FILE")
      ->allow_extra_args(false);
  command.add_flag("--aggregates-only", options.aggregates_only,
                   "Leave the single processes out of the JSON");
  command
      .add_option("--history", options.history,
                  "Where results accumulate "
                  "[~/.local/share/gapscope/bench-history.db]")
      ->envname("GAPSCOPE_BENCH_HISTORY")
      ->type_name("FILE");
  command.add_flag("--no-history", options.no_history, "Do not store the results");
  CLI::Option* list = command.add_flag("--list", options.list, "Show what would be run, and exit");
  command.add_flag("--trend", options.trend, "Show the history, and exit")->excludes(list);
  command.footer("What follows -- goes to every program, as in: gapscope bench mlp -- --batch 64");
}

/// Takes what follows "--" off the command line.
inline void take_bench_arguments(std::vector<std::string>& arguments, BenchOptions& options) {
  const auto separator = std::ranges::find(arguments, "--");
  if (separator != arguments.end()) options.arguments.assign(separator + 1, arguments.end());
  arguments.erase(separator, arguments.end());
}

}  // namespace gapscope::cli
