// What a trace keeps of memory. A program allocates far too often for each block to be stored, so
// a log holds sums: who owned what at the peak and at the end, and a bounded series of readings.
//
//   MemoryLog -+-> MemoryOwner    a line, a module and a use, with its bytes
//              +-> MemoryReading  the least and most over a stretch, and the least of each line
//
// A line's least, its floor, is what it never freed in that stretch. A leak is a rising floor.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "trace/model/ids.h"
#include "trace/model/memory_use.h"

namespace gapscope::inline trace {

/// The `device` of a log of all that a process has in RAM, in tensors or not. Such a log has no
/// owners, and its `reserved_bytes` are the address space that may be written.
constexpr std::string_view kWholeProcess = "process";
constexpr std::string_view kCpuDevice = "cpu";

constexpr size_t kMostMemoryReadings = 256;
constexpr size_t kMostMemoryLines = 1024;
/// Sizes lie below this, so that their sums cannot overflow.
constexpr int64_t kMemoryLimitBytes = int64_t{1} << 50U;

constexpr int64_t as_size(int64_t bytes) {
  return std::clamp<int64_t>(bytes, 0, kMemoryLimitBytes - 1);
}
constexpr void add_capped(int64_t& sum, int64_t bytes) {
  sum = std::min(sum + bytes, kMemoryLimitBytes);
}

/// With its own texts, since a trace that is full takes no new frames.
struct MemoryLine {
  std::string file;
  int32_t line = 0;
  std::string function;
  std::string source;
  bool operator==(const MemoryLine&) const = default;
};

struct MemoryOwner {
  size_t line = 0;  // in `MemoryLog::lines`
  std::string module;
  MemoryUse use{};
  /// A backward pass has freed some of its blocks, and so needed them.
  bool freed_in_backward = false;
  int64_t peak_bytes = 0;
  /// At the last reading, or at the log's failure.
  int64_t last_bytes = 0;
  bool operator==(const MemoryOwner&) const = default;
};

/// Tensors have none for a stretch in which nothing was allocated or freed.
struct MemoryReading {
  int64_t start_ns = 0;
  int64_t end_ns = 0;
  int64_t least_bytes = 0;
  int64_t most_bytes = 0;
  /// With the allocator's cache, at most; 0 where there is none.
  int64_t reserved_bytes = 0;
  /// What the children of a process add to it, with shared pages counted once.
  int64_t workers_bytes = 0;
  /// How many readings were merged into this one.
  int64_t parts = 1;
  /// By line; those beyond its end are 0.
  std::vector<int64_t> floors;

  [[nodiscard]] int64_t floor_of(size_t line) const {
    return line < floors.size() ? floors[line] : 0;
  }
  bool operator==(const MemoryReading&) const = default;
};

/// An allocator `refused` a request, or the kernel `killed` the process or one of its workers.
GAPSCOPE_VOCABULARY(MemoryFailureKind, refused, killed, worker_killed);

/// One that the program did not go on from.
struct MemoryFailure {
  MemoryFailureKind kind{};
  int64_t time_ns = 0;
  /// That of the request, or at which a killed process was last seen.
  size_t line = 0;
  int64_t request_bytes = 0;  // 0 if it is not known
  int64_t held_bytes = 0;
  int64_t reserved_bytes = 0;
  bool operator==(const MemoryFailure&) const = default;
};

/// Whose limit it is.
GAPSCOPE_VOCABULARY(MemoryLimit, device, machine, container, address_space);

/// Of one framework's tensors on one device of a process, or of the whole process.
struct MemoryLog {
  ProcessId process{};
  std::string device;     // "cpu", "cuda:0" or kWholeProcess
  std::string framework;  // "torch" or "jax"; empty for the whole process
  /// Else it was looked at now and then, and a brief peak may be missing.
  bool is_exact = true;

  int64_t peak_ns = 0;
  int64_t peak_bytes = 0;
  int64_t peak_reserved_bytes = 0;
  /// At any one time, and in one block.
  int64_t most_activation_bytes = 0;
  int64_t largest_activation_bytes = 0;

  /// Both 0 where they are not known. The spare bytes could have been taken on top of the peak.
  int64_t limit_bytes = 0;
  int64_t spare_bytes = 0;
  MemoryLimit limit{};
  /// The most children at once, and what forked ones have copied of the process's own pages.
  int64_t workers = 0;
  int64_t copied_bytes = 0;

  std::optional<MemoryFailure> failure;
  /// Requests that were refused, and from which the program went on.
  int64_t survived_failures = 0;

  /// The first stands for all that is not known.
  std::vector<MemoryLine> lines = std::vector<MemoryLine>(1);
  std::vector<MemoryOwner> owners;
  std::vector<MemoryReading> readings;  // in order

  /// Adds the line if it is new; 0 for one with no file, or if there are too many.
  size_t find_or_add(const MemoryLine& line);
  /// Neighbours are merged as the readings grow too many, so each covers about as many of these.
  void add(MemoryReading reading);

  bool operator==(const MemoryLog&) const = default;
};

}  // namespace gapscope::inline trace
