#include "recorder/frames/source_files.h"

#include <filesystem>
#include <fstream>

#include "base/open_below.h"
#include "base/text.h"
#include "trace/model/source_line.h"
#include "trace/secrets/parameters.h"

namespace gapscope::recorder {
namespace {

constexpr uintmax_t kMaxFileBytes = uintmax_t{8} << 20U;

std::vector<std::string> read_lines(const std::filesystem::path& path) {
  std::vector<std::string> lines;
  std::error_code error;
  if (!is_regular_file(path, error) || file_size(path, error) > kMaxFileBytes) {
    return lines;
  }
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  mask_positional_secrets(lines);
  return lines;
}

}  // namespace

std::string SourceFiles::line(std::string_view path, int number) {
  // A relative name is relative to a folder that we do not know.
  if (!path.starts_with('/')) return "";
  auto file = lines_.find(path);
  if (file == lines_.end()) {
    const FileDescriptor opened = open_below(root_, std::string(path));
    file = lines_.emplace(path, read_lines("/proc/self/fd/" + std::to_string(opened.get()))).first;
  }
  if (number < 1 || number > std::ssize(file->second)) return "";
  return quotable_source_line(file->second[static_cast<size_t>(number - 1)]);
}

}  // namespace gapscope::recorder
