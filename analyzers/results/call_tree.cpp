#include "analyzers/results/call_tree.h"

#include <algorithm>
#include <functional>
#include <map>
#include <tuple>
#include <utility>

#include "base/numbers.h"

namespace gapscope::analyzers {
namespace {

/// A stored tree may be damaged, and must still be a tree.
uint32_t caller_of(const std::vector<CallNode>& nodes, size_t node) {
  return nodes[node].caller < node ? nodes[node].caller : 0;
}

}  // namespace

std::vector<int64_t> CallTree::totals_ns() const {
  std::vector<int64_t> totals(nodes.size());
  for (size_t node = nodes.size(); node-- > 0;) {
    totals[node] += nodes[node].self_ns;
    if (node > 0) totals[caller_of(nodes, node)] += totals[node];
  }
  return totals;
}

std::vector<std::vector<uint32_t>> CallTree::callees() const {
  const std::vector<int64_t> totals = totals_ns();
  std::vector<std::vector<uint32_t>> called(nodes.size());
  for (uint32_t node = 1; node < nodes.size(); ++node)
    called[caller_of(nodes, node)].push_back(node);
  for (std::vector<uint32_t>& each : called)
    std::ranges::stable_sort(each, std::greater(), [&](uint32_t node) { return totals[node]; });
  return called;
}

std::vector<FunctionTime> CallTree::functions() const {
  const std::vector<int64_t> totals = totals_ns();
  std::vector<FunctionTime> found;
  std::vector<int64_t> costliest_node_ns;
  std::map<std::pair<std::string_view, std::string_view>, size_t> positions;
  std::vector<size_t> position_of(nodes.size());
  for (size_t node = 0; node < nodes.size(); ++node) {
    const CallNode& call = nodes[node];
    const auto [entry, is_new] = positions.try_emplace({call.file, call.function}, found.size());
    const size_t position = position_of[node] = entry->second;
    if (is_new) {
      found.push_back({call.function, call.file});
      costliest_node_ns.push_back(-1);
    }
    FunctionTime& function = found[position];
    function.self_ns += call.self_ns;
    if (totals[node] > costliest_node_ns[position]) {
      costliest_node_ns[position] = totals[node];
      function.line = call.line;
    }
    size_t outer = caller_of(nodes, node);
    while (outer != 0 && position_of[outer] != position) outer = caller_of(nodes, outer);
    if (outer == 0) function.total_ns += node == 0 ? call.self_ns : totals[node];
  }
  std::erase_if(found, [](const FunctionTime& function) { return function.total_ns == 0; });
  std::ranges::stable_sort(found, std::greater(), &FunctionTime::total_ns);
  return found;
}

void CallTree::prune(double least_share) {
  if (nodes.empty()) return;
  const std::vector<int64_t> totals = totals_ns();
  const int64_t least_ns = std::max<int64_t>(1, scaled(totals.front(), least_share));
  std::vector<CallNode> kept;
  std::vector<uint32_t> moved_to(nodes.size());
  for (size_t node = 0; node < nodes.size(); ++node) {
    const uint32_t caller = moved_to[caller_of(nodes, node)];
    if (node > 0 && totals[node] < least_ns) {
      moved_to[node] = caller;
      kept[caller].self_ns += nodes[node].self_ns;
    } else {
      moved_to[node] = static_cast<uint32_t>(kept.size());
      kept.emplace_back(std::move(nodes[node])).caller = caller;
    }
  }
  nodes = std::move(kept);
}

CallTree& CallTree::operator+=(const CallTree& other) {
  if (other.nodes.empty()) return *this;
  if (nodes.empty()) nodes.emplace_back();
  std::map<std::tuple<uint32_t, std::string, std::string>, uint32_t> positions;
  for (uint32_t node = 1; node < nodes.size(); ++node)
    positions[{caller_of(nodes, node), nodes[node].function, nodes[node].file}] = node;
  std::vector<uint32_t> moved_to(other.nodes.size());
  nodes.front().self_ns += other.nodes.front().self_ns;
  for (size_t node = 1; node < other.nodes.size(); ++node) {
    const CallNode& call = other.nodes[node];
    const uint32_t caller = moved_to[caller_of(other.nodes, node)];
    const auto [entry, is_new] =
        positions.try_emplace({caller, call.function, call.file}, nodes.size());
    moved_to[node] = entry->second;
    if (is_new) {
      nodes.emplace_back(call).caller = caller;
    } else {
      nodes[entry->second].self_ns += call.self_ns;
    }
  }
  return *this;
}

}  // namespace gapscope::analyzers
