#include "formats/database.h"

#include <cstdlib>

#include "base/error.h"
#include "base/temporary_file.h"
#include "formats/input/limits.h"
#include "formats/nsys/nsys.h"
#include "formats/require_events.h"
#include "trace/store/reader.h"

namespace gapscope::formats {
namespace {

namespace fs = std::filesystem;

Trace load_database(const fs::path& path, const Progress& progress) {
  if (is_our_trace(path)) return read_our_trace(path, progress);
  return require_events(import_nsys(path, progress), path);
}

/// The bytes of a page that a cut left unfinished, in which SQLite would read zeros as data.
uintmax_t partial_page_bytes(const fs::path& path, std::string_view head) {
  constexpr size_t kPageSizeOffset = 16;
  if (head.size() < kPageSizeOffset + 2) return 0;
  // Big-endian and a multiple of 256, with 1 for 65,536.
  const uintmax_t page_bytes = uintmax_t{static_cast<uint8_t>(head[kPageSizeOffset])} << 8U |
                               uintmax_t{static_cast<uint8_t>(head[kPageSizeOffset + 1])} << 16U;
  const uintmax_t size = fs::file_size(path);
  return page_bytes == 0 || size < page_bytes ? 0 : size % page_bytes;
}

/// SQLite needs a file in which it can seek. The copy is private, since exports hold secrets.
Trace load_database_copy(InputFile& file) {
  const char* folder = std::getenv("TMPDIR");
  TemporaryFile copy(
      fs::path(folder != nullptr && *folder != '\0' ? folder : "/tmp") / "gapscope-unpacked",
      TemporaryFile::Access::owner_only);
  std::string chunk(kMiB, '\0');
  while (const size_t count = file.read(chunk.data(), chunk.size()))
    copy.write({chunk.data(), count});
  fs::resize_file(copy.path(),
                  fs::file_size(copy.path()) - partial_page_bytes(copy.path(), file.head()));
  try {
    return load_database(copy.path(), no_progress);
  } catch (const InputError& error) {
    std::string message = error.what();
    if (const size_t at = message.find(copy.path().string()); at != std::string::npos) {
      message.replace(at, copy.path().string().size(), file.name());
    }
    throw InputError(message);
  }
}

}  // namespace

bool looks_like_database(std::string_view head) { return head.starts_with("SQLite format 3"); }

Trace import_database(InputFile& file) {
  const bool opens_in_place =
      file.is_plain_file() && partial_page_bytes(file.name(), file.head()) == 0;
  return opens_in_place ? load_database(file.name(), file.progress()) : load_database_copy(file);
}

}  // namespace gapscope::formats
