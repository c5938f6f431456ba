#include "analyzers/operations/chains.h"

#include <set>

#include "base/disjoint_sets.h"
#include "base/numbers.h"

namespace gapscope::analyzers {
namespace {

using enum OperatorClass;

/// On a CPU, the time of an operator on fewer elements is overhead, not memory traffic.
constexpr double kLeastHostElements = 4096;
constexpr int64_t kLeastHostKernelNs = 20 * kMicrosecondNs;
/// A CPU reads a line before it writes to it, and fresh memory may fault first.
constexpr Estimate kHostWriteCost{1, 2, 4};
/// A fused loop does more for each byte, so it does not quite reach the bandwidth of a plain one.
constexpr Estimate kFusedSlowdown{1.45, 1.15, 0.9};
/// Of a chain's time beyond its longest kernel, where nothing says which tensors are needed later.
constexpr Estimate kInferredShare{0.2, 0.55, 0.9};
/// Likewise where shapes agree and no backward pass will read them.
constexpr Estimate kInferredForwardShare{0.7, 0.85, 1};

bool is_fusable(const Rank& rank, const Operation& op) {
  if (op.is_compiled || op.phase == Phase::loading) return false;
  const bool is_pointwise = op.type == pointwise || op.type == costly_pointwise;
  if (!op.on_device()) {
    const bool is_large = op.signature->known()
                              ? op.signature->largest().elements >= kLeastHostElements
                              : op.kernel_ns >= kLeastHostKernelNs;
    return (is_pointwise || op.type == reduction) && is_large &&
           (op.is_dispatch || !rank.timeline.uses_device(op.event));
  }
  return (is_pointwise || op.type == reduction || op.type == cast) &&
         std::ranges::none_of(op.work, [&](WorkIndex work) {
           return rank.timeline.label(rank.graph[work].event).kind == EventKind::copy;
         });
}

bool only_moves_memory(const Operation& op) { return op.type == pointwise || op.type == cast; }

/// Compiled code cannot reach across steps, passes, or a value that Python looks at.
bool separates(const Operation& before, const Operation& after) {
  return before.step != after.step || before.phase != after.phase || before.type == read;
}

/// Whether the consumer takes all that the producer computes, element by element.
bool streams_into(const Operation& producer, const Operation& consumer, double bytes_read) {
  const TensorSize output = producer.signature->output();
  return producer.on_device() == consumer.on_device() && bytes_read >= output.bytes &&
         (producer.type != reduction || output.elements >= producer.signature->largest().elements);
}

/// Follows tensor edges. An operator's depth counts the unfusable steps that lead up to it, and
/// only operators of one depth are joined: in `x + matmul(x)`, no one kernel can hold both ends.
std::vector<Chain> linked_chains(const Rank& rank, std::span<const Operation> all) {
  DisjointSets sets(all.size());
  std::vector<uint32_t> depth(all.size());
  OperationIndex region_start = 0;
  for (OperationIndex index = 0; index < all.size(); ++index) {
    const Operation& op = all[index];
    if (index > 0 && separates(all[index - 1], op)) region_start = index;
    const auto is_near = [&](const Input& input) {
      return input.producer != kNoOperation && input.producer >= region_start;
    };
    const auto fuses = [&](const Input& input) {
      return is_fusable(rank, op) && is_fusable(rank, all[input.producer]) &&
             streams_into(all[input.producer], op, input.bytes);
    };
    for (const Input& input : op.inputs) {
      // What is made from nothing large, as a scalar factor is, can be had before any kernel runs.
      const bool is_free = is_near(input) && depth[input.producer] == 0 &&
                           !all[input.producer].on_device() &&
                           all[input.producer].signature->largest().elements < kLeastHostElements;
      if (!is_near(input) || is_free) continue;
      depth[index] = std::max(depth[index], depth[input.producer] + (fuses(input) ? 0 : 1));
    }
    for (const Input& input : op.inputs) {
      if (!is_near(input) || !fuses(input)) continue;
      if (depth[input.producer] == depth[index]) sets.join(input.producer, index);
    }
  }
  std::vector<Chain> chains;
  for (std::vector<uint32_t>& members : sets.groups()) {
    if (members.size() > 1) chains.push_back({std::move(members)});
  }
  return chains;
}

struct Traffic {
  double read = 0;
  double written = 0;
  [[nodiscard]] double cost(double write_cost) const { return read + write_cost * written; }
};

double written_by(const Operation& op) {
  double bytes = 0;
  for (const TensorSize& output : op.signature->outputs) bytes += output.bytes;
  return bytes;
}

/// `seen` holds the tensors that have been read already.
double newly_read(const Input& input, std::set<int32_t>& seen) {
  return seen.insert(input.tensor).second ? input.bytes : 0;
}

Traffic traffic_of(const Operation& op) {
  Traffic traffic{0, written_by(op)};
  std::set<int32_t> seen;
  for (const Input& input : op.inputs) traffic.read += newly_read(input, seen);
  return traffic;
}

class Pricer {
 public:
  Pricer(const Rank& rank, std::span<const Operation> all) : all_(all) {
    for (const Operation& op : all) {
      if (only_moves_memory(op) && is_fusable(rank, op)) plain_[size_class(op)].add(op);
    }
  }

  void price(Chain& chain) const {
    Pace own;
    Traffic eager;
    for (const OperationIndex member : chain.members) {
      if (only_moves_memory(all_[member])) own.add(all_[member]);
      eager.read += traffic_of(all_[member]).read;
      eager.written += written_by(all_[member]);
    }
    const Traffic fused = fused_traffic(chain);
    chain.eager_bytes = eager.cost(1);
    chain.fused_bytes = fused.cost(1);
    const bool on_device = all_[chain.members.front()].on_device();
    // Members that are slower than the fastest wait for fresh pages. The one result that is left
    // may do so too, or reuse its memory from step to step.
    const double fastest = on_device ? 1 : fastest_against_mean(chain, own);
    const Estimate pace_kept{std::pow(fastest, 0.25), std::sqrt(fastest), fastest};
    chain.saved_ns.resize(chain.members.size());
    for (const auto level : kEstimateLevels) {
      const double write_cost = on_device ? 1 : kHostWriteCost.*level;
      std::vector<double> moving_ns;
      double all_moving_ns = 0;
      double shortest_ns = 1e18;
      for (const OperationIndex member : chain.members) {
        all_moving_ns += moving_ns.emplace_back(memory_ns(all_[member], own, write_cost));
        shortest_ns = std::min(shortest_ns, moving_ns.back());
      }
      if (all_moving_ns <= 0 || eager.cost(write_cost) <= 0) continue;
      // However little it moves, a kernel has a least duration.
      const double kept =
          std::max(fused.cost(write_cost) / eager.cost(write_cost) * pace_kept.*level,
                   on_device ? shortest_ns / all_moving_ns : 0);
      const double saved = std::max(0.0, 1 - kept * kFusedSlowdown.*level);
      for (size_t i = 0; i < moving_ns.size(); ++i) chain.saved_ns[i].*level = saved * moving_ns[i];
    }
  }

 private:
  /// The bandwidth that plain operators achieved.
  struct Pace {
    Traffic traffic;
    double ns = 0;
    void add(const Operation& op) {
      traffic = {traffic.read + traffic_of(op).read, traffic.written + written_by(op)};
      ns += static_cast<double>(op.kernel_ns);
    }
  };

  /// Caches make the bandwidth depend on size.
  static std::pair<bool, int> size_class(const Operation& op) {
    return {op.on_device(), std::ilogb(op.signature->largest().bytes + 1) / 2};
  }

  [[nodiscard]] double fastest_against_mean(const Chain& chain, const Pace& mean) const {
    double fastest = 1;
    for (const OperationIndex member : chain.members) {
      const double bytes = traffic_of(all_[member]).cost(1);
      if (!only_moves_memory(all_[member]) || bytes <= 0 || mean.ns <= 0) continue;
      const auto kernel_ns = static_cast<double>(all_[member].kernel_ns);
      fastest = std::min(fastest, kernel_ns / bytes / (mean.ns / mean.traffic.cost(1)));
    }
    return fastest;
  }

  /// The part of an operator's time that is memory traffic; the rest is arithmetic, which stays.
  [[nodiscard]] double memory_ns(const Operation& op, const Pace& own, double write_cost) const {
    const auto kernel_ns = static_cast<double>(op.kernel_ns);
    if (only_moves_memory(op)) return kernel_ns;
    const auto similar = plain_.find(size_class(op));
    const Pace& pace = own.ns > 0 || similar == plain_.end() ? own : similar->second;
    if (pace.traffic.cost(write_cost) <= 0) return 0;
    return std::min(kernel_ns,
                    pace.ns * traffic_of(op).cost(write_cost) / pace.traffic.cost(write_cost));
  }

  /// An output is written if anything outside the chain needs it, or if nothing is seen to.
  Traffic fused_traffic(Chain& chain) const {
    const auto is_member = [&](OperationIndex index) {
      return std::ranges::binary_search(chain.members, index);
    };
    Traffic fused;
    std::set<int32_t> seen;
    for (const OperationIndex member : chain.members) {
      for (const Input& input : all_[member].inputs) {
        if (!is_member(input.producer)) fused.read += newly_read(input, seen);
      }
      if (!all_[member].consumers.empty() &&
          std::ranges::all_of(all_[member].consumers, is_member)) {
        ++chain.intermediates;
      } else {
        fused.written += written_by(all_[member]);
      }
    }
    return fused;
  }

  std::span<const Operation> all_;
  std::map<std::pair<bool, int>, Pace> plain_;
};

/// Without edges: neighbours whose shapes agree, or failing shapes, whose durations are alike.
bool seems_to_feed(const Rank& rank, const Operation& before, const Operation& after) {
  if (before.on_device() != after.on_device() || before.type == reduction) return false;
  if (before.on_device() && rank.graph[after.work.front()].previous != before.work.back())
    return false;
  if (before.signature->known() && after.signature->known()) {
    return std::ranges::count(after.signature->inputs, before.signature->output().elements,
                              &TensorSize::elements) > 0;
  }
  return std::max(before.kernel_ns, after.kernel_ns) / 4 <=
         std::min(before.kernel_ns, after.kernel_ns);
}

void price_inferred(std::span<const Operation> all, bool has_backward, Chain& chain) {
  const bool is_surer = !has_backward && all[chain.members.front()].signature->known();
  int64_t longest_plain_ns = 0;
  for (const OperationIndex member : chain.members) {
    if (only_moves_memory(all[member]))
      longest_plain_ns = std::max(longest_plain_ns, all[member].kernel_ns);
  }
  double moving_ns = 0;
  for (const OperationIndex member : chain.members) {
    const auto own_ns = static_cast<double>(std::min(all[member].kernel_ns, longest_plain_ns));
    chain.saved_ns.push_back((is_surer ? kInferredForwardShare : kInferredShare) * own_ns);
    moving_ns += own_ns;
  }
  const double beyond_longest =
      moving_ns > 0 ? 1 - static_cast<double>(longest_plain_ns) / moving_ns : 0;
  for (Estimate& saved_ns : chain.saved_ns) saved_ns = saved_ns * beyond_longest;
  chain.intermediates = chain.members.size() / 2;
}

std::vector<Chain> inferred_chains(const Rank& rank, std::span<const Operation> all) {
  std::vector<Chain> chains;
  OperationIndex last = kNoOperation;
  for (OperationIndex index = 0; index < all.size(); ++index) {
    const Operation& op = all[index];
    const bool is_on_scalars =
        !op.on_device() && op.signature->known() && op.signature->largest().elements <= 1;
    if (!op.computes() || (is_on_scalars && op.type != read)) continue;
    if (!is_fusable(rank, op)) {
      last = kNoOperation;
      continue;
    }
    if (last == kNoOperation || separates(all[last], op) || !seems_to_feed(rank, all[last], op))
      chains.emplace_back();
    chains.back().members.push_back(last = index);
  }
  std::erase_if(chains, [](const Chain& chain) { return chain.members.size() < 2; });
  const bool has_backward = std::ranges::count(all, Phase::backward, &Operation::phase) > 0;
  for (Chain& chain : chains) price_inferred(all, has_backward, chain);
  return chains;
}

}  // namespace

std::vector<Chain> find_chains(const Rank& rank, const Operations& operations) {
  if (!operations.has_edges) return inferred_chains(rank, operations.all);
  std::vector<Chain> chains = linked_chains(rank, operations.all);
  const Pricer pricer(rank, operations.all);
  for (Chain& chain : chains) pricer.price(chain);
  return chains;
}

}  // namespace gapscope::analyzers
