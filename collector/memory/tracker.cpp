#include "collector/memory/tracker.h"

#include <algorithm>

#include "collector/core/safe_read.h"
#include "trace/spool/host.h"

namespace gapscope::collector::memory {
namespace {

/// While a program takes fewer small blocks than this, all have their line.
constexpr int64_t kSamplesInTick = 4;
/// How many samples it takes to see that they are still too many.
constexpr int64_t kSamplesAtOneSpacing = 16;
/// Enough for the parameters of a model that is being built.
constexpr int64_t kMostSampleCredit = 2048;
constexpr size_t kMostNames = 4096;
constexpr size_t kMostNameBytes = 200;
constexpr size_t kMostModules = 65536;

}  // namespace

spool::MemoryPoolName pool_name(std::string_view framework, std::string_view device) {
  spool::MemoryPoolName name{};
  framework.copy(name.framework.data(), name.framework.size());
  device.copy(name.device.data(), name.device.size());
  return name;
}

Tracker::Tracker(const spool::MemoryPoolName& host) : sample_credit_(kMostSampleCredit) {
  pool_named(host);
}

template <typename Action>
void Tracker::with_lock(const Action& action) noexcept {
  const std::lock_guard lock(mutex_);
  try {
    action();
  } catch (const std::exception&) {
    if (SpoolFile* spool = current_spool.load()) spool->count_drop();
  }
}

Pool& Tracker::pool_named(const spool::MemoryPoolName& name) {
  const auto found =
      std::ranges::find_if(pools_, [&](const auto& pool) { return pool->name() == name; });
  return found != pools_.end() ? **found : *pools_.emplace_back(std::make_unique<Pool>(name));
}

void Tracker::add_to_host(Unreported& thread, int64_t bytes, int64_t allocations) {
  Pool& host = *pools_.front();
  host.set_total(host.bytes() + std::exchange(thread.bytes, 0) + bytes, 0,
                 std::exchange(thread.allocations, 0) + allocations);
  const int64_t room_bytes = std::min(kLargeBlockBytes, host.bytes_below_peak());
  if (!has_ended_ && room_bytes_.load(std::memory_order_relaxed) != room_bytes)
    room_bytes_.store(room_bytes, std::memory_order_relaxed);
  host.publish_if_risen(stream_);
}

void Tracker::set_spacing(int64_t bytes) {
  bytes = std::clamp(bytes, kChargeBytes, kLargeBlockBytes);
  // A needless store would take the cache line from the program's threads.
  if (spacing_bytes_.load(std::memory_order_relaxed) == bytes) return;
  spacing_bytes_.store(bytes, std::memory_order_relaxed);
  for (const auto& pool : pools_) pool->set_spacing(bytes);
}

SiteKey Tracker::site_of(const Origin& origin, int64_t size, int64_t weight) {
  if (weight == 0) return {};
  if (size < kLargeBlockBytes) {
    ++samples_;
    if (--sample_credit_ < 0) {
      sample_credit_ = kSamplesAtOneSpacing;
      set_spacing(2 * spacing_bytes_.load(std::memory_order_relaxed));
    }
  }
  const auto module = modules_.find(address_of(origin.module));
  if (module == modules_.end()) return {origin.position, origin.use};
  const bool has_no_graph = module->second.is_frozen &&
                            (origin.use == MemoryUse::evaluation_activations ||
                             (origin.use == MemoryUse::activations && !origin.may_need_graph));
  return {origin.position, has_no_graph ? MemoryUse::temporaries : origin.use,
          module->second.number};
}

void Tracker::add(Unreported& thread, uintptr_t address, int64_t size, int64_t weight,
                  const Origin& origin) noexcept {
  with_lock([&] {
    thread.is_first = thread.is_first || !std::exchange(has_first_thread_, true);
    // If that address is known, its block was freed where we could not see it.
    const int64_t stale_bytes =
        take_from_table(address) + pools_.front()->remove_block(address, false);
    pools_.front()->add_block(address, size, weight, site_of(origin, size, weight));
    add_to_host(thread, size - stale_bytes, 1);
  });
}

void Tracker::remove(Unreported& thread, uintptr_t address, bool in_backward) noexcept {
  with_lock([&] {
    const int64_t size =
        take_from_table(address) + pools_.front()->remove_block(address, in_backward);
    add_to_host(thread, -size, 0);
  });
}

void Tracker::report(Unreported& thread) noexcept {
  if (thread.bytes != 0) with_lock([&] { add_to_host(thread, 0, 0); });
}

void Tracker::add_on_device(const spool::MemoryPoolName& name, const DeviceEvent& event,
                            int64_t weight, const Origin& origin) noexcept {
  with_lock([&] {
    Pool& pool = pool_named(name);
    pool.remove_block(event.address, false);
    if (weight > 0)
      pool.add_block(event.address, event.size, weight, site_of(origin, event.size, weight));
    pool.set_total(event.total_bytes, event.reserved_bytes, 1);
    pool.publish_if_risen(stream_);
  });
}

void Tracker::remove_on_device(const spool::MemoryPoolName& name, const DeviceEvent& event,
                               bool in_backward) noexcept {
  with_lock([&] {
    Pool& pool = pool_named(name);
    pool.remove_block(event.address, in_backward);
    pool.set_total(event.total_bytes, event.reserved_bytes, 0);
  });
}

void Tracker::note_failure(const spool::MemoryPoolName& name, const DeviceEvent& event,
                           spool::CodePosition position) noexcept {
  with_lock([&] {
    Pool& pool = pool_named(name);
    if (event.reserved_bytes > 0) pool.set_total(event.total_bytes, event.reserved_bytes, 0);
    pool.publish_failure(stream_, event.size, position);
  });
}

uint16_t Tracker::number_of(std::string_view name) {
  name = name.substr(0, kMostNameBytes);
  if (const auto found = name_numbers_.find(name); found != name_numbers_.end())
    return found->second;
  if (name.empty() || name_numbers_.size() >= kMostNames) return 0;
  const auto number = static_cast<uint16_t>(name_numbers_.size() + 1);
  name_numbers_.emplace(name, number);
  stream_.append(
      spool::MemoryModuleRecord{.module = number, .name_bytes = static_cast<uint32_t>(name.size())},
      name);
  return number;
}

void Tracker::name_module(const void* module, std::string_view name, bool is_frozen) noexcept {
  with_lock([&] {
    if (modules_.size() < kMostModules)
      modules_.insert_or_assign(address_of(module), NamedModule{number_of(name), is_frozen});
  });
}

void Tracker::mark_parameter(const spool::MemoryPoolName& name, uintptr_t address, int64_t size,
                             const void* module) noexcept {
  with_lock([&] {
    Pool& pool = pool_named(name);
    const SiteKey site = site_of({.use = MemoryUse::parameters, .module = module}, INT64_MAX, 1);
    if (pool.make_parameter(address, site.module)) return;
    // On the host, one that is not known is no part of the total: it may lie in a mapped file.
    if (&pool == pools_.front().get()) size = take_from_table(address);
    if (size > 0) pool.add_block(address, size, size, site);
  });
}

void Tracker::take_census(const spool::MemoryPoolName& name, int64_t used_bytes,
                          int64_t reserved_bytes, int64_t limit_bytes,
                          std::span<const Holder> holders) noexcept {
  // So that a program has gone on from a failure after a few of them.
  constexpr int64_t kAllocationsBetween = 16;
  with_lock([&] {
    Pool& pool = pool_named(name);
    pool.begin_census(limit_bytes);
    for (const Holder& holder : holders)
      pool.add_to_census({holder.position, holder.use, number_of(holder.name)}, holder.bytes);
    pool.set_total(used_bytes, reserved_bytes, kAllocationsBetween);
    pool.publish_census(stream_, spool::now_ns());
  });
}

void Tracker::note_older_blocks() noexcept {
  with_lock([&] { pools_.front()->note_older_blocks(); });
}

void Tracker::note_ending(bool is_fatal) noexcept {
  if (const std::unique_lock lock(mutex_, std::try_to_lock); lock)
    stream_.append(spool::MemoryEndingRecord{.is_fatal = is_fatal ? 1 : 0});
}

void Tracker::forget_blocks() noexcept {
  with_lock([&] {
    has_ended_ = true;
    room_bytes_.store(INT64_MIN);
    for (Slots& slots : table_) slots.first_threads = slots.others = 0;
    for (const auto& pool : pools_) *pool = Pool(pool->name());
    modules_ = decltype(modules_)();
    name_numbers_.clear();
  });
}

void Tracker::tick() noexcept {
  const std::lock_guard lock(mutex_);
  const int64_t now_ns = spool::now_ns();
  for (const auto& pool : pools_) pool->publish_reading(stream_, now_ns);
  sample_credit_ = std::min(sample_credit_ + kSamplesInTick, kMostSampleCredit);
  if (2 * std::exchange(samples_, 0) < kSamplesInTick && sample_credit_ > 16 * kSamplesAtOneSpacing)
    set_spacing(spacing_bytes_.load(std::memory_order_relaxed) / 2);
}

void Tracker::publish_last() noexcept {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return;
  for (const auto& pool : pools_) pool->publish_last(stream_, spool::now_ns());
}

}  // namespace gapscope::collector::memory
