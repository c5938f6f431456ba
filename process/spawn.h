#pragma once

#include <spawn.h>

#include <csignal>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace gapscope::process {

/// For the exec family: they point into `words`, and end with a null.
std::vector<char*> pointers_to(const std::vector<std::string>& words);

/// closefrom(), which glibc has only from 2.34 on.
void close_files_from(int first);

/// Starts a process that has everything of ours but what is set here.
class Spawner {
 public:
  Spawner();
  Spawner(const Spawner&) = delete;
  Spawner& operator=(const Spawner&) = delete;
  ~Spawner();

  /// It then has no input.
  void redirect(int output, int errors);
  /// For the moment of `spawn`, our own process works there too.
  void work_in(const std::filesystem::path& folder) { folder_ = folder; }
  void use_new_session();
  void use_signal_mask(const sigset_t& mask);

  /// `environment` is added to ours. Throws InputError, which ends with `remedy`.
  [[nodiscard]] pid_t spawn(const std::vector<std::string>& words,
                            const std::map<std::string, std::string>& environment,
                            std::string_view remedy);

 private:
  posix_spawn_file_actions_t actions_{};
  posix_spawnattr_t attributes_{};
  int flags_ = 0;
  std::filesystem::path folder_;
};

}  // namespace gapscope::process
