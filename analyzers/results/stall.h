// A job that was training and has stopped: where each of its threads stands.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analyzers/results/fields.h"
#include "analyzers/results/source_location.h"

namespace gapscope::analyzers {

GAPSCOPE_VOCABULARY(StalledOn, unknown, lock, queue, thread, loader, collective, read, sleep,
                    device);

struct StalledThread {
  int64_t tid = 0;
  /// It made the process's steps.
  bool makes_steps = false;
  /// It is inside a loader's dataset or collation.
  bool makes_batch = false;
  StalledOn waits_for{};
  SourceLocation place;
  /// The innermost that is not the C library's.
  std::string native_frame;
  /// Python's, innermost first.
  std::vector<SourceLocation> stack;
};

constexpr void describe_fields(FieldsOf<StalledThread>, const auto& field) {
  field("tid", &StalledThread::tid);
  field("makes_steps", &StalledThread::makes_steps);
  field("makes_batch", &StalledThread::makes_batch);
  field("waits_for", &StalledThread::waits_for);
  field("place", &StalledThread::place, kFlattened);
  field("native_frame", &StalledThread::native_frame, kOrNull);
  field("stack", &StalledThread::stack);
}

struct StalledProcess {
  int64_t rank = kUnknown;
  int64_t pid = 0;
  bool is_worker = false;
  int64_t steps = 0;
  /// From the last progress of any process in its trace, on that trace's clock.
  int64_t since_ns = 0;
  int64_t duration_ns = 0;
  std::vector<StalledThread> threads;
};

constexpr void describe_fields(FieldsOf<StalledProcess>, const auto& field) {
  field("rank", &StalledProcess::rank, kOrNull);
  field("pid", &StalledProcess::pid);
  field("is_worker", &StalledProcess::is_worker);
  field("steps", &StalledProcess::steps);
  field("since_ns", &StalledProcess::since_ns, kNotReported);
  field("duration_ns", &StalledProcess::duration_ns, kNotReported);
  field("threads", &StalledProcess::threads);
}

/// Whether the recording holds only a stall, and so nothing of the job's work.
bool is_all_stall(std::span<const StalledProcess> processes);

/// The thread that the others are most likely to be waiting for. It points into the processes.
struct StallCause {
  /// It is the only one, a loader's worker, a rank that is in no collective while others are, one
  /// that is in another collective than they, or one of ranks that all wait in the same.
  enum class Role : uint8_t { alone, worker, absent_rank, other_collective, waiting_rank };
  Role role{};
  const StalledProcess* process = nullptr;
  const StalledThread* thread = nullptr;
  int64_t duration_ns = 0;
};

/// Nothing unless a thread that made steps is among them.
std::optional<StallCause> cause_of_stall(std::span<const StalledProcess> processes);

}  // namespace gapscope::analyzers
