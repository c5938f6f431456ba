// The files as a redirected program sees them.
//
// A shadow tree has the shape of the program's view. Where nothing has changed it has a stub: an
// empty file or folder that stands for a real one, to which lookups pass on. Before a folder
// changes, its stub is filled with a stub for each entry; before a file changes, with its bytes. So
// the kernel itself lists, renames and removes, with its own errors, and no listing is merged.
#pragma once

#include <sys/stat.h>

#include <map>
#include <string>
#include <unordered_set>
#include <vector>

#include "process/layer/layer.h"

namespace gapscope::process {

/// Thrown to make the program's system call fail.
struct CallFailure {
  int error;
};

enum class FileZone {
  real,     // must not change
  shadow,   // ours
  through,  // shared, or the kernel's
  unnamed,  // reached only by a descriptor
};

struct FilePlace {
  /// As the program knows it, without links.
  std::string seen;
  /// What the kernel is to be given.
  std::string actual;
  FileZone zone = FileZone::real;
  /// The S_IFMT bits, or zero if nothing is there.
  mode_t type = 0;
  /// Where a real file's stub is, if it has one yet.
  std::string stub;
};

class ShadowTree {
 public:
  /// Makes its folders. Throws InputError.
  explicit ShadowTree(const WriteLayer& layer);

  /// A folder of ours with a short path.
  [[nodiscard]] const std::string& short_folder() const { return short_folder_; }

  [[nodiscard]] FilePlace root() const;
  /// The entry `name` of a folder. Links are not followed.
  FilePlace entry_of(const FilePlace& folder, std::string_view name);

  /// The program's name for a path that the kernel reports.
  [[nodiscard]] std::string seen_as(const std::string& actual) const;
  /// Whether it is as a mount point, which cannot be removed or renamed.
  [[nodiscard]] bool is_fixed(const std::string& seen) const;

  /// Makes a file or folder ours, with the folders above it. It is then free to change.
  FilePlace take_over(const std::string& seen, bool keep_bytes = true);

 private:
  struct Graft {
    std::string seen;
    std::string actual;
    FileZone zone;
  };
  struct FilledFolder {
    std::string real;
    std::unordered_set<std::string> names;  // that have had a stub
  };

  void add_shadow(const std::string& seen, const std::string& actual);
  void add_stub(const std::string& real, const std::string& stub, mode_t type);
  void mark_as_stub(const std::string& real, const std::string& stub);
  bool add_late_stub(const FilePlace& folder, const std::string& name);
  void fill(FilePlace& place, bool keep_bytes);
  void fill_folder(const std::string& real, const std::string& stub);

  std::string short_folder_;
  /// The first is the root.
  std::vector<Graft> grafts_;
  /// By device and inode, which a rename keeps.
  using InodeKey = std::pair<dev_t, ino_t>;
  std::map<InodeKey, std::string> stubs_;
  std::map<InodeKey, FilledFolder> filled_;
};

}  // namespace gapscope::process
