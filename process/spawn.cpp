#include "process/spawn.h"

#include <fcntl.h>
#include <unistd.h>

#include <fmt/format.h>
#include <cerrno>
#include <cstring>
#include <tuple>

#include "base/error.h"
#include "base/file_descriptor.h"

namespace gapscope::process {
namespace {

/// Our environment as NAME=VALUE entries, with `changes` made.
std::vector<std::string> environment_with(const std::map<std::string, std::string>& changes) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    if (!changes.contains(text.substr(0, text.find('=')))) entries.push_back(text);
  }
  for (const auto& [name, value] : changes) entries.push_back(fmt::format("{}={}", name, value));
  return entries;
}

}  // namespace

std::vector<char*> pointers_to(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

void close_files_from(int first) {
  std::vector<int> open_files;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", ignored))
    open_files.push_back(std::stoi(entry.path().filename()));
  for (const int file : open_files) {
    if (file >= first) close(file);
  }
}

Spawner::Spawner() {
  posix_spawn_file_actions_init(&actions_);
  posix_spawnattr_init(&attributes_);
}

Spawner::~Spawner() {
  posix_spawnattr_destroy(&attributes_);
  posix_spawn_file_actions_destroy(&actions_);
}

void Spawner::redirect(int output, int errors) {
  posix_spawn_file_actions_adddup2(&actions_, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions_, errors, STDERR_FILENO);
  posix_spawn_file_actions_addopen(&actions_, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
}

void Spawner::use_new_session() { flags_ |= POSIX_SPAWN_SETSID; }

void Spawner::use_signal_mask(const sigset_t& mask) {
  posix_spawnattr_setsigmask(&attributes_, &mask);
  flags_ |= POSIX_SPAWN_SETSIGMASK;
}

pid_t Spawner::spawn(const std::vector<std::string>& words,
                     const std::map<std::string, std::string>& environment,
                     std::string_view remedy) {
  std::signal(SIGCHLD, SIG_DFL);  // ignored, it would leave no exit status to collect
  posix_spawnattr_setflags(&attributes_, static_cast<short>(flags_));
  const std::vector<std::string> entries = environment_with(environment);
  pid_t pid = 0;
  // Before 2.29, glibc cannot change the folder of the child alone.
  const FileDescriptor own_folder(folder_.empty() ? -1 : open(".", O_PATH | O_CLOEXEC));
  const int error = !folder_.empty() && (own_folder.get() < 0 || chdir(folder_.c_str()) != 0)
                        ? errno
                        : posix_spawnp(&pid, words.front().c_str(), &actions_, &attributes_,
                                       pointers_to(words).data(), pointers_to(entries).data());
  if (own_folder.get() >= 0) std::ignore = fchdir(own_folder.get());
  if (error != 0) {
    throw InputError(
        fmt::format("cannot run {}: {}; {}", words.front(), std::strerror(error), remedy));
  }
  return pid;
}

}  // namespace gapscope::process
