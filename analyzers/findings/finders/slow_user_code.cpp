// The program's own Python and NumPy, as in an augmentation or an environment.

#include <fmt/format.h>

#include "analyzers/findings/shared/finder.h"
#include "analyzers/findings/shared/known_calls.h"
#include "analyzers/results/phases.h"
#include "base/numbers.h"
#include "base/quantities.h"

namespace gapscope::analyzers {
namespace {

/// With this much of its time in the interpreter, code handles one small item at a time.
constexpr double kInterpretedShare = 0.25;
/// With less, it works on large arrays already.
constexpr double kVectorizedShare = 0.1;
constexpr std::string_view kVectorizedAdvice =
    "Do less of it: keep results that do not change, and work in place or in a smaller type where "
    "nothing needs the old values or the precision. Or do it in worker processes, if it needs "
    "nothing from the step that runs meanwhile.";

constexpr std::string_view kLibraryAdvice =
    "That library runs the steps, and this is paid at each call however little the call does. Make "
    "fewer and larger calls where your results allow it, and switch off logging, callbacks and "
    "checks that you do not need. The estimate is for half as many.";

bool is_users(Activity activity) {
  return activity == Activity::user_python || activity == Activity::user_native;
}

using Function = std::pair<StringId, StringId>;

Function function_of(const Trace& trace, FrameId frame) {
  return {trace.frames[frame].file, trace.frames[frame].function};
}

bool is_nameless(const Trace& trace, FrameId frame) {
  return trace.strings[trace.frames[frame].function].ends_with('>');
}

/// The user's frames of a stack, the innermost first.
std::vector<FrameId> users_frames(const Trace& trace, StackId stack) {
  std::vector<FrameId> frames;
  for (; is_set(stack); stack = trace.stacks[stack].caller) {
    if (trace.frames[trace.stacks[stack].frame].owner == Owner::user)
      frames.push_back(trace.stacks[stack].frame);
  }
  return frames;
}

/// For each line, the outermost frame around it that does nothing but the program's own work. So an
/// environment is one finding, however many helpers it calls.
std::map<LineKey, FrameId> owners_of_lines(const FindingContext& context) {
  const Trace& trace = context.trace;
  std::map<StackId, std::array<int64_t, 2>> stacks;  // samples of the framework's, and the user's
  for (const Sample& sample : context.rank.timeline.samples(context.rank.steps.thread)) {
    const bool is_neutral =
        sample.activity == Activity::profiler || sample.activity == Activity::gc;
    if (context.what_if.range().holds(sample.time_ns) && !is_neutral)
      ++stacks[sample.stack][is_users(sample.activity) ? 1 : 0];
  }
  std::map<Function, int64_t> own_work_balance;
  for (const auto& [stack, samples] : stacks) {
    for (const FrameId frame : users_frames(trace, stack))
      own_work_balance[function_of(trace, frame)] += samples[1] - 50 * samples[0];
  }
  for (const Operation& op : context.ops)
    own_work_balance[function_of(trace, op.call_site.site)] = -1;
  std::map<LineKey, FrameId> owners;
  for (const auto& [stack, samples] : stacks) {
    const std::vector<FrameId> frames = users_frames(trace, stack);
    if (frames.empty() || samples[1] == 0) continue;
    size_t owner = 0;
    // A comprehension or a lambda is part of the function that holds it.
    while (owner + 1 < frames.size() &&
           (std::min(own_work_balance[function_of(trace, frames[owner])],
                     own_work_balance[function_of(trace, frames[owner + 1])]) > 0 ||
            (is_nameless(trace, frames[owner]) &&
             trace.frames[frames[owner]].file == trace.frames[frames[owner + 1]].file))) {
      ++owner;
    }
    owners.try_emplace(line_key_of(trace, CallSite{frames.front()}), frames[owner]);
  }
  // A line that another thread ran for this one has no stack here, and needs one owner too.
  for (const bool nameless : {false, true}) {
    for (const auto& [cause, ns] : context.what_if.host_time()) {
      if (is_nameless(trace, cause.site) == nameless)
        owners.try_emplace(context.line_key(cause), cause.site);
    }
  }
  return owners;
}

/// Whether those lines run mostly while a checkpoint is written.
bool write_checkpoints(const FindingContext& context, const LineKeys& line_keys) {
  const Rank& rank = context.rank;
  std::vector<Interval> checkpoints;
  for (const Interlude& interlude : rank.steps.interludes) {
    if (interlude.phase == kCheckpointPhase) checkpoints.push_back(interlude.at);
  }
  if (checkpoints.empty()) return false;
  int64_t balance = 0;
  for (const Sample& sample : rank.timeline.samples(rank.steps.thread)) {
    const LineKey line_key =
        line_key_of(context.trace, CallSite{context.trace.stacks[sample.stack].user_frame});
    if (is_users(sample.activity) && rank.steady.holds(sample.time_ns) &&
        line_keys.contains(line_key))
      balance += !any_holds(checkpoints, sample.time_ns) ? -1 : 1;
  }
  return balance > 0;
}

/// The installed package that the user's innermost frame has called; empty if none.
std::string_view called_library(const Trace& trace, StackId stack) {
  std::string_view library;
  for (; is_set(stack); stack = trace.stacks[stack].caller) {
    const Frame& frame = trace.frames[trace.stacks[stack].frame];
    if (frame.owner == Owner::user) break;
    if (frame.owner != Owner::library) continue;
    constexpr std::string_view kPackages = "-packages/";
    library = trace.strings[frame.file];
    const size_t folder = library.rfind(kPackages);
    library.remove_prefix(folder != std::string_view::npos ? folder + kPackages.size() : 0);
    library = library.substr(0, library.find_first_of("/."));
  }
  return library;
}

/// The library whose Python those lines mostly run, if the line that makes the steps calls it
/// too, as with a trainer. That code is not the user's to rewrite.
std::string_view driving_library(const FindingContext& context, const LineKeys& line_keys) {
  const Trace& trace = context.trace;
  std::map<std::string_view, std::array<int64_t, 2>> samples;  // of those lines, and of the steps'
  std::array<int64_t, 2> all{};
  const LineKey steps_line = line_key_of(trace, CallSite{context.rank.steps.site});
  for (const Sample& sample : context.rank.timeline.samples(context.rank.steps.thread)) {
    if (!context.rank.steady.holds(sample.time_ns)) continue;
    const LineKey line_key = line_key_of(trace, CallSite{trace.stacks[sample.stack].user_frame});
    const bool is_own = is_users(sample.activity);
    if (is_own ? !line_keys.contains(line_key) : line_key != steps_line) continue;
    ++all[is_own ? 0 : 1];
    ++samples[called_library(trace, sample.stack)][is_own ? 0 : 1];
  }
  for (const auto& [library, counts] : samples) {
    if (ratio(counts[0], all[0]) >= 0.8 && ratio(counts[1], all[1]) >= 0.5) return library;
  }
  return "";
}

/// Returns the lines that became findings, and do little else.
LineKeys propose_known_calls(FindingContext& context, std::span<const KnownCall> calls) {
  LineKeys named;
  for (const KnownCall& known : calls) {
    if (known.is_certain && known.call->kind == FindingKind::slow_user_code &&
        !write_checkpoints(context, known.line_keys) &&
        context.propose(candidate_for(context, known)) &&
        4 * known.ns >= context.host_ledger(known.line_keys)[Category::user_code])
      named.insert(known.line_keys.begin(), known.line_keys.end());
  }
  return named;
}

void find_slow_user_code(FindingContext& context) {
  const std::vector<KnownCall> calls = known_calls_of_program(context);
  const LineKeys of_known_calls = propose_known_calls(context, calls);
  const std::map<LineKey, FrameId> owners = owners_of_lines(context);
  const Fix others = together(context.fixes);
  // Glue between operators, and what another finding removes, is no cause of its own.
  const auto is_own_work = [others](const HostCause& cause) {
    return is_users(cause.activity) && is_set(cause.site) && cause.spacing != CallSpacing::brief &&
           others.host(cause).expected < 0.5;
  };
  std::map<Function, std::pair<LineKeys, TimeBy<Activity>>> functions;
  for (const auto& [cause, ns] : context.what_if.host_time()) {
    if (!is_own_work(cause)) continue;
    const LineKey line_key = context.line_key(cause);
    if (context.serving_lines.contains(line_key)) continue;
    // What a known call leaves of its line is the work that it is there for.
    if (of_known_calls.contains(line_key)) continue;
    const Ledger there = context.host_ledger({line_key});
    if (there[Category::user_code] < there[Category::framework_overhead]) continue;
    auto& [line_keys, time] = functions[function_of(context.trace, owners.at(line_key))];
    line_keys.insert(line_key);
    time[cause.activity] += ns;
  }
  for (const auto& [function, entry] : functions) {
    const auto& [line_keys, time] = entry;
    if (!context.could_matter(time.total_ns())) continue;
    const double interpreted = ratio(time[Activity::user_python], time.total_ns());
    const bool is_interpreted = interpreted >= kInterpretedShare;
    const std::string_view library = is_interpreted ? driving_library(context, line_keys) : "";
    const Estimate removed = !library.empty() ? Estimate{0.2, 0.5, 0.8}
                             : is_interpreted ? Estimate{0.75, 0.94, 0.99}
                                              : Estimate{0.4, 0.6, 0.8};
    Candidate candidate = {
        .kind = FindingKind::slow_user_code,
        .category = Category::user_code,
        .line_keys = line_keys,
        .summary = fmt::format("The program's own code in {} takes {}",
                               context.trace.strings[function.second],
                               context.time_per_step(time.total_ns())),
        .evidence = {is_interpreted
                         ? fmt::format("{} of that is the Python interpreter.",
                                       percent(interpreted))
                         : fmt::format("{} of that is in compiled code already, so the gain "
                                       "depends on doing less of it, or doing it elsewhere.",
                                       percent(1 - interpreted))},
        .advice = interpreted < kVectorizedShare
                      ? context.advice(FindingKind::slow_user_code, Situation::vectorized,
                                       kVectorizedAdvice)
                      : "",
        .conditions = hints_at(calls, line_keys),
        .fix = reducing_host_time(
            removed, [&context, is_own_work, at = line_keys](const HostCause& cause) {
              return is_own_work(cause) && at.contains(context.line_key(cause));
            })};
    if (!library.empty()) {
      candidate.summary = fmt::format("Python code in and under {}, called from {}, takes {}",
                                      library, context.trace.strings[function.second],
                                      context.time_per_step(time.total_ns()));
      candidate.advice = kLibraryAdvice;
    }
    if (write_checkpoints(context, line_keys)) {
      candidate.summary = "Writing checkpoints takes " + context.time_per_step(time.total_ns());
      candidate.evidence = {"The steps wait meanwhile."};
      candidate.advice =
          "Save less often, or only what is trained. Or save a copy of the state in another thread "
          "or process.";
      candidate.conditions.clear();
    }
    context.propose(std::move(candidate));
  }
}

}  // namespace

template <>
Finder finder<FindingKind::slow_user_code>() {
  return {.find = find_slow_user_code,
          .turn = 210,
          .needs_only_host = true,
          .advice =
              "If the items do not depend on each other, work on all at once with array operations "
              "in place of a Python loop. Or do it in worker processes, if it needs nothing from "
              "the step that runs meanwhile."};
}

}  // namespace gapscope::analyzers
