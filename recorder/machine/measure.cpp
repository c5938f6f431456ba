#include "recorder/machine/measure.h"

#include <sched.h>
#include <sys/mman.h>

#include <atomic>
#include <thread>

#include "base/numbers.h"
#include "recorder/machine/instructions.h"
#include "trace/spool/host.h"

namespace gapscope::recorder {
namespace {

constexpr size_t kKiB = 1024;
constexpr size_t kMiB = kKiB * kKiB;
constexpr size_t kUsualBytes = 96 * kMiB;
constexpr size_t kLeastBytes = 12 * kMiB;
constexpr size_t kLeastTrials = 10;
/// The very best trial in main memory is one that found its bytes in a cache.
constexpr double kMemoryQuantile = 0.75;

class FreshMemory {
 public:
  explicit FreshMemory(size_t bytes) {
    void* mapped = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped != MAP_FAILED) bytes_ = {static_cast<std::byte*>(mapped), bytes};
  }
  FreshMemory(const FreshMemory&) = delete;
  FreshMemory& operator=(const FreshMemory&) = delete;
  ~FreshMemory() {
    if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
  }

  /// Empty if it was refused.
  [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }

  void touch() const {
    for (size_t at = 0; at < bytes_.size(); at += 4 * kKiB)
      *static_cast<volatile std::byte*>(&bytes_[at]) = std::byte{1};
  }

 private:
  std::span<std::byte> bytes_;
};

/// Copies one half of some memory to the other, a piece at a time and round and round.
class Sweep {
 public:
  Sweep(std::span<std::byte> memory, size_t piece_bytes)
      : begin_(memory.data()),
        piece_bytes_(piece_bytes),
        half_bytes_(memory.size() / 2 / piece_bytes * piece_bytes) {}

  /// Returns the bytes read and written.
  int64_t step(bool evicts = false) {
    std::byte* from = begin_ + at_;
    copy_plainly(from, from + half_bytes_, piece_bytes_);
    if (evicts) {
      evict(from, piece_bytes_);
      evict(from + half_bytes_, piece_bytes_);
    }
    at_ = (at_ + piece_bytes_) % half_bytes_;
    return static_cast<int64_t>(2 * piece_bytes_);
  }

 private:
  std::byte* begin_;
  size_t piece_bytes_;
  size_t half_bytes_;
  size_t at_ = 0;
};

int64_t per_second(double amount, int64_t ns) {
  return static_cast<int64_t>(amount * 1e9 / static_cast<double>(std::max<int64_t>(1, ns)));
}

/// The rate of each trial, for so long. `trial` returns its work.
template <typename Trial>
std::vector<int64_t> rates_of_trials(int64_t milliseconds, const Trial& trial) {
  std::vector<int64_t> rates;
  const int64_t end_ns = spool::now_ns() + milliseconds * kMillisecondNs;
  for (int64_t now_ns = 0; now_ns < end_ns;) {
    const int64_t start_ns = spool::now_ns();
    const auto work = static_cast<double>(trial());
    now_ns = spool::now_ns();
    rates.push_back(per_second(work, now_ns - start_ns));
  }
  return rates;
}

/// On a mapping as large as those that malloc gives back at once, which may get huge pages.
double fresh_ns_per_byte(size_t bytes) {
  constexpr int kRounds = 3;
  int64_t least_ns = INT64_MAX;
  const int64_t end_ns = spool::now_ns() + 30 * kMillisecondNs;
  for (int round = 0; round < kRounds && spool::now_ns() < end_ns; ++round) {
    const int64_t start_ns = spool::now_ns();
    const int64_t start_cpu_ns = spool::clock_ns(CLOCK_THREAD_CPUTIME_ID);
    FreshMemory(bytes).touch();
    const int64_t cpu_ns = spool::clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_cpu_ns;
    // In some sandboxes a thread's clock moves only in long ticks.
    least_ns = std::min({least_ns, spool::now_ns() - start_ns, cpu_ns > 0 ? cpu_ns : INT64_MAX});
  }
  return static_cast<double>(std::max<int64_t>(1, least_ns)) / static_cast<double>(bytes);
}

/// Each core sweeps its own share. A stretch counts as a trial only if all of them ran through it.
class JointSweep {
 public:
  JointSweep(std::span<std::byte> memory, std::span<const int> cores)
      : memory_(memory),
        cores_(cores.first(std::min(cores.size(), memory.size() / (4 * kPieceBytes)))),
        moved_(cores_.size()) {}

  std::vector<int64_t> rates() {
    std::vector<std::jthread> threads;
    try {
      for (size_t index = 0; index < cores_.size(); ++index)
        threads.emplace_back([this, index] { sweep(index); });
    } catch (const std::system_error&) {
      end_ns_ = 0;
    }
    threads.clear();
    return rates_;
  }

 private:
  static constexpr size_t kPieceBytes = 32 * kKiB;
  static constexpr int64_t kStretchNs = 400 * kMicrosecondNs;
  /// So many have caches enough between them to hold the memory.
  static constexpr size_t kManyCores = 16;

  struct alignas(128) Moved {
    std::atomic<int64_t> bytes = 0;
    int64_t seen_bytes = 0;
  };

  void sweep(size_t index) {
    cpu_set_t own{};
    CPU_SET(cores_[index], &own);
    sched_setaffinity(0, sizeof(own), &own);
    const size_t share = memory_.size() / cores_.size() / kPieceBytes * kPieceBytes;
    Sweep pieces(memory_.subspan(index * share, share), kPieceBytes);
    int64_t total = 0;
    for (int64_t now_ns = spool::now_ns(); now_ns < end_ns_; now_ns = spool::now_ns()) {
      if (index == 0 && now_ns - stretch_start_ns_ >= kStretchNs) end_stretch(now_ns);
      total += pieces.step(cores_.size() >= kManyCores);
      moved_[index].bytes.store(total, std::memory_order_relaxed);
    }
  }

  void end_stretch(int64_t now_ns) {
    int64_t total = 0;
    int64_t least = INT64_MAX;
    for (Moved& moved : moved_) {
      const int64_t before = std::exchange(moved.seen_bytes, moved.bytes.load());
      total += moved.seen_bytes - before;
      least = std::min(least, moved.seen_bytes - before);
    }
    const int64_t ns = spool::now_ns() - std::exchange(stretch_start_ns_, now_ns);
    if (ns < 2 * kStretchNs && 3 * least * std::ssize(moved_) > total)
      rates_.push_back(per_second(static_cast<double>(total), ns));
  }

  std::span<std::byte> memory_;
  std::span<const int> cores_;
  std::vector<Moved> moved_;
  std::atomic<int64_t> end_ns_ = spool::now_ns() + 50 * kMillisecondNs;
  int64_t stretch_start_ns_ = 0;
  std::vector<int64_t> rates_;
};

}  // namespace

std::optional<CpuMeasurement> measure_cpu(std::span<const int> cores, int64_t spare_bytes) {
  const size_t bytes =
      std::min(kUsualBytes, static_cast<size_t>(std::max<int64_t>(0, spare_bytes / 2)));
  if (bytes < kLeastBytes) return {};
  CpuMeasurement result{.rates = {.name = cpu_model().name,
                                  .cores = std::ssize(cores),
                                  .has_bfloat16_units = cpu_model().has_bfloat16_units,
                                  .fresh_ns_per_byte = fresh_ns_per_byte(bytes / 3)},
                        .is_sound = bytes == kUsualBytes};
  const FreshMemory memory(bytes);
  if (memory.bytes().empty()) return {};
  memory.touch();
  const auto pick = [&](double share, std::vector<int64_t> trials) {
    result.is_sound = result.is_sound && trials.size() >= kLeastTrials;
    return static_cast<double>(quantile(std::move(trials), share));
  };
  const auto copying = [&](size_t within, size_t piece_bytes, int pieces, int64_t milliseconds) {
    Sweep sweep(memory.bytes().first(within), piece_bytes);
    return rates_of_trials(milliseconds, [&] {
      int64_t moved = 0;
      for (int piece = 0; piece < pieces; ++piece) moved += sweep.step();
      return moved;
    });
  };
  CpuRates& rates = result.rates;
  rates.core_flops_per_s = pick(1, rates_of_trials(20, [] { return run_multiply_adds(40'000); }));
  rates.near_bytes_per_s = pick(1, copying(128 * kKiB, 64 * kKiB, 64, 8));
  rates.cached_bytes_per_s = pick(1, copying(4 * kMiB, 2 * kMiB, 1, 10));
  rates.memory_bytes_per_s = pick(kMemoryQuantile, copying(bytes, kMiB, 1, 20));
  rates.all_cores_bytes_per_s = rates.memory_bytes_per_s;
  if (cores.size() > 1) {
    rates.all_cores_bytes_per_s = std::max(
        rates.memory_bytes_per_s, pick(kMemoryQuantile, JointSweep(memory.bytes(), cores).rates()));
  }
  return result;
}

}  // namespace gapscope::recorder
