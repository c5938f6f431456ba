#include "formats/memory/memory_replay.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <vector>

namespace gapscope::formats {
namespace {

/// Fewer may come from the code that handles the error before the program ends.
constexpr int64_t kAllocationsOfASurvivor = 20;
constexpr size_t kNoChange = SIZE_MAX;

/// The position of the refusal that the program did not go on from, if there is one.
size_t fatal_refusal(std::span<const MemoryChange> changes) {
  int64_t later_allocations = 0;
  int64_t largest_bytes = 0;
  for (size_t i = changes.size(); i-- > 0 && later_allocations < kAllocationsOfASurvivor;) {
    const MemoryChange& change = changes[i];
    if (change.is_refused)
      return later_allocations > 0 && largest_bytes >= change.bytes ? kNoChange : i;
    if (!change.allocates()) continue;
    ++later_allocations;
    largest_bytes = std::max(largest_bytes, change.bytes);
  }
  return kNoChange;
}

class MemoryReplay {
 public:
  MemoryReplay(std::span<const MemoryChange> changes, Trace& trace)
      : changes_(changes), trace_(trace), effects_(changes.size()) {}

  MemoryLog run() {
    match_blocks();
    const MemoryChange& peak =
        *std::ranges::max_element(changes_, {}, &MemoryChange::allocated_bytes);
    log_.peak_ns = peak.time_ns;
    log_.peak_bytes = peak.allocated_bytes;
    log_.peak_reserved_bytes = peak.reserved_bytes;
    const size_t fatal = fatal_refusal(changes_);
    for (size_t i = 0; i < changes_.size(); ++i) {
      const MemoryChange& change = changes_[i];
      apply_and_read(i);
      if (&change == &peak) note_owners(change, &MemoryOwner::peak_bytes);
      if (i == std::min(fatal, changes_.size() - 1)) note_owners(change, &MemoryOwner::last_bytes);
      if (i == fatal) {
        log_.failure = {
            MemoryFailureKind::refused, change.time_ns,       line_of(change), change.bytes,
            change.allocated_bytes,     change.reserved_bytes};
      } else if (change.is_refused) {
        ++log_.survived_failures;
      }
    }
    log_.add(std::move(reading_));
    return std::move(log_);
  }

 private:
  /// What a change does to the blocks whose allocation was seen.
  struct Effect {
    /// The allocation whose block it ends.
    size_t ends = kNoChange;
    /// Of the block that it begins.
    size_t owner = kNoChange;
  };

  size_t line_of(const MemoryChange& change) {
    const auto [known, is_new] = lines_.try_emplace(change.site.line);
    if (is_new) {
      const Frame& frame = trace_.frames[change.site.line];
      known->second = log_.find_or_add({std::string(trace_.strings[frame.file]), frame.line,
                                        std::string(trace_.strings[frame.function])});
    }
    return known->second;
  }

  /// What a block was for shows best at its end. `end` is null if it was never seen to be freed.
  void choose_owner(size_t allocation, const MemoryChange* end) {
    const MemorySite& site = changes_[allocation].site;
    const bool is_needed_by_backward = end != nullptr && end->site.in_backward && !site.in_backward;
    MemoryUse use = site.use;
    if (is_needed_by_backward) {
      use = MemoryUse::activations;
    } else if (use == MemoryUse::optimizer_state && end != nullptr &&
               end->time_ns <= site.step_end_ns) {
      use = MemoryUse::temporaries;
    }
    const size_t line = line_of(changes_[allocation]);
    const auto [known, is_new] = owners_.try_emplace({line, site.module, use}, log_.owners.size());
    if (is_new) log_.owners.push_back({line, std::string(trace_.strings[site.module]), use});
    if (is_needed_by_backward) log_.owners[known->second].freed_in_backward = true;
    effects_[allocation].owner = known->second;
  }

  void match_blocks() {
    std::map<int64_t, size_t> alive;  // the allocation at each address
    int64_t alive_bytes = 0;
    for (size_t i = 0; i < changes_.size(); ++i) {
      const MemoryChange& change = changes_[i];
      if (change.is_refused || change.bytes == 0 || change.address == 0) continue;
      if (const auto block = alive.extract(change.address)) {
        if (change.allocates()) warn_of_missing_frees();
        choose_owner(block.mapped(), change.allocates() ? nullptr : &change);
        effects_[i].ends = block.mapped();
        alive_bytes -= changes_[block.mapped()].bytes;
      }
      if (change.allocates() && alive_bytes + change.bytes < kMemoryLimitBytes) {
        alive.emplace(change.address, i);
        alive_bytes += change.bytes;
      }
    }
    for (const auto& [address, allocation] : alive) choose_owner(allocation, nullptr);
    bytes_by_owner_.resize(log_.owners.size());
    bytes_by_line_.resize(log_.lines.size());
  }

  void warn_of_missing_frees() {
    trace_.capture.warnings
        ["some tensors were freed unseen, as on a thread that was not profiled, "
         "so the memory that is shown may be too much"] = 1;
  }

  /// Returns the line whose bytes have changed.
  size_t count(size_t allocation, int64_t sign) {
    const size_t index = effects_[allocation].owner;
    const MemoryOwner& owner = log_.owners[index];
    const int64_t bytes = sign * changes_[allocation].bytes;
    bytes_by_owner_[index] += bytes;
    bytes_by_line_[owner.line] += bytes;
    owned_bytes_ += bytes;
    if (is_activation(owner.use)) {
      log_.most_activation_bytes = std::max(log_.most_activation_bytes, activation_bytes_ += bytes);
      log_.largest_activation_bytes = std::max(log_.largest_activation_bytes, bytes);
    }
    return owner.line;
  }

  /// A reading covers a slice of the time, from the level that it found. One of a single moment
  /// comes before each pause, since a reading does not tell at which level it ended.
  void apply_and_read(size_t i) {
    const MemoryChange& change = changes_[i];
    if (i > 0 && slice_of(i) != slice_of(i - 1)) start_reading(change.time_ns, changes_[i - 1]);
    const size_t freed_line = effects_[i].ends != kNoChange ? count(effects_[i].ends, -1) : 0;
    if (effects_[i].owner != kNoChange) count(i, 1);
    if (i == 0) start_reading(change.time_ns, change);
    reading_.end_ns = change.time_ns;
    reading_.least_bytes = std::min(reading_.least_bytes, change.allocated_bytes);
    reading_.most_bytes = std::max(reading_.most_bytes, change.allocated_bytes);
    reading_.reserved_bytes = std::max(reading_.reserved_bytes, change.reserved_bytes);
    reading_.floors[freed_line] = std::min(reading_.floors[freed_line], bytes_by_line_[freed_line]);
    const bool pauses = i + 1 == changes_.size() || slice_of(i + 1) > slice_of(i) + 1;
    if (pauses && reading_.least_bytes != reading_.most_bytes)
      start_reading(change.time_ns, change);
  }

  /// There is one slice fewer than readings, which leaves room for that of the last moment.
  [[nodiscard]] int64_t slice_of(size_t i) const {
    constexpr auto kSlices = static_cast<int64_t>(kMostMemoryReadings) - 1;
    const int64_t first_ns = changes_.front().time_ns;
    return (changes_[i].time_ns - first_ns) / ((changes_.back().time_ns - first_ns) / kSlices + 1);
  }

  void start_reading(int64_t time_ns, const MemoryChange& latest) {
    if (!reading_.floors.empty()) log_.add(std::move(reading_));
    reading_ = {.start_ns = time_ns,
                .end_ns = time_ns,
                .least_bytes = latest.allocated_bytes,
                .most_bytes = latest.allocated_bytes,
                .reserved_bytes = latest.reserved_bytes,
                .floors = bytes_by_line_};
  }

  void note_owners(const MemoryChange& change, int64_t MemoryOwner::*bytes) {
    // Some of these blocks are gone, and nothing says which.
    if (owned_bytes_ > change.allocated_bytes) return warn_of_missing_frees();
    for (size_t i = 0; i < log_.owners.size(); ++i) log_.owners[i].*bytes = bytes_by_owner_[i];
  }

  std::span<const MemoryChange> changes_;
  Trace& trace_;
  std::vector<Effect> effects_;  // by change
  std::map<FrameId, size_t> lines_;
  std::map<std::tuple<size_t, StringId, MemoryUse>, size_t> owners_;

  std::vector<int64_t> bytes_by_owner_;
  std::vector<int64_t> bytes_by_line_;
  int64_t owned_bytes_ = 0;
  int64_t activation_bytes_ = 0;
  MemoryReading reading_;
  MemoryLog log_;
};

}  // namespace

MemoryLog replay_memory(std::span<const MemoryChange> changes, Trace& trace) {
  return MemoryReplay(changes, trace).run();
}

}  // namespace gapscope::formats
