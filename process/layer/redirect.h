// Decides what becomes of one system call of a redirected program.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "process/layer/calls.h"
#include "process/layer/lookup.h"

namespace gapscope::process {

struct StoppedCall {
  CallerIds caller;
  long number;
  std::array<uint64_t, 6> arguments;
  /// If set, the call is not made, and returns this.
  std::optional<long> result;
  /// The arguments that are to point to these bytes instead.
  std::map<int, std::string> replaced;
};

/// Returns whether all of it was written.
bool write_to_caller(pid_t thread, uint64_t address, std::string_view bytes);

class CallRedirector {
 public:
  explicit CallRedirector(ShadowTree& tree) : tree_(tree) {}

  /// Prepares the shadow tree for the call, and changes the call so that it writes nowhere else.
  void redirect(StoppedCall& call);

 private:
  /// Returns where the file was.
  FileZone redirect_path(StoppedCall& call, const PathArgument& argument, long by_path);
  void redirect_socket(StoppedCall& call);
  void answer_working_folder(StoppedCall& call) const;
  void answer_link(StoppedCall& call, const PathArgument& argument, const FilePlace& link) const;

  /// The path on which that use of `place` is harmless.
  std::string prepare(const FilePlace& place, PathUse use, uint64_t open_flags);
  std::string prepare_entry(const FilePlace& place, PathUse use);
  std::string prepare_open(const FilePlace& place, uint64_t flags);

  ShadowTree& tree_;
  /// The folder through which each was last opened. `rm -r` climbs back by "..", and gives up
  /// unless it finds the same inode, so it must not get a shadow that was made meanwhile.
  std::map<std::string, std::string> opened_through_;
  /// Short links to the folders of sockets.
  std::map<std::string, std::string> socket_links_;
};

}  // namespace gapscope::process
