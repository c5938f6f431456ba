#include "process/layer/lookup.h"

#include <fmt/format.h>
#include <algorithm>
#include <cerrno>

#include "process/layer/paths.h"

namespace gapscope::process {
namespace {

constexpr int kMostLinksInPath = 40;

std::string target_for(CallerIds caller, const FilePlace& link) {
  if (link.seen == "/proc/self") return std::to_string(caller.process);
  if (link.seen == "/proc/thread-self")
    return fmt::format("{}/task/{}", caller.process, caller.thread);
  std::string target = link_target(link.actual);
  if (target.empty()) throw CallFailure{errno};
  return target;
}

/// Whether a link in /proc leads to what has no name, such as a pipe or a memfd, or to a file that
/// is open for writing, which is the layer's or was handed to the program as its output.
bool leads_past_the_layer(const FilePlace& link, const std::string& target) {
  if (!lies_in(link.seen, "/proc")) return false;
  if (!target.starts_with('/')) return target.find(':') != std::string::npos;
  struct stat status {};
  if (parent_path(link.seen).ends_with("/fd") && lstat(link.actual.c_str(), &status) == 0 &&
      (status.st_mode & S_IWUSR) != 0) {
    return true;
  }
  return target.ends_with(" (deleted)") && stat(link.actual.c_str(), &status) == 0 &&
         status.st_nlink == 0;
}

}  // namespace

FilePlace look_up(ShadowTree& tree, CallerIds caller, std::string path, bool follow_last) {
  std::vector<FilePlace> trail = {tree.root()};
  int links = 0;
  for (size_t start = 0; (start = path.find_first_not_of('/', start)) != std::string::npos;) {
    if (trail.back().type != S_IFDIR) throw CallFailure{trail.back().type == 0 ? ENOENT : ENOTDIR};
    const size_t end = std::min(path.find('/', start), path.size());
    const std::string_view name = std::string_view(path).substr(start, end - start);
    start = end;
    if (name == ".") continue;
    if (name == "..") {
      // The trail may have come by the shadow's actual path.
      const std::string parent = parent_path(trail.back().seen);
      if (trail.size() > 1) trail.pop_back();
      if (trail.back().seen != parent) trail = {look_up(tree, caller, parent, true)};
      continue;
    }
    FilePlace place = tree.entry_of(trail.back(), name);
    const bool is_last = path.find_first_not_of('/', end) == std::string::npos;
    if (place.type != S_IFLNK || (is_last && !follow_last)) {
      trail.push_back(std::move(place));
      continue;
    }
    if (++links > kMostLinksInPath) throw CallFailure{ELOOP};
    const std::string target = target_for(caller, place);
    if (is_last && leads_past_the_layer(place, target)) {
      place.zone = FileZone::unnamed;
      return place;
    }
    if (target.starts_with('/')) trail = {tree.root()};
    path.replace(0, end, target);
    start = 0;
  }
  return trail.back();
}

}  // namespace gapscope::process
