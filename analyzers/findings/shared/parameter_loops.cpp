#include "analyzers/findings/shared/parameter_loops.h"

#include <fmt/format.h>

#include "analyzers/findings/shared/compiling.h"
#include "base/numbers.h"

namespace gapscope::analyzers {
namespace {

constexpr size_t kLeastTensorsInLoop = 6;
constexpr double kBytesOfANumber = 8;
/// On a CPU, an operator on a list still calls one for each tensor, at this share of the cost of a
/// call from Python. docs/findings.md has the measurements.
constexpr double kCostWithinList = 0.36;
/// One operator on lists does a scaled sum or an interpolation, for which a loop takes so many.
constexpr double kOperatorsMergedInList = 2.5;
/// The head of a loop is at most so far above its first operator.
constexpr int32_t kMostLinesToLoopHead = 3;

/// The calls that one place makes of one operator, in one unbroken stretch.
struct RepeatedCall {
  OperationIndices calls;
  std::set<double> sizes;
};

struct LoopsOfFunction {
  OperationIndices members;
  std::set<double> sizes;
  std::vector<int64_t> rounds;
  std::vector<OperationSaving> savings;
};

bool fits_in_list(const Operation& op) {
  if (op.phase != Phase::forward || op.is_compiled || op.is_dispatch || !is_set(op.call_site.site))
    return false;
  const double result = op.signature->output().elements;
  // A view that cuts takes its rounds from one tensor, which can be batched as it is.
  if (op.type == OperatorClass::view) return result >= op.signature->largest().elements;
  if (op.type == OperatorClass::reduction && result > 1) return false;
  const auto is_broadcast = [&](const TensorSize& input) {
    return input.elements > 1 && input.elements < result;
  };
  if (std::ranges::any_of(op.signature->inputs, is_broadcast)) return false;
  return op.traits.has_list_form || op.type == OperatorClass::read ||
         op.signature->largest().elements <= 1;
}

/// The most operators that one tensor goes through. A running sum of numbers does not count.
size_t longest_chain_of_tensors(std::span<const Operation> ops, OperationIndex first,
                                OperationIndex end) {
  std::vector<size_t> lengths(end - first, 1);
  for (OperationIndex index = first; index < end; ++index) {
    for (const Input& input : ops[index].inputs) {
      if (input.producer >= first && input.producer < index && input.bytes > kBytesOfANumber)
        lengths[index - first] =
            std::max(lengths[index - first], lengths[input.producer - first] + 1);
    }
  }
  return std::ranges::max(lengths);
}

OperationSaving saving_in_list(const Operation& op, double rounds, double merged) {
  const double left = 1 / merged;
  if (op.on_device()) {
    const Estimate gone{std::max(0.0, 0.8 - 3 / rounds), 0.95 - 2 * left / rounds, 1};
    const Estimate kernel =
        op.kernel_ns <= op.typical_ns ? Estimate{0.3, 0.7, 1} : Estimate{0, 0.8, 1} * (1 - left);
    return {gone, kernel * static_cast<double>(op.kernel_ns), gone};
  }
  const double gone = 1 - kCostWithinList * left;
  return {.overhead = {gone - 0.2, gone, std::min(1.0, gone + 0.1)},
          .kernel_ns = Estimate{0.5, 0.9, 1.2} * ((1 - left) * static_cast<double>(op.kernel_ns))};
}

using LoopsByFunction = std::map<std::pair<StringId, std::string_view>, LoopsOfFunction>;

void add_loops_in_stretch(const FindingContext& context, OperationIndex first, OperationIndex end,
                          LoopsByFunction& found) {
  const std::vector<Operation>& ops = context.ops;
  std::map<std::pair<FrameId, LabelId>, RepeatedCall> places;
  for (OperationIndex index = first; index < end; ++index) {
    RepeatedCall& place = places[{ops[index].call_site.site, ops[index].label}];
    place.calls.push_back(index);
    place.sizes.insert(ops[index].signature->largest().elements);
  }
  if (longest_chain_of_tensors(ops, first, end) > places.size() + 2) return;
  std::erase_if(places,
                [](const auto& entry) { return entry.second.calls.size() < kLeastTensorsInLoop; });
  const auto is_varied = [&](const RepeatedCall& place) {
    return place.sizes.size() > 1 && ops[place.calls.front()].traits.has_list_form;
  };
  for (const auto& [key, place] : places) {
    // Those that take turns with this one are of the same loop.
    size_t rounds = SIZE_MAX;
    size_t computing = 0;
    bool reduces = false;
    for (const auto& [other_key, other] : places) {
      if (!is_varied(other) || other.calls.front() > place.calls.back() ||
          other.calls.back() < place.calls.front())
        continue;
      rounds = std::min(rounds, other.calls.size());
      computing += other.calls.size();
      reduces = reduces || ops[other.calls.front()].type == OperatorClass::reduction;
    }
    if (computing == 0) continue;
    const Frame& frame = context.trace.frames[key.first];
    const std::string_view function = context.trace.strings[frame.function];
    LoopsOfFunction& loops = found[{frame.file, function.substr(0, function.find(".<locals>.<"))}];
    loops.savings.resize(ops.size());
    loops.sizes.insert(place.sizes.begin(), place.sizes.end());
    loops.rounds.push_back(static_cast<int64_t>(rounds));
    // A norm of each tensor costs about as much as it did.
    const double merged = reduces
                              ? 1
                              : std::min(kOperatorsMergedInList, static_cast<double>(computing) /
                                                                     static_cast<double>(rounds));
    for (const OperationIndex index : place.calls) {
      loops.members.push_back(index);
      loops.savings[index] = saving_in_list(ops[index], static_cast<double>(rounds), merged);
    }
  }
}

/// Walking a model for its parameters goes too, as the lists are made once.
LineKeys heads_of_loops(const FindingContext& context, const LineKeys& bodies) {
  LineKeys with_operators;
  for (const Operation& op : context.ops) with_operators.insert(op.line_key);
  LineKeys heads;
  for (const LineKey& body : bodies) {
    for (int32_t above = 1; above <= kMostLinesToLoopHead; ++above) {
      const LineKey head{body.file, body.line - above};
      if (!with_operators.contains(head) && context.place(head).source.starts_with("for "))
        heads.insert(head);
    }
  }
  return heads;
}

}  // namespace

std::vector<Candidate> parameter_loops(const FindingContext& context) {
  const std::string advice = context.advice(FindingKind::operator_loop, Situation::over_parameters);
  if (advice.empty()) return {};
  const std::vector<Operation>& ops = context.ops;
  // A line that also runs the model is a library's, whose loops the user cannot change.
  LineKeys with_products;
  for (const Operation& op : ops) {
    if (op.type == OperatorClass::product && op.phase == Phase::forward)
      with_products.insert(op.line_key);
  }
  const auto fits = [&](OperationIndex index) {
    return !context.explained[index] && fits_in_list(ops[index]) &&
           !with_products.contains(ops[index].line_key);
  };
  LoopsByFunction found;
  for (OperationIndex first = 0; first < ops.size();) {
    OperationIndex end = first;
    while (end < ops.size() && ops[end].step == ops[first].step && fits(end)) ++end;
    if (end - first >= kLeastTensorsInLoop) add_loops_in_stretch(context, first, end, found);
    first = std::max(end, first + 1);
  }
  std::vector<Candidate> candidates;
  for (auto& [function, loops] : found) {
    std::ranges::sort(loops.members);
    const LineKeys bodies = context.line_keys_of(loops.members);
    const LineKeys heads = heads_of_loops(context, bodies);
    candidates.push_back(
        {.kind = FindingKind::operator_loop,
         .category = Category::framework_overhead,
         .line_keys = bodies,
         .related_line_keys = heads,
         .summary = fmt::format("A loop runs the same operators on each of {} tensors",
                                median(loops.rounds)),
         .evidence = {overhead_evidence(context, loops.members),
                      fmt::format("The rounds run {}. The tensors differ in shape, as a model's "
                                  "parameters do, so they cannot be stacked.",
                                  context.commonest(loops.members))},
         .advice = advice,
         .fix =
             together({fix_from_savings(context, loops.savings),
                       context.reducing_at(heads, {Category::framework_overhead}, {0.7, 0.95, 1})}),
         .explains = loops.members});
  }
  return candidates;
}

}  // namespace gapscope::analyzers
