// Scopes say where in the program a thread is: in a module, a backward pass, a jitted step. They
// are recorded between windows too, so that phases and counts are exact.
#pragma once

#include <cstdint>
#include <string_view>

#include "collector/core/threads.h"
#include "trace/spool/format.h"

namespace gapscope::collector {

/// Records a scope that ends now. `arguments` are spool::ArgumentWords.
void record_scope(Thread& thread, spool::ScopeRecord record, std::string_view name,
                  std::string_view arguments = {});

/// Keeps the scopes of a program that makes very many short calls to a few thousand a second, and
/// leaves a mark in the trace where it has refused some. The GIL guards it.
class ScopeLimiter {
 public:
  bool admits(Thread& thread, int64_t now_ns);

 private:
  int64_t since_ns_ = 0;
  int64_t refuses_until_ns_ = 0;
  int admitted_ = 0;
};

}  // namespace gapscope::collector
