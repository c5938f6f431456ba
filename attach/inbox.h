// The files that a process needs of us, put where it can see them and made as its user: it may be
// in a container, and we may be root.
#pragma once

#include <filesystem>

#include "attach/remote/process.h"

namespace gapscope::attach {

/// The folder of trace/spool/attaching.h. The recorder removes it.
class Inbox {
 public:
  /// Makes it for `owner` and its descendants. Throws InputError.
  Inbox(const RemoteProcess& owner, const recorder::SpoolFolder& folder);

  /// To be called in the recorder, which has our descriptors and may outlive us.
  void connect(const recorder::SpoolFolder& folder) const;

  /// Processes record from the one call until the other, or until we end.
  void hold();
  void let_go() { lock_ = {}; }

  /// As the processes see it.
  [[nodiscard]] const std::string& path() const { return path_; }

  /// Whether the process sees this folder, and owns it.
  [[nodiscard]] bool serves(const RemoteProcess& process) const;

  void ask(const RemoteProcess& process, const std::string& request) const;
  /// Empty until there is one.
  [[nodiscard]] std::string take_answer(const RemoteProcess& process) const;

  /// A path by which the processes can load `collector`: its own, or that of a copy. A copy stays,
  /// since a stuck process may load it much later. Throws InputError.
  [[nodiscard]] std::string provide(const std::filesystem::path& collector) const;

 private:
  uid_t user_;
  gid_t group_;
  FileDescriptor root_;
  bool shares_our_files_;
  std::string path_;
  FileDescriptor folder_;
  FileDescriptor lock_;
};

}  // namespace gapscope::attach
