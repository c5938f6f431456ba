#include "cli/bench.h"

#include <unistd.h>

#include <fmt/format.h>
#include <csignal>
#include <ctime>

#include "base/error.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/installation.h"
#include "cli/terminal.h"
#include "cli/trace_files.h"
#include "formats/perfetto/output_file.h"
#include "process/cleanup.h"
#include "process/interrupts.h"
#include "render/render.h"
#include "workloads/harness/benchmark_json.h"
#include "workloads/harness/comparison.h"
#include "workloads/harness/layout.h"
#include "workloads/harness/plan.h"
#include "workloads/harness/runner.h"

namespace gapscope::cli {
namespace {

namespace fs = std::filesystem;
using workloads::Case;
using workloads::Results;
using workloads::Settings;
using Mode = sqlite::Database::Mode;

constexpr int kQuickProcesses = 3;
constexpr double kQuickSeconds = 0.5;

std::string python_of(const BenchOptions& options) {
  if (options.python.empty()) return python_with_frameworks();
  // Workloads run in another folder.
  const bool is_path = options.python.find('/') != std::string::npos;
  return is_path ? fs::absolute(options.python).lexically_normal().string() : options.python;
}

bool names_file(const std::string& word) {
  return word.ends_with(".toml") || word.find('/') != std::string::npos;
}

/// With files, the names choose among their workloads and not among ours.
std::vector<Case> planned_cases(const BenchOptions& options, const Settings& settings) {
  workloads::Request request{.variants = options.variants,
                             .arguments = options.arguments,
                             .is_quick = options.quick,
                             .sweeps = options.sweep,
                             .python = python_of(options)};
  if (!options.gymnasium_environment.empty())
    request.arguments.insert(request.arguments.end(), {"--env", options.gymnasium_environment});
  std::vector<workloads::Catalog> catalogs;
  for (const std::string& word : options.workloads) {
    if (names_file(word)) {
      catalogs.push_back(workloads::read_catalog(word));
    } else {
      request.workloads.push_back(word);
    }
  }
  if (options.workloads.empty() && !request.arguments.empty()) {
    throw InputError(fmt::format("not every workload takes {}; name those that are to get it",
                                 request.arguments.front()));
  }
  if (catalogs.empty()) {
    catalogs.push_back(workloads::read_catalog(installed("workloads/catalog.toml")));
    catalogs.back().is_ours = true;
  }
  const process::CleanupProcess cleanup;  // planning runs commands too
  return plan(catalogs, request, settings);
}

Settings settings_of(const BenchOptions& options) {
  Settings settings{.device = options.device,
                    .time_limit_s = options.time_limit_s,
                    .profiles = !options.no_profile};
  settings.processes =
      options.processes.value_or(options.quick ? kQuickProcesses : settings.processes);
  settings.seconds = options.seconds.value_or(options.quick ? kQuickSeconds : settings.seconds);
  return settings;
}

std::string time_now() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%FT%TZ", gmtime_r(&now, &parts));
  return text.data();
}

render::Format format_of(const fs::path& output) {
  const std::map<fs::path, render::Format> formats = {{".html", render::Format::html},
                                                      {".json", render::Format::json},
                                                      {".md", render::Format::markdown},
                                                      {".txt", render::Format::text}};
  const auto found = formats.find(output.extension());
  if (found == formats.end()) {
    throw InputError(fmt::format("the name {} tells no format; end it in .html, .json, .md or .txt",
                                 output.string()));
  }
  return found->second;
}

/// `render` gives the text in a format, with colour or without.
void publish(const BenchOptions& options,
             const std::function<std::string(render::Format, bool)>& render) {
  for (const std::string& path : options.outputs) {
    formats::OutputFile file(path);
    file.write(render(format_of(path), false));
    file.commit();
  }
  write_all(stdout, render(from_name<render::Format>(options.format), wants_colour(stdout)));
}

int show(const BenchOptions& options, const render::Document& document) {
  publish(options, [&](render::Format format, bool colour) {
    if (format == render::Format::json)
      throw InputError("only measurements can be written as JSON; choose another format");
    return render::render(document, format, colour);
  });
  return 0;
}

fs::path history_path(const BenchOptions& options) {
  return options.history.empty() ? workloads::default_history_path() : fs::path(options.history);
}

int show_trends(const BenchOptions& options) {
  std::vector<workloads::Trend> trends =
      workloads::History(history_path(options), Mode::read).trends();
  const auto is_wanted = [&](const workloads::Trend& trend) {
    return std::ranges::any_of(options.workloads, [&](const std::string& word) {
      return names_file(word) ? trend.source == fs::absolute(word).lexically_normal()
                              : trend.workload == word;
    });
  };
  if (!options.workloads.empty()) std::erase_if(trends, std::not_fn(is_wanted));
  if (trends.empty()) {
    throw InputError(fmt::format("{} holds no such results yet; run `gapscope bench` first",
                                 history_path(options).string()));
  }
  return show(options, lay_out(trends));
}

void measure(const BenchOptions& options, Results& results) {
  const process::InterruptWatch interrupts;
  const process::CleanupProcess cleanup;
  const ScratchFolder scratch;
  process::CleanupProcess::remove_at_end(scratch / "");
  const fs::path traces = options.traces.empty() ? scratch / "" : fs::absolute(options.traces);
  std::error_code error;
  if (fs::create_directories(traces, error); error) {
    throw InputError(fmt::format("cannot create {}: {}; name another folder with --traces",
                                 traces.string(), error.message()));
  }
  StatusLine status("");
  workloads::Runner(results.settings, own_executable(), traces, scratch / "",
                    [&](const std::string& task, double share) {
                      status.set_task(task);
                      status.set_share_done(share);
                      if (!status.is_shown())
                        write_all(stderr,
                                  fmt::format("{:3.0f}% {}\n", 100 * share, printable(task)));
                    })
      .run(results.cases);
}

void complain_of_failures(const Results& results) {
  for (const Case& each : results.cases) {
    for (const workloads::Entry& entry : each.entries) {
      if (entry.failure.empty()) continue;
      complain(fmt::format("{} of {} failed: {}", entry.variant.name, each.name(), entry.failure));
      for (const std::string& line : entry.last_output)
        write_all(stderr, fmt::format("    {}\n", printable(line)));
    }
  }
}

}  // namespace

int bench(const BenchOptions& options) {
  // What would stop the results from being kept must show before they take minutes.
  for (const std::string& path : options.outputs) {
    format_of(path);
    if (fs::is_directory(path)) throw InputError(path + " is a folder; name a file");
    if (!fs::is_other(path)) const formats::OutputFile trial(path);
  }
  if (options.trend) return show_trends(options);
  Results results{time_now(), experiment::this_machine(), settings_of(options)};
  results.cases = planned_cases(options, results.settings);
  if (options.list) return show(options, lay_out(results.cases));
  std::optional<workloads::History> history;
  if (!options.no_history) history.emplace(history_path(options), Mode::write);

  int stop_signal = 0;
  try {
    measure(options, results);
  } catch (const process::Interrupted& interruption) {
    stop_signal = interruption.signal();
    if (results.cases.empty()) std::raise(stop_signal);
    complain("interrupted; these are the workloads that were finished");
  }
  complain_of_failures(results);

  std::vector<workloads::Trend> trends;
  std::exception_ptr history_failure;
  try {
    if (history) history->add(results);
    if (history) trends = history->trends();
  } catch (const InputError&) {
    history_failure = std::current_exception();
  }
  publish(options, [&](render::Format format, bool colour) {
    if (format == render::Format::json) return to_benchmark_json(results, options.aggregates_only);
    return render::render(lay_out(results, trends, format == render::Format::html), format, colour);
  });
  if (history_failure) std::rethrow_exception(history_failure);
  if (stop_signal != 0) std::raise(stop_signal);
  if (!is_sound(results))
    throw InputError("not all could be measured and compared; the report's notes say why");
  return 0;
}

}  // namespace gapscope::cli
