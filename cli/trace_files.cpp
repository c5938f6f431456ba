#include "cli/trace_files.h"

#include <fmt/format.h>

#include <cstring>

#include "analyzers/analyze.h"
#include "analyzers/job/job.h"
#include "analyzers/job/read_job.h"
#include "base/error.h"
#include "base/shell_word.h"
#include "base/text.h"
#include "cli/commands.h"
#include "formats/load.h"
#include "formats/perfetto/perfetto.h"
#include "formats/speedscope/speedscope.h"
#include "recorder/recorder.h"
#include "trace/secrets/secrets.h"
#include "trace/spool/job_place.h"
#include "viewer/overview/stored_overview.h"

namespace gapscope::cli {
namespace {

namespace fs = std::filesystem;

analyzers::Report report_on_job(const std::vector<fs::path>& traces) {
  StatusLine status("");
  return gapscope::analyzers::report_on_job(traces, [&](const fs::path& file) {
    const Trace trace = open_trace(file, status);
    status.set_task("Analysing " + file.filename().string());
    return analyzers::summarize(trace);
  });
}

void offer_trials(const analyzers::Report& report, const std::vector<std::string>& command,
                  std::FILE* to) {
  const auto has_remedy = [](const analyzers::Finding& finding) { return !finding.remedy.empty(); };
  if (command.empty() || std::ranges::none_of(report.findings.ranked, has_remedy)) return;
  std::string words;
  for (const std::string& word : masked_words(command)) words += " " + shell_word(word);
  write_all(to, fmt::format("Measure the fixes: gapscope try --{}\n", printable(words)));
}

void point_to_timeline(const std::vector<fs::path>& traces, std::FILE* to) {
  std::string command = "gapscope view";
  for (const fs::path& trace : traces) command += " " + shell_word(trace);
  write_all(to, fmt::format("Timeline: {}\n", printable(command)));
}

void save_with_overview(const Trace& trace, const fs::path& path) {
  save_trace(trace, path);
  if (viewer::wants_overview(std::ssize(trace.events)))
    viewer::store_overview(trace, analyzers::analyze(trace), path);
}

void refuse_same_file(const fs::path& trace, const fs::path& output) {
  std::error_code ignored;
  if (fs::equivalent(trace, output, ignored)) {
    throw InputError(
        fmt::format("{} is the trace itself; choose another output with -o", output.string()));
  }
}

void print_warnings(const Trace& trace) {
  for (const auto& [message, count] : trace.capture.warnings) {
    complain(count > 1 ? fmt::format("note: {} ({} times)", message, count) : "note: " + message);
  }
}

/// Reads `trace` and has `write` store it at `output`.
int convert(const fs::path& trace, const fs::path& output,
            void (*write)(const Trace&, const fs::path&)) {
  refuse_same_file(trace, output);
  Trace loaded;
  {
    StatusLine status("");
    loaded = open_trace(trace, status);
    status.set_task("Writing " + output.filename().string());
    write(loaded, output);
  }
  print_warnings(loaded);
  return 0;
}

}  // namespace

Trace open_trace(const fs::path& path, StatusLine& status) {
  status.set_task("Waiting for the recorder");
  std::string problem;
  try {
    static std::mutex recording;  // a recorder's libraries are not made for threads
    const std::lock_guard one_at_a_time(recording);
    recorder::settle(path);
  } catch (const InputError& error) {
    problem = error.what();  // as on a full disk; what the trace has can still be read
  }
  status.set_task("Reading " + path.filename().string());
  Trace trace = formats::load_trace(path, [&](double share) { status.set_share_done(share); });
  if (!problem.empty()) {
    trace.capture.complete = false;
    trace.capture.warn("the end of the run waits in its spool, and is added once it can be: " +
                       problem);
  }
  return trace;
}

ScratchFolder::ScratchFolder() {
  std::string pattern = fs::temp_directory_path() / "gapscope-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) {
    throw InputError(fmt::format("cannot create {}: {}; set TMPDIR to a writable folder", pattern,
                                 std::strerror(errno)));
  }
  path_ = pattern;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

int report(const std::vector<fs::path>& traces, render::Format format, bool details) {
  const analyzers::Report job = report_on_job(traces);
  const std::string name =
      traces.front().filename().string() + (traces.size() > 1 ? " and others" : "");
  write_all(stdout, render::render(job, format, name, wants_colour(stdout), details));
  if (format == render::Format::text) point_to_timeline(traces, stdout);
  return 0;
}

std::filesystem::path output_of(const std::string& pattern, const std::string& command,
                                const std::function<const char*(const char*)>& variable) {
  const spool::JobPlace place = spool::job_place(variable, command);
  return spool::output_path(pattern.empty()
                                ? spool::default_pattern(spool::default_output_name(command), place)
                                : pattern,
                            place);
}

void report_on_recording(const fs::path& path, const std::vector<std::string>& command,
                         std::FILE* to) {
  std::optional<StatusLine> status(std::in_place, "");
  const Trace trace = open_trace(path, *status);
  status->set_task("Analysing " + path.filename().string());
  const analyzers::Report report = analyzers::analyze(trace);
  status.reset();
  write_all(
      to, render::render(report, render::Format::text, path.filename().string(), wants_colour(to)));
  point_to_timeline({path}, to);
  offer_trials(report, command, to);
  if (!viewer::wants_overview(std::ssize(trace.events))) return;
  status.emplace("Storing a summary for the viewer");
  viewer::store_overview(trace, report, path);
}

int diff(const fs::path& before, const fs::path& after, std::optional<analyzers::DiffBasis> basis,
         render::Format format) {
  const analyzers::Report first = report_on_job({before});
  const analyzers::Diff difference = analyzers::compare(first, report_on_job({after}), basis);
  write_all(stdout, render::render(difference, format, before.string(), after.string(),
                                   wants_colour(stdout)));
  return 0;
}

int import_trace(const fs::path& trace, const fs::path& output) {
  recorder::check_recording_output(output);
  return convert(trace, output, save_with_overview);
}

int export_trace(const fs::path& trace, const fs::path& output, const std::string& format) {
  const std::string name = output.filename().string();
  const bool is_named_so =
      name.ends_with(".speedscope.json") || name.ends_with(".speedscope.json.gz");
  if (format == "speedscope" || (format.empty() && is_named_so))
    return convert(trace, output, formats::export_speedscope);
  return convert(trace, output, formats::export_perfetto);
}

}  // namespace gapscope::cli
