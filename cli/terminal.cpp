#include "cli/terminal.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cstring>

#include "base/error.h"
#include "base/text.h"
#include "trace/secrets/secrets.h"

namespace gapscope::cli {
namespace {

using namespace std::chrono_literals;

bool is_capable_terminal(std::FILE* stream) {
  const char* kind = std::getenv("TERM");
  return isatty(fileno(stream)) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

}  // namespace

bool wants_colour(std::FILE* stream) {
  const char* refusal = std::getenv("NO_COLOR");
  return is_capable_terminal(stream) && (refusal == nullptr || *refusal == '\0');
}

void write_all(std::FILE* stream, std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stream) != text.size() || std::fflush(stream) != 0) {
    throw InputError(
        fmt::format("cannot write the output: {}; check where it goes", std::strerror(errno)));
  }
}

void complain(std::string_view message) {
  std::fputs(fmt::format("gapscope: {}\n", printable(masked(message))).c_str(), stderr);
}

StatusLine::StatusLine(const std::string& task) : task_(printable(task)) {
  if (is_capable_terminal(stderr)) drawer_ = std::thread([this] { draw_until_done(); });
}

StatusLine::~StatusLine() {
  {
    const std::lock_guard lock(mutex_);
    done_ = true;
  }
  done_changed_.notify_one();
  if (drawer_.joinable()) drawer_.join();
}

void StatusLine::set_task(const std::string& task) {
  const std::lock_guard lock(mutex_);
  task_ = printable(task);
  share_done_ = -1;
}

void StatusLine::set_share_done(double share) {
  const std::lock_guard lock(mutex_);
  share_done_ = share;
}

void StatusLine::draw_until_done() {
  constexpr std::string_view kSpinner = "|/-\\";
  std::unique_lock lock(mutex_);
  size_t frame = 0;
  for (; !done_changed_.wait_for(lock, frame == 0 ? 700ms : 120ms, [&] { return done_; });
       ++frame) {
    const std::string share = share_done_ >= 0 ? fmt::format(" {:.0f}%", 100 * share_done_) : "";
    std::fputs(
        fmt::format("\r{} {:.70}{}\x1b[K", kSpinner[frame % kSpinner.size()], task_, share).c_str(),
        stderr);
  }
  if (frame > 0) std::fputs("\r\x1b[K", stderr);
}

}  // namespace gapscope::cli
