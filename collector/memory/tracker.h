// Counts the blocks that allocators hand out, exactly and for a few nanoseconds each.
//
// A free names only its address, so each block's size must be remembered. Most blocks are small and
// brief. Their sizes lie in a table that is indexed by address, and each thread keeps their sum to
// itself until that is large or makes a new peak. So they take no lock. Only blocks that are large,
// or are sampled, have their line looked up and go to a `Pool`:
//
//   size, chance                 its size is in   its line
//   small, not sampled           the table        is not known
//   small, sampled 1 time in n   the pool         owns n times its size
//   large                        the pool         owns its size
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>

#include "collector/memory/pool.h"

namespace gapscope::collector::memory {

/// From this size on, every block has its line.
constexpr int64_t kLargeBlockBytes = 512 << 10;

/// What one thread has not told its tracker yet. All zeros is a valid state.
struct Unreported {
  int64_t bytes;
  int64_t allocations;
  uint64_t random;
  /// One thread, the first to allocate, has slots to itself, and so needs no locked instruction.
  bool is_first;
};

struct Origin {
  spool::CodePosition position{};
  MemoryUse use{};
  const void* module = nullptr;
  /// Whether the program has run a backward pass, which may go through a model that is frozen.
  bool may_need_graph = true;
};

struct Holder {
  spool::CodePosition position;
  MemoryUse use;
  std::string_view name;
  int64_t bytes;
};

spool::MemoryPoolName pool_name(std::string_view framework, std::string_view device);

/// One for each recording. Nothing here throws or calls the host, so that it may be called under an
/// allocator's lock. If it runs out of memory itself, it loses that block.
class Tracker {
 public:
  /// `host` names the pool of the blocks that only `Unreported` and the table know.
  explicit Tracker(const spool::MemoryPoolName& host);

  /// What a block of that size is to count for its line: 0 unless it is sampled.
  [[gnu::always_inline]] int64_t weigh(Unreported& thread, int64_t size) const {
    thread.random = thread.random * 6364136223846793005U + 1442695040888963407U;
    const int64_t spacing = spacing_bytes_.load(std::memory_order_relaxed);
    const int64_t charge = size + kChargeBytes;
    if (charge >= spacing) return size;
    const auto draw = static_cast<int64_t>(thread.random >> 40U) & (spacing - 1);
    return draw < charge ? size * spacing / charge : 0;
  }

  /// The quick ways for a small block of the host. Each returns false, having done nothing, if the
  /// block needs the other.
  [[gnu::always_inline]] bool try_to_add(Unreported& thread, uintptr_t address, int64_t size) {
    const int64_t bytes = thread.bytes + size;
    if (bytes > room_bytes_.load(std::memory_order_relaxed) || size >> kSizeBits != 0 ||
        (address & ~kAddressMask) != 0)
      return false;
    const uint64_t entry = address << kAddressShift | static_cast<uint64_t>(size);
    Slots& slots = slots_of(address);
    if (thread.is_first) [[likely]] {
      if (slots.first_threads.load(std::memory_order_relaxed) != 0) return false;
      slots.first_threads.store(entry, std::memory_order_relaxed);
    } else if (uint64_t empty = 0;
               bytes > kMostUnreportedBytes ||
               !slots.others.compare_exchange_strong(empty, entry, std::memory_order_relaxed)) {
      return false;
    }
    thread.bytes = bytes;
    ++thread.allocations;
    return true;
  }
  [[gnu::always_inline]] bool try_to_remove(Unreported& thread, uintptr_t address) {
    if (thread.bytes < -(thread.is_first ? kLargeBlockBytes : kMostUnreportedBytes)) return false;
    const int64_t size = take_from_table(address);
    thread.bytes -= size;
    return size != 0;
  }

  void add(Unreported& thread, uintptr_t address, int64_t size, int64_t weight,
           const Origin& origin) noexcept;
  void remove(Unreported& thread, uintptr_t address, bool in_backward) noexcept;
  void report(Unreported& thread) noexcept;

  /// For an allocator that keeps its own totals. `size` is negative for a free.
  struct DeviceEvent {
    uintptr_t address;
    int64_t size;
    int64_t total_bytes;
    int64_t reserved_bytes;
  };
  void add_on_device(const spool::MemoryPoolName& name, const DeviceEvent& event, int64_t weight,
                     const Origin& origin) noexcept;
  void remove_on_device(const spool::MemoryPoolName& name, const DeviceEvent& event,
                        bool in_backward) noexcept;
  /// The totals are taken from a pool's last event, unless `reserved_bytes` is given.
  void note_failure(const spool::MemoryPoolName& name, const DeviceEvent& event,
                    spool::CodePosition position) noexcept;

  /// A model whose parameters need no gradients builds no graph of its own.
  void name_module(const void* module, std::string_view name, bool is_frozen) noexcept;
  void mark_parameter(const spool::MemoryPoolName& name, uintptr_t address, int64_t size,
                      const void* module) noexcept;
  void take_census(const spool::MemoryPoolName& name, int64_t used_bytes, int64_t reserved_bytes,
                   int64_t limit_bytes, std::span<const Holder> holders) noexcept;

  /// The host has blocks that are older than this tracker, so its total is only a lower bound.
  void note_older_blocks() noexcept;
  /// Whether the process ends by a refusal, or succeeds in spite of any. It does nothing if the
  /// lock is held.
  void note_ending(bool is_fatal) noexcept;
  /// Frees its tables at the end of a recording.
  void forget_blocks() noexcept;

  /// Publishes the readings that are due, and adapts the sampling. It does not allocate.
  void tick() noexcept;
  /// Async-signal-safe: it does nothing if the lock is held.
  void publish_last() noexcept;

 private:
  /// A block is sampled as if it were this much larger, so that tiny ones are sampled too.
  static constexpr int64_t kChargeBytes = 256;
  /// Of a thread that is not the first.
  static constexpr int64_t kMostUnreportedBytes = 48 << 10;
  // An entry has an aligned address of 48 bits above a size.
  static constexpr uint64_t kAddressMask = 0xffff'ffff'fff0;
  static constexpr unsigned kAddressShift = 16;
  static constexpr unsigned kSizeBits = 20;
  static constexpr size_t kSlots = 4096;

  struct Slots {
    std::atomic<uint64_t> first_threads;
    std::atomic<uint64_t> others;
  };
  struct NamedModule {
    uint16_t number;
    bool is_frozen;
  };

  Slots& slots_of(uintptr_t address) { return table_[(address >> 6U) % table_.size()]; }
  /// Returns the size, or 0. No other thread writes a slot while it holds this address.
  [[gnu::always_inline]] int64_t take_from_table(uintptr_t address) {
    if ((address & ~kAddressMask) != 0) return 0;
    Slots& slots = slots_of(address);
    for (std::atomic<uint64_t>* slot : {&slots.first_threads, &slots.others}) {
      const uint64_t size = slot->load(std::memory_order_relaxed) ^ address << kAddressShift;
      if (size >> kSizeBits != 0) continue;
      slot->store(0, std::memory_order_relaxed);
      return static_cast<int64_t>(size);
    }
    return 0;
  }

  template <typename Action>
  void with_lock(const Action& action) noexcept;
  Pool& pool_named(const spool::MemoryPoolName& name);
  void add_to_host(Unreported& thread, int64_t bytes, int64_t allocations);
  void set_spacing(int64_t bytes);
  uint16_t number_of(std::string_view name);
  SiteKey site_of(const Origin& origin, int64_t size, int64_t weight);

  // Read for every block, and so kept from the lock's cache line.
  /// Between two samples, on average; a power of two.
  alignas(64) std::atomic<int64_t> spacing_bytes_{kChargeBytes};
  /// How much a thread may add before it must report.
  std::atomic<int64_t> room_bytes_{0};

  alignas(64) std::mutex mutex_;
  Stream stream_;
  std::vector<std::unique_ptr<Pool>> pools_;  // the host's first
  std::map<std::string, uint16_t, std::less<>> name_numbers_;
  tsl::robin_map<uintptr_t, NamedModule, MixingHash> modules_;
  int64_t samples_ = 0;
  int64_t sample_credit_;
  bool has_ended_ = false;
  bool has_first_thread_ = false;
  std::array<Slots, kSlots> table_{};
};

}  // namespace gapscope::collector::memory
