// What to record and where, as the environment says.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gapscope::collector {

/// What `gapscope attach` has asked, beside the usual options.
struct AttachRequest {
  std::string version;
  /// As `attach` numbers them, which may be from outside a container.
  int32_t pid = 0;
  int32_t parent_pid = 0;
  uint64_t start_ticks = 0;
  bool is_in_other_namespace = false;
  bool records_gpu = false;
};

struct Settings {
  std::string output;
  std::string spool_folder;
  /// "pid:start ticks" of the first process of the run, which the recorder outlives. Empty when
  /// `gapscope run` provides the recorder.
  std::string root;
  bool started_by_launcher = false;
  bool full = false;
  double budget = 0.02;
  std::vector<std::string> user_code_folders;
  /// The program was given with `python -c`, so code from "<string>" is the user's.
  bool runs_command_text = false;
  /// The variables that the recorder acts on, as NAME=VALUE.
  std::vector<std::string> recorder_environment;
  std::vector<std::string> warnings;
  std::optional<AttachRequest> attach;
};

/// For a preloaded process. The first one of a run exports what its descendants must share.
Settings settings_from_environment();

/// For a recording that the program itself starts.
Settings settings_for_output(const std::string& output);

/// For the request that `attach` has left in its inbox.
Settings settings_for_attach(const std::string& inbox, const std::string& request);

void remember_command(char** arguments);

/// The start of the command line, each word ended by a zero. Reading it from /proc would add a
/// tenth to the time of a short process.
std::string_view command_line();

/// Not getenv, which a shell replaces with one that does not work before its `main`.
const char* environment_value(std::string_view name);

/// Only while the process has a single thread.
void export_value(const char* name, const std::string& value);

}  // namespace gapscope::collector
