#include "analyzers/memory/memory_findings.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "analyzers/memory/growth.h"
#include "base/numbers.h"
#include "base/quantities.h"
#include "frameworks/frameworks.h"

namespace gapscope::analyzers {
namespace {

using frameworks::MemoryFindingKind;

constexpr int64_t kLeastFreedBytes = 16 << 20;

MemoryFinding memory_finding(MemoryFindingKind kind, std::string_view framework,
                             SourceLocation place, int64_t bytes, std::string summary) {
  return {kind, std::move(place), bytes, std::move(summary),
          std::string(frameworks::memory_advice(framework, kind))};
}

/// One output that is kept has one owner. A graph holds those of many modules.
bool holds_graph(const TensorEvidence& evidence, const MemoryGrowth& growth) {
  int64_t sum = 0;
  int64_t largest = 0;
  for (const MemoryOwner& owner : evidence.log.owners) {
    if (!is_activation(owner.use) || location_of(evidence.log.lines[owner.line]) != growth.place)
      continue;
    add_capped(sum, owner.*evidence.bytes);
    largest = std::max(largest, owner.*evidence.bytes);
  }
  return 4 * growth.bytes >= 3 * sum && 4 * (sum - largest) >= growth.bytes;
}

/// Empty unless one module's tensors at that line are most of what has grown.
std::string module_that_holds(const TensorEvidence& evidence, const MemoryGrowth& growth) {
  std::vector<std::string> modules;
  for (const MemoryOwner& owner : evidence.log.owners) {
    if (2 * (owner.*evidence.bytes) >= growth.bytes &&
        location_of(evidence.log.lines[owner.line]) == growth.place)
      modules.push_back(owner.module);
  }
  return modules.size() == 1 ? modules.front() : "";
}

void add_growth(const TensorEvidence& evidence, std::vector<MemoryFinding>& findings) {
  for (const MemoryGrowth& growth : evidence.growth) {
    const bool is_graph = holds_graph(evidence, growth);
    const std::string module = module_that_holds(evidence, growth);
    findings.push_back(memory_finding(
        is_graph ? MemoryFindingKind::kept_graph : MemoryFindingKind::kept_tensors,
        evidence.log.framework, growth.place, growth.bytes,
        fmt::format(
            "{} {}{} are not freed while the loop runs: {} more in each step.",
            is_graph ? "The activations" : "The tensors",
            growth.place.known() ? "that this line makes" : "of small blocks or of unknown lines",
            module.empty() || is_graph ? "" : " in " + module, byte_size(growth.bytes_per_step))));
  }
}

void add_unused_graph(const TensorEvidence& evidence, std::vector<MemoryFinding>& findings) {
  const MemoryLog& log = evidence.log;
  std::set<size_t> needed_lines;
  for (const MemoryOwner& owner : log.owners) {
    if (owner.freed_in_backward) needed_lines.insert(owner.line);
  }
  const MemoryShare unused = sum_of(log, evidence.bytes, [&](const MemoryOwner& owner) {
    return !needed_lines.contains(owner.line) &&
           (owner.use == MemoryUse::evaluation_activations ||
            (owner.use == MemoryUse::activations && evidence.never_ran_backward));
  });
  // Without a graph, a layer's input, its output and a residual are still alive together.
  const int64_t bytes = unused.bytes - 3 * log.largest_activation_bytes;
  if (bytes < std::max(kLeastFreedBytes, evidence.total_bytes / 10)) return;
  findings.push_back(memory_finding(
      MemoryFindingKind::evaluation_with_gradients, log.framework, unused.place, bytes,
      fmt::format("The model runs with gradients on, and keeps {} of activations that no backward "
                  "pass was seen to use.",
                  byte_size(unused.bytes))));
}

void add_checkpointing(const TensorEvidence& evidence, std::vector<MemoryFinding>& findings) {
  const MemoryLog& log = evidence.log;
  if (evidence.never_ran_backward || !evidence.growth.empty()) return;
  const MemoryShare saved = sum_of(log, evidence.bytes, [](const MemoryOwner& owner) {
    return owner.use == MemoryUse::activations;
  });
  // With the best number of segments, as much is kept of their inputs as one of them needs.
  const double kept = 2 * std::sqrt(static_cast<double>(saved.bytes) *
                                    static_cast<double>(log.largest_activation_bytes));
  const int64_t bytes = saved.bytes - std::llround(kept);
  if (bytes < std::max(kLeastFreedBytes, evidence.total_bytes / 5)) return;
  findings.push_back(memory_finding(
      MemoryFindingKind::checkpointing, log.framework, saved.place, bytes,
      fmt::format("Activations that wait for the backward pass take {}, {} of all tensors.",
                  byte_size(saved.bytes),
                  percent(std::min(1.0, ratio(saved.bytes, evidence.total_bytes))))));
}

/// The allocator has emptied its cache by the time that it fails, so what is left is in pieces.
void add_fragmentation(const MemoryLog& log, std::vector<MemoryFinding>& findings) {
  if (!log.failure || !log.is_exact) return;
  const int64_t unused_bytes = log.failure->reserved_bytes - log.failure->held_bytes;
  if (unused_bytes <
      std::max({log.failure->request_bytes, log.failure->reserved_bytes / 10, int64_t{1}}))
    return;
  findings.push_back(
      memory_finding(MemoryFindingKind::fragmentation, log.framework,
                     location_of(log.lines[log.failure->line]), unused_bytes,
                     fmt::format("{} was reserved and unused, in pieces too small for the request.",
                                 byte_size(unused_bytes))));
}

}  // namespace

std::vector<MemoryFinding> findings_on_tensors(const TensorEvidence& evidence) {
  std::vector<MemoryFinding> findings;
  add_growth(evidence, findings);
  add_unused_graph(evidence, findings);
  add_checkpointing(evidence, findings);
  add_fragmentation(evidence.log, findings);
  std::ranges::stable_sort(findings, std::greater(), &MemoryFinding::bytes);
  return findings;
}

std::vector<MemoryFinding> findings_on_process(const MemoryLog& log, const ProcessMemory& process,
                                               std::string_view framework,
                                               const DeviceMemory* tensors,
                                               const std::optional<SourceLocation>& kept_graph) {
  // Python's collector alone makes a worker copy some tens of megabytes.
  constexpr int64_t kLeastCopiedBytes = 100'000'000;
  std::vector<MemoryFinding> findings;
  const std::string growth =
      process.growth ? fmt::format("The process grows by {} in each step outside its tensors.",
                                   byte_size(process.growth->bytes_per_step))
                     : "";
  if (kept_graph) {
    findings.push_back(
        memory_finding(MemoryFindingKind::kept_graph, framework, *kept_graph,
                       process.growth ? process.growth->bytes : kUnknown,
                       "This loss's graph is still alive many steps after its backward pass." +
                           (growth.empty() ? "" : " " + growth)));
  } else if (process.growth) {
    findings.push_back(memory_finding(MemoryFindingKind::outside_tensors, framework, {},
                                      process.growth->bytes, growth));
    if (tensors != nullptr && !tensors->growth.empty()) {
      findings.back().advice =
          "Tensors that are kept leave holes in the heap around them, so mend their leak first, "
          "and record again.";
    }
  }
  // The process parts with its workers' copy of the tensors that it writes.
  const int64_t copied_bytes = log.copied_bytes - (tensors != nullptr ? tensors->peak_bytes : 0);
  if (log.workers > 0 && copied_bytes / log.workers >= kLeastCopiedBytes) {
    findings.push_back(memory_finding(
        MemoryFindingKind::dataset_in_workers, framework, {}, copied_bytes,
        fmt::format("{} copied {} of the memory that {} forked with, as happens to Python objects "
                    "that are only read.",
                    counted(log.workers, "worker"), byte_size(copied_bytes),
                    log.workers == 1 ? "it was" : "they were")));
  }
  return findings;
}

}  // namespace gapscope::analyzers
