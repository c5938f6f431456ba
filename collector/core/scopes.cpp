#include "collector/core/scopes.h"

#include "base/numbers.h"
#include "collector/core/events.h"
#include "trace/model/marks.h"
#include "trace/spool/host.h"

namespace gapscope::collector {

void record_scope(Thread& thread, spool::ScopeRecord record, std::string_view name,
                  std::string_view arguments) {
  // An outermost one comes seldom, so it finds cold caches, and it looks for the user's line.
  const int64_t cost_ns = record.role == Role::module ? 300 : 1500;
  name = name.substr(0, kMaxNameBytes);
  record.name_bytes = static_cast<uint32_t>(name.size());
  record.end_ns = spool::now_ns();
  thread.cost.events_ns.add(cost_ns);
  thread.events.append(record, name, arguments);
}

bool ScopeLimiter::admits(Thread& thread, int64_t now_ns) {
  constexpr int kBatch = 1024;
  constexpr int64_t kLeastSpacingNs = 40 * kMicrosecondNs;
  constexpr int64_t kRefusingNs = 200 * kMillisecondNs;
  if (now_ns < refuses_until_ns_) return false;
  if (admitted_++ == 0) since_ns_ = now_ns;
  if (admitted_ < kBatch) return true;
  admitted_ = 0;
  if (now_ns - since_ns_ >= kBatch * kLeastSpacingNs) return true;
  refuses_until_ns_ = now_ns + kRefusingNs;
  record_scope(thread, {.time_ns = now_ns, .role = Role::profiler}, kPassesOmittedName);
  return false;
}

}  // namespace gapscope::collector
