#include "collector/memory/pool.h"

#include <algorithm>

#include "trace/spool/host.h"

namespace gapscope::collector::memory {
namespace {

constexpr size_t kMostSitesWithModules = 8192;
constexpr size_t kMostSites = 16384;
constexpr int64_t kLeastReadingNs = 10 * kMillisecondNs;
/// So that publishing many sites takes no greater share of the time than a few do.
constexpr int64_t kReadingNsForEachSite = 40 * kMicrosecondNs;
constexpr int64_t kLeastRiseBytes = 1 << 20;
/// A short loop may leak much between two ticks, and needs several readings to show it.
constexpr int64_t kEarlyReadingBytes = 8 << 20;
constexpr int kMostEarlyReadings = 256;

}  // namespace

Pool::Pool(const spool::MemoryPoolName& name)
    : state_{.since_ns = spool::now_ns(), .pool = name, .refused_bytes = -1, .is_exact = 1} {
  site_of({});
}

void Pool::set_total(int64_t bytes, int64_t reserved_bytes, int64_t allocations) {
  has_changed_ = true;
  state_.bytes = bytes;
  state_.reserved_bytes = reserved_bytes;
  state_.least_bytes = std::min(state_.least_bytes, bytes);
  state_.most_bytes = std::max(state_.most_bytes, bytes);
  state_.most_reserved_bytes = std::max(state_.most_reserved_bytes, reserved_bytes);
  state_.most_activation_bytes = std::max(state_.most_activation_bytes, activation_bytes_);
  state_.allocations_since_failure += allocations;
  // An equal peak is taken too, as more is known of the blocks by then.
  if (bytes < state_.peak_bytes || allocations == 0) return;
  state_.peak_bytes = bytes;
  state_.peak_reserved_bytes = reserved_bytes;
  // But a loop's first steps are sampled best, and its later peaks are hardly higher.
  if (spacing_bytes_ > spacing_at_peak_ &&
      bytes - owned_peak_bytes_ < std::min(bytes / 50, spacing_bytes_ / 8))
    return;
  ++peak_number_;
  state_.peak_ns = spool::now_ns();
  owned_peak_bytes_ = bytes;
  spacing_at_peak_ = spacing_bytes_;
}

uint32_t Pool::site_of(SiteKey key) {
  if (const auto found = site_ids_.find(key); found != site_ids_.end()) return found->second;
  if (sites_.size() >= kMostSites) return 0;
  if (sites_.size() >= kMostSitesWithModules) key.module = 0;
  if (!site_ids_.contains(key)) {
    sites_.push_back({{.position = key.position, .use = key.use, .module = key.module}, 0});
    site_ids_[key] = static_cast<uint32_t>(sites_.size() - 1);
  }
  return site_ids_[key];
}

void Pool::change(uint32_t site, int64_t bytes) {
  auto& [state, peak_number] = sites_[site];
  if (std::exchange(peak_number, peak_number_) != peak_number_) state.peak_bytes = state.bytes;
  state.bytes += bytes;
  state.least_bytes = std::min(state.least_bytes, state.bytes);
  if (is_activation(state.use)) activation_bytes_ += bytes;
}

void Pool::add_block(uintptr_t address, int64_t size, int64_t weight, const SiteKey& site) {
  const Block block{size, weight, weight > 0 ? site_of(site) : 0};
  blocks_.insert_or_assign(address, block);
  change(block.site, weight);
  if (is_activation(site.use))
    state_.largest_activation_bytes = std::max(state_.largest_activation_bytes, size);
}

int64_t Pool::remove_block(uintptr_t address, bool in_backward) {
  const auto found = blocks_.find(address);
  if (found == blocks_.end()) return 0;
  const Block block = found->second;
  blocks_.erase(found);
  change(block.site, -block.weight);
  if (in_backward && block.site != 0) sites_[block.site].state.freed_in_backward = 1;
  return block.size;
}

bool Pool::make_parameter(uintptr_t address, uint16_t module) {
  const auto found = blocks_.find(address);
  if (found == blocks_.end()) return false;
  Block& block = found.value();
  const uint32_t site = site_of({sites_[block.site].state.position, MemoryUse::parameters, module});
  change(block.site, -block.weight);
  block = {block.size, block.size, site};
  change(site, block.size);
  return true;
}

void Pool::begin_census(int64_t limit_bytes) {
  state_.is_exact = 0;
  state_.limit_bytes = limit_bytes;
  for (uint32_t site = 0; site < sites_.size(); ++site) change(site, -sites_[site].state.bytes);
}

void Pool::add_to_census(const SiteKey& site, int64_t bytes) { change(site_of(site), bytes); }

void Pool::publish(Stream& stream, spool::MemoryRecord record) {
  const size_t most = std::min(sites_.size(), spool::kMostSitesInRecord);
  std::byte* out = stream.reserve(sizeof(record) + most * sizeof(spool::MemorySiteState));
  if (out == nullptr) return;
  out += sizeof(record);
  // Where not all may fit, those are left out that are too small for half of the room to fill.
  const int64_t least_bytes =
      most < sites_.size() ? state_.peak_bytes / int64_t{spool::kMostSitesInRecord / 2} : 0;
  size_t count = 0;
  for (const auto& [site, peak_number] : sites_) {
    spool::MemorySiteState state = site;
    if (peak_number != peak_number_) state.peak_bytes = state.bytes;
    if (std::max(state.bytes, state.peak_bytes) <= least_bytes || ++count > most) continue;
    std::memcpy(out, &state, sizeof(state));
    out += sizeof(state);
  }
  stream.commit(record, out);
  published_peak_bytes_ = state_.peak_bytes;
}

void Pool::end_reading(Stream& stream, int64_t now_ns) {
  state_.time_ns = now_ns;
  publish(stream, state_);
  has_changed_ = false;
  state_.since_ns = now_ns;
  bytes_at_reading_ = state_.least_bytes = state_.most_bytes = state_.bytes;
  state_.most_reserved_bytes = state_.reserved_bytes;
  for (Site& site : sites_) site.state.least_bytes = site.state.bytes;
}

void Pool::publish_reading(Stream& stream, int64_t now_ns) {
  if (!has_changed_) state_.since_ns = now_ns;
  const int64_t period_ns = std::max(kLeastReadingNs, std::ssize(sites_) * kReadingNsForEachSite);
  if (now_ns - state_.since_ns >= period_ns) end_reading(stream, now_ns);
}

void Pool::publish_census(Stream& stream, int64_t now_ns) {
  state_.since_ns = now_ns;
  state_.least_bytes = state_.most_bytes = state_.bytes;
  for (Site& site : sites_) site.state.least_bytes = site.state.bytes;
  end_reading(stream, now_ns);
}

void Pool::publish_last(Stream& stream, int64_t now_ns) {
  if (has_changed_) end_reading(stream, now_ns);
}

void Pool::publish_if_risen(Stream& stream) {
  if (state_.bytes - bytes_at_reading_ >= kEarlyReadingBytes &&
      early_readings_ < kMostEarlyReadings) {
    ++early_readings_;
    return end_reading(stream, spool::now_ns());
  }
  const int64_t rise_bytes = state_.peak_bytes - published_peak_bytes_;
  if (rise_bytes < std::max(kLeastRiseBytes, published_peak_bytes_ / 100)) return;
  spool::MemoryRecord record = state_;
  record.time_ns = state_.peak_ns;
  record.since_ns = 0;
  publish(stream, record);
}

void Pool::publish_failure(Stream& stream, int64_t size, spool::CodePosition position) {
  state_.allocations_since_failure = 0;
  spool::MemoryRecord record = state_;
  record.time_ns = spool::now_ns();
  record.since_ns = 0;
  record.refused_bytes = size;
  record.refused_at = position;
  publish(stream, record);
}

}  // namespace gapscope::collector::memory
