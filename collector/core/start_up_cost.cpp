#include "collector/core/start_up_cost.h"

#include <sys/resource.h>

#include <algorithm>
#include <cerrno>

#include "collector/core/session.h"
#include "trace/spool/host.h"
#include "trace/spool/start_up_log.h"

namespace gapscope::collector {
namespace {

/// Mapping and relocating this library, and unmapping it at the end, which it cannot time itself.
constexpr int64_t kLoadersWorkNs = 200 * kMicrosecondNs;

[[gnu::tls_model("initial-exec")]] thread_local int open_scopes = 0;

void append(const spool::StartUpEntry& entry) {
  // Writing past that limit would kill the host with SIGXFSZ.
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY)
    return;
  const std::string path = settings().spool_folder + "/" + spool::kStartUpLogFile;
  const int file = open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
  if (file < 0) return;
  [[maybe_unused]] const ssize_t written = write(file, &entry, sizeof(entry));
  close(file);
}

}  // namespace

StartUpCost::StartUpCost(Of what)
    : what_(what), start_cpu_ns_(spool::clock_ns(CLOCK_THREAD_CPUTIME_ID)) {
  ++open_scopes;
}

StartUpCost::~StartUpCost() {
  if (--open_scopes > 0 || !(is_recording() || is_standing_by())) return;
  const int hosts_errno = errno;
  int64_t cost_ns = spool::clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_cpu_ns_;
  if (what_ == Of::loading) cost_ns += std::min(kLoadersWorkNs, start_cpu_ns_ / 2);
  // The parent of a command is often a shell, which is not sampled, and waited for in its turn.
  append({spool::now_ns(), cost_ns, is_recording() ? getppid() : 0});
  errno = hosts_errno;
}

}  // namespace gapscope::collector
