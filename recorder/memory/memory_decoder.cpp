#include "recorder/memory/memory_decoder.h"

#include <algorithm>

#include "base/text.h"
#include "recorder/memory/logs.h"

namespace gapscope::recorder {
namespace {

constexpr size_t kMostHeld = 64;
/// Unless its ending tells, a program that allocates this often after a refusal has gone on, as
/// after a search for a workspace or a batch size.
constexpr int64_t kAllocationsOfSurvivor = 64;

std::string name_in(std::span<const char> letters) {
  return valid_utf8(std::string(letters.begin(), std::ranges::find(letters, '\0')));
}

void add_size(int64_t& sum, int64_t bytes) { sum = as_size(sum + as_size(bytes)); }

void survive(MemoryLog& log) {
  ++log.survived_failures;
  log.failure.reset();
}

}  // namespace

bool MemoryDecoder::add(const spool::MemoryRecord& record, RecordBytes rest) {
  const auto is_before_end = [&](int64_t ns) { return ns >= 0 && ns <= record.time_ns; };
  if (!is_before_end(record.since_ns) || record.peak_ns < 0 || record.peak_ns >= kTimeLimitNs)
    return false;
  Held held{record};
  while (const auto site = rest.take<spool::MemorySiteState>()) {
    if (index_of(site->use) >= kValueCount<MemoryUse>) return false;
    held.sites.push_back(*site);
  }
  held_.push_back(std::move(held));
  release(false);
  return true;
}

bool MemoryDecoder::add(const spool::MemoryModuleRecord& record, RecordBytes rest) {
  modules_[record.module] = valid_utf8(rest.take_padded(record.name_bytes));
  return true;
}

bool MemoryDecoder::is_defined(const Held& held) {
  const auto is_known = [&](spool::CodePosition position) {
    return position.code_key == 0 || is_set(python_->frame_at(position));
  };
  return is_known(held.record.refused_at) &&
         std::ranges::all_of(held.sites, is_known, &spool::MemorySiteState::position);
}

void MemoryDecoder::release(bool all) {
  while (!held_.empty() && (all || held_.size() > kMostHeld || is_defined(held_.front()))) {
    take(held_.front());
    held_.pop_front();
  }
}

size_t MemoryDecoder::owner_of(const spool::MemorySiteState& site, MemoryLog& log) {
  auto& known = owners_[{log.framework, log.device}];
  const std::array key = {site.position.code_key,
                          static_cast<uint64_t>(site.position.bytecode_offset),
                          uint64_t{site.module} << 32U | index_of(site.use)};
  if (const auto found = known.find(key); found != known.end()) return found->second;
  const MemoryOwner owner{memory_line(*trace_, python_->frame_at(site.position), log),
                          modules_[site.module], site.use};
  const auto same = std::ranges::find_if(log.owners, [&](const MemoryOwner& other) {
    return other.line == owner.line && other.use == owner.use && other.module == owner.module;
  });
  const auto index = static_cast<size_t>(same - log.owners.begin());
  if (same == log.owners.end()) log.owners.push_back(owner);
  return known[key] = index;
}

MemoryLog& MemoryDecoder::log_of(const Held& held) {
  const spool::MemoryPoolName& pool = held.record.pool;
  return memory_log(*trace_, process_, name_in(pool.framework), name_in(pool.device));
}

void MemoryDecoder::take_last_bytes(const Held& held, MemoryLog& log) {
  if (log.device == kWholeProcess) return;
  for (MemoryOwner& owner : log.owners) owner.last_bytes = 0;
  for (const spool::MemorySiteState& site : held.sites) {
    const size_t index = owner_of(site, log);
    add_size(log.owners[index].last_bytes, site.bytes);
  }
}

void MemoryDecoder::take_failure(const Held& held, MemoryLog& log) {
  const spool::MemoryRecord& record = held.record;
  log.failure = {MemoryFailureKind::refused,
                 record.time_ns,
                 memory_line(*trace_, python_->frame_at(record.refused_at), log),
                 as_size(record.refused_bytes),
                 as_size(record.bytes),
                 as_size(record.reserved_bytes)};
  take_last_bytes(held, log);
}

bool MemoryDecoder::add(const spool::MemoryEndingRecord& record) {
  release(true);
  has_ended_ = true;
  if (record.is_fatal == 0) {
    for (MemoryLog& log : trace_->memory) {
      if (log.process == process_ && log.failure && log.failure->kind == MemoryFailureKind::refused)
        survive(log);
    }
  } else if (last_refusal_) {
    MemoryLog& log = log_of(*last_refusal_);
    if (!log.failure && log.survived_failures > 0) --log.survived_failures;
    take_failure(*last_refusal_, log);
  }
  return true;
}

void MemoryDecoder::take(const Held& held) {
  const spool::MemoryRecord& record = held.record;
  MemoryLog& log = log_of(held);
  const bool is_refusal = record.refused_bytes >= 0;
  if (log.failure &&
      (is_refusal || (!has_ended_ && record.allocations_since_failure >= kAllocationsOfSurvivor)))
    survive(log);
  if (is_refusal) {
    take_failure(last_refusal_.emplace(held), log);
  } else if (!log.failure) {
    take_last_bytes(held, log);
  }
  // The rest of that log is what the recorder itself has seen.
  if (log.device == kWholeProcess) return;

  log.is_exact = record.is_exact != 0;
  log.peak_ns = record.peak_ns;
  log.peak_bytes = as_size(record.peak_bytes);
  log.peak_reserved_bytes = as_size(record.peak_reserved_bytes);
  log.most_activation_bytes = as_size(record.most_activation_bytes);
  log.largest_activation_bytes = as_size(record.largest_activation_bytes);
  log.limit_bytes = as_size(record.limit_bytes);
  for (MemoryOwner& owner : log.owners) owner.peak_bytes = 0;
  MemoryReading reading{record.since_ns, record.time_ns, as_size(record.least_bytes),
                        as_size(record.most_bytes), as_size(record.most_reserved_bytes)};
  for (const spool::MemorySiteState& site : held.sites) {
    const size_t index = owner_of(site, log);
    MemoryOwner& owner = log.owners[index];
    owner.freed_in_backward = owner.freed_in_backward || site.freed_in_backward != 0;
    add_size(owner.peak_bytes, site.peak_bytes);
    reading.floors.resize(log.lines.size());
    add_size(reading.floors[owner.line], site.least_bytes);
  }
  if (record.since_ns != 0) log.add(std::move(reading));
}

}  // namespace gapscope::recorder
