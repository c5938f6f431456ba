// What the collector, the launcher and the recorder must agree on about the machine they share.
// Header-only: the collector links nothing else.
#pragma once

#include <fcntl.h>
#include <sys/random.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <ctime>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/numbers.h"

namespace gapscope::inline trace::spool {

/// The spool folder to join; set by `gapscope run`, which then also provides the recorder.
constexpr const char* kFolderVariable = "GAPSCOPE_SPOOL";
constexpr const char* kLauncherVariable = "GAPSCOPE_LAUNCHER_PID";
/// In the spool folder, this file asks the recorder to finish.
constexpr const char* kStopFile = "stop";

inline int64_t clock_ns(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec * kSecondNs + now.tv_nsec;
}

/// The clock of every recorded time.
inline int64_t now_ns() { return clock_ns(CLOCK_MONOTONIC); }

/// Reads the start of a small file into `buffer` without allocating; empty on failure.
inline std::string_view read_small_file(const char* path, std::span<char> buffer) {
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return {};
  const ssize_t bytes = read(file, buffer.data(), buffer.size());
  close(file);
  return {buffer.data(), bytes > 0 ? static_cast<size_t>(bytes) : 0};
}

/// The word at `index`, counting from 0, of a line whose words are one space apart.
inline std::string_view word_at(std::string_view line, size_t index) {
  for (; index > 0; --index) {
    const size_t space = line.find(' ');
    if (space == std::string_view::npos) return {};
    line.remove_prefix(space + 1);
  }
  return line.substr(0, line.find_first_of(" \n"));
}

template <typename Integer = int64_t>
Integer integer_or(std::string_view text, Integer otherwise) {
  const bool is_hex = text.starts_with("0x");
  std::from_chars(text.data() + (is_hex ? 2 : 0), text.data() + text.size(), otherwise,
                  is_hex ? 16 : 10);
  return otherwise;
}

/// The fields of a /proc stat line from the state on; the name before them may hold anything.
inline std::string_view stat_fields(std::string_view line) {
  const size_t name_end = line.rfind(") ");
  return name_end == std::string_view::npos ? std::string_view() : line.substr(name_end + 2);
}

/// When a process that is still running began, in clock ticks since boot; otherwise 0.
inline uint64_t process_start_ticks(int64_t pid) {
  std::array<char, 1024> buffer{};
  const std::string path = "/proc/" + std::to_string(pid) + "/stat";
  const std::string_view fields = stat_fields(read_small_file(path.c_str(), buffer));
  constexpr size_t kThreadsField = 17;
  constexpr size_t kStartField = 19;
  // A process whose first thread has ended shows as a zombie while the others run on.
  const bool ended = (fields.starts_with('Z') || fields.starts_with('X')) &&
                     integer_or(word_at(fields, kThreadsField), 1) <= 1;
  return ended ? 0 : integer_or<uint64_t>(word_at(fields, kStartField), 0);
}

constexpr uint64_t kRoomySharedMemoryBytes = uint64_t{2} << 30U;

/// A path for a new spool folder that nobody can guess. Memory is fastest, but a container's
/// small /dev/shm is left to the program's own loader workers.
inline std::string new_folder_path(const char* temporary_folder) {
  struct statvfs shared {};
  const bool roomy = statvfs("/dev/shm", &shared) == 0 && access("/dev/shm", W_OK) == 0 &&
                     shared.f_bavail * shared.f_frsize >= kRoomySharedMemoryBytes;
  const bool has_own = temporary_folder != nullptr && temporary_folder[0] == '/';
  auto random = static_cast<uint64_t>(now_ns());
  [[maybe_unused]] const ssize_t filled = getrandom(&random, sizeof(random), GRND_NONBLOCK);
  const char* on_disk = has_own ? temporary_folder : "/tmp";
  return std::string(roomy ? "/dev/shm" : on_disk) + "/gapscope-" + std::to_string(random);
}

/// "gapscope-train.db" for `python train.py`; `arguments` are each ended by a zero.
inline std::string default_output_name(std::string_view arguments) {
  std::string_view name;
  bool is_module = false;
  while (!arguments.empty()) {
    const std::string_view argument = arguments.substr(0, arguments.find('\0'));
    arguments.remove_prefix(std::min(arguments.size(), argument.size() + 1));
    const std::string_view base = argument.substr(argument.rfind('/') + 1);
    if (name.empty() || is_module) name = base;
    if (base.ends_with(".py")) name = base.substr(0, base.size() - 3);
    if (is_module || base.ends_with(".py") || argument == "-c") break;
    is_module = argument == "-m";
  }
  return "gapscope-" + std::string(name.empty() ? "run" : name.substr(0, 100)) + ".db";
}

/// "2%" or "2" as 0.02; nothing unless it lies above 0 and at most at 100.
inline std::optional<double> parse_budget(std::string_view text) {
  if (text.ends_with('%')) text.remove_suffix(1);
  double percent = 0;
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), percent);
  if (parsed.ptr != text.data() + text.size() || !(percent > 0 && percent <= 100)) return {};
  return percent / 100;
}

}  // namespace gapscope::inline trace::spool
