#include "recorder/decode/start_up_costs.h"

#include <algorithm>
#include <fstream>

#include "trace/spool/host.h"

namespace gapscope::recorder {
namespace {

constexpr size_t kMostEntries = 100'000;
/// A wait this long after a child's start is not one for that start.
constexpr int64_t kLongestDelayNs = kSecondNs;
/// A little less than a blocked sample stands for.
constexpr int64_t kMostPerSampleNs = 3 * kMillisecondNs;

}  // namespace

void StartUpCosts::read(const std::filesystem::path& spool_folder) {
  std::ifstream log(spool_folder / spool::kStartUpLogFile, std::ios::binary);
  spool::StartUpEntry entry{};
  log.seekg(static_cast<std::streamoff>((forgotten_ + entries_.size()) * sizeof(entry)));
  while (log.read(reinterpret_cast<char*>(&entry), sizeof(entry))) {
    entry.cost_ns = std::clamp<int64_t>(entry.cost_ns, 0, kLongestDelayNs);
    entries_.push_back(entry);
  }
  for (; entries_.size() > kMostEntries; ++forgotten_) entries_.pop_front();
}

int32_t StartUpCosts::take(Account& account, int64_t pid, int64_t since_ns, int64_t time_ns) const {
  if (time_ns - account.last_charged_ns > kLongestDelayNs) account.owed_ns = 0;
  since_ns = std::max(since_ns, time_ns - kLongestDelayNs);
  size_t next = std::max(account.next_entry, forgotten_) - forgotten_;
  for (; next < entries_.size() && entries_[next].time_ns <= time_ns; ++next) {
    const spool::StartUpEntry& entry = entries_[next];
    if (entry.time_ns < since_ns || (entry.waiting_pid != 0 && entry.waiting_pid != pid)) continue;
    account.owed_ns = std::min(account.owed_ns + entry.cost_ns, kLongestDelayNs);
    account.last_charged_ns = entry.time_ns;
  }
  account.next_entry = forgotten_ + next;
  const int64_t cost_ns = std::min(account.owed_ns, kMostPerSampleNs);
  account.owed_ns -= cost_ns;
  return static_cast<int32_t>(cost_ns);
}

}  // namespace gapscope::recorder
