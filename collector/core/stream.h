#pragma once

#include <cstring>
#include <new>
#include <string_view>

#include "collector/core/spool_file.h"

namespace gapscope::collector {

/// One writer's sequence of records. It never locks, allocates or waits, so a signal handler may
/// own one. It follows `current_spool` by itself across fork and from one recording to the next.
class Stream {
 public:
  /// Room for a record of at most `bytes`, or null if there is none; a loss is counted.
  std::byte* reserve(size_t bytes) {
    if (spool_ == current_spool.load(std::memory_order_acquire) &&
        bytes <= static_cast<size_t>(limit_ - next_)) [[likely]] {
      return next_;
    }
    return reserve_in_new_chunk(bytes);
  }

  /// Publishes `record` and the bytes written behind it, up to `end`, in the room last reserved.
  template <typename Record>
  [[gnu::always_inline]] void commit(const Record& record, std::byte* end) {
    // Inlined, the fields go straight from registers to the chunk.
    auto* placed = new (next_) Record(record);
    placed->header = {Record::kType, static_cast<uint32_t>(end - next_)};
    next_ = end;
    __builtin_prefetch(end + kPrefetchBytes, 1);
    __builtin_prefetch(end + kPrefetchBytes + 64, 1);
    chunk_->committed_bytes.store(static_cast<uint32_t>(end - chunk_->records.data()),
                                  std::memory_order_release);
  }

  /// Appends a record followed by the padded `texts`; false if it was dropped.
  template <typename Record, typename... Texts>
  [[gnu::always_inline]] bool append(const Record& record, Texts... texts) {
    std::byte* out = reserve((sizeof(record) + ... + spool::padded(texts.size())));
    if (out == nullptr) return false;
    out += sizeof(record);
    ((out = put_padded(out, texts)), ...);
    commit(record, out);
    return true;
  }

  static std::byte* put_padded(std::byte* out, std::string_view text) {
    if (text.size() >= 8 && text.size() <= 64) {
      // For texts this short, calling memcpy costs more than the copy.
      for (size_t at = 0; at + 8 < text.size(); at += 8) std::memcpy(out + at, &text[at], 8);
      std::memcpy(out + text.size() - 8, &text[text.size() - 8], 8);
    } else if (!text.empty()) {
      std::memcpy(out, text.data(), text.size());
    }
    return out + spool::padded(text.size());
  }

  /// Whether this stream has defined the code object already, and whose it is. The memory is
  /// bounded: what is forgotten is defined again.
  struct KnownCode {
    uint64_t key = 0;
    Owner owner{};
  };
  KnownCode& known_code(uint64_t key) {
    if (spool_ != current_spool.load(std::memory_order_acquire)) follow_current_spool();
    // Defining one takes system calls, so those of one deep stack must never evict each other.
    for (size_t way = 0; way < kCodeWays; ++way) {
      KnownCode& known = known_code_[(key + way) % known_code_.size()];
      if (known.key == key || known.key == 0) return known;
    }
    return known_code_[(key + evictions_++ % kCodeWays) % known_code_.size()];
  }

  /// The code of a frame that a recent sample held, under a hash of what the frame holds.
  struct KnownFrame {
    uint64_t hash = 0;
    uint64_t code_key = 0;
  };
  KnownFrame& known_frame(uint64_t hash) {
    if (spool_ != current_spool.load(std::memory_order_acquire)) follow_current_spool();
    return known_frames_[hash % known_frames_.size()];
  }

  /// Hands the current chunk back, as when the thread ends.
  void close();

 private:
  /// The recorder had a reused chunk last, so its cache lines are asked for well ahead.
  static constexpr size_t kPrefetchBytes = 512;
  static constexpr size_t kCodeWays = 16;

  std::byte* reserve_in_new_chunk(size_t bytes);
  void follow_current_spool();

  SpoolFile* spool_ = nullptr;
  spool::Chunk* chunk_ = nullptr;
  std::byte* next_ = nullptr;
  std::byte* limit_ = nullptr;
  uint32_t id_ = 0;
  uint32_t sequence_ = 0;
  uint32_t evictions_ = 0;
  std::array<KnownCode, 1024> known_code_{};
  std::array<KnownFrame, 256> known_frames_{};
};

}  // namespace gapscope::collector
