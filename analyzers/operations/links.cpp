#include "analyzers/operations/links.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

namespace gapscope::analyzers {
namespace {

Input input_of(const TensorEdge& edge, const Operation& consumer, OperationIndex producer,
               std::span<const Operation> all) {
  const std::vector<TensorSize>& sizes = consumer.signature->inputs;
  const auto argument = static_cast<size_t>(edge.argument);
  Input input{producer, edge.tensor, argument < sizes.size() ? sizes[argument].bytes : 0,
              edge.producer == kUnknown};
  if (producer == kNoOperation || all[producer].type != OperatorClass::view) return input;
  // A view that broadcasts reads no more than its base holds.
  if (all[producer].inputs.empty()) return {kNoOperation, input.tensor, input.bytes};
  const Input& base = all[producer].inputs.front();
  return {base.producer, input.bytes >= base.bytes ? base.tensor : input.tensor,
          std::min(input.bytes, base.bytes), base.is_old};
}

}  // namespace

void link_by_tensors(const Trace& trace, Operations& operations) {
  if (trace.tensor_edges.empty()) return;
  std::vector<Operation>& all = operations.all;
  FlatMap<int64_t, OperationIndex> by_event;
  for (OperationIndex index = 0; index < all.size(); ++index) by_event[all[index].event] = index;
  std::vector<std::pair<OperationIndex, const TensorEdge*>> edges;
  for (const TensorEdge& edge : trace.tensor_edges) {
    const auto consumer = by_event.find(edge.consumer);
    if (consumer != by_event.end()) edges.emplace_back(consumer->second, &edge);
  }
  std::ranges::stable_sort(edges, {},
                           [](const auto& e) { return std::pair(e.first, e.second->argument); });
  for (const auto& [consumer, edge] : edges) {
    const auto found = by_event.find(edge->producer);
    const bool precedes = found != by_event.end() && found->second < consumer;
    const Input input =
        input_of(*edge, all[consumer], precedes ? found->second : kNoOperation, all);
    all[consumer].inputs.push_back(input);
    if (input.producer != kNoOperation && all[consumer].computes())
      all[input.producer].consumers.push_back(consumer);
  }
  operations.has_edges = !edges.empty();
}

// An operator has the number that the next node of the graph will get, so the nodes of one are
// those up to the number of the next.
void pair_with_forward(std::vector<Operation>& all) {
  std::map<int64_t, OperationIndex> by_number;
  OperationIndex last = kNoOperation;
  for (OperationIndex index = 0; index < all.size(); ++index) {
    Operation& op = all[index];
    if (op.correlation <= 0) continue;
    if (op.phase != Phase::backward) {
      if (last != kNoOperation && op.step <= all[last].step + 1 &&
          op.correlation > all[last].correlation)
        all[last].extends_graph = true;
      by_number[op.correlation] = last = index;
      continue;
    }
    const auto after = by_number.upper_bound(op.correlation);
    if (after == by_number.begin()) continue;
    const OperationIndex forward = std::prev(after)->second;
    if (op.correlation - all[forward].correlation > all[forward].nested_operators) continue;
    op.forward = forward;
    all[forward].has_backward = true;
  }
}

bool builds_on(std::span<const Operation> ops, OperationIndex later, OperationIndex earlier) {
  std::vector<bool> is_needed(later - earlier + 1);
  is_needed.back() = true;
  for (OperationIndex at = later; at > earlier; --at) {
    if (!is_needed[at - earlier]) continue;
    for (const Input& input : ops[at].inputs) {
      if (input.producer != kNoOperation && input.producer >= earlier)
        is_needed[input.producer - earlier] = true;
    }
  }
  return is_needed.front();
}

}  // namespace gapscope::analyzers
