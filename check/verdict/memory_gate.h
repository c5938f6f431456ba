// Whether the head's peak of memory is higher than the base's, and at which line.
//
// Most programs have the same peak in every run. It varies where a loader's thread races the steps,
// or where memory is only looked at now and then. So each run of the head is set against the base's
// highest, which the threshold raises to a limit:
//
//   base  100 100 104     limit 109, at 5%
//   head  100 108 101     no regression: none is above it
//   head  130 131 130     regression: all are
//   head  100 130 100     inconclusive, so more runs are wanted
#pragma once

#include "analyzers/diff/peak_changes.h"
#include "check/verdict/verdict.h"

namespace gapscope::check {

struct PeakComparison {
  std::string device;  // of the head
  /// Of each run.
  std::vector<int64_t> base_bytes;
  std::vector<int64_t> head_bytes;
  bool is_exact = true;
  /// None without a threshold.
  std::optional<Answer> answer;
  /// Between the highest run of each side, the few that grew most.
  std::vector<analyzers::HolderChange> lines;

  [[nodiscard]] int64_t highest_base_bytes() const { return std::ranges::max(base_bytes); }
  [[nodiscard]] int64_t highest_head_bytes() const { return std::ranges::max(head_bytes); }
};

struct MemoryVerdict {
  /// None without a threshold.
  std::optional<Answer> answer;
  /// Of the fullest GPU and of the CPU, where they hold tensors.
  std::vector<PeakComparison> peaks;
  /// As a clause; empty unless it is inconclusive.
  std::string why_inconclusive;
  bool wants_more_runs = false;

  /// The first that has the whole's answer, or null.
  [[nodiscard]] const PeakComparison* deciding() const;
};

/// Throws InputError unless a run of that `side`, "base" or "head", has peaks to compare.
void require_peaks(const Timing& run, std::string_view side);
/// Throws InputError if only one has tensors on a GPU.
void require_like_devices(const Timing& base, const Timing& head);

/// `unfinished_head` counts only if the head has no run that ended.
MemoryVerdict judge_memory(const Measurements& base, const Measurements& head,
                           std::optional<double> threshold,
                           const std::optional<UnfinishedRun>& unfinished_head = {});

/// The answer of the whole check, given that of its times and counts.
Answer with_memory(Answer answer, const MemoryVerdict& memory, Pairing pairing);

}  // namespace gapscope::check
