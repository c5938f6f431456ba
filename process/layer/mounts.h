#pragma once

#include <set>
#include <string>
#include <vector>

namespace gapscope::process {

/// Our mount points, as they are when it is made.
class MountTable {
 public:
  MountTable();

  /// Those strictly below `folder` that lie in no other one of them.
  [[nodiscard]] std::vector<std::string> mounts_below(const std::string& folder) const;

 private:
  std::set<std::string> points_;
};

}  // namespace gapscope::process
