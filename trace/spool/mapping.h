#pragma once

#include <sys/mman.h>

#include "trace/spool/format.h"

namespace gapscope::inline trace::spool {

/// A spool file in memory. It is mapped in pieces as they are needed, because address space that
/// is only reserved also counts against `ulimit -v`. Async-signal-safe, and for several threads.
class Mapping {
 public:
  static constexpr size_t kChunksPerPiece = 16;
  static constexpr size_t kPieceBytes = kChunksPerPiece * kChunkBytes;

  [[nodiscard]] bool map_header(int file) { return map_chunk(file, 0); }

  [[nodiscard]] bool map_chunk(int file, size_t index) {
    const size_t piece = (1 + index) / kChunksPerPiece;
    if (pieces_[piece].load() != nullptr) return true;
    void* memory = mmap(nullptr, kPieceBytes, PROT_READ | PROT_WRITE, MAP_SHARED, file,
                        static_cast<off_t>(piece * kPieceBytes));
    if (memory == MAP_FAILED) return false;
    madvise(memory, kPieceBytes, MADV_DONTDUMP);
    Chunk* none = nullptr;
    if (!pieces_[piece].compare_exchange_strong(none, static_cast<Chunk*>(memory))) {
      munmap(memory, kPieceBytes);
    }
    return true;
  }

  [[nodiscard]] FileHeader& header() const {
    return *reinterpret_cast<FileHeader*>(pieces_[0].load());
  }

  /// One that has been mapped.
  [[nodiscard]] Chunk& chunk(size_t index) const {
    return pieces_[(1 + index) / kChunksPerPiece].load()[(1 + index) % kChunksPerPiece];
  }

  template <typename Visit>
  void for_each_piece(const Visit& visit) const {
    for (const std::atomic<Chunk*>& piece : pieces_) {
      if (Chunk* memory = piece.load()) visit(memory);
    }
  }

 private:
  std::array<std::atomic<Chunk*>, kMaxChunks / kChunksPerPiece + 1> pieces_{};
};

}  // namespace gapscope::inline trace::spool
