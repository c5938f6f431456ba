// What comparing a job's ranks has shown.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "trace/model/trace.h"

namespace gapscope::analyzers {

/// One rank's collectives in the steady state. What takes a matched peer to know is kUnknown
/// without one.
struct Communication {
  int64_t collectives = 0;
  int64_t matched = 0;
  /// In flight beside other work, and so in no ledger.
  int64_t hidden_ns = 0;
  /// The part of the ledger's communication that passed before the last peer had arrived.
  int64_t waiting_ns = kUnknown;
  /// How long the others' collectives stood waiting for this rank, hidden or not, summed over them.
  int64_t late_ns = kUnknown;
  /// The part of that which is in their ledgers.
  int64_t held_up_ns = kUnknown;
  /// What to add to the rank's times to have the job's, around the middle of the run.
  int64_t clock_offset_ns = 0;
  int64_t clock_margin_ns = kUnknown;
};

struct GroupSummary {
  std::string name;  // empty for the collectives whose group the trace does not name
  std::vector<int64_t> ranks;
  /// These two are sums over the ranks.
  int64_t collectives = 0;
  int64_t waiting_ns = 0;
};

struct JobSummary {
  int64_t world_size = kUnknown;
  /// Runs of numbers, each with its first and its last.
  std::vector<std::pair<int64_t, int64_t>> missing_ranks;
  std::vector<GroupSummary> groups;
  /// For each file, its ranks' clock offset; nothing for one that was left out.
  std::vector<std::optional<int64_t>> file_offsets_ns;
};

}  // namespace gapscope::analyzers
