#include "workloads/harness/plan.h"

#include <fmt/format.h>
#include <set>

#include "base/error.h"
#include "base/shell_word.h"
#include "process/process.h"
#include "trace/secrets/secrets.h"

namespace gapscope::workloads {
namespace {

namespace fs = std::filesystem;

/// A profile's shares come from samples, of which a timing's length gives too few.
constexpr double kProfileLength = 2;

constexpr std::string_view kFindMissingModules = R"py(
import importlib.util, sys
for name in sys.argv[1:]:
    if not importlib.util.find_spec(name.partition(".")[0]):
        print(name)
)py";

bool includes(const Words& wanted, const std::string& name) {
  return wanted.empty() || std::ranges::count(wanted, name) > 0;
}

void check_names(const Words& wanted, const std::set<std::string>& known, std::string_view noun) {
  for (const std::string& name : wanted) {
    if (!known.contains(name)) {
      throw InputError(fmt::format("there is no {} named {}; choose from {}", noun, name,
                                   fmt::join(known, ", ")));
    }
  }
}

void append(Words& words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
}

/// What follows these words is the line's "$@".
Words shell_words(const Variant& variant, bool has_arguments) {
  std::string line = variant.command.front();
  if (has_arguments && line.find("$@") == std::string::npos) {
    if (line.find_first_of("|;#\n") != std::string::npos) {
      throw InputError(fmt::format(
          R"(the command of {} has several parts; put "$@" where the arguments go)", variant.name));
    }
    line += R"( "$@")";
  }
  Words words = process::in_shell(line);
  words.push_back(variant.name);  // as $0
  return words;
}

class Planner {
 public:
  Planner(const Request& request, const Settings& settings)
      : request_(&request), settings_(&settings) {}

  void add(const Catalog& catalog, const Workload& workload, std::vector<Case>& cases) {
    if (!request_->sweeps) return add_case(catalog, workload, {}, cases);
    if (!workload.sweep) {
      if (request_->workloads.empty()) return;
      throw InputError(fmt::format("{} has no sweep; leave out --sweep", workload.name));
    }
    for (const std::string& value : workload.sweep->values)
      add_case(catalog, workload, {workload.sweep->option, value}, cases);
  }

 private:
  void add_case(const Catalog& catalog, const Workload& workload, const Words& swept,
                std::vector<Case>& cases) {
    Case planned{.workload = workload.name,
                 .description = workload.description,
                 .source = catalog.is_ours ? "" : catalog.path.string(),
                 .tolerance = workload.tolerance,
                 .is_swept = !swept.empty()};
    Words given = request_->arguments;
    append(given, swept);
    planned.arguments = masked_words(given);
    // What the user names or brings is run, briefly, even if none of it is marked as quick.
    const bool only_quick = request_->is_quick && request_->variants.empty() &&
                            (std::ranges::any_of(workload.variants, &Variant::is_quick) ||
                             (catalog.is_ours && request_->workloads.empty()));
    for (const Variant& variant : workload.variants) {
      if (!includes(request_->variants, variant.name) || (only_quick && !variant.is_quick))
        continue;
      Words arguments = workload.arguments;
      append(arguments, variant.arguments);
      append(arguments, given);
      Entry entry{.variant = variant,
                  .command = command_of(catalog, variant, arguments, settings_->seconds),
                  .skipped = reason_to_skip(catalog, variant)};
      if (settings_->profiles && !variant.is_native_floor()) {
        entry.profiled_command =
            command_of(catalog, variant, arguments, kProfileLength * settings_->seconds);
      }
      planned.entries.push_back(std::move(entry));
    }
    if (!planned.entries.empty()) cases.push_back(std::move(planned));
  }

  [[nodiscard]] process::Command command_of(const Catalog& catalog, const Variant& variant,
                                            const Words& arguments, double seconds) const {
    process::Command command{
        .words = variant.command,
        .environment = variant.environment,
        .folder = catalog.path.parent_path(),
        .time_limit = std::chrono::milliseconds(std::llround(1000 * settings_->time_limit_s))};
    const std::string length = fmt::format("{}", seconds);
    command.environment["GAPSCOPE_BENCH_SECONDS"] = length;
    command.environment["GAPSCOPE_BENCH_DEVICE"] = settings_->device;
    Words& words = command.words;
    if (!variant.program.empty()) {
      if (variant.needs_python()) words.push_back(request_->python);
      if (!variant.interpreter.empty()) words.push_back(variant.interpreter);
      append(words, {command.folder / variant.program, "--variant", variant.name, "--device",
                     settings_->device, "--seconds", length});
    }
    if (variant.is_shell_line && variant.program.empty())
      words = shell_words(variant, !arguments.empty());
    append(words, arguments);
    return command;
  }

  std::string reason_to_skip(const Catalog& catalog, const Variant& variant) {
    if (!includes(variant.devices, settings_->device))
      return fmt::format("it runs only with --device {}", variant.devices.front());
    if (catalog.is_ours && !fs::exists(catalog.path.parent_path() / variant.program)) {
      return "it was not built; run `sudo apt-get install libeigen3-dev libbenchmark-dev`, then "
             "install gapscope again";
    }
    if (!variant.interpreter.empty() && !starts({variant.interpreter, "--version"}))
      return install_advice(catalog, {variant.interpreter});
    if (!variant.needs_python() && variant.modules.empty()) return {};
    const std::optional<Words>& missing = missing_of(variant.modules);
    if (!missing)
      return fmt::format("{} does not run; name a Python with --python", request_->python);
    return missing->empty() ? "" : install_advice(catalog, *missing);
  }

  [[nodiscard]] std::string install_advice(const Catalog& catalog, const Words& missing) const {
    std::set<std::string> commands;
    for (const std::string& name : missing) {
      const auto known = catalog.install.find(name);
      const std::string command =
          known != catalog.install.end() ? known->second : "pip install " + shell_word(name);
      commands.insert(command.starts_with("pip ")
                          ? fmt::format("{} -m {}", shell_word(request_->python), command)
                          : command);
    }
    return fmt::format("{} {} not installed; run `{}`", fmt::join(missing, " and "),
                       missing.size() == 1 ? "is" : "are", fmt::join(commands, " && "));
  }

  /// Nothing if the command cannot be started.
  static std::optional<process::Outcome> starts(const Words& words) {
    try {
      return process::run_captured({.words = words, .time_limit = std::chrono::minutes(1)});
    } catch (const InputError&) {
      return {};
    }
  }

  /// Nothing if there is no Python to ask.
  const std::optional<Words>& missing_of(const Words& modules) {
    const auto [known, is_new] = missing_.try_emplace(modules);
    if (!is_new) return known->second;
    Words words = {request_->python, "-c", std::string(kFindMissingModules)};
    append(words, modules);
    if (const std::optional<process::Outcome> outcome = starts(words);
        outcome && outcome->succeeded())
      known->second = process::last_lines(outcome->output, modules.size());
    return known->second;
  }

  const Request* request_;
  const Settings* settings_;
  std::map<Words, std::optional<Words>> missing_;
};

}  // namespace

std::vector<Case> plan(const std::vector<Catalog>& catalogs, const Request& request,
                       const Settings& settings) {
  std::set<std::string> workloads;
  std::set<std::string> variants;
  std::vector<std::pair<const Catalog*, const Workload*>> chosen;
  for (const Catalog& catalog : catalogs) {
    for (const Workload& workload : catalog.workloads) {
      if (!workloads.insert(workload.name).second)
        throw InputError(fmt::format("two workloads are named {}; rename one", workload.name));
      if (!includes(request.workloads, workload.name)) continue;
      chosen.emplace_back(&catalog, &workload);
      for (const Variant& variant : workload.variants) variants.insert(variant.name);
    }
  }
  check_names(request.workloads, workloads, "workload");
  check_names(request.variants, variants, "variant");

  std::vector<Case> cases;
  Planner planner(request, settings);
  for (const auto& [catalog, workload] : chosen) planner.add(*catalog, *workload, cases);
  if (cases.empty()) throw InputError("none of these workloads has a sweep; leave out --sweep");
  return cases;
}

}  // namespace gapscope::workloads
