#include "collector/core/settings.h"

#include <climits>
#include <cstring>
#include <functional>

#include "collector/core/symbols.h"
#include "trace/spool/job_place.h"
#include "trace/spool/python_layout.h"

namespace gapscope::collector {
namespace {

/// "pid:start ticks:spool folder prefix" of a run under bare LD_PRELOAD.
constexpr const char* kRunVariable = "GAPSCOPE_RUN";
/// Where that pid is, since srun and mpirun carry the environment to other hosts.
constexpr const char* kRunHostVariable = "GAPSCOPE_RUN_HOST";

std::array<char, 4096> command_buffer;
size_t command_bytes = 0;

std::string_view environment_text(std::string_view name) {
  const char* value = environment_value(name);
  return value != nullptr ? value : "";
}

std::string absolute(std::string_view path) {
  std::array<char, PATH_MAX> folder{};
  if (path.starts_with('/') || getcwd(folder.data(), folder.size()) == nullptr) {
    return std::string(path);
  }
  return std::string(folder.data()) + "/" + std::string(path);
}

std::string this_process() {
  return std::to_string(getpid()) + ":" + std::to_string(spool::process_start_ticks(getpid()));
}

/// Without their prefix, or the recorder's command line would refuse one that makes no sense.
void pass_to_recorder(const std::string& name, Settings& settings) {
  if (const char* value = environment_value("GAPSCOPE_" + name)) {
    settings.recorder_environment.push_back(name + "=" + value);
  }
}

template <typename Lookup>
Settings read_options(const Lookup& text_of) {
  Settings settings;
  pass_to_recorder("MAX_SIZE", settings);
  settings.runs_command_text = spool::runs_command_text(command_line());
  const std::string_view full = text_of("GAPSCOPE_FULL");
  settings.full = !full.empty() && full != "0" && full != "false" && full != "no" && full != "off";
  if (const std::string_view text = text_of("GAPSCOPE_BUDGET"); !text.empty()) {
    const std::optional<double> budget = spool::parse_budget(text);
    if (!budget) settings.warnings.emplace_back("GAPSCOPE_BUDGET is not a percentage; used 2%");
    settings.budget = budget.value_or(settings.budget);
  }
  for (std::string_view list = text_of("GAPSCOPE_USER_CODE"); !list.empty();) {
    const std::string_view folder = list.substr(0, list.find(':'));
    list.remove_prefix(std::min(list.size(), folder.size() + 1));
    if (!folder.empty()) settings.user_code_folders.push_back(absolute(folder));
  }
  return settings;
}

}  // namespace

void remember_command(char** arguments) {
  for (; arguments != nullptr && *arguments != nullptr; ++arguments) {
    const std::string_view word(*arguments, std::strlen(*arguments) + 1);
    command_bytes +=
        word.copy(command_buffer.data() + command_bytes, command_buffer.size() - command_bytes);
  }
}

std::string_view command_line() { return {command_buffer.data(), command_bytes}; }

const char* environment_value(std::string_view name) {
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (text.starts_with(name) && text.substr(name.size()).starts_with('=')) {
      return *entry + name.size() + 1;
    }
  }
  return nullptr;
}

void export_value(const char* name, const std::string& value) {
  int (*libc_setenv)(const char*, const char*, int) = nullptr;
  if (find_symbol(RTLD_NEXT, "setenv", libc_setenv)) libc_setenv(name, value.c_str(), 1);
}

Settings settings_from_environment() {
  Settings settings = read_options(environment_text);
  if (const char* folder = environment_value(spool::kFolderVariable)) {
    settings.spool_folder = folder;
    settings.started_by_launcher =
        spool::integer_or(environment_text(spool::kLauncherVariable), 0) == getppid();
    return settings;
  }

  for (const char* name : {"DELAY", "DURATION"}) pass_to_recorder(name, settings);
  const std::string_view command = command_line();
  spool::JobPlace place = spool::job_place(environment_value, command);
  const std::string_view output = environment_text("GAPSCOPE_OUTPUT");
  std::string pattern(output);
  if (output.empty()) pattern = spool::default_pattern(spool::default_output_name(command), place);
  if (!pattern.starts_with('/')) pattern = spool::as_pattern(absolute("")) + pattern;
  if (pattern != output) export_value("GAPSCOPE_OUTPUT", pattern);

  std::string run(environment_text(kRunVariable));
  const size_t root_end = run.find(":/");
  if (root_end == std::string::npos || environment_text(kRunHostVariable) != place.host) {
    const bool has_begun_elsewhere = root_end != std::string::npos;
    place.spans_hosts = place.spans_hosts || has_begun_elsewhere;
    run = this_process() + (has_begun_elsewhere
                                ? run.substr(root_end)
                                : ":" + spool::new_folder_path(environment_value("TMPDIR")));
    export_value(kRunVariable, run);
    export_value(kRunHostVariable, place.host);
  }
  settings.output = spool::output_path(pattern, place);
  const size_t folder_at = run.find(":/");
  settings.root = run.substr(0, folder_at);
  // A descendant that names another output gets a recorder of its own.
  settings.spool_folder =
      run.substr(folder_at + 1) + "-" + std::to_string(std::hash<std::string>()(settings.output));
  return settings;
}

Settings settings_for_output(const std::string& output) {
  Settings settings = read_options(environment_text);
  settings.output = absolute(output);
  settings.root = this_process();
  settings.spool_folder = spool::new_folder_path(environment_value("TMPDIR"));
  return settings;
}

Settings settings_for_attach(const std::string& inbox, const std::string& request) {
  const std::string lines = "\n" + request;
  const auto text_of = [&](const std::string& name) {
    const size_t at = lines.find("\n" + name + "=");
    if (at == std::string::npos) return std::string_view();
    const std::string_view rest = std::string_view(lines).substr(at + name.size() + 2);
    return rest.substr(0, rest.find('\n'));
  };
  Settings settings = read_options(text_of);
  settings.spool_folder = inbox;
  settings.attach = {
      std::string(text_of("VERSION")),         spool::integer_or(text_of("PID"), 0),
      spool::integer_or(text_of("PARENT"), 0), spool::integer_or<uint64_t>(text_of("START"), 0),
      text_of("OTHER_NAMESPACE") == "1",       text_of("GPU") == "1"};
  return settings;
}

}  // namespace gapscope::collector
