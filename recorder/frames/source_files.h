#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace gapscope::recorder {

/// The user's files as they are while the program runs, so that a later edit cannot make a report
/// quote the wrong line.
class SourceFiles {
 public:
  /// `root` goes before the path of a file in a container.
  explicit SourceFiles(std::string root = "") : root_(std::move(root)) {}

  /// Without its indentation; empty if the file or the line is not there.
  std::string line(std::string_view path, int number);

 private:
  std::string root_;
  std::map<std::string, std::vector<std::string>, std::less<>> lines_;
};

}  // namespace gapscope::recorder
