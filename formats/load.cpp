#include "formats/load.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>

#include "base/error.h"
#include "base/shell_word.h"
#include "base/strings.h"
#include "formats/chrome/chrome_json.h"
#include "formats/database.h"
#include "formats/input/input_file.h"
#include "formats/job_files.h"
#include "formats/json/json_cursor.h"
#include "formats/require_events.h"
#include "formats/xplane/xplane.h"

namespace gapscope::formats {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;

/// For a format that is read from front to back, so that what precedes a cut is whole.
template <Trace (*Import)(InputFile&)>
Trace streamed(InputFile& file) {
  Trace trace = Import(file);
  if (file.cut_short() && trace.capture.complete) {
    trace.capture.complete = false;
    trace.capture.warn("the gzip stream is cut short; the events before the cut were read");
  }
  return require_events(std::move(trace), file.name());
}

struct Importer {
  bool (*recognizes)(std::string_view head);
  Trace (*read)(InputFile& file);
};

/// The first that recognizes a file reads it.
constexpr auto kImporters = std::to_array<Importer>({
    {looks_like_database, import_database},
    {looks_like_xplane, streamed<import_xplane>},
    {looks_like_json, streamed<import_chrome_json>},
});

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
  for (const Importer& importer : kImporters) {
    if (importer.recognizes(head)) return importer.read(file);
  }
  refuse(path, head);
}

}  // namespace gapscope::formats
