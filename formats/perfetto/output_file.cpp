#include "formats/perfetto/output_file.h"

#include <zlib.h>

#include <cstring>

#include "base/error.h"
#include "formats/input/input_file.h"

namespace gapscope::formats {

void refuse_foreign_file(const std::filesystem::path& path, bool (*is_export)(std::string_view)) {
  std::error_code missing;
  if (!std::filesystem::is_regular_file(path, missing)) return;
  const InputFile existing(path, no_progress);
  if (existing.head().empty() || is_export(existing.head())) return;
  throw InputError(
      fmt::format("cannot write {}: it exists and is not an earlier export in this format; choose "
                  "another output with -o",
                  path.string()));
}

OutputFile::OutputFile(const std::filesystem::path& target)
    : target_(target), file_(nullptr, gzclose) {
  std::error_code missing;
  // Renaming over /dev/stdout or a link would replace it, instead of writing to it.
  if (!std::filesystem::is_other(target, missing)) {
    const std::filesystem::path resolved = std::filesystem::canonical(target, missing);
    if (!missing) target_ = resolved;
    temporary_ = std::make_unique<TemporaryFile>(target_, TemporaryFile::Access::usual);
  }
  file_.reset(gzopen((temporary_ ? temporary_->path() : target).c_str(),
                     target.extension() == ".gz" ? "wbe3" : "wbeT"));
  if (!file_) fail();
}

void OutputFile::write(std::string_view text) {
  buffer_.append(text);
  if (buffer_.size() >= size_t{256} * 1024) flush();
}

void OutputFile::flush() {
  if (gzfwrite(buffer_.data(), 1, buffer_.size(), file_.get()) != buffer_.size()) fail();
  buffer_.clear();
}

void OutputFile::commit() {
  flush();
  if (gzclose(file_.release()) != Z_OK) fail();
  if (temporary_) temporary_->rename_to(target_);
}

void OutputFile::fail() const {
  throw InputError(
      fmt::format("cannot write {}: {}; check the folder, its permissions and the free space",
                  target_.string(), std::strerror(errno)));
}

}  // namespace gapscope::formats
