// Runs a command apart from the terminal, and keeps what it prints.
#pragma once

#include <array>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace gapscope::workloads {

struct Command {
  std::vector<std::string> words;
  /// Added to our own environment.
  std::map<std::string, std::string> environment;
  /// Ours, if empty.
  std::filesystem::path folder;
  /// Zero for none.
  std::chrono::milliseconds time_limit{};
};

struct Outcome {
  int wait_status = 0;
  bool timed_out = false;
  /// The last few megabytes of each.
  std::string output;
  std::string errors;
  int64_t wall_ns = 0;

  [[nodiscard]] bool succeeded() const { return wait_status == 0 && !timed_out; }
  /// "exited with code 3", "died of signal 11 (Segmentation fault)" or "ran out of time".
  [[nodiscard]] std::string ending() const;
};

/// We were told to stop, and have ended the command.
class Interrupted : public std::runtime_error {
 public:
  explicit Interrupted(int signal) : std::runtime_error("interrupted"), signal_(signal) {}
  [[nodiscard]] int signal() const { return signal_; }

 private:
  int signal_;
};

/// Notes a request to stop for as long as it lives, unless that signal is ignored.
class StopRequests {
 public:
  StopRequests();
  StopRequests(const StopRequests&) = delete;
  StopRequests& operator=(const StopRequests&) = delete;
  ~StopRequests();

  /// Throws Interrupted.
  static void throw_if_any();

 private:
  static constexpr std::array kSignals = {SIGINT, SIGTERM, SIGHUP};
  std::array<sighandler_t, kSignals.size()> former_{};
};

class Capture;

/// A running command. It has no input and no terminal, and its descendants are ended with it.
class Child {
 public:
  /// Throws InputError if it cannot be started. The time limit is the caller's to keep.
  explicit Child(const Command& command);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] bool has_ended() const;
  /// Kills what is left of it.
  Outcome finish();

 private:
  int collect();

  std::unique_ptr<Capture> output_;
  std::unique_ptr<Capture> errors_;
  pid_t pid_;
};

/// The words that run a line of shell, which fails if any part of a pipeline does.
std::vector<std::string> in_shell(const std::string& line);

/// Runs a Child to its end. Throws Interrupted on SIGINT, SIGTERM or SIGHUP.
Outcome run_captured(const Command& command);

/// The last `count` lines that are not blank, without their line ends.
std::vector<std::string> last_lines(std::string_view text, size_t count);

/// For the exec family: they point into `words`, and end with a null.
std::vector<char*> pointers_to(const std::vector<std::string>& words);

/// Our environment as NAME=VALUE entries, with `changes` made.
std::vector<std::string> environment_with(const std::map<std::string, std::string>& changes);

}  // namespace gapscope::workloads
