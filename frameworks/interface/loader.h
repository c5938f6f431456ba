#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace gapscope::frameworks {

/// What a framework means for the loading of data, by its own loader or by another's.
struct Loading {
  /// Whether its threads survive being forked into a loader's workers.
  bool survives_fork = true;
  /// The evidence to give where nothing shows whether the loader has workers.
  std::string_view unknown_workers = "The trace shows no worker processes.";
};

/// What the trace shows of one data loader. What is empty, it does not tell.
struct LoaderUse {
  std::optional<bool> has_workers;
  /// How many are alive at once.
  std::optional<int64_t> workers;
  std::optional<int64_t> cores;
  std::optional<bool> is_iterable;
  std::optional<bool> pins_memory;
  std::optional<bool> keeps_workers;
  /// Of the time in its batches, the share in those for which workers were started or ended.
  double at_restarts = 0;
  /// It has no workers, and launches kernels.
  bool uses_device = false;
  /// That of the framework which computes, and which need not be the loader's.
  bool survives_fork = true;

  /// If so, more workers would only add to the wait.
  [[nodiscard]] bool mostly_restarts() const { return at_restarts >= 0.5 && keeps_workers != true; }
};

struct LoaderChange {
  /// What the saving is predicted for.
  enum class Remedy { more_workers, keep_workers, load_faster };

  Remedy remedy = Remedy::more_workers;
  /// Where empty, the usual advice serves.
  std::string advice;
  /// The finding's remedy, if the advice is just to set that option.
  std::string_view option;
};

}  // namespace gapscope::frameworks
