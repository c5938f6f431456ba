#include "analyzers/steps/period.h"

#include <set>

#include "analyzers/steps/passes.h"
#include "base/numbers.h"

namespace gapscope::analyzers {
namespace {

constexpr size_t kLeastSteps = 2;
/// A period that is seen this seldom is taken only if there is no shorter one.
constexpr size_t kFewSteps = 4;
constexpr int kMostAttempts = 4;

/// An outermost event, and the window that it lies in.
struct Token {
  EventIndex event;
  uint32_t window;
};

/// Tokens that stand for the same call, and how they recur.
struct Anchor {
  std::vector<uint32_t> positions;
  int64_t period_tokens = 0;
  size_t steps = 0;
  Interval span;
  /// How long its loop may have lasted.
  int64_t reach_ns = 0;
};

/// The events in which a period is looked for, and where all of them were recorded.
struct Coverage {
  std::span<const EventIndex> events;
  std::span<const Interval> windows;
  bool has_operators = true;
};

/// A range around more than a third of the run is a phase, and the steps are inside it.
std::vector<Token> outermost_tokens(const Timeline& timeline, TrackId thread, Interval run,
                                    Coverage coverage) {
  const auto windows = coverage.windows;
  const bool has_gpu = timeline.has_gpu(timeline.trace().tracks[thread].process);
  std::vector<Token> tokens;
  int64_t enclosed_until_ns = run.start_ns;
  size_t window = 0;
  for (const EventIndex event : coverage.events) {
    const Interval at = timeline.interval(event);
    const Label& label = timeline.label(event);
    if (label.kind == EventKind::compile)
      enclosed_until_ns = std::max(enclosed_until_ns, at.end_ns);
    const bool is_phase = label.kind != EventKind::api && at.duration_ns() > run.duration_ns() / 3;
    // Calls that only query a device come and go with timing.
    const bool may_count = label.kind == EventKind::op || label.kind == EventKind::range ||
                           label.kind == EventKind::scope ||
                           (label.kind == EventKind::api && label.role != Role::none);
    // Uploads, short reads and calls to an executor on the CPU are recorded in windows as operators
    // are.
    const bool is_windowed = label.kind == EventKind::op || label.role == Role::conversion ||
                             label.role == Role::synchronize ||
                             (label.kind == EventKind::api && !has_gpu);
    const bool counts = may_count && (coverage.has_operators || !is_windowed);
    if (!counts || label.role == Role::profiler || is_phase || at.start_ns < enclosed_until_ns)
      continue;
    enclosed_until_ns = at.end_ns;
    while (window < windows.size() && windows[window].end_ns <= at.start_ns) ++window;
    if (window < windows.size() && windows[window].holds(at.start_ns)) {
      tokens.push_back({event, static_cast<uint32_t>(window)});
    }
  }
  return tokens;
}

/// Gives labels that differ only in their digits, as "step 7" and "step 8", one number.
std::vector<StringId> families_of_labels(const Trace& trace) {
  StringPool families;
  std::vector<StringId> family(trace.labels.id_limit());
  for (size_t id = 0; id < family.size(); ++id) {
    const auto label = static_cast<LabelId>(id);
    std::string name(trace.name(label));
    if (trace.labels[label].kind == EventKind::range) {
      std::erase_if(name, [](char c) { return c >= '0' && c <= '9'; });
    }
    family[id] = families.intern(name);
  }
  return family;
}

/// Each call is a candidate as it is, and again for each set of shapes, which tells apart the
/// layers that one line of the user's runs.
std::vector<Anchor> candidate_anchors(const Timeline& timeline, std::span<const Token> tokens) {
  const std::vector<StringId> family = families_of_labels(timeline.trace());
  FlatMap<std::array<uint32_t, 3>, size_t> known;
  std::vector<Anchor> anchors;
  for (uint32_t position = 0; position < tokens.size(); ++position) {
    const Event& event = timeline[tokens[position].event];
    for (const uint32_t detail : {UINT32_MAX, static_cast<uint32_t>(event.detail)}) {
      if (detail == 0) continue;
      const std::array key = {static_cast<uint32_t>(family[index_of(event.label)]),
                              static_cast<uint32_t>(event.stack), detail};
      const auto [entry, is_new] = known.try_emplace(key, anchors.size());
      if (is_new) anchors.emplace_back();
      anchors[entry->second].positions.push_back(position);
    }
  }
  return anchors;
}

/// Fills in the anchor's period; false if it has none.
bool measure(const Timeline& timeline, std::span<const Token> tokens, Anchor& anchor) {
  std::vector<int64_t> distances;
  for (size_t i = 1; i < anchor.positions.size(); ++i) {
    const uint32_t before = anchor.positions[i - 1];
    const uint32_t after = anchor.positions[i];
    if (tokens[before].window == tokens[after].window) distances.push_back(after - before);
  }
  anchor.steps = distances.size();
  if (anchor.steps < kLeastSteps) return false;
  anchor.period_tokens = quantile(distances, 0.5);
  anchor.span = {timeline[tokens[anchor.positions.front()].event].end_ns(),
                 timeline[tokens[anchor.positions.back()].event].end_ns()};
  int64_t even_tokens = 0;
  int64_t all_tokens = 0;
  for (const int64_t distance : distances) {
    all_tokens += distance;
    if (10 * std::abs(distance - anchor.period_tokens) <= anchor.period_tokens)
      even_tokens += distance;
  }
  return ratio(even_tokens, all_tokens) >= 0.7;
}

/// A loop that is still running when its window ends may last until the next one. That is told by
/// tokens and not by time, or a hiccup could end a loop while the one inside it goes on.
int64_t reach_of(const Anchor& anchor, std::span<const Token> tokens,
                 std::span<const Interval> windows, Interval run) {
  const size_t window = tokens[anchor.positions.back()].window;
  const size_t later = anchor.positions.back() + 2 * static_cast<size_t>(anchor.period_tokens);
  const bool has_ended = later < tokens.size() && tokens[later].window == window;
  if (has_ended || anchor.steps < kFewSteps) return anchor.span.duration_ns();
  const int64_t next_ns = window + 1 < windows.size() ? windows[window + 1].start_ns : run.end_ns;
  return anchor.span.duration_ns() +
         Interval{windows[window].end_ns, next_ns}.within(run).duration_ns();
}

/// `anchors` is not empty.
const Anchor& best_anchor(std::span<const Anchor> anchors) {
  int64_t longest_ns = 0;
  for (const Anchor& anchor : anchors) longest_ns = std::max(longest_ns, anchor.reach_ns);
  const auto merit = [&](const Anchor& anchor) {
    // From its first call to its last, an anchor misses up to one period.
    const int64_t reach_ns =
        anchor.reach_ns + anchor.span.duration_ns() / (std::ssize(anchor.positions) - 1);
    return std::tuple(ratio(reach_ns, longest_ns) >= 0.6, anchor.steps >= kFewSteps,
                      anchor.period_tokens, anchor.steps, anchor.span.end_ns);
  };
  return *std::ranges::max_element(anchors, {}, merit);
}

/// A loop that runs up to a window's edge goes on beyond it, as far as samples find its lines.
Interval extended_by_samples(const Timeline& timeline, TrackId thread,
                             std::span<const Token> tokens, const Anchor& anchor,
                             std::span<const Interval> windows) {
  const Trace& trace = timeline.trace();
  const auto line_of = [&](StackId stack) {
    const Frame& frame = trace.frames[trace.stacks[stack].user_frame];
    return std::pair(frame.file, frame.line);
  };
  std::set<std::pair<StringId, int32_t>> lines;
  for (uint32_t at = anchor.positions.front(); at <= anchor.positions.back(); ++at) {
    lines.insert(line_of(timeline[tokens[at].event].stack));
  }
  for (const Sample& sample : timeline.samples(thread)) {
    if (anchor.span.holds(sample.time_ns)) lines.insert(line_of(sample.stack));
  }
  lines.erase({{}, 0});

  const Interval first = windows[tokens[anchor.positions.front()].window];
  const Interval last = windows[tokens[anchor.positions.back()].window];
  Interval steady = anchor.span;
  for (const Sample& sample : timeline.samples(thread)) {
    const bool in_window = any_holds(windows, sample.time_ns);
    const bool beyond = sample.time_ns < first.start_ns || sample.time_ns >= last.end_ns;
    if (beyond && !in_window && sample.activity != Activity::importing &&
        sample.activity != Activity::compile && lines.contains(line_of(sample.stack))) {
      steady.cover({sample.time_ns, sample.time_ns});
    }
  }
  return steady;
}

/// The time in `range` that went neither into compiling nor into imports.
int64_t own_time_ns(const Timeline& timeline, TrackId thread, Interval range) {
  const std::span<const Interval> compiles = timeline.compiling(thread);
  int64_t samples = 0;
  int64_t starting = 0;
  for (const Sample& sample : timeline.samples(thread)) {
    if (!range.holds(sample.time_ns) || any_holds(compiles, sample.time_ns)) continue;
    ++samples;
    starting +=
        sample.activity == Activity::importing || sample.activity == Activity::compile ? 1 : 0;
  }
  return scaled(range.duration_ns() - covered_ns(compiles, range), 1 - ratio(starting, samples));
}

int64_t operators_in(const Timeline& timeline, TrackId thread, std::span<const Interval> steps) {
  int64_t count = 0;
  for (const EventIndex event : timeline.events(thread)) {
    while (!steps.empty() && steps.front().end_ns <= timeline[event].start_ns)
      steps = steps.subspan(1);
    if (steps.empty()) break;
    if (steps.front().holds(timeline[event].start_ns)) {
      count += timeline.label(event).kind == EventKind::op ? 1 : 0;
    }
  }
  return count;
}

int64_t estimated_count(const Timeline& timeline, const Steps& steps) {
  const double per_step =
      ratio(operators_in(timeline, steps.thread, steps.known), std::ssize(steps.known));
  if (const auto clocks = timeline.clocks_over(steps.thread, steps.steady);
      clocks && per_step > 0) {
    return scaled(clocks->operators, 1 / per_step);
  }
  return scaled(std::ssize(steps.known),
                ratio(steps.steady.duration_ns(), covered_ns(steps.known, steps.steady)));
}

/// Nothing if the anchor's loop is not the program's main one.
std::optional<Steps> steps_between(const Anchor& anchor, std::span<const Token> tokens,
                                   std::span<const Interval> windows, const Timeline& timeline,
                                   TrackId thread, Interval run) {
  // A step ends with the last call of its period, so the first round is left to the start-up.
  Steps steps{timeline.trace().tracks[thread].process, thread, StepSource::period,
              extended_by_samples(timeline, thread, tokens, anchor, windows)};
  for (size_t i = 1; i < anchor.positions.size(); ++i) {
    const Token before = tokens[anchor.positions[i - 1]];
    const Token after = tokens[anchor.positions[i]];
    if (before.window == after.window) {
      steps.known.push_back({timeline[before.event].end_ns(), timeline[after.event].end_ns()});
    }
  }
  // A loop that is a small part of the run, as over the layers being built, is not its step.
  const int64_t other_ns = own_time_ns(timeline, thread, {run.start_ns, steps.steady.start_ns}) +
                           own_time_ns(timeline, thread, {steps.steady.end_ns, run.end_ns});
  if (4 * steps.steady.duration_ns() < other_ns) return {};
  // Nor are a warm-up and one round after it.
  const auto [shortest, longest] = std::ranges::minmax(steps.known, {}, &Interval::duration_ns);
  if (steps.known.size() < kFewSteps && longest.duration_ns() > 3 * shortest.duration_ns())
    return {};
  steps.count = std::ssize(steps.known);
  if (covered_ns(steps.known, steps.steady) < steps.steady.duration_ns()) {
    steps.count = std::max(steps.count + 1, estimated_count(timeline, steps));
  }
  return steps;
}

std::optional<Steps> steps_by(Coverage coverage, const Timeline& timeline, TrackId thread,
                              Interval run) {
  const std::vector<Token> tokens = outermost_tokens(timeline, thread, run, coverage);
  std::vector<Anchor> anchors = candidate_anchors(timeline, tokens);
  std::erase_if(anchors, [&](Anchor& anchor) { return !measure(timeline, tokens, anchor); });
  for (Anchor& each : anchors) each.reach_ns = reach_of(each, tokens, coverage.windows, run);
  // Set-up may recur by chance, and last longer than the loop that follows it.
  for (int attempt = 0; attempt < kMostAttempts && !anchors.empty(); ++attempt) {
    const Anchor& anchor = best_anchor(anchors);
    if (auto steps = steps_between(anchor, tokens, coverage.windows, timeline, thread, run))
      return steps;
    const int64_t end_ns = anchor.span.end_ns;
    std::erase_if(anchors, [&](const Anchor& other) { return other.span.start_ns < end_ns; });
  }
  return {};
}

bool agree(const Steps& exact, const std::optional<Steps>& estimated) {
  return !estimated || 3 * std::abs(exact.count - estimated->count) < estimated->count;
}

/// Passes are recorded between windows too. A period within them, as of equal layers, is no step.
std::optional<Steps> steps_by_passes(const Timeline& timeline, TrackId thread, Interval run,
                                     const std::optional<Steps>& by_operators) {
  const ProcessId process = timeline.trace().tracks[thread].process;
  if (omits_passes(timeline, process)) return {};
  const std::vector<EventIndex> passes = passes_of(timeline, thread);
  const std::array always{timeline.lifetime(process)};
  std::optional<Steps> steps = steps_by({passes, always}, timeline, thread, run);
  if (!steps || !by_operators) return steps;
  if (agree(*steps, by_operators)) return by_operators->count_is_estimate() ? steps : std::nullopt;
  const int64_t inside_ns =
      covered_ns(union_of(intervals_of(timeline, passes)), by_operators->steady);
  const bool lies_within =
      steps->count < by_operators->count && 2 * inside_ns > by_operators->steady.duration_ns();
  return lies_within ? steps : std::nullopt;
}

}  // namespace

std::optional<Steps> periodic_steps(const Timeline& timeline, TrackId thread, Interval run) {
  const ProcessId process = timeline.trace().tracks[thread].process;
  const auto events = timeline.events(thread);
  std::optional<Steps> steps = steps_by({events, timeline.windows(process)}, timeline, thread, run);
  if (auto by_passes = steps_by_passes(timeline, thread, run, steps)) return by_passes;
  if (!timeline.trace().capture.windowed || (steps && !steps->count_is_estimate())) return steps;
  // Ranges and the runtime's calls are recorded between windows too, so they give an exact count.
  const std::array always{timeline.lifetime(process)};
  std::optional<Steps> exact = steps_by({events, always, false}, timeline, thread, run);
  return exact && agree(*exact, steps) ? exact : steps;
}

}  // namespace gapscope::analyzers
