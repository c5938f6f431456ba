// Names the calls of modules, in our recordings and among another profiler's Python calls.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "analyzers/results/modules.h"
#include "analyzers/timeline/timeline.h"
#include "frameworks/libraries/frame_signs.h"

namespace gapscope::analyzers {

using ModuleId = uint32_t;

struct ModuleCall {
  Interval at;
  ModuleId module = 0;
  bool is_outermost = false;
};

class ModuleNames {
 public:
  explicit ModuleNames(const Timeline& timeline) : timeline_(&timeline) {}

  /// By start; each comes after the one that it lies in.
  std::vector<ModuleCall> calls_on(TrackId thread);

  /// The model's class, then each name after a dot.
  [[nodiscard]] const std::string& path_of(ModuleId module) const { return paths_[module].first; }
  void fill_in_types(Modules& modules) const;

 private:
  std::optional<ModuleId> id_of(LabelId label, std::optional<ModuleId> outer);

  const Timeline* timeline_;
  FlatMap<LabelId, std::optional<frameworks::ModuleName>> names_;
  std::map<std::pair<LabelId, ModuleId>, ModuleId> ids_;
  std::vector<std::pair<std::string, std::string>> paths_;  // with their types
};

/// The module, and each that it lies in, also one that is never called itself, as a list of layers.
std::vector<ModuleKey> enclosing_modules(std::string_view path);

/// Follows a thread's calls of modules through time.
class ModuleCursor {
 public:
  explicit ModuleCursor(std::span<const ModuleCall> calls) : later_(calls) {}
  /// The innermost one. Times must not go back.
  std::optional<ModuleId> at(int64_t time_ns);

 private:
  std::span<const ModuleCall> later_;
  std::vector<ModuleCall> open_;
};

}  // namespace gapscope::analyzers
