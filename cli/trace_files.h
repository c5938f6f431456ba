#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "cli/terminal.h"
#include "trace/model/trace.h"

namespace gapscope::cli {

/// Reads a trace of any format, first waiting for its recorder if it has one.
Trace open_trace(const std::filesystem::path& path, StatusLine& status);

/// Prints the text report of a run that has just been recorded, and stores its overview.
void report_on_recording(const std::filesystem::path& path, const std::vector<std::string>& command,
                         std::FILE* to);

/// A private folder that is removed with all in it.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  std::filesystem::path operator/(std::string_view name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

}  // namespace gapscope::cli
