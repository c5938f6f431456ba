#include "formats/input/input_file.h"

#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "formats/input/limits.h"

namespace gapscope::formats {

InputFile::InputFile(const std::filesystem::path& path, Progress progress)
    : name_(path.string()),
      progress_(std::move(progress)),
      file_(gzopen(path.c_str(), "rbe"), gzclose) {
  if (!file_) {
    throw InputError(
        fmt::format("cannot read {}: {}; check the path", name_, std::strerror(errno)));
  }
  gzbuffer(file_.get(), 64 * 1024);
  std::error_code not_a_file;
  const uintmax_t size = std::filesystem::file_size(path, not_a_file);
  stored_bytes_ = not_a_file ? 0 : size;
  head_.resize(4096);
  head_.resize(unpack(head_.data(), head_.size()));
  unpacked_ = head_;
  is_packed_ = gzdirect(file_.get()) == 0;
}

size_t InputFile::read(char* into, size_t capacity) {
  size_t count = take_unpacked(into, capacity);
  if (is_packed_) {
    while (count < capacity && take_next_block())
      count += take_unpacked(into + count, capacity - count);
    return count;
  }
  while (count < capacity) {
    const size_t wanted = std::min(capacity - count, 4 * kMiB);
    const size_t got = unpack(into + count, wanted);
    count += got;
    if (got < wanted) break;
  }
  return count;
}

size_t InputFile::take_unpacked(char* into, size_t capacity) {
  const size_t count = unpacked_.copy(into, capacity, unpacked_read_);
  unpacked_read_ += count;
  return count;
}

// Inflating is a fifth of an import's work, so another thread keeps one block ahead.
bool InputFile::take_next_block() {
  const auto unpack_block = [this] {
    std::string block(kBlockBytes, '\0');
    block.resize(unpack(block.data(), block.size()));
    return block;
  };
  unpacked_ = next_block_.valid() ? next_block_.get() : unpack_block();
  unpacked_read_ = 0;
  if (unpacked_.size() == kBlockBytes) next_block_ = std::async(unpack_block);
  return !unpacked_.empty();
}

bool InputFile::is_plain_file() const { return stored_bytes_ > 0 && !is_packed_; }

size_t InputFile::unpack(char* into, size_t capacity) {
  const int count = gzread(file_.get(), into, static_cast<unsigned>(capacity));
  int status = Z_OK;
  gzerror(file_.get(), &status);
  if (status == Z_ERRNO) {
    throw InputError(fmt::format("cannot read {}: {}; check the file and its disk", name_,
                                 std::strerror(errno)));
  }
  if (count < 0 || (status != Z_OK && status != Z_BUF_ERROR)) {
    throw InputError(
        fmt::format("{}: the gzip data is damaged after {} unpacked bytes; copy or record it again",
                    name_, unpacked_bytes_));
  }
  cut_short_ = cut_short_ || status == Z_BUF_ERROR;
  unpacked_bytes_ += static_cast<uint64_t>(count);

  const auto consumed = static_cast<uint64_t>(std::max<z_off_t>(gzoffset(file_.get()), 0));
  const bool is_filler = unpacked_bytes_ > kPackingRatioCheckedFromBytes && consumed > 0 &&
                         unpacked_bytes_ / consumed > kPackingRatioLimit;
  if (gzdirect(file_.get()) == 0 && (is_filler || unpacked_bytes_ > kUnpackedLimitBytes)) {
    throw InputError(fmt::format(
        "{} unpacks past the limit of {} times its size or {} GiB; if it really is a trace, "
        "unpack it with gunzip first",
        name_, kPackingRatioLimit, kUnpackedLimitBytes >> 30U));
  }
  if (stored_bytes_ > 0) {
    progress_(std::min(1.0, static_cast<double>(consumed) / static_cast<double>(stored_bytes_)));
  }
  return static_cast<size_t>(count);
}

}  // namespace gapscope::formats
