#include "process/captured_output.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <fmt/format.h>
#include <algorithm>
#include <cerrno>
#include <cstring>

#include "base/error.h"

namespace gapscope::process {

CapturedOutput::CapturedOutput() : file_(memfd_create("gapscope-output", MFD_CLOEXEC)) {
  if (!file_) throw InputError(fmt::format("cannot keep a command's output: {}", strerror(errno)));
}

void CapturedOutput::trim() const {
  if (const off_t start = first_kept(); start > 0)
    fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, start);
}

std::string CapturedOutput::text() const {
  const off_t start = first_kept();
  std::string text(static_cast<size_t>(lseek(file_.get(), 0, SEEK_END) - start), '\0');
  const ssize_t count = pread(file_.get(), text.data(), text.size(), start);
  text.resize(static_cast<size_t>(std::max<ssize_t>(count, 0)));
  return text;
}

off_t CapturedOutput::first_kept() const {
  constexpr off_t kKeptBytes = off_t{16} << 20U;
  return std::max<off_t>(0, lseek(file_.get(), 0, SEEK_CUR) - kKeptBytes);
}

}  // namespace gapscope::process
