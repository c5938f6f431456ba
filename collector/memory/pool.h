// The sums for one framework's memory on one device: its total, and what each site owns. A site is
// a place in the code, a module and a use.
//
// What each site owned at the peak is known without ever going through them all. Peaks are
// numbered, and a site notes its bytes just before its first change after the latest peak.
#pragma once

#include <tsl/robin_map.h>

#include <vector>

#include "collector/core/hashing.h"
#include "collector/core/stream.h"
#include "trace/spool/memory_records.h"

namespace gapscope::collector::memory {

struct SiteKey {
  spool::CodePosition position{};
  MemoryUse use{};
  uint16_t module = 0;

  bool operator==(const SiteKey& other) const {
    return position.code_key == other.position.code_key &&
           position.bytecode_offset == other.position.bytecode_offset && use == other.use &&
           module == other.module;
  }
};

struct MixingHash {
  size_t operator()(uintptr_t address) const { return hash_combine(0, address); }
  size_t operator()(const SiteKey& key) const {
    return hash_combine(key.position.code_key + static_cast<uint64_t>(key.position.bytecode_offset),
                        uint64_t{key.module} << 8U | static_cast<uint64_t>(key.use));
  }
};

/// It is not for several threads at once, and may throw std::bad_alloc.
class Pool {
 public:
  explicit Pool(const spool::MemoryPoolName& name);

  [[nodiscard]] const spool::MemoryPoolName& name() const { return state_.pool; }
  [[nodiscard]] int64_t bytes() const { return state_.bytes; }
  [[nodiscard]] int64_t bytes_below_peak() const { return state_.peak_bytes - state_.bytes; }

  /// Between two samples of small blocks, from now on.
  void set_spacing(int64_t bytes) { spacing_bytes_ = bytes; }
  void note_older_blocks() { state_.is_exact = 0; }

  /// The total is set apart from the blocks, and after them, since not all blocks are known here.
  void set_total(int64_t bytes, int64_t reserved_bytes, int64_t allocations);

  /// A sampled block has the `weight` of all that it stands for, and one that only has to be
  /// remembered has none.
  void add_block(uintptr_t address, int64_t size, int64_t weight, const SiteKey& site);
  /// Returns its size, or 0 if it is not known.
  int64_t remove_block(uintptr_t address, bool in_backward);
  /// Keeps its line. False if it is not known.
  bool make_parameter(uintptr_t address, uint16_t module);

  /// For an allocator that cannot be watched: the sites own what `add_to_census` then gives them.
  void begin_census(int64_t limit_bytes);
  void add_to_census(const SiteKey& site, int64_t bytes);

  /// Ends the reading, if one is due.
  void publish_reading(Stream& stream, int64_t now_ns);
  void publish_census(Stream& stream, int64_t now_ns);
  /// After an allocation: a process that is being killed may not live to the next reading.
  void publish_if_risen(Stream& stream);
  void publish_failure(Stream& stream, int64_t size, spool::CodePosition position);
  /// At the end, whether or not a reading is due.
  void publish_last(Stream& stream, int64_t now_ns);

 private:
  struct Site {
    spool::MemorySiteState state;
    uint64_t peak_number;
  };
  struct Block {
    int64_t size;
    int64_t weight;
    uint32_t site;
  };

  uint32_t site_of(SiteKey key);
  void change(uint32_t site, int64_t bytes);
  void publish(Stream& stream, spool::MemoryRecord record);
  void end_reading(Stream& stream, int64_t now_ns);

  spool::MemoryRecord state_{};
  uint64_t peak_number_ = 0;
  /// The total and the spacing when the sites' bytes at the peak were taken.
  int64_t owned_peak_bytes_ = 0;
  int64_t spacing_at_peak_ = 0;
  int64_t spacing_bytes_ = 0;
  int64_t published_peak_bytes_ = 0;
  int64_t activation_bytes_ = 0;
  int64_t bytes_at_reading_ = 0;
  int early_readings_ = 0;
  bool has_changed_ = false;
  std::vector<Site> sites_;
  tsl::robin_map<SiteKey, uint32_t, MixingHash> site_ids_;
  tsl::robin_map<uintptr_t, Block, MixingHash> blocks_;
};

}  // namespace gapscope::collector::memory
