#include <fmt/chrono.h>
#include <fmt/format.h>

#include <thread>

#include "analyzers/analyze.h"
#include "attach/attachment.h"
#include "base/error.h"
#include "base/quantities.h"
#include "base/text.h"
#include "cli/attach.h"
#include "cli/screen.h"
#include "cli/trace_files.h"
#include "process/interrupts.h"
#include "trace/model/left_out.h"
#include "trace/spool/host.h"
#include "trace/store/reader.h"

namespace gapscope::cli {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr int64_t kShortestViewNs = 10 * kSecondNs;
constexpr int64_t kLongestViewNs = 120 * kSecondNs;
constexpr int64_t kStepsInView = 8;
constexpr int64_t kTimeForEachAnalysisTime = 20;
constexpr size_t kMostRates = 512;
/// A process is then left and attached to again, so that the file never grows large.
constexpr uintmax_t kLargestScratchTraceBytes = 100'000'000;

/// The trace that is shown: a run's, or one that we record from a process and throw away.
class LiveTrace {
 public:
  explicit LiveTrace(const TopOptions& options) : path_(options.subject) {
    const bool is_number = options.subject.find_first_not_of("0123456789") == std::string::npos;
    if (!is_number || fs::exists(path_)) {
      recorder::settle(path_);
      if (is_our_trace(path_)) return;
      throw InputError(
          fmt::format("{} is neither a process's number nor a trace that gapscope has recorded",
                      path_.string()));
    }
    pid_ = spool::integer_or(options.subject, 0);
    recording_ = completed(options.recording);
    path_ = scratch_.emplace() / "top.db";
    attachment_.emplace(pid_, path_, recording_);
  }

  /// Keeps the recording going, and takes a moment.
  void attend() {
    if (!attachment_) return std::this_thread::sleep_for(25ms);
    if (!attachment_->attend()) attachment_.reset();
  }

  Trace read_last(int64_t span_ns) {
    Trace trace = read_trace_tail(path_, span_ns);
    // Its recorder may have been killed.
    const int64_t latest_ns = trace.samples.empty() ? 0 : trace.samples.back().time_ns;
    if (std::exchange(latest_ns_, latest_ns) == latest_ns && !attachment_) recorder::settle(path_);
    if (attachment_ && fs::file_size(path_) > kLargestScratchTraceBytes) {
      attachment_.reset();
      attachment_.emplace(pid_, path_, recording_);
    }
    return trace;
  }

 private:
  fs::path path_;
  int64_t latest_ns_ = 0;
  pid_t pid_ = 0;
  attach::Options recording_;
  std::optional<ScratchFolder> scratch_;
  std::optional<attach::Attachment> attachment_;
};

class LiveView {
 public:
  explicit LiveView(const TopOptions& options)
      : trace_(options), name_(printable(options.subject)) {
    if (Screen::is_available()) screen_.emplace();
    draw();
  }

  /// False once there is no more to show.
  bool go_on() {
    trace_.attend();
    if (is_live_ && spool::now_ns() >= look_due_ns_) {
      look();
      draw();
    }
    if (!screen_) return is_live_;
    const Screen::Input input = Screen::take_input();
    if (input == Screen::Input::resized) draw();
    return input != Screen::Input::quit;
  }

 private:
  void look() {
    const int64_t start_ns = spool::clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    const Trace trace = trace_.read_last(view_ns_);
    is_live_ = trace.metadata.contains(kSpoolFolderKey);
    is_full_ = trace.metadata.contains(kThinnedSinceKey);
    if (!trace.samples.empty() || is_full_ || !is_live_) {
      const analyzers::Report& report = report_.emplace(analyzers::analyze(trace));
      if (rates_.size() == kMostRates) rates_.erase(rates_.begin());
      rates_.push_back(render::steps_per_second(report));
      // Where no steps were found, one may be longer than the view.
      view_ns_ =
          std::clamp(kStepsInView * report.steps().median_ns, kShortestViewNs, kLongestViewNs);
    }
    const int64_t took_ns = spool::clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns;
    look_due_ns_ = spool::now_ns() + std::max(report_ ? kSecondNs : kSecondNs / 4,
                                              kTimeForEachAnalysisTime * took_ns);
  }

  void draw() const {
    if (screen_) {
      const std::string span = is_full_ ? "all since the trace became full"
                                        : "the last " + duration(view_ns_) + " at most";
      Screen::draw(
          report_ ? render::live_screen(*report_, rates_, Screen::size())
                  : "Waiting for the first samples.",
          fmt::format("q quits. {}Showing {}.", is_live_ ? "" : name_ + " has ended. ", span));
    } else if (report_) {
      write_all(stdout, fmt::format("{:%H:%M:%S}  {}\n", fmt::localtime(std::time(nullptr)),
                                    render::live_line(*report_)));
    }
  }

  LiveTrace trace_;
  std::string name_;
  std::optional<Screen> screen_;
  std::optional<analyzers::Report> report_;
  std::vector<double> rates_;
  int64_t view_ns_ = kShortestViewNs;
  int64_t look_due_ns_ = 0;
  bool is_live_ = true;
  bool is_full_ = false;
};

}  // namespace

int top(const TopOptions& options) {
  std::signal(SIGPIPE, SIG_IGN);  // or `| head` would leave the scratch trace behind
  const process::InterruptWatch interrupts;
  const int64_t end_ns =
      options.duration_s > 0 ? spool::now_ns() + scaled(kSecondNs, options.duration_s) : INT64_MAX;
  try {
    for (LiveView view(options); spool::now_ns() < end_ns && view.go_on();)
      process::InterruptWatch::throw_if_any();
  } catch (const process::Interrupted&) {
    return 0;  // that is how it is meant to end
  }
  return 0;
}

}  // namespace gapscope::cli
