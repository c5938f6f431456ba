#pragma once

#include <atomic>
#include <string>

#include "trace/spool/mapping.h"

namespace gapscope::inline trace::spool {

/// The writing side of one process's spool. It holds no file descriptor, since the host may close
/// any. Objects are never freed: other threads may still be appending when a recording ends.
class SpoolFile {
 public:
  /// Null if the file cannot be made. The recorder ignores it until `publish`.
  static SpoolFile* create(const std::string& folder);

  void publish() { header().magic.store(kMagic, std::memory_order_release); }

  /// Swaps the file for private memory, so that late appends go nowhere and its space is freed.
  void detach();

  /// An empty chunk in the `writing` state, or null when the spool is full. Async-signal-safe.
  Chunk* claim_chunk(uint32_t stream, uint32_t sequence, int32_t tid);
  void seal(const Chunk& chunk);

  uint32_t new_stream_id() { return ++streams_; }
  void count_drop() { header().dropped_records.fetch_add(1, std::memory_order_relaxed); }
  /// After a failure to grow, appends stop trying until this is called.
  void allow_growth() { can_grow_.store(true, std::memory_order_relaxed); }

  [[nodiscard]] FileHeader& header() const { return mapping_.header(); }
  /// One of the first `chunk_count`.
  [[nodiscard]] Chunk& chunk(size_t index) const { return mapping_.chunk(index); }

 private:
  explicit SpoolFile(std::string path) : path_(std::move(path)) {}

  bool claim_free_chunk(size_t& index);
  bool add_chunk(size_t& index);

  std::string path_;
  Mapping mapping_;
  std::atomic<bool> is_detached_{false};
  /// Keeps every spool reachable, or LeakSanitizer would fail a host that forks.
  SpoolFile* earlier_ = nullptr;
  std::atomic<uint32_t> streams_{0};
  std::atomic<bool> can_grow_{true};
};

}  // namespace gapscope::inline trace::spool
