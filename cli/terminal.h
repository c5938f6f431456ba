#pragma once

#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <string>
#include <thread>

namespace gapscope::cli {

/// Only on a terminal, and not against NO_COLOR.
bool wants_colour(std::FILE* stream);

/// Throws if the text cannot be written whole.
void write_all(std::FILE* stream, std::string_view text);

/// One line on stderr, safe whatever names the message holds.
void complain(std::string_view message);

/// A status line on stderr, shown only on a terminal and once the work has taken most of a second.
class StatusLine {
 public:
  explicit StatusLine(const std::string& task);
  StatusLine(const StatusLine&) = delete;
  StatusLine& operator=(const StatusLine&) = delete;
  ~StatusLine();

  void set_task(const std::string& task);
  void set_share_done(double share);
  [[nodiscard]] bool is_shown() const { return drawer_.joinable(); }

 private:
  void draw_until_done();

  std::mutex mutex_;
  std::condition_variable done_changed_;
  std::string task_;
  double share_done_ = -1;
  bool done_ = false;
  std::thread drawer_;
};

}  // namespace gapscope::cli
