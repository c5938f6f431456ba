#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/resource.h>

#include <CLI/CLI.hpp>

#include "base/error.h"
#include "cli/attach.h"
#include "cli/bench_arguments.h"
#include "cli/check.h"
#include "cli/commands.h"
#include "cli/completion.h"
#include "cli/explain.h"
#include "cli/help.h"
#include "cli/installation.h"
#include "cli/layer.h"
#include "cli/terminal.h"
#include "cli/time_option.h"
#include "cli/try.h"
#include "cli/view.h"
#include "recorder/launch.h"
#include "recorder/recorder.h"
#include "trace/spool/host.h"

namespace gapscope::cli {
namespace {

constexpr int kBadInput = 2;

/// With fewer, whichever file comes last fails to open, and is blamed.
void require_open_files() {
  constexpr size_t kFewest = recorder::kOwnOpenFiles + 4;
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= kFewest) return;
  throw InputError(
      fmt::format("only {} open files are allowed, and gapscope needs {}; raise `ulimit -n`",
                  limit.rlim_cur, kFewest));
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "gapscope " GAPSCOPE_VERSION);
    app_.require_subcommand(0, 1);
    app_.formatter(std::make_shared<HelpWithExample>());
    add_run();
    add_attach();
    add_top();
    add_try();
    add_pausing();
    add_readers();
    add_view();
    add_bench_arguments(add("bench", "Time eager against compiled code, and explain each ratio",
                            [this] { return bench(bench_); }),
                        bench_);
    add_check();
    add_tools();
  }

  int execute(std::vector<std::string> arguments) {
    // A shell asks this, and its words may be anything.
    if (!arguments.empty() && arguments.front() == "complete") {
      write_all(stdout, completions(app_, std::span(arguments).subspan(1)));
      return 0;
    }
    if (!arguments.empty() && arguments.front() == "run") run_.command = take_command(arguments);
    if (!arguments.empty() && arguments.front() == "try") try_.command = take_command(arguments);
    if (!arguments.empty() && arguments.front() == "bench") take_bench_arguments(arguments, bench_);
    if (!arguments.empty() && !arguments.front().starts_with('-') &&
        app_.get_subcommands([&](CLI::App* c) { return c->check_name(arguments.front()); })
            .empty()) {
      throw InputError(
          fmt::format("{} is not a gapscope command; see `gapscope --help`", arguments.front()));
    }
    follow_only_variables_of(arguments.empty() ? "" : arguments.front());
    const std::vector<std::string> typed = arguments;
    std::ranges::reverse(arguments);
    try {
      app_.parse(arguments);
    } catch (const CLI::Success& request) {
      return app_.exit(request);
    } catch (const CLI::ParseError& error) {
      const std::string command =
          app_.get_subcommands().empty() ? "" : app_.get_subcommands().front()->get_name() + " ";
      throw InputError(fmt::format("{}; see `gapscope {}--help`",
                                   naming_its_source(error.what(), typed), command));
    }
    if (app_.get_subcommands().empty())
      throw InputError("no command was given; see `gapscope --help`");
    require_open_files();
    return actions_.at(app_.get_subcommands().front())();
  }

 private:
  CLI::App& add(const std::string& name, const std::string& description,
                std::function<int()> action) {
    CLI::App* command = app_.add_subcommand(name, description);
    actions_[command] = std::move(action);
    return *command;
  }

  /// CLI11 would check those of every command.
  void follow_only_variables_of(const std::string& name) {
    for (CLI::App* command :
         app_.get_subcommands([&](CLI::App* c) { return !c->check_name(name); })) {
      for (CLI::Option* option : command->get_options()) option->envname("");
    }
  }

  /// An error in a variable is told under its option's name.
  std::string naming_its_source(const std::string& error, const std::vector<std::string>& typed) {
    const std::string name = error.substr(0, error.find(':'));
    const auto is_typed = [&](const std::string& word) { return word.starts_with(name); };
    if (app_.get_subcommands().empty() || std::ranges::any_of(typed, is_typed)) return error;
    const CLI::Option* option = app_.get_subcommands().front()->get_option_no_throw(name);
    if (option == nullptr || option->get_envname().empty()) return error;
    return option->get_envname() + error.substr(name.size());
  }

  /// The program's words are split off before parsing, so that none is ever taken for ours.
  std::vector<std::string> take_command(std::vector<std::string>& arguments) {
    auto word = arguments.begin() + 1;
    for (; word != arguments.end() && word->starts_with('-') && *word != "--"; ++word) {
      const CLI::Option* option =
          app_.get_subcommand(arguments.front())->get_option_no_throw(*word);
      if (option != nullptr && option->get_items_expected_min() > 0 && word + 1 != arguments.end())
        ++word;
    }
    std::vector<std::string> command(word != arguments.end() && *word == "--" ? word + 1 : word,
                                     arguments.end());
    arguments.erase(word, arguments.end());
    return command;
  }

  void add_run() {
    CLI::App& command = add("run", "Record a program, then print its report on stderr", [this] {
      if (run_.command.empty())
        throw InputError("no program to run; try `gapscope run python train.py`");
      return run(run_);
    });
    command
        .add_option("-o,--output", run_.output,
                    "The trace file; %h is the host and %r the rank [gapscope-SCRIPT.db]")
        ->envname("GAPSCOPE_OUTPUT")
        ->type_name("FILE");
    add_recording_options(command, run_);
    add_limits(command);
    command.add_option("COMMAND", "The program and its arguments, after an optional --");
  }

  static void add_recording_options(CLI::App& command, auto& options) {
    command.add_flag("--full", options.full,
                     "Record every operator, whatever it costs (Env:GAPSCOPE_FULL=1)");
    command
        .add_option("--budget", options.budget,
                    "The share of the program's time that recording may cost [2%]")
        ->envname("GAPSCOPE_BUDGET")
        ->type_name("PERCENT")
        ->check([](const std::string& text) {
          return spool::parse_budget(text) ? "" : "give a percentage above 0, up to 100%";
        });
    command
        .add_option("--user-code", options.user_code,
                    "A folder of installed code that is yours; repeatable (Env:GAPSCOPE_USER_CODE)")
        ->type_name("FOLDER")
        ->check(CLI::ExistingDirectory.description(""));
  }

  static void add_attaching_options(CLI::App& command, attach::Options& options) {
    add_recording_options(command, options);
    // The program's collector would read these two by itself.
    command.get_option("--full")
        ->envname("GAPSCOPE_FULL")
        ->description("Record every operator, whatever it costs");
    command.get_option("--user-code")
        ->envname("GAPSCOPE_USER_CODE")
        ->delimiter(':')
        ->description("A folder of installed code that is yours; repeatable");
    CLI::Option* gpu =
        command.add_flag("--gpu", options.records_gpu,
                         "Record CUDA too; launches may stay slower until the job ends");
    command
        .add_flag("--read-only", options.only_reads,
                  "Load nothing into the job: samples only, with no operators or steps")
        ->excludes(gpu);
  }

  void add_attach() {
    CLI::App& command = add("attach", "Record a job that is running already, and leave it running",
                            [this] { return attach_to(attach_); });
    command.add_option("PID", attach_.pid, "A Python process, or the launcher of several")
        ->required();
    command.add_option("-o,--output", attach_.output, "The trace file [gapscope-SCRIPT.db]")
        ->envname("GAPSCOPE_OUTPUT")
        ->type_name("FILE");
    add_time_option(command, "--duration", attach_.duration_s, "Unless Ctrl-C comes first [10s]");
    add_attaching_options(command, attach_.recording);
  }

  void add_top() {
    CLI::App& command =
        add("top", "Watch a running job's steps, lines and memory", [this] { return top(top_); });
    command.add_option("PID|TRACE", top_.subject, "A process to attach to, or the trace of a run")
        ->required();
    add_time_option(command, "--duration", top_.duration_s, "Leave after this long [never]");
    add_attaching_options(command, top_.recording);
  }

  void add_try() {
    CLI::App& command = add("try", "Apply fixes, measure them, compare results, and write a patch",
                            [this] { return try_fixes(try_); });
    command
        .add_option("--patch", try_.patches, "Try this diff of yours in place of ours; repeatable")
        ->type_name("FILE")
        ->check(CLI::ExistingFile.description(""));
    command.add_option("-o,--output", try_.output, "The patch to write [gapscope-SCRIPT.patch]")
        ->type_name("FILE");
    command.add_option("-f,--format", try_.format, "[text]")
        ->check(CLI::IsMember({"text", "json", "markdown"}));
    add_time_option(command, "--time-limit", try_.time_limit_s, "As in 90s, 5m or 1h [10m]");
    command.add_flag("--lower-precision", try_.lower_precision,
                     "Admit TF32, autocast, and patches whose results drift");
    command.add_flag("--in-place", try_.in_place, "Let every trial write the program's real files");
    command.add_option("COMMAND", "The program and its arguments, after an optional --");
  }

  void add_limits(CLI::App& command) {
    const auto add_limit = [&](const char* name, auto& value, const char* description, auto parse,
                               const char* advice) {
      const auto store = [&value, parse](const std::string& text) {
        const int64_t parsed = parse(text).value_or(0);  // it has been checked
        value = parsed;
      };
      return command.add_option_function<std::string>(name, store, description)
          ->check([=](const std::string& text) { return parse(text) ? "" : advice; });
    };
    add_limit("--max-size", run_.limits.max_size_bytes,
              "Past this size the trace keeps only summaries [2GB]", recorder::parse_size_bytes,
              recorder::kSizeAdvice)
        ->envname("GAPSCOPE_MAX_SIZE")
        ->type_name("SIZE");
    add_limit("--delay", run_.limits.delay_ns, "Begin to record this long after the start",
              recorder::parse_time_ns, recorder::kTimeAdvice)
        ->envname("GAPSCOPE_DELAY")
        ->type_name("TIME");
    add_limit("--duration", run_.limits.duration_ns, "Record for this long; the program runs on",
              recorder::parse_duration_ns, recorder::kDurationAdvice)
        ->envname("GAPSCOPE_DURATION")
        ->type_name("TIME");
  }

  void add_pausing() {
    for (CLI::App* command : {&add("pause", "Stop recording a run that is going on",
                                   [this] { return set_paused(trace_, true); }),
                              &add("resume", "Record a paused run again",
                                   [this] { return set_paused(trace_, false); })}) {
      command->add_option("TRACE", trace_, "The trace that the run is writing")->required();
    }
  }

  void add_readers() {
    const std::string any_trace =
        "A gapscope, PyTorch profiler, Nsight Systems, XPlane or Chrome trace";
    CLI::App& reporting = add("report", "Say where a trace's step time goes", [this] {
      return report({traces_.begin(), traces_.end()}, from_name<render::Format>(format_), details_);
    });
    reporting.add_flag("--details", details_,
                       "As text, also show operators, the framework's layers and what-ifs");
    reporting
        .add_option("TRACE", traces_, any_trace + "; several, or a folder, are one job's ranks")
        ->required();

    CLI::App& comparing = add("diff", "Say why one run's steps are longer than another's", [this] {
      std::optional<analyzers::DiffBasis> basis;
      if (!basis_.empty()) basis = from_name<analyzers::DiffBasis>(basis_);
      return diff(trace_, later_trace_, basis, from_name<render::Format>(format_));
    });
    comparing.add_option("BEFORE", trace_, any_trace + ", or a folder of one job's")->required();
    comparing.add_option("AFTER", later_trace_, "Another, in any of these forms")->required();
    comparing.add_option("--per", basis_, "Compare mean steps, or runs [step, if steps are alike]")
        ->check(CLI::IsMember({"step", "run"}));
    for (CLI::App* rendering : {&reporting, &comparing}) {
      rendering->add_option("-f,--format", format_, "[text]")
          ->check(CLI::IsMember({"text", "json", "markdown", "html"}));
    }

    CLI::App& querying = add("sql", "Query a trace; start with the view `events`",
                             [this] { return sql(trace_, query_, format_); });
    querying.add_option("TRACE", trace_, any_trace)->required();
    querying.add_option("QUERY", query_, "One SQLite statement that reads")->required();
    querying.add_option("-f,--format", format_, "[table]")
        ->check(CLI::IsMember({"table", "csv", "json"}));

    CLI::App& importing = add("import", "Store another profiler's trace as a gapscope trace",
                              [this] { return import_trace(trace_, output_); });
    CLI::App& exporting =
        add("export", "Write a trace for Perfetto or speedscope (.json or .json.gz)",
            [this] { return export_trace(trace_, output_, format_); });
    exporting.add_option("-f,--format", format_, "[perfetto, or speedscope for *.speedscope.json]")
        ->check(CLI::IsMember({"perfetto", "speedscope"}));
    for (CLI::App* converting : {&importing, &exporting}) {
      converting->add_option("TRACE", trace_, any_trace)->required();
      converting->add_option("-o,--output", output_, "The file to write")
          ->required()
          ->type_name("FILE");
    }
  }

  void add_view() {
    CLI::App& command =
        add("view", "Show a trace's timeline in a window", [this]() -> int { view(view_); });
    command.add_option("TRACE", view_.traces,
                       "Any trace that `report` reads; several, or a folder, are one job's ranks");
    command.add_option("--compare", view_.compared, "A later run, to show below with the diff")
        ->type_name("TRACE");
    command.add_option("--screenshot", view_.screenshot, "Draw the opening view there, and exit")
        ->type_name("FILE.png");
    command.add_option("--size", view_.size, "The window's size, before scaling [1600x960]")
        ->type_name("WxH");
    command.add_option("--scale", view_.scale, "How much to enlarge everything [the display's]")
        ->envname("GAPSCOPE_SCALE")
        ->type_name("FACTOR");
    command.add_option("--state", view_.state, "Keep what the window shows there, as JSON")
        ->type_name("FILE");
  }

  void add_check() {
    CLI::App& command = add("check", "Fail if one command's steps are slower than another's",
                            [this] { return check(check_); });
    command.add_option("--base", check_.base, "The earlier version, as one shell command")
        ->type_name("COMMAND");
    command.add_option("--head", check_.head, "The version to check")->type_name("COMMAND");
    command.add_option("--baseline", check_.baseline, "Stored measurements, in place of --base")
        ->type_name("FILE");
    command
        .add_option("--save-baseline", check_.new_baseline, "Only measure --base, and store that")
        ->type_name("FILE");
    command.add_option("--threshold", check_.threshold, "The slowdown that is a regression [5%]")
        ->type_name("PERCENT");
    command
        .add_option_function<std::string>(
            "--memory-threshold",
            [this](const std::string& text) { check_.memory_threshold = text; },
            "Also fail if the peak of tensors' memory grows by more than this")
        ->type_name("PERCENT");
    add_time_option(command, "--time-limit", check_.time_limit_s, "As in 90s, 5m or 1h [5m]");
    command.add_flag("--fail-on-counts", check_.fail_on_counts,
                     "Also fail if operators, launches, syncs, bytes copied or recompiles grow");
    command.add_flag("--one-at-a-time", check_.one_at_a_time,
                     "Never start both sides together, as when they share a port or a file");
    command.add_option("--per", check_.per, "Compare mean steps, all steps, or wall times [step]")
        ->check(CLI::IsMember({"step", "run", "wall"}));
    command.add_option("-f,--format", check_.format, "[text]")
        ->check(CLI::IsMember({"text", "json", "markdown", "junit"}));
  }

  void add_tools() {
    // Its kinds are shown to a shell, and not checked here, where the error would list them all.
    add("explain", "Show a kind of finding, with code before and after its fix",
        [this] { return explain(kinds_); })
        .add_option("KIND", kinds_, "As a report names it; with none, all are listed")
        ->type_name(fmt::format("{{{}}}", fmt::join(finding_kinds(), ",")))
        ->option_text("KIND...");
    add("lib", "Print the collector's path, for LD_PRELOAD", [] {
      write_all(stdout, recorder::preloadable_path(collector_path()).string() + "\n");
      return 0;
    });
    add("doctor", "Check what can be recorded here, and say how to mend what cannot",
        [this] { return doctor(python_); })
        .add_option("--python", python_,
                    "The Python to check [that of gapscope's environment, if it has a framework]");
    add("completion", "Print the script that completes gapscope's commands in a shell",
        [this] {
          write_all(stdout, completion_script(shell_));
          return 0;
        })
        .add_option("SHELL", shell_)
        ->required()
        ->check(CLI::IsMember({"bash", "zsh", "fish"}));

    // These two are started by the collector and the Python package, and are no public interface.
    CLI::App& recording =
        add("recorder", "", [this] { return serve_as_recorder(trace_, output_, root_); });
    recording.group("");
    recording.add_option("FOLDER", trace_)->required();
    recording.add_option("--output", output_)->required();
    recording.add_option("--root", root_)->required();
    CLI::App& settling = add("settle", "", [this] {
      recorder::settle(trace_);
      return 0;
    });
    settling.group("");
    settling.add_option("TRACE", trace_)->required();
  }

  CLI::App app_{"Says where an ML program's step time goes, and which line is to blame.",
                "gapscope"};
  std::map<const CLI::App*, std::function<int()>> actions_;
  RunOptions run_;
  AttachOptions attach_;
  TopOptions top_;
  TryOptions try_;
  ViewOptions view_;
  BenchOptions bench_;
  CheckOptions check_;
  std::vector<std::string> traces_;
  std::vector<std::string> kinds_;
  std::string trace_;
  std::string later_trace_;
  std::string basis_;
  std::string output_;
  std::string format_;
  bool details_ = false;
  std::string query_;
  std::string root_;
  std::string python_;
  std::string shell_;
};

}  // namespace
}  // namespace gapscope::cli

int main(int count, char** arguments) {
  try {
    // `try` starts each trial through this, and its words are none of the user's.
    if (count > 1 && std::string_view(arguments[1]) == "layer")
      return gapscope::cli::run_in_layer({arguments + 2, arguments + count});
    return gapscope::cli::CommandLine().execute({arguments + 1, arguments + count});
  } catch (const std::bad_alloc&) {
    gapscope::cli::complain("out of memory; use a machine with more, or record a shorter run");
  } catch (const std::exception& error) {
    gapscope::cli::complain(error.what());
  }
  return gapscope::cli::kBadInput;
}
