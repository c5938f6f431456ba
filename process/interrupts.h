// Turns Ctrl-C and its like into an exception, so that commands are ended and files removed.
#pragma once

#include <array>
#include <csignal>
#include <stdexcept>

namespace gapscope::process {

/// We were told to end. Whoever catches it last raises the signal again.
class Interrupted : public std::runtime_error {
 public:
  explicit Interrupted(int signal) : std::runtime_error("interrupted"), signal_(signal) {}
  [[nodiscard]] int signal() const { return signal_; }

 private:
  int signal_;
};

/// Notes SIGINT, SIGTERM and SIGHUP for as long as it lives, unless that signal is ignored.
class InterruptWatch {
 public:
  InterruptWatch();
  InterruptWatch(const InterruptWatch&) = delete;
  InterruptWatch& operator=(const InterruptWatch&) = delete;
  ~InterruptWatch();

  /// Throws Interrupted, at this and every later call, if one has come.
  static void throw_if_any();

 private:
  static constexpr std::array kSignals = {SIGINT, SIGTERM, SIGHUP};
  std::array<sighandler_t, kSignals.size()> former_{};
};

}  // namespace gapscope::process
