#pragma once

#include <fmt/format.h>

#include <filesystem>
#include <memory>

#include "base/temporary_file.h"

struct gzFile_s;

namespace gapscope::formats {

/// Throws InputError if `path` is a file with content that `is_export` does not know by its start.
void refuse_foreign_file(const std::filesystem::path& path, bool (*is_export)(std::string_view));

/// Text written beside its target, gzipped if the name ends in ".gz", and renamed by `commit`.
class OutputFile {
 public:
  explicit OutputFile(const std::filesystem::path& target);

  void write(std::string_view text);
  template <typename... Arguments>
  void print(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    fmt::format_to(fmt::appender(buffer_), format, std::forward<Arguments>(arguments)...);
  }
  void commit();

 private:
  void flush();
  [[noreturn]] void fail() const;

  std::filesystem::path target_;
  std::unique_ptr<TemporaryFile> temporary_;  // none for a pipe or device
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  fmt::memory_buffer buffer_;
};

}  // namespace gapscope::formats
