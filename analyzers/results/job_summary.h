// What comparing a job's ranks has shown.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analyzers/results/fields.h"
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

/// A trace is thinned before its ranks are compared, so nothing that takes a peer is stored.
constexpr void describe_fields(FieldsOf<Communication>, const auto& field) {
  field("collectives", &Communication::collectives);
  field("matched", &Communication::matched, kNotStored);
  field("waiting_ns", &Communication::waiting_ns, kNotStored, kOrNull);
  field("hidden_ns", &Communication::hidden_ns);
  field("late_ns", &Communication::late_ns, kNotStored, kNotReported);
  field("held_up_ns", &Communication::held_up_ns, kNotStored, kNotReported);
  field("clock_offset_ns", &Communication::clock_offset_ns, kNotStored, kNotReported);
  field("clock_margin_ns", &Communication::clock_margin_ns, kNotStored, kNotReported);
}

struct GroupSummary {
  std::string name;  // empty for the collectives whose group the trace does not name
  std::vector<int64_t> ranks;
  /// These two are sums over the ranks.
  int64_t collectives = 0;
  int64_t waiting_ns = 0;
};

constexpr void describe_fields(FieldsOf<GroupSummary>, const auto& field) {
  field("name", &GroupSummary::name, kOrNull);
  field("ranks", &GroupSummary::ranks);
  field("collectives", &GroupSummary::collectives);
  field("waiting_ns", &GroupSummary::waiting_ns);
}

struct JobSummary {
  int64_t world_size = kUnknown;
  /// Runs of numbers, each with its first and its last.
  std::vector<std::pair<int64_t, int64_t>> missing_ranks;
  std::vector<GroupSummary> groups;
  /// For each file, its ranks' clock offset; nothing for one that was left out.
  std::vector<std::optional<int64_t>> file_offsets_ns;
};

constexpr void describe_fields(FieldsOf<JobSummary>, const auto& field) {
  field("world_size", &JobSummary::world_size, kLargest, kOrNull);
  field("missing_ranks", &JobSummary::missing_ranks, kFirstKnown, kNotReported);
  field("groups", &JobSummary::groups, kFirstKnown);
  field("file_offsets_ns", &JobSummary::file_offsets_ns, kFirstKnown, kNotReported);
}

}  // namespace gapscope::analyzers
