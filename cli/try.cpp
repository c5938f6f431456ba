#include "cli/try.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fstream>

#include "base/error.h"
#include "base/numbers.h"
#include "base/quantities.h"
#include "base/temporary_file.h"
#include "cli/commands.h"
#include "cli/installation.h"
#include "cli/terminal.h"
#include "cli/trace_files.h"
#include "process/cleanup.h"
#include "process/interrupts.h"
#include "trace/secrets/secrets.h"
#include "trace/spool/host.h"
#include "trace/spool/job_place.h"
#include "tryout/report/output.h"
#include "tryout/tryout.h"

namespace gapscope::cli {
namespace {

namespace fs = std::filesystem;

fs::path patch_file_of(const TryOptions& options) {
  const std::string command =
      fmt::format("{}", fmt::join(options.command, std::string_view("\0", 1)));
  fs::path file = options.output.empty()
                      ? fs::path(spool::default_output_name(command)).replace_extension(".patch")
                      : fs::path(options.output);
  std::error_code missing;
  for (const std::string& patch : options.patches) {
    if (fs::equivalent(patch, file, missing))
      throw InputError(
          fmt::format("{} is being tried, and would be replaced; name another with -o", patch));
  }
  if (fs::exists(file)) {
    std::string start(4, '\0');
    const bool is_read = fs::is_regular_file(file) && std::ifstream(file).read(start.data(), 4);
    const bool is_empty = fs::is_regular_file(file) && fs::is_empty(file);
    if (!is_empty && !(is_read && (start == "--- " || start == "diff")))
      throw InputError(
          fmt::format("{} exists and is no patch; name another file with -o", file.string()));
  }
  // Now, and not after ten minutes.
  const TemporaryFile probe(file, TemporaryFile::Access::usual);
  return file;
}

process::LayerKind layer_for(const TryOptions& options, const fs::path& scratch) {
  if (options.in_place) return process::LayerKind::none;
  std::string why_not;
  const process::LayerKind kind = process::find_write_layer(scratch, why_not);
  if (kind != process::LayerKind::none) return kind;
  throw InputError(fmt::format(
      "the trials' writes cannot be kept from your files here ({}); try in a copy of your work "
      "with --in-place",
      why_not));
}

std::string time_limit_phrase(double limit_s) {
  const int64_t seconds = std::llround(limit_s);
  if (seconds == 0) return duration(scaled(kSecondNs, limit_s));
  if (seconds % 3600 == 0) return counted(seconds / 3600, "hour");
  return seconds % 60 == 0 ? counted(seconds / 60, "minute") : counted(seconds, "second");
}

void announce_trials(const TryOptions& options) {
  complain(fmt::format(
      "the program will run several times, for up to {}, with experiment trackers off. {}",
      time_limit_phrase(options.time_limit_s),
      options.in_place
          ? "Each run writes its files for real."
          : "What it writes to files is thrown away; what it sends over a network is not."));
}

int run_try(const TryOptions& options) {
  const fs::path patch_file = patch_file_of(options);
  tryout::TryRules rules{.admits_lower_precision = options.lower_precision};
  for (const std::string& patch : options.patches) rules.patches.push_back(fs::absolute(patch));
  const process::CleanupProcess cleanup;
  const ScratchFolder scratch;
  const fs::path scratch_folder = fs::canonical(scratch / "");
  process::CleanupProcess::remove_at_end(scratch_folder);
  const process::InterruptWatch interrupts;
  std::optional<StatusLine> status;
  const auto show_task = [&, shown = std::string()](const std::string& task) mutable {
    status->set_task(task);
    // A log gets each stage once.
    const std::string stage = task.substr(0, task.find(','));
    if (!status->is_shown() && std::exchange(shown, stage) != stage) complain(stage);
  };
  // The rest of the time is for ending the trials and for the report.
  const tryout::Workplace place{.command = options.command,
                                .collector = collector_path(),
                                .python_folder = installed("tryout"),
                                .python = own_python(),
                                .scratch = scratch_folder,
                                .layer = layer_for(options, scratch_folder),
                                .start_ns = spool::now_ns(),
                                .limit_ns = scaled(kSecondNs, 0.98 * options.time_limit_s),
                                .show_task = show_task};
  tryout::TryResult result = tryout::try_remedies(place, rules, [&] {
    announce_trials(options);
    status.emplace("");
  });
  status.reset();
  result.command = fmt::format("{}", fmt::join(masked_words(options.command), " "));
  result.patch_file = patch_file;
  if (result.best) {
    TemporaryFile patch(patch_file, TemporaryFile::Access::usual);
    patch.write(result.best->patch);
    patch.rename_to(patch_file);
  } else if (fs::exists(patch_file)) {
    complain(fmt::format("note: {} is from earlier, and was left as it is", patch_file.string()));
  }
  write_all(stdout, tryout::render(result, from_name<render::Format>(options.format),
                                   wants_colour(stdout)));
  process::InterruptWatch::throw_if_any();
  return 0;
}

}  // namespace

int try_fixes(const TryOptions& options) {
  if (options.command.empty())
    throw InputError("no program to try; write `gapscope try -- python train.py`");
  try {
    return run_try(options);
  } catch (const process::Interrupted& interruption) {
    std::raise(interruption.signal());
    return 1;
  }
}

}  // namespace gapscope::cli
