#pragma once

#include <sys/types.h>

#include <string>

#include "base/file_descriptor.h"

namespace gapscope::process {

/// The last few megabytes that a command wrote to one stream. It is a file in memory and not a
/// pipe, so that we need not run while the command is being timed.
class CapturedOutput {
 public:
  /// Throws InputError.
  CapturedOutput();

  [[nodiscard]] int descriptor() const { return file_.get(); }

  /// Frees all but the end, so that a talkative command cannot fill the memory.
  void trim() const;

  [[nodiscard]] std::string text() const;

 private:
  [[nodiscard]] off_t first_kept() const;

  FileDescriptor file_;
};

}  // namespace gapscope::process
