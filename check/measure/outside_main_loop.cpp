#include "check/measure/outside_main_loop.h"

#include "analyzers/report/rank_report.h"
#include "analyzers/segments/segments.h"
#include "analyzers/segments/trace_splitter.h"
#include "analyzers/steps/marked_steps.h"
#include "base/numbers.h"

namespace gapscope::check {
namespace {

using analyzers::analyze_ranks;
using analyzers::Category;
using analyzers::EventIndex;
using analyzers::Report;
using analyzers::Steps;
using analyzers::StepSource;
using analyzers::Timeline;

/// Shutting down takes longer with each import, so only what it takes beyond this is work.
constexpr int64_t kUsualExitNs = 1000 * kMillisecondNs;
/// Too short for a search to pay.
constexpr int64_t kLeastSearchedNs = 10 * kMillisecondNs;
constexpr int kMostLoops = 16;
/// More than the main loop's own warm-up can have.
constexpr int64_t kLeastGuessedSteps = 13;

/// A rank's steps with their warm-up.
Interval loop_of(const Timeline& timeline, const Steps& steps) {
  const std::optional<Steps> marked = analyzers::marked_steps(timeline, steps.process);
  return {marked ? marked->steady.start_ns : steps.steady.start_ns, steps.steady.end_ns};
}

/// The time between a service's requests is no work.
int64_t busy_ns_of(const Steps& steps) {
  return steps.steady.duration_ns() - covered_ns(steps.idle, steps.steady);
}

/// Of all processes, since a command may run several programs.
int64_t end_of_work(const Trace& trace, const std::vector<Steps>& ranks) {
  int64_t end_ns = 0;
  for (const Steps& steps : ranks)
    end_ns = std::max({end_ns, steps.steady.end_ns, steps.work_end_ns});
  for (const Sample& sample : trace.samples) {
    if (!sample.blocked && is_set(trace.stacks[sample.stack].user_frame))
      end_ns = std::max(end_ns, sample.time_ns);
  }
  return end_ns;
}

/// The steps of a trace are those of one loop. So the time before and after that loop is searched
/// as a trace of its own, and so on.
class LoopSearch {
 public:
  LoopSearch(const Trace& trace, const LoopVisitor& visit, bool takes_guesses)
      : trace_(&trace), visit_(&visit), takes_guesses_(takes_guesses) {}

  /// Where a range is start-up, only its loops count.
  void search(Interval range, bool is_start_up) {
    if (range.duration_ns() < kLeastSearchedNs) {
      if (!is_start_up) work.rest_ns += range.duration_ns();
      return;
    }
    const Interval loop = take(range, is_start_up);
    if (loop.empty()) return;
    search({range.start_ns, loop.start_ns}, is_start_up);
    search({loop.end_ns, range.end_ns}, is_start_up);
  }

  /// A first step or two may compile. Further slow ones count, though a report leaves them out.
  void take_long_warm_up(const Timeline& timeline, const Steps& steps) {
    constexpr size_t kExcusedSteps = 2;
    // How long the first requests take together is up to the client.
    if (!steps.requests.empty()) return;
    const std::optional<Steps> marked = analyzers::marked_steps(timeline, steps.process);
    if (!marked || marked->known.size() <= kExcusedSteps || steps.count == 0) return;
    const Interval slow{marked->known[kExcusedSteps].start_ns, steps.steady.start_ns};
    if (slow.empty()) return;
    const auto count = std::ssize(overlapping(marked->known, slow));
    add_lines(analyze_ranks(timeline,
                            {{steps.process, steps.thread, StepSource::whole_run, slow, {slow}}}));
    work.loops_ns +=
        std::max<int64_t>(0, slow.duration_ns() - count * steps.steady.duration_ns() / steps.count);
  }

  OutsideMainLoop work;

 private:
  /// Returns the loop that it took; if there is none, it has dealt with all of `range`.
  Interval take(Interval range, bool is_start_up) {
    Trace part = analyzers::empty_copy_of(*trace_);
    analyzers::TraceSplitter(*trace_, {range}).fill(0, part);
    const Timeline timeline(part);
    const std::vector<Steps> ranks = analyzers::ranks_of_segment(timeline);
    if (ranks.empty()) return {};
    const Steps& first = ranks.front();
    const bool is_marked = first.source < StepSource::period;
    // Later, such a loop is a part of the rest, which does not depend on its being found.
    const bool is_guessed = first.source == StepSource::period && is_start_up && takes_guesses_ &&
                            first.count >= kLeastGuessedSteps;
    if ((!is_marked && !is_guessed) || ++loops_ > kMostLoops) {
      if (!is_start_up) take_rest(timeline, first, range);
      return {};
    }
    const Report report = analyze_ranks(timeline, ranks);
    add_lines(report);
    (is_marked ? work.loops_ns : work.guessed_ns) += report.steady_ns / std::ssize(ranks);
    if (is_marked) work.loop_steps += ratio(report.step_count(), std::ssize(ranks));
    if (is_marked && *visit_) (*visit_)(timeline, ranks);
    Interval loop = kNoInterval;
    for (const Steps& steps : ranks) loop.cover(loop_of(timeline, steps));
    return loop;
  }

  void take_rest(const Timeline& timeline, const Steps& busiest, Interval range) {
    work.rest_ns += range.duration_ns();
    const Interval alive = range.within(timeline.lifetime(busiest.process));
    if (alive.empty()) return;
    const Report report = analyze_ranks(
        timeline, {{busiest.process, busiest.thread, StepSource::whole_run, alive, {alive}}});
    add_lines(report);
    work.rest_ns -= report.steady.activities[Activity::importing];
  }

  void add_lines(const Report& report) {
    for (const auto& [place, ledger] : report.steady.lines) {
      for (const Category category : all_values<Category>())
        work.lines[place][category] += ledger[category] / std::ssize(report.ranks);
    }
  }

  const Trace* trace_;
  const LoopVisitor* visit_;
  bool takes_guesses_;
  int loops_ = 0;
};

/// The main loop's time is that of a mean rank, which leaves out much if they ran in a row.
void add_ranks_in_a_row(const std::vector<Steps>& ranks, const std::vector<Interval>& rows,
                        OutsideMainLoop& work) {
  const double share = ratio(std::ssize(rows) - 1, std::ssize(ranks));
  work.parts.resize(rows.size());
  for (const Steps& steps : ranks) {
    const auto row = std::ranges::lower_bound(rows, steps.steady.end_ns, {}, &Interval::end_ns);
    MarkedLoop& part =
        work.parts[std::min(static_cast<size_t>(row - rows.begin()), rows.size() - 1)];
    part.ns += busy_ns_of(steps);
    part.steps += static_cast<double>(steps.count);
    work.loops_ns += scaled(busy_ns_of(steps), share);
    work.loop_steps += static_cast<double>(steps.count) * share;
  }
}

/// Marked steps are all one loop's, though training and validation may each have a mark. In the
/// order of their lines; empty if there is only one.
std::vector<MarkedLoop> loops_by_mark(const Timeline& timeline, const Steps& steps) {
  if (steps.source != StepSource::marks) return {};
  std::map<std::pair<std::string_view, int32_t>, MarkedLoop> by_line;
  const Trace& trace = timeline.trace();
  EventIndex last = analyzers::kNoEvent;
  for (const EventIndex mark : timeline.events(steps.thread)) {
    if (timeline.label(mark).role != Role::step_mark) continue;
    const EventIndex before = std::exchange(last, mark);
    const FrameId site = timeline.call_site(mark).site;
    if (before == analyzers::kNoEvent || timeline.call_site(before).site != site ||
        !steps.steady.holds(timeline[before].start_ns))
      continue;
    MarkedLoop& loop = by_line[{trace.strings[trace.frames[site].file], trace.frames[site].line}];
    loop.ns += timeline[mark].start_ns - timeline[before].start_ns;
    ++loop.steps;
  }
  std::vector<MarkedLoop> loops;
  loops.reserve(by_line.size());
  for (const auto& [line, loop] : by_line) loops.push_back(loop);
  if (loops.size() < 2) loops.clear();
  return loops;
}

}  // namespace

OutsideMainLoop outside_main_loop_of(const Timeline& timeline, const std::vector<Steps>& ranks,
                                     int64_t end_ns, const LoopVisitor& visit) {
  // Beside steps that the program marks, what merely recurs before them is taken for set-up.
  const StepSource source = ranks.front().source;
  LoopSearch loops(timeline.trace(), visit,
                   source == StepSource::period || source == StepSource::training_call ||
                       source == StepSource::token);
  std::vector<Interval> main;
  main.reserve(ranks.size());
  for (const Steps& steps : ranks) main.push_back(loop_of(timeline, steps));
  main = union_of(std::move(main));
  const int64_t work_end_ns = end_of_work(timeline.trace(), ranks);
  for (const Interval gap : gaps_between(main, {0, work_end_ns})) {
    // A gap between ranks has the end of one program, and the start-up of the next.
    int64_t start_up_ns = gap.end_ns == work_end_ns ? gap.end_ns : gap.start_ns;
    for (const Steps& steps : ranks) {
      if (steps.steady.end_ns <= gap.start_ns)
        start_up_ns = std::clamp(steps.work_end_ns, start_up_ns, gap.end_ns);
    }
    loops.search({gap.start_ns, start_up_ns}, false);
    loops.search({start_up_ns, gap.end_ns}, true);
  }
  if (main.size() > 1) add_ranks_in_a_row(ranks, main, loops.work);
  if (main.size() == 1) loops.work.parts = loops_by_mark(timeline, ranks.front());
  loops.take_long_warm_up(timeline, ranks.front());
  const int64_t slow_exit_ns = Interval{work_end_ns + kUsualExitNs, end_ns}.duration_ns();
  loops.work.rest_ns += slow_exit_ns;
  if (slow_exit_ns > 0) loops.work.lines[{}][Category::unattributed] += slow_exit_ns;
  return std::move(loops.work);
}

}  // namespace gapscope::check
