// The trace that a new run replaces. It waits under a hidden name until that run has recorded
// something, and comes back if the run never does, as when the script's name was mistyped.
#pragma once

#include <filesystem>

#include "trace/model/trace.h"

namespace gapscope::recorder {

class EarlierTrace {
 public:
  explicit EarlierTrace(const std::filesystem::path& output);

  [[nodiscard]] bool exists() const;

  /// Moves the trace at the output, if there is one, out of the way.
  void set_aside() const;
  void restore() const;

  /// Is shown each batch of the new run's rows, and discards the earlier trace once they amount
  /// to more than starting an interpreter and importing. `stays` tells which events are kept.
  /// Of a job that was attached to, any sample is what was asked for.
  void discard_if_superseded(const Trace& trace, const std::vector<bool>& stays, bool is_attached);

 private:
  std::filesystem::path output_;
  std::filesystem::path aside_;
  int users_samples_ = 0;
  int other_samples_ = 0;
  bool is_discarded_ = false;
};

}  // namespace gapscope::recorder
