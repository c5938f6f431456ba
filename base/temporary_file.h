#pragma once

#include <filesystem>
#include <string_view>

namespace gapscope::inline base {

/// A new file with a name of its own, removed unless it is renamed. Failures are InputErrors.
class TemporaryFile {
 public:
  /// `usual` is that of the file at `stem`, which this one is to replace, or else of any new file.
  enum class Access { owner_only, usual };

  /// The file's name is `stem` and a random suffix.
  TemporaryFile(const std::filesystem::path& stem, Access access);
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  void write(std::string_view bytes);
  void rename_to(const std::filesystem::path& target);

 private:
  [[noreturn]] void fail() const;

  std::filesystem::path stem_;
  std::filesystem::path path_;
  int descriptor_ = -1;
};

}  // namespace gapscope::inline base
