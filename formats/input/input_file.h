// Bytes from a file that someone else wrote, which may be huge, gzipped, piped, cut short or
// hostile.
//
// It is read once, in blocks, and never whole; limits.h bounds what unpacking and parsing may take.
#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <future>
#include <memory>
#include <string>
#include <string_view>

#include "base/progress.h"

struct gzFile_s;

namespace gapscope::formats {

/// The bytes of a file or pipe, unpacked if it is gzipped, read once from front to back.
class InputFile {
 public:
  InputFile(const std::filesystem::path& path, Progress progress);

  /// The first few kilobytes, which `read` also returns.
  [[nodiscard]] std::string_view head() const { return head_; }
  /// Returns less than `capacity` only at the end.
  size_t read(char* into, size_t capacity);

  /// Whether a library can open the path itself and see the same bytes.
  [[nodiscard]] bool is_plain_file() const;
  /// Whether the gzip stream ended early; known once everything has been read.
  [[nodiscard]] bool cut_short() const { return cut_short_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const Progress& progress() const { return progress_; }

 private:
  static constexpr size_t kBlockBytes = size_t{512} << 10U;

  size_t unpack(char* into, size_t capacity);
  size_t take_unpacked(char* into, size_t capacity);
  bool take_next_block();

  std::string name_;
  Progress progress_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  uint64_t stored_bytes_ = 0;  // 0 for a pipe
  uint64_t unpacked_bytes_ = 0;
  std::string head_;
  bool is_packed_ = false;
  std::string unpacked_;  // and not yet all read
  size_t unpacked_read_ = 0;
  std::atomic<bool> cut_short_ = false;
  std::future<std::string> next_block_;  // last, so that it is awaited before the file closes
};

}  // namespace gapscope::formats
