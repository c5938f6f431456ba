// What it takes of one rank to compare it with the others. Times are on the rank's own clock.
#pragma once

#include <string>
#include <vector>

#include "analyzers/results/category.h"
#include "analyzers/results/source_location.h"
#include "base/interval.h"
#include "trace/model/collective_kind.h"

namespace gapscope::analyzers {

struct Collective {
  Interval at;
  /// A position in `CollectiveLog::groups`.
  uint32_t group = 0;
  CollectiveKind kind{};
};

/// So much of the critical path was communication, within `at`. A sample is an instant with the
/// weight of the time around it.
struct Stall {
  Interval at;
  int64_t ns = 0;
};

/// What a rank works on. The operator is kept only where there is no line.
struct Occupation {
  SourceLocation place;
  std::string outer_operator;
  Category category{};
};

/// So much of the critical path within `at` went to one of `CollectiveLog::occupations`.
struct Stint {
  Interval at;
  int64_t ns = 0;
  uint32_t occupation = 0;
};

struct CollectiveLog {
  /// Which of the job's files it came from; the ranks of one file share a clock.
  std::vector<int64_t> files;
  /// Keys that are equal on all of a group's members. The empty one stands for any unnamed group.
  std::vector<std::string> groups;
  /// Whether every group of the rank is known to hold the whole job.
  bool has_only_world = false;
  std::vector<Collective> collectives;  // by start, those of the start-up included
  std::vector<Stall> stalls;            // by start
  std::vector<Occupation> occupations;
  std::vector<Stint> stints;  // by start; their intervals are equal or disjoint
};

}  // namespace gapscope::analyzers
