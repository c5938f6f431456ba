// A Python loop whose rounds run the same small operators and do not need each other's results.

#include <fmt/format.h>

#include "analyzers/findings/shared/compiling.h"
#include "analyzers/findings/shared/finder.h"
#include "analyzers/findings/shared/known_calls.h"
#include "analyzers/findings/shared/parameter_loops.h"
#include "analyzers/operations/links.h"
#include "base/numbers.h"
#include "base/quantities.h"

namespace gapscope::analyzers {
namespace {

constexpr int32_t kLeastLoopRounds = 6;
/// A longer round is not searched for a dependency, and is taken to have one.
constexpr OperationIndex kLongestRound = 256;
/// A running sum depends on the round before, and still goes with the batch.
constexpr double kLeastIndependentShare = 0.7;
constexpr int64_t kLongestPreparationNs = 50 * kMicrosecondNs;
constexpr int64_t kLongestBreakNs = kMillisecondNs;
constexpr std::string_view kReadsCondition =
    "Python reads each round's result, so this holds only if no later round depends on it, as "
    "one does through an environment. The Python between the rounds stays.";

bool needs_the_round_before(std::span<const Operation> ops, OperationIndex index) {
  const OperationIndex earlier = ops[index].previous_like;
  return index - earlier > kLongestRound || builds_on(ops, index, earlier);
}

bool is_batchable(std::span<const Operation> ops, const OperationIndices& loop) {
  int64_t computing = 0;
  int64_t independent = 0;
  std::set<OperatorClass> types;
  for (const OperationIndex index : loop) {
    types.insert(ops[index].type);
    if (!ops[index].computes() || ops[index].previous_like == kNoOperation) continue;
    ++computing;
    independent += needs_the_round_before(ops, index) ? 0 : 1;
  }
  // What goes out to Python and comes back in, as through an environment, leaves no edge.
  const bool passes_through_python =
      types.contains(OperatorClass::read) && types.contains(OperatorClass::intake);
  return ratio(independent, computing) >= kLeastIndependentShare && !passes_through_python;
}

/// The loop, and what the backward pass runs for it.
OperationIndices with_backward(const FindingContext& context, const OperationIndices& loop) {
  OperationIndices all = context.select([&](const Operation& op) {
    return op.repeats >= kLeastLoopRounds && std::ranges::binary_search(loop, op.forward);
  });
  all.insert(all.end(), loop.begin(), loop.end());
  return all;
}

bool reads_values(std::span<const Operation> ops, const OperationIndices& loop) {
  return std::ranges::any_of(
      loop, [&](OperationIndex index) { return ops[index].type == OperatorClass::read; });
}

/// Where the loop runs without a break. Only some steps may have it, and one may have it twice.
std::vector<Interval> runs_of(std::span<const Operation> ops, const OperationIndices& loop) {
  std::vector<Interval> runs;
  uint32_t step = 0;
  for (const OperationIndex index : loop) {
    const Operation& op = ops[index];
    if (runs.empty() || op.step != step || op.at.start_ns - runs.back().end_ns > kLongestBreakNs)
      runs.push_back(op.at);
    runs.back().cover(op.at);
    step = op.step;
  }
  return union_of(std::move(runs));
}

/// For each line of Python between the loop's operators, the share of its time that it spends
/// there. Empty unless a round spends so little there that it only prepares them, as by drawing an
/// offset.
std::map<LineKey, double> body_of(const FindingContext& context, const OperationIndices& loop,
                                  double rounds) {
  // What Python does with a value that it has read stays, however the value was computed.
  if (reads_values(context.ops, loop)) return {};
  const std::vector<Interval> runs = runs_of(context.ops, loop);
  const Interval sampled{context.ops.front().at.start_ns, context.ops.back().at.end_ns};
  const auto windows = context.rank.timeline.windows(context.rank.steps.process);
  std::map<LineKey, std::array<int64_t, 2>> samples;  // of Python outside the runs, and inside
  int64_t all_inside = 0;
  for (const Sample& sample : context.rank.timeline.samples(context.rank.steps.thread)) {
    const Interval at{sample.time_ns, sample.time_ns + 1};
    if (!sampled.holds(sample.time_ns) || overlapping(windows, at).empty()) continue;
    const bool is_inside = !overlapping(runs, at).empty();
    all_inside += is_inside ? 1 : 0;
    if (category_of(sample.activity) != Category::user_code) continue;
    const FrameId site = context.trace.stacks[sample.stack].user_frame;
    ++samples[line_key_of(context.trace, CallSite{site})][is_inside ? 1 : 0];
  }
  std::map<LineKey, double> body;
  int64_t python_inside = 0;
  for (const auto& [line_key, counts] : samples) {
    if (counts[1] > 0) body[line_key] = ratio(counts[1], counts[0] + counts[1]);
    python_inside += counts[1];
  }
  const int64_t round_ns =
      scaled(covered_ns(runs, sampled), ratio(python_inside, all_inside) / rounds);
  return round_ns <= kLongestPreparationNs ? body : std::map<LineKey, double>();
}

/// Not so if what it reads are only the indices of views that go on into a graph or a stack.
bool only_reads(std::span<const Operation> ops, const OperationIndices& loop) {
  return std::ranges::all_of(loop, [&](OperationIndex index) {
    if (ops[index].computes()) return ops[index].type == OperatorClass::read;
    const bool is_joined = index + 1 < ops.size() && ops[index + 1].computes() &&
                           ops[index + 1].type != OperatorClass::read &&
                           ops[index + 1].line_key == ops[index].line_key;
    return !ops[index].has_backward && !is_joined;
  });
}

/// Neither batching nor compiling cures the operators inside a known slow call, so they are set
/// aside, also where its own finding comes later.
void explain_operators_of_known_calls(FindingContext& context) {
  if (context.ops.empty()) return;
  for (const KnownCall& known : known_calls_of_program(context)) {
    const Ledger there = context.host_ledger(known.line_keys);
    if (!known.is_certain || 2 * known.ns < there[Category::framework_overhead]) continue;
    const OperationIndices inside = context.select([&](const Operation& op) {
      return known.line_keys.contains(op.line_key) && !op.is_compiled;
    });
    if (known.call->kind == FindingKind::operator_loop && !inside.empty())
      context.propose(candidate_for(context, known));
    for (const OperationIndex index : inside) context.explained[index] = true;
  }
}

void find_operator_loops(FindingContext& context) {
  explain_operators_of_known_calls(context);
  if (!context.operations.has_edges) return;
  for (Candidate& candidate : parameter_loops(context)) context.propose(std::move(candidate));
  const OperationIndices repeated = context.select([&](const Operation& op) {
    return op.repeats >= kLeastLoopRounds && is_tiny(context, op) && op.phase == Phase::forward &&
           !op.is_compiled;
  });
  for (const OperationIndices& loop : regions_of(context, repeated)) {
    if (!is_batchable(context.ops, loop)) continue;
    const OperationIndices all = with_backward(context, loop);
    std::vector<OperationSaving> savings(context.ops.size());
    std::vector<int64_t> rounds;
    for (const OperationIndex index : all) {
      const Operation& op = context.ops[index];
      const double one = 1.0 / op.repeats;
      // The batched form takes a few more operators than one round does.
      const Estimate merged{1 - 3 * one, 1 - 1.5 * one, 1 - one};
      const Estimate kernels = op.on_device() ? Estimate{0.3, 0.7, 1} : Estimate{0.25, 0.45, 0.65};
      savings[index] = {merged, merged * kernels * static_cast<double>(op.kernel_ns), merged};
      rounds.push_back(op.repeats);
    }
    const int64_t usual_rounds = quantile(rounds, 0.25);
    std::set<uint32_t> steps;
    for (const OperationIndex index : loop) steps.insert(context.ops[index].step);
    const auto all_rounds = static_cast<double>(usual_rounds * std::ssize(steps));
    const std::map<LineKey, double> body = body_of(context, loop, all_rounds);
    LineKeys body_lines;
    for (const auto& [line_key, share] : body) body_lines.insert(line_key);
    const Fix python{.host = [&context, body](const HostCause& cause) {
      const auto line = body.find(context.line_key(cause));
      return line != body.end() && category_of(cause.activity) == Category::user_code
                 ? Estimate{0.8, 0.92, 1} * line->second
                 : Estimate{};
    }};
    const bool is_reading = only_reads(context.ops, loop);
    const bool reads = reads_values(context.ops, loop);
    context.propose(
        {.kind = FindingKind::operator_loop,
         .category = Category::framework_overhead,
         .line_keys = context.line_keys_of(loop),
         .related_line_keys = body_lines,
         .summary = fmt::format("{} rounds of the same {} small operators", usual_rounds,
                                rounded(static_cast<double>(loop.size()) / all_rounds)),
         .evidence = {overhead_evidence(context, loop),
                      fmt::format("The rounds run {}, and do not build on each other.",
                                  context.commonest(loop))},
         .advice =
             is_reading ? context.advice(FindingKind::operator_loop, Situation::only_reads) : "",
         // Compiled code cannot hand values to Python.
         .remedy = context.remedy(FindingKind::operator_loop,
                                  reads ? Situation::only_reads : Situation::usual),
         .conditions = std::string(!is_reading && reads ? kReadsCondition : ""),
         .fix = together({fix_from_savings(context, savings), python}),
         .explains = all});
  }
}

}  // namespace

template <>
Finder finder<FindingKind::operator_loop>() {
  return {.find = find_operator_loops,
          .turn = 160,
          .advice = "Do it once over a leading axis for the rounds, if memory holds them all."};
}

}  // namespace gapscope::analyzers
