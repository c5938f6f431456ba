#include "recorder/xla/program_index.h"

#include <algorithm>

#include "recorder/xla/executor_timeline.h"

namespace gapscope::recorder {
namespace {

constexpr size_t kMostIndexedPrograms = 2048;
constexpr size_t kMostAnswers = size_t{1} << 16U;

template <typename Answers>
void note_answer(Answers& answers, uint64_t call, const std::optional<ProgramCost>& cost) {
  if (answers.size() >= kMostAnswers) answers.clear();
  std::optional<ProgramCost>& known = answers.try_emplace(call, cost).first->second;
  if (known != cost) known.reset();
}

/// A call's Python numbers are no arrays to us, so scalars are left out.
ProgramIndex::Shapes sorted_without_scalars(ProgramIndex::Shapes shapes) {
  std::erase(shapes, std::vector<int64_t>());
  std::ranges::sort(shapes);
  return shapes;
}

}  // namespace

void ProgramIndex::add(uint64_t number, std::string name, ProgramSummary summary) {
  summary.parameters = sorted_without_scalars(std::move(summary.parameters));
  summary.results = sorted_without_scalars(std::move(summary.results));
  programs_[number] = {std::move(name), std::move(summary)};
  if (programs_.size() > kMostIndexedPrograms) programs_.erase(programs_.begin());
  matched_.clear();
}

std::optional<ProgramCost> ProgramIndex::cost_of(const Call& call) {
  const uint64_t shapes = call.marks.shapes;
  const uint64_t whole = shapes ^ call.marks.other_arguments;
  if (call.marks.compiled != 0) {
    const auto program = programs_.find(call.marks.compiled);
    // While a function is traced, it may compile and run others.
    if (program == programs_.end() || program->second.name == comparable_name(call.name)) {
      std::optional<ProgramCost> cost;
      if (program != programs_.end()) cost = program->second.summary.cost;
      note_answer(by_all_arguments_, whole, cost);
      note_answer(by_shapes_, shapes, cost);
      return cost;
    }
  }
  if (const auto known = by_all_arguments_.find(whole); known != by_all_arguments_.end())
    return known->second;
  if (const auto known = by_shapes_.find(shapes); known != by_shapes_.end()) return known->second;
  if (!matched_.contains(shapes)) note_answer(matched_, shapes, match_by_shapes(call));
  return matched_[shapes];
}

std::optional<ProgramCost> ProgramIndex::match_by_shapes(const Call& call) const {
  const std::string name = comparable_name(call.name);
  const Shapes arguments = sorted_without_scalars(*call.arguments);
  const Shapes results = sorted_without_scalars(*call.results);
  std::optional<ProgramCost> cost;
  for (const auto& [number, program] : programs_) {
    const ProgramSummary& summary = program.summary;
    // A program has no parameter for an argument that it does not use.
    if (program.name != name || !std::ranges::includes(summary.results, results) ||
        (call.has_all_arguments && !std::ranges::includes(arguments, summary.parameters)))
      continue;
    if (cost && *cost != summary.cost) return {};
    cost = summary.cost;
  }
  return cost;
}

}  // namespace gapscope::recorder
