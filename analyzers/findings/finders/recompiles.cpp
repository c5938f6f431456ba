// Functions that are compiled again and again in the steady state.

#include <fmt/format.h>

#include "analyzers/findings/shared/finder.h"
#include "base/numbers.h"
#include "base/quantities.h"

namespace gapscope::analyzers {
namespace {

/// One late compile, as for the last short batch of an epoch, does not recur.
constexpr int64_t kLeastCompiles = 2;
constexpr int64_t kManySteps = 8;
constexpr double kMostSlowPathPerCompile = 0.5;
constexpr std::string_view kTracingAdvice =
    "Make the function once, outside the loop, so that its trace is reused, and pass it what "
    "changes as arguments: what it closes over would stay as it first was.";

struct Recurring {
  const std::string* name;
  const SourceLocation* place;
  const CompiledFunction* function;
  /// Of its compiles in the steady state, those that are not the first of their kind.
  int64_t repeats;

  [[nodiscard]] int64_t repeated_ns() const {
    return scaled(function->steady_ns, ratio(repeats, function->steady_count));
  }
};

/// First compiles and the loading of device code have no reason, and do not keep coming.
int64_t repeats_of(const CompiledFunction& function, int64_t steps) {
  if (steps >= kManySteps && 2 * function.steady_count >= steps) return function.steady_count;
  int64_t explained = 0;
  for (const RecompileReason& reason : function.reasons) explained += reason.count;
  return std::min(explained, function.steady_count);
}

/// One cause, as a shape that changes, recompiles all that the lines of a function call.
bool have_one_cause(const Recurring& a, const Recurring& b) {
  const auto [fewer, more] = std::minmax(a.function->steady_count, b.function->steady_count);
  return *a.place == *b.place ||
         (a.place->file == b.place->file && a.place->function == b.place->function &&
          ratio(fewer, more) >= 0.8);
}

/// Each group begins with its costliest.
std::vector<std::vector<Recurring>> by_cause(const FindingContext& context) {
  std::vector<Recurring> all;
  for (const auto& [key, function] : context.compiles.functions) {
    const int64_t repeats = repeats_of(function, context.rank.steps.count);
    if (repeats >= kLeastCompiles) all.push_back({&key.first, &key.second, &function, repeats});
  }
  std::ranges::stable_sort(all, std::greater(), &Recurring::repeated_ns);
  std::vector<std::vector<Recurring>> groups;
  for (const Recurring& each : all) {
    const auto group = std::ranges::find_if(
        groups, [&](const auto& known) { return have_one_cause(known.front(), each); });
    (group != groups.end() ? *group : groups.emplace_back()).push_back(each);
  }
  return groups;
}

/// The group's part in the compiling that `lines` call for; with none, in all of it.
double share_at(const FindingContext& context, std::span<const Recurring> group,
                const LineKeys& lines) {
  int64_t all_ns = 0;
  for (const auto& [key, function] : context.compiles.functions) {
    if (lines.empty() || lines.contains(context.line_key(key.second))) all_ns += function.steady_ns;
  }
  int64_t own_ns = 0;
  for (const Recurring& each : group) own_ns += each.repeated_ns();
  return std::min(1.0, ratio(own_ns, all_ns));
}

/// Tracing is charged in part to the lines that are traced, which call for no compile themselves.
LineKeys traced_lines(const FindingContext& context) {
  LineKeys traced = context.line_keys_with(Activity::compile);
  for (const auto& [key, function] : context.compiles.functions) {
    if (function.steady_count > 0) traced.erase(context.line_key(key.second));
  }
  return traced;
}

/// What the samples at some lines show of a function that is traced there.
struct TracedFunction {
  /// A library defines it, so the user cannot make it once.
  bool is_librarys = false;
  /// Of the lines' time outside tracing, the share in libraries.
  double in_libraries = 0;
};

TracedFunction traced_function_at(const FindingContext& context, std::string_view name,
                                  const LineKeys& calling) {
  constexpr int64_t kLeastLead = 3;
  const Trace& trace = context.trace;
  const TrackId thread = context.rank.steps.thread;
  int64_t librarys_lead = 0;
  std::array<int64_t, 2> untraced{};  // outside libraries, and inside
  for (const Sample& sample : context.rank.timeline.samples(thread)) {
    if (sample.blocked || !context.what_if.range().holds(sample.time_ns)) continue;
    const bool is_tracing = any_holds(context.rank.timeline.compiling(thread), sample.time_ns);
    const bool is_at_lines =
        calling.contains(line_key_of(trace, CallSite{trace.stacks[sample.stack].user_frame}));
    if (!is_tracing && !is_at_lines) continue;
    bool in_library = false;
    for (StackId at = sample.stack; is_set(at); at = trace.stacks[at].caller) {
      const Frame& frame = trace.frames[trace.stacks[at].frame];
      const std::string_view function = trace.strings[frame.function];
      const bool is_named = function.substr(function.rfind('.') + 1) == name;
      if (frame.owner == Owner::user) {
        librarys_lead -= is_tracing && is_named ? 1 : 0;
        break;
      }
      if (frame.owner != Owner::library) continue;
      in_library = true;
      if (!is_tracing || !is_named || !is_at_lines) continue;
      ++librarys_lead;
      break;
    }
    if (!is_tracing) ++untraced[in_library ? 1 : 0];
  }
  return {librarys_lead >= kLeastLead, ratio(untraced[1], untraced[0] + untraced[1])};
}

void propose(FindingContext& context, std::span<const Recurring> group) {
  const CompiledFunction& worst = *group.front().function;
  const bool only_traces = worst.phases_ns.size() == 1 && worst.phases_ns.contains("tracing");
  std::vector<std::string> evidence = {
      fmt::format("Each time takes {}.", duration(worst.steady_ns / worst.steady_count))};
  if (!worst.reasons.empty()) {
    evidence.push_back(
        fmt::format("Why: {}.", std::ranges::max(worst.reasons, {}, &RecompileReason::count).text));
  }
  if (group.size() > 1)
    evidence.push_back(
        fmt::format("The same goes for {}.", counted(std::ssize(group) - 1, "other function")));
  LineKeys calling;
  for (const Recurring& each : group) {
    if (each.place->known()) calling.insert(context.line_key(*each.place));
  }
  const LineKeys line_keys = calling.empty() ? context.line_keys_with(Activity::compile) : calling;
  const double share = share_at(context, group, calling);
  // A call that misses the cache also takes the framework's slow path, which is short beside the
  // compile. Any more overhead at the line is that of other calls.
  const Ledger at_lines = context.host_ledger(calling);
  const double slow_path =
      std::min(1.0, kMostSlowPathPerCompile *
                        ratio(at_lines[Category::compile],
                              at_lines[Category::framework_overhead] + at_lines[Category::gc]));
  Fix fix =
      together({context.reducing_at(line_keys, {Category::compile}, Estimate{0.93, 1, 1} * share),
                context.reducing_at(traced_lines(context), {Category::compile},
                                    Estimate{0.93, 1, 1} * share_at(context, group, {})),
                context.reducing_at(calling, {Category::framework_overhead, Category::gc},
                                    Estimate{0, 0.7, 1} * (share * slow_path))});
  fix.is_timed = true;
  std::string advice(only_traces && worst.reasons.empty() ? kTracingAdvice : "");
  std::string conditions;
  OperationIndices compiled_with_it;
  const std::string around_library =
      context.advice(FindingKind::recompiles, Situation::traced_by_library);
  const TracedFunction traced = advice.empty() || around_library.empty()
                                    ? TracedFunction{}
                                    : traced_function_at(context, *group.front().name, calling);
  if (traced.is_librarys) {
    evidence.emplace_back(
        "It is a library's function, which the library makes anew in each eager call.");
    advice = around_library;
    conditions = context.framework.compiler().conditions;
    // Compiling the call also does away with the library's Python and its eager operators.
    fix = together(
        {fix, context.reducing_at(calling,
                                  {Category::framework_overhead, Category::user_code, Category::gc},
                                  Estimate{0.7, 0.92, 1} * traced.in_libraries)});
    compiled_with_it =
        context.select([&](const Operation& op) { return calling.contains(op.line_key); });
  }
  context.propose({.kind = FindingKind::recompiles,
                   .category = Category::compile,
                   .line_keys = line_keys,
                   .related_line_keys = traced_lines(context),
                   .summary = fmt::format("{} was {} {} in the steady state", *group.front().name,
                                          only_traces ? "traced" : "compiled",
                                          counted(worst.steady_count, "time")),
                   .evidence = std::move(evidence),
                   .advice = std::move(advice),
                   .conditions = std::move(conditions),
                   .fix = std::move(fix),
                   .explains = std::move(compiled_with_it)});
}

int64_t steps_that_compile(const FindingContext& context) {
  const std::vector<Interval>& steps = context.rank.steps.known;
  std::set<int64_t> starts_ns;
  for (const TrackId thread : context.rank.timeline.threads(context.rank.steps.process)) {
    for (const Sample& sample : context.rank.timeline.samples(thread)) {
      if (sample.activity != Activity::compile) continue;
      for (const Interval step : overlapping(steps, {sample.time_ns, sample.time_ns + 1}))
        starts_ns.insert(step.start_ns);
    }
  }
  return std::ssize(starts_ns);
}

/// Where a framework compiles for each new shape with no tracing, only samples see it.
void propose_from_samples(FindingContext& context) {
  const LineKeys line_keys = context.line_keys_with(Activity::compile);
  int64_t unexplained_ns = context.host_ledger(line_keys)[Category::compile];
  const auto all_ns = static_cast<double>(unexplained_ns);
  for (const auto& [key, function] : context.compiles.functions)
    unexplained_ns -= function.steady_ns;
  const int64_t steps = steps_that_compile(context);
  if (!context.could_matter(unexplained_ns) || steps < kManySteps ||
      2 * steps < std::ssize(context.rank.steps.known)) {
    return;
  }
  context.propose({.kind = FindingKind::recompiles,
                   .category = Category::compile,
                   .line_keys = line_keys,
                   .summary = fmt::format("Compiling goes on in most steps, for {}",
                                          context.time_per_step(unexplained_ns)),
                   .evidence = {"Nothing is traced again, so the reason was not recorded."},
                   .advice = context.advice(FindingKind::recompiles, Situation::not_traced),
                   .fix = context.reducing_at(
                       line_keys, {Category::compile},
                       Estimate{0.8, 1, 1} * (static_cast<double>(unexplained_ns) / all_ns))});
}

void find_recompiles(FindingContext& context) {
  const std::vector<std::vector<Recurring>> groups = by_cause(context);
  for (const std::vector<Recurring>& group : groups) propose(context, group);
  if (groups.empty() && context.framework.compiler().recompiles_without_tracing)
    propose_from_samples(context);
}

}  // namespace

template <>
Finder finder<FindingKind::recompiles>() {
  return {.find = find_recompiles,
          .turn = 10,
          .needs_only_host = true,
          .advice = "Keep shapes and constants the same from call to call."};
}

}  // namespace gapscope::analyzers
