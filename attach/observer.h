// Samples a Python process from outside, and writes the spool that its collector would have. It is
// for one that is stuck in C, or cannot load the collector, and so sees no operators.
#pragma once

#include <set>

#include "attach/remote/python.h"
#include "trace/spool/spool_file.h"

namespace gapscope::attach {

class Observer {
 public:
  /// `user_code` are the folders of installed code that is the user's. Throws InputError.
  Observer(const RemoteProcess& process, const RemotePython& python,
           const std::filesystem::path& spool_folder, std::vector<std::string> user_code,
           int64_t start_ns);
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  ~Observer();

  /// Takes a sample of each thread, if that is due.
  void look();

  void warn(std::string_view message);

 private:
  struct Watched {
    pid_t inner_tid = 0;
    int64_t cpu_ns = -1;
    /// Its CPU time at the last sample, if that found it blocked.
    int64_t blocked_at_cpu_ns = -1;
  };

  void list_modules_and_threads();
  /// Returns whether the thread has run since the last reading.
  bool read_clock(pid_t tid, Watched& thread, bool even_if_idle);
  void sample(pid_t tid, Watched& thread, uintptr_t state);
  std::vector<spool::CodePosition> frames_of(uintptr_t state);
  /// 0 if it is no code object.
  uint64_t key_of_code(uintptr_t address);
  std::string string_at(uintptr_t address) const;

  template <typename Record>
  void append(Record record, std::initializer_list<std::string_view> parts = {});

  const RemoteProcess* process_;
  const RemotePython* python_;
  std::vector<std::string> user_code_;
  spool::SpoolFile* file_;
  spool::Chunk* chunk_ = nullptr;
  uint32_t chunks_ = 0;
  std::set<uintptr_t> modules_;
  std::map<pid_t, Watched> threads_;
  std::map<spool::CodeFields, uint64_t> code_keys_;
  int64_t look_due_ns_ = 0;
  int64_t looks_ = 0;
};

}  // namespace gapscope::attach
