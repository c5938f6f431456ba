#pragma once

#include <sys/resource.h>

#include <cstddef>

namespace gapscope::recorder {

/// Raises the limit on open files as far as it goes, and puts it back afterwards: `run` may finish
/// a dead recorder's trace before it starts a program, which would inherit the limit.
class RaisedFileLimit {
 public:
  RaisedFileLimit() {
    getrlimit(RLIMIT_NOFILE, &usual_);
    const rlimit raised{usual_.rlim_max, usual_.rlim_max};
    setrlimit(RLIMIT_NOFILE, &raised);
  }
  RaisedFileLimit(const RaisedFileLimit&) = delete;
  RaisedFileLimit& operator=(const RaisedFileLimit&) = delete;
  ~RaisedFileLimit() { setrlimit(RLIMIT_NOFILE, &usual_); }

  [[nodiscard]] size_t most() const { return usual_.rlim_max; }

 private:
  rlimit usual_{};
};

}  // namespace gapscope::recorder
