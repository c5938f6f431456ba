// The commands for a job that is running already.
#pragma once

#include <sys/types.h>

#include "attach/options.h"

namespace gapscope::cli {

struct AttachOptions {
  pid_t pid = 0;
  std::string output;
  double duration_s = 10;
  attach::Options recording;
};
int attach_to(const AttachOptions& options);

struct TopOptions {
  /// A process's number, or a trace.
  std::string subject;
  double duration_s = 0;
  attach::Options recording;
};
int top(const TopOptions& options);

/// With the collector's path, and absolute folders.
attach::Options completed(attach::Options options);

}  // namespace gapscope::cli
