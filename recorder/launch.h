// What whoever starts a program must do to have it recorded.
#pragma once

#include <map>
#include <string>

#include "recorder/spool_folder.h"

namespace gapscope::recorder {

/// The variables that make a child of ours load `collector` and spool into `folder`.
std::map<std::string, std::string> preloading_environment(const std::filesystem::path& collector,
                                                          const SpoolFolder& folder);

/// In a session of its own, so that it outlives Ctrl-C and us. If it fails, reading the trace
/// takes over its work and says why.
pid_t fork_recorder(const std::filesystem::path& output, const SpoolFolder& folder, pid_t program);

void detach_from_streams();

}  // namespace gapscope::recorder
