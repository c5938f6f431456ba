#include "process/layer/mounts.h"

#include <mntent.h>

#include <algorithm>

#include "process/layer/paths.h"

namespace gapscope::process {

MountTable::MountTable() {
  FILE* table = setmntent("/proc/self/mounts", "re");
  require_success(table != nullptr ? 0 : -1, "list the mounts");
  while (const mntent* entry = getmntent(table)) points_.emplace(entry->mnt_dir);
  endmntent(table);
}

std::vector<std::string> MountTable::mounts_below(const std::string& folder) const {
  std::vector<std::string> found;
  for (const std::string& point : points_) {
    const auto holds_it = [&](const std::string& other) { return lies_in(point, other); };
    if (point != folder && lies_in(point, folder) && std::ranges::none_of(found, holds_it))
      found.push_back(point);
  }
  return found;
}

}  // namespace gapscope::process
