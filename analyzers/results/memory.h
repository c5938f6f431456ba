// What filled memory, what grows, and why it ran out.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analyzers/results/fields.h"
#include "analyzers/results/source_location.h"
#include "frameworks/interface/memory_advice.h"

namespace gapscope::analyzers {

/// What one line had allocated, and was alive.
struct MemoryShare {
  SourceLocation place;
  int64_t bytes = 0;
  /// `other` unless most of those bytes have one.
  MemoryUse use{};
};

constexpr void describe_fields(FieldsOf<MemoryShare>, const auto& field) {
  field("place", &MemoryShare::place, kFlattened);
  field("bytes", &MemoryShare::bytes);
  field("use", &MemoryShare::use);
}

struct MemoryGrowth {
  SourceLocation place;
  int64_t bytes_per_step = 0;
  int64_t bytes_per_s = 0;
  /// Over the steady state.
  int64_t bytes = 0;
  /// It is the process that grows, and no line is known.
  bool outside_tensors = false;
};

constexpr void describe_fields(FieldsOf<MemoryGrowth>, const auto& field) {
  field("place", &MemoryGrowth::place, kFlattened);
  field("bytes_per_step", &MemoryGrowth::bytes_per_step);
  field("bytes_per_s", &MemoryGrowth::bytes_per_s);
  field("bytes", &MemoryGrowth::bytes);
  field("outside_tensors", &MemoryGrowth::outside_tensors);
}

struct MemoryFinding {
  frameworks::MemoryFindingKind kind{};
  SourceLocation place;
  /// What the fix would free, as an estimate.
  int64_t bytes = kUnknown;
  std::string summary;
  std::string advice;
};

constexpr void describe_fields(FieldsOf<MemoryFinding>, const auto& field) {
  field("kind", &MemoryFinding::kind);
  field("place", &MemoryFinding::place, kFlattened);
  field("bytes", &MemoryFinding::bytes, kOrNull);
  field("summary", &MemoryFinding::summary);
  field("advice", &MemoryFinding::advice);
}

/// A stretch of the run, on the trace's clock.
struct MemoryPoint {
  int64_t start_ns = 0;
  int64_t end_ns = 0;
  int64_t least_bytes = 0;
  int64_t most_bytes = 0;
  /// With a device's cache, or with the workers of a process; 0 if there are none.
  int64_t outer_bytes = 0;
};

constexpr void describe_fields(FieldsOf<MemoryPoint>, const auto& field) {
  field("start_ns", &MemoryPoint::start_ns);
  field("end_ns", &MemoryPoint::end_ns);
  field("least_bytes", &MemoryPoint::least_bytes);
  field("most_bytes", &MemoryPoint::most_bytes);
  field("outer_bytes", &MemoryPoint::outer_bytes);
}

/// One framework's tensors on one device of a rank.
struct DeviceMemory {
  std::string device;
  std::string framework;
  int64_t rank = kUnknown;
  int64_t pid = 0;
  int64_t peak_bytes = 0;
  int64_t peak_ns = 0;  // on the trace's clock
  bool peak_is_exact = true;
  /// At the peak.
  int64_t reserved_bytes = kUnknown;
  /// Of a GPU. That of the CPU is the process's.
  int64_t limit_bytes = kUnknown;
  std::vector<MemoryShare> at_peak;  // largest first
  std::map<MemoryUse, int64_t> by_use;
  std::map<std::string, int64_t> by_module;
  std::vector<MemoryGrowth> growth;  // fastest first
  /// False if the run was too short to tell.
  bool growth_is_known = false;
  /// From the end of the steady state, at that rate.
  int64_t runs_out_after_ns = kUnknown;
  /// About how many times this batch would fit.
  std::optional<double> batch_factor;
  int64_t survived_failures = 0;
  std::vector<MemoryFinding> findings;  // largest first
  std::vector<MemoryPoint> over_time;
};

constexpr void describe_fields(FieldsOf<DeviceMemory>, const auto& field) {
  field("device", &DeviceMemory::device);
  field("framework", &DeviceMemory::framework);
  field("rank", &DeviceMemory::rank, kOrNull);
  field("pid", &DeviceMemory::pid);
  field("peak_bytes", &DeviceMemory::peak_bytes);
  field("peak_ns", &DeviceMemory::peak_ns);
  field("peak_is_exact", &DeviceMemory::peak_is_exact);
  field("reserved_bytes", &DeviceMemory::reserved_bytes, kOrNull);
  field("limit_bytes", &DeviceMemory::limit_bytes, kOrNull);
  field("at_peak", &DeviceMemory::at_peak);
  field("by_use", &DeviceMemory::by_use);
  field("by_module", &DeviceMemory::by_module);
  field("growth", &DeviceMemory::growth);
  field("growth_is_known", &DeviceMemory::growth_is_known);
  field("runs_out_after_ns", &DeviceMemory::runs_out_after_ns, kOrNull);
  field("batch_factor", &DeviceMemory::batch_factor);
  field("survived_failures", &DeviceMemory::survived_failures);
  field("findings", &DeviceMemory::findings);
  field("over_time", &DeviceMemory::over_time, kNotReported);
}

/// What a rank and its workers have in RAM, apart from mapped files.
struct ProcessMemory {
  int64_t rank = kUnknown;
  int64_t pid = 0;
  /// With the workers, and the part that is theirs.
  int64_t peak_bytes = 0;
  int64_t workers_bytes = 0;
  int64_t workers = 0;
  int64_t limit_bytes = kUnknown;
  MemoryLimit limit_of{};
  /// Beyond that of its tensors.
  std::optional<MemoryGrowth> growth;
  int64_t runs_out_after_ns = kUnknown;
  std::vector<MemoryFinding> findings;
  std::vector<MemoryPoint> over_time;
};

constexpr void describe_fields(FieldsOf<ProcessMemory>, const auto& field) {
  field("rank", &ProcessMemory::rank, kOrNull);
  field("pid", &ProcessMemory::pid);
  field("peak_bytes", &ProcessMemory::peak_bytes);
  field("workers_bytes", &ProcessMemory::workers_bytes);
  field("workers", &ProcessMemory::workers);
  field("limit_bytes", &ProcessMemory::limit_bytes, kOrNull);
  field("limit_of", &ProcessMemory::limit_of);
  field("growth", &ProcessMemory::growth);
  field("runs_out_after_ns", &ProcessMemory::runs_out_after_ns, kOrNull);
  field("findings", &ProcessMemory::findings);
  field("over_time", &ProcessMemory::over_time, kNotReported);
}

/// What is most to blame: the size of the `request`, the `tensors` that were alive, their `growth`,
/// `fragmentation`, memory `outside_tensors`, the `workers`, or what `others` had taken.
GAPSCOPE_VOCABULARY(OutOfMemoryCause, tensors, request, growth, fragmentation, outside_tensors,
                    workers, others);

struct OutOfMemory {
  int64_t rank = kUnknown;
  int64_t pid = 0;
  int64_t time_ns = 0;
  std::string device;
  MemoryFailureKind kind{};
  /// Else the process was killed near its limit, and the kernel's count could not be read.
  bool is_certain = true;
  OutOfMemoryCause cause{};
  /// The line to blame.
  SourceLocation place;
  /// That of the request, or at which the process was last seen.
  SourceLocation failed_at;
  int64_t request_bytes = kUnknown;
  /// In tensors, and by whom.
  int64_t held_bytes = 0;
  std::vector<MemoryShare> held;
  int64_t limit_bytes = kUnknown;
  MemoryLimit limit_of{};
  std::string summary;
  std::string advice;
};

constexpr void describe_fields(FieldsOf<OutOfMemory>, const auto& field) {
  field("rank", &OutOfMemory::rank, kOrNull);
  field("pid", &OutOfMemory::pid);
  field("time_ns", &OutOfMemory::time_ns);
  field("device", &OutOfMemory::device);
  field("kind", &OutOfMemory::kind);
  field("is_certain", &OutOfMemory::is_certain);
  field("cause", &OutOfMemory::cause);
  field("place", &OutOfMemory::place, kFlattened);
  field("failed_at", &OutOfMemory::failed_at);
  field("request_bytes", &OutOfMemory::request_bytes, kOrNull);
  field("held_bytes", &OutOfMemory::held_bytes);
  field("held", &OutOfMemory::held);
  field("limit_bytes", &OutOfMemory::limit_bytes, kOrNull);
  field("limit_of", &OutOfMemory::limit_of);
  field("summary", &OutOfMemory::summary);
  field("advice", &OutOfMemory::advice);
}

/// Of all ranks, in no order.
struct MemoryReport {
  std::vector<DeviceMemory> devices;
  std::vector<ProcessMemory> processes;
  std::vector<OutOfMemory> failures;

  /// For each device, the rank and framework with the highest peak on it. GPUs come first.
  [[nodiscard]] std::vector<const DeviceMemory*> fullest() const;
  /// The earliest that is certain; null if there is none.
  [[nodiscard]] const OutOfMemory* first_failure() const;
};

constexpr void describe_fields(FieldsOf<MemoryReport>, const auto& field) {
  field("devices", &MemoryReport::devices);
  field("processes", &MemoryReport::processes);
  field("failures", &MemoryReport::failures);
}

}  // namespace gapscope::analyzers
