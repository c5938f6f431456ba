// Keeps this CPU's rates between runs. Nothing that befalls the cache is an error.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>

#include "trace/model/hardware.h"

namespace gapscope::recorder {

class RatesCache {
 public:
  /// In the user's cache. A recorder that the collector started has no environment of its own, and
  /// goes by that of `program`.
  static RatesCache of_user(pid_t program = 0);

  /// An empty `folder` keeps nothing.
  RatesCache(const std::filesystem::path& folder, int64_t cores);

  [[nodiscard]] std::optional<CpuRates> read() const;
  void write(const CpuRates& rates) const;

  /// Measures if it must, so no program should be running.
  [[nodiscard]] std::optional<CpuRates> read_or_measure() const;

 private:
  [[nodiscard]] std::string seal_of(std::string_view lines) const;

  /// Tells apart the machines that share a home.
  std::string machine_;
  std::filesystem::path file_;
};

}  // namespace gapscope::recorder
