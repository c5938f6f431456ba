#include "formats/load.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <cstdlib>

#include "base/error.h"
#include "base/shell_word.h"
#include "base/strings.h"
#include "base/temporary_file.h"
#include "formats/import/chrome_json.h"
#include "formats/import/input_file.h"
#include "formats/import/json_cursor.h"
#include "formats/import/limits.h"
#include "formats/import/nsys.h"
#include "formats/import/xplane.h"
#include "formats/job_files.h"
#include "trace/store/reader.h"

namespace gapscope::formats {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;

struct Container {
  size_t offset;
  std::string_view magic;
  std::string_view description;
  std::string_view command;
};

constexpr auto kContainers = std::to_array<Container>({
    {0, "PK\x03\x04", "a zip archive", "unzip"},
    {0, "\x28\xb5\x2f\xfd", "compressed with zstd", "unzstd"},
    {0, "\xfd\x37zXZ\0"sv, "compressed with xz", "unxz"},
    {0, "BZh", "compressed with bzip2", "bunzip2"},
    {0, "\x04\x22\x4d\x18", "compressed with lz4", "unlz4"},
    {0, "7z\xbc\xaf", "a 7z archive", "7z x"},
    {0, "\x1f\x8b", "gzipped twice", "gunzip"},
    {257, "ustar", "a tar archive", "tar xf"},
});

[[noreturn]] void refuse(const fs::path& path, std::string_view head) {
  const std::string name = path.string();
  for (const Container& container : kContainers) {
    if (head.substr(std::min(container.offset, head.size())).starts_with(container.magic)) {
      throw InputError(fmt::format("{} is {}; unpack it with `{} {}` and give the trace inside",
                                   name, container.description, container.command,
                                   shell_word(name)));
    }
  }
  if (head.starts_with("version https://git-lfs")) {
    throw InputError(
        fmt::format("{} is a Git LFS pointer; fetch the trace with `git lfs pull`", name));
  }
  if (starts_with_any(head, {"NVIDIA Tegra Profiler Report", "NVIDIA Nsight"}) ||
      path.extension() == ".nsys-rep" || path.extension() == ".qdrep") {
    const std::string exported = shell_word(fs::path(path).replace_extension(".sqlite").string());
    throw InputError(
        fmt::format("{} is a binary Nsight Systems report; run `nsys export --type sqlite --output "
                    "{} {}` and give {}",
                    name, exported, shell_word(name), exported));
  }
  throw InputError(
      fmt::format("{} is not a trace; give one from `gapscope run`, the PyTorch profiler (JSON), "
                  "Nsight Systems "
                  "(SQLite), JAX or TensorFlow (XPlane)",
                  name));
}

Trace require_events(Trace trace, const fs::path& path) {
  if (!trace.events.empty() || trace.capture.source == "gapscope") return trace;
  if (!trace.capture.complete) {
    throw InputError(fmt::format(
        "{} is cut short before its first whole event; copy or record it again", path.string()));
  }
  throw InputError(fmt::format(
      "{} holds no timed events; check that the profiler was on while the program worked",
      path.string()));
}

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

Trace load_only_trace_in(const fs::path& folder, const Progress& progress) {
  constexpr size_t kMostNamed = 3;
  const FolderContents found = search_folder(folder);
  std::vector<std::string> traces;
  for (const fs::path& file : found.files) {
    if (has_profilers_name(file)) traces.push_back(file.string());
  }
  if (traces.empty()) {
    throw InputError(fmt::format("{} is a folder; name a trace file in it", folder.string()));
  }
  if (traces.size() > 1) {
    const size_t named = std::min(traces.size(), kMostNamed);
    throw InputError(fmt::format("{} holds {} traces ({}{}); name one of them", folder.string(),
                                 traces.size(), fmt::join(std::span(traces).first(named), ", "),
                                 traces.size() > named ? ", ..." : ""));
  }
  Trace trace = load_trace(traces.front(), progress);
  if (!found.warning.empty()) trace.capture.warn(found.warning);
  if (found.files.size() > 1)
    trace.capture.warn(fmt::format("of the folder's files, {} was read", traces.front()));
  return trace;
}

}  // namespace

Trace load_trace(const fs::path& path, const Progress& progress) {
  std::error_code unknown;
  if (fs::is_directory(path, unknown)) return load_only_trace_in(path, progress);
  InputFile file(path, progress);
  const std::string_view head = file.head();
  if (head.empty()) {
    throw InputError(
        fmt::format("{} is empty; check that the profiler finished writing it", file.name()));
  }
  if (head.starts_with("SQLite format 3")) {
    const bool opens_in_place = file.is_plain_file() && partial_page_bytes(path, head) == 0;
    return opens_in_place ? load_database(path, progress) : load_database_copy(file);
  }
  const bool is_xplane = looks_like_xplane(head);
  if (!is_xplane && !looks_like_json(head)) refuse(path, head);
  Trace trace = is_xplane ? import_xplane(file) : import_chrome_json(file);
  if (file.cut_short() && trace.capture.complete) {
    trace.capture.complete = false;
    trace.capture.warn("the gzip stream is cut short; the events before the cut were read");
  }
  return require_events(std::move(trace), path);
}

}  // namespace gapscope::formats
