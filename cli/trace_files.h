#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "cli/terminal.h"
#include "trace/model/trace.h"

namespace gapscope::cli {

/// Reads a trace of any format, first waiting for its recorder if it has one.
Trace open_trace(const std::filesystem::path& path, StatusLine& status);

/// Where a recording goes: by the user's pattern, or if that is empty, by the command's name.
/// `command` has a zero after each word.
std::filesystem::path output_of(const std::string& pattern, const std::string& command,
                                const std::function<const char*(const char*)>& variable);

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
