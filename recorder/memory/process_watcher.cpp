#include "recorder/memory/process_watcher.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "base/numbers.h"
#include "recorder/memory/logs.h"
#include "trace/spool/host.h"

namespace gapscope::recorder {
namespace {

/// A shell or a launcher needs no log.
constexpr int64_t kLeastLoggedBytes = 16 << 20;
constexpr int64_t kSizesNsForEachProcess = 5 * kMillisecondNs;
constexpr int64_t kAllowanceNs = 200 * kMillisecondNs;
/// The kernel walks every page to find a process's share, and the process's own mmap may have to
/// wait meanwhile. So that takes a small part of the time, and a larger one only while memory
/// fills.
constexpr int64_t kTimeForEachShareTime = 150;
constexpr int64_t kTimeForEachShareTimeWhileFilling = 8;
constexpr int64_t kFillingBytes = 48 << 20;
constexpr int64_t kLeastSharesNs = 200 * kMillisecondNs;
/// From a kill until the kernel has freed a large process.
constexpr int64_t kLongestDyingNs = 10 * kSecondNs;

struct Share {
  int64_t anonymous_bytes = 0;
  int64_t shared_memory_bytes = 0;
};

/// Each page is divided among the processes that map it.
Share share_of(const std::filesystem::path& folder) {
  Share share;
  std::ifstream file(folder / "smaps_rollup");
  for (std::string word; file >> word;) {
    int64_t kib = 0;
    if (word == "Pss_Anon:" && file >> kib) share.anonymous_bytes = kib * 1024;
    if (word == "Pss_Shmem:" && file >> kib) share.shared_memory_bytes = kib * 1024;
  }
  return share;
}

}  // namespace

bool ProcessWatcher::read_sizes(ProcessId process, Watched& watched) const {
  std::array<char, 256> buffer{};
  const std::string path =
      root_.string() + "/proc/" + std::to_string(trace_->processes[process].pid) + "/statm";
  const std::string_view pages = spool::read_small_file(path.c_str(), buffer);
  const auto bytes = [&](size_t field) {
    return spool::integer_or(spool::word_at(pages, field), int64_t{0}) * getpagesize();
  };
  if (bytes(0) == 0) return false;  // it is ending
  watched.address_space_bytes = bytes(0);
  watched.resident_bytes = std::max<int64_t>(0, bytes(1) - bytes(2));
  watched.writable_bytes = as_size(bytes(5));
  return true;
}

ProcessWatcher::Kills& ProcessWatcher::count_kills(const std::filesystem::path& counter,
                                                   int64_t now_ns) {
  const std::optional<int64_t> count = kills_for_memory(counter);
  Kills& kills = kills_.try_emplace(counter, count.value_or(0)).first->second;
  if (now_ns - kills.counted_ns > kLongestDyingNs) kills.unclaimed = 0;
  if (count > kills.count) kills = {*count, kills.unclaimed + *count - kills.count, now_ns};
  return kills;
}

void ProcessWatcher::read_allowance(ProcessId process, Watched& watched, int64_t now_ns) {
  const int64_t pid = trace_->processes[process].pid;
  MemoryAllowance found = memory_allowance(std::to_string(pid), root_);
  if (rlimit limit{}; prlimit(static_cast<pid_t>(pid), RLIMIT_AS, nullptr, &limit) == 0 &&
                      limit.rlim_cur < static_cast<uint64_t>(kMemoryLimitBytes)) {
    const auto limit_bytes = static_cast<int64_t>(limit.rlim_cur);
    found.tighten(MemoryLimit::address_space, limit_bytes,
                  limit_bytes - watched.address_space_bytes);
  }
  watched.free_bytes = std::min(found.spare_bytes, kMemoryLimitBytes / 2);
  watched.free_bytes_at_shares = std::max(watched.free_bytes_at_shares, watched.free_bytes);
  found.spare_bytes = watched.free_bytes + watched.resident_bytes + watched.workers_bytes;
  watched.allowance = std::move(found);
  watched.allowance_read_ns = now_ns;
  count_kills(watched.allowance.kill_counter, now_ns);
}

ProcessId ProcessWatcher::find_parent(ProcessId process) const {
  for (const auto& [other, watched] : watched_) {
    if (other < process && trace_->processes[other].pid == trace_->processes[process].parent_pid)
      return other;
  }
  return {};
}

void ProcessWatcher::read_shares(ProcessId parent) {
  std::vector<ProcessId> family{parent};
  for (const auto& [process, watched] : watched_) {
    if (std::ranges::count(family, watched.parent) > 0) family.push_back(process);
  }
  Watched& own = watched_[parent];
  if (family.size() == 1) {
    own.workers_bytes = 0;
    return;
  }
  int64_t total_bytes = 0;
  // What forked workers add, beyond what they have allocated, they have copied.
  int64_t copied_bytes = -own.resident_bytes;
  for (const ProcessId process : family) {
    const Share share = share_of(root_ / "proc" / std::to_string(trace_->processes[process].pid));
    // One that has just ended would leave its part of the shared pages uncounted.
    if (share.anonymous_bytes == 0) return;
    total_bytes += share.anonymous_bytes + share.shared_memory_bytes;
    if (trace_->processes[process].command != trace_->processes[parent].command) continue;
    Watched& each = watched_[process];
    read_sizes(process, each);
    copied_bytes += share.anonymous_bytes;
    if (process != parent)
      copied_bytes -= std::max<int64_t>(0, each.resident_bytes - each.first_resident_bytes);
  }
  own.workers_bytes = std::max<int64_t>(0, total_bytes - own.resident_bytes);
  MemoryLog& log = memory_log(*trace_, parent, "", kWholeProcess);
  log.workers = std::max(log.workers, std::ssize(family) - 1);
  log.copied_bytes = std::max(log.copied_bytes, copied_bytes);
}

void ProcessWatcher::add_reading(ProcessId process, const Watched& watched, int64_t now_ns) {
  MemoryLog& log = memory_log(*trace_, process, "", kWholeProcess);
  log.is_exact = false;
  log.add({watched.read_ns != 0 ? watched.read_ns : now_ns, now_ns, watched.resident_bytes,
           watched.resident_bytes, watched.writable_bytes, watched.workers_bytes});
  if (const int64_t bytes = watched.resident_bytes + watched.workers_bytes;
      bytes > log.peak_bytes) {
    log.peak_bytes = bytes;
    log.peak_ns = now_ns;
  }
  log.limit = watched.allowance.limit;
  log.limit_bytes = watched.allowance.limit_bytes;
  log.spare_bytes = std::max<int64_t>(0, watched.allowance.spare_bytes - log.peak_bytes);
}

bool ProcessWatcher::are_shares_due(int64_t now_ns) const {
  const bool is_filling = std::ranges::any_of(watched_, [](const auto& row) {
    return row.second.free_bytes_at_shares - row.second.free_bytes >= kFillingBytes;
  });
  const int64_t factor = is_filling ? kTimeForEachShareTimeWhileFilling : kTimeForEachShareTime;
  return now_ns - shares_read_ns_ >= std::max(kLeastSharesNs, factor * shares_took_ns_);
}

void ProcessWatcher::poll(std::span<const ProcessId> running, int64_t now_ns) {
  if (now_ns < sizes_due_ns_) return;
  sizes_due_ns_ = now_ns + std::ssize(running) * kSizesNsForEachProcess;
  for (const ProcessId process : running) {
    const auto [entry, is_new] = watched_.try_emplace(process);
    Watched& watched = entry->second;
    if (is_new) watched.parent = find_parent(process);
    if (!read_sizes(process, watched)) continue;
    if (is_new && is_set(watched.parent)) {
      // A fork begins with all that its parent has.
      watched.first_resident_bytes =
          std::min(watched.resident_bytes, watched_[watched.parent].resident_bytes);
    }
    const bool is_worker = trace_->processes[process].role == ProcessRole::worker;
    if (watched.allowance_read_ns == 0 ||
        (!is_worker && now_ns - watched.allowance_read_ns >= kAllowanceNs))
      read_allowance(process, watched, now_ns);
    if (is_worker || (watched.read_ns == 0 && watched.resident_bytes < kLeastLoggedBytes)) continue;
    add_reading(process, watched, now_ns);
    watched.read_ns = now_ns;
  }
  if (!are_shares_due(now_ns)) return;
  const int64_t start_ns = spool::clock_ns(CLOCK_THREAD_CPUTIME_ID);
  for (const ProcessId process : running) {
    const auto has_tensors = [&](const MemoryLog& log) {
      return log.process == process && log.device != kWholeProcess;
    };
    if (trace_->processes[process].role != ProcessRole::worker &&
        std::ranges::any_of(trace_->memory, has_tensors))
      read_shares(process);
  }
  shares_took_ns_ = spool::clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
  shares_read_ns_ = now_ns;
  for (auto& [process, watched] : watched_) watched.free_bytes_at_shares = watched.free_bytes;
}

void ProcessWatcher::note_end(ProcessId process, FrameId line, int64_t now_ns) {
  const auto found = watched_.find(process);
  const Process& ended = trace_->processes[process];
  const ProcessId parent = find_parent(process);
  if (found != watched_.end() && ended.end == ProcessEnd::killed) {
    const MemoryAllowance& allowance = found->second.allowance;
    Kills& kills = count_kills(allowance.kill_counter, now_ns);
    // The machine counts everyone's kills, and picks a large process for them.
    const bool may_be_victim = allowance.kill_counter.filename() != "vmstat" ||
                               ratio(found->second.resident_bytes, allowance.limit_bytes) >= 0.1;
    if (kills.unclaimed > 0 && may_be_victim) {
      --kills.unclaimed;
      const bool is_worker = ended.role == ProcessRole::worker && is_set(parent);
      MemoryLog& log = memory_log(*trace_, is_worker ? parent : process, "", kWholeProcess);
      log.failure = {is_worker ? MemoryFailureKind::worker_killed : MemoryFailureKind::killed,
                     ended.end_ns, memory_line(*trace_, line, log)};
    }
  }
  if (found != watched_.end()) watched_.erase(found);
  for (auto& [other, watched] : watched_) {
    if (watched.parent == process) watched.parent = {};
  }
  const auto is_sibling = [&](const auto& other) { return other.second.parent == parent; };
  if (is_set(parent) && std::ranges::none_of(watched_, is_sibling))
    watched_[parent].workers_bytes = 0;
  drop_minor_logs(*trace_);
}

}  // namespace gapscope::recorder
