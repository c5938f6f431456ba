#include "collector/core/spool_file.h"

#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <cerrno>

#include "trace/spool/host.h"

namespace gapscope::collector {
namespace {

using spool::ChunkState;
using spool::kChunkBytes;

constexpr int kPopulateWrite = 23;  // MADV_POPULATE_WRITE; older kernels just refuse it

/// Space is taken by writing, because touching a hole on a full disk would raise SIGBUS.
bool write_zeros(int file, size_t offset) {
  static std::array<char, kChunkBytes> zeros;
  return pwrite(file, zeros.data(), zeros.size(), static_cast<off_t>(offset)) == std::ssize(zeros);
}

/// Writing past the file size limit would kill the host with SIGXFSZ.
size_t chunks_within_file_size_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  return std::min<size_t>(limit.rlim_cur / kChunkBytes, 1 + spool::kMaxChunks);
}

}  // namespace

SpoolFile* SpoolFile::create(const std::string& folder) {
  const size_t chunks = chunks_within_file_size_limit();
  if (chunks < 2) return nullptr;
  // The time first, so that names sort in the order in which processes began.
  const std::string path = folder + "/" + std::to_string(spool::now_ns()) + "-" +
                           std::to_string(getpid()) + spool::kFileSuffix;
  const int file = open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (file < 0) return nullptr;
  void* mapping = write_zeros(file, 0) ? mmap(nullptr, spool::kMappingBytes, PROT_READ | PROT_WRITE,
                                              MAP_SHARED, file, 0)
                                       : MAP_FAILED;
  close(file);
  if (mapping == MAP_FAILED) {
    unlink(path.c_str());
    return nullptr;
  }
  madvise(mapping, spool::kMappingBytes, MADV_DONTDUMP);
  return new SpoolFile(path, static_cast<spool::FileHeader*>(mapping), chunks - 1);
}

void SpoolFile::detach() {
  chunk_limit_ = 0;
  // If this fails, the file stays mapped, which only keeps its space.
  static_cast<void>(mmap(header_, spool::kMappingBytes, PROT_READ | PROT_WRITE,
                         MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
}

spool::Chunk* SpoolFile::claim_chunk(uint32_t stream, uint32_t sequence, int32_t tid) {
  size_t index = 0;
  if (!claim_free_chunk(index) && !add_chunk(index)) return nullptr;
  spool::Chunk& chunk = spool::chunk_at(*header_, index);
  chunk.stream = stream;
  chunk.sequence = sequence;
  chunk.tid = tid;
  chunk.stored_bytes = 0;
  chunk.committed_bytes.store(0, std::memory_order_relaxed);
  header_->chunk_states[index].store(ChunkState::writing, std::memory_order_release);
  return &chunk;
}

void SpoolFile::seal(const spool::Chunk& chunk) {
  const auto index = static_cast<size_t>(&chunk - &spool::chunk_at(*header_, 0));
  header_->chunk_states[index].store(ChunkState::sealed, std::memory_order_release);
}

// Always from the first chunk on, so that the few warm ones are reused.
bool SpoolFile::claim_free_chunk(size_t& index) {
  const size_t count = std::min<size_t>(header_->chunk_count.load(), chunk_limit_);
  for (index = 0; index < count; ++index) {
    std::atomic<ChunkState>& state = header_->chunk_states[index];
    ChunkState expected = ChunkState::free;
    if (state.load(std::memory_order_relaxed) == expected &&
        state.compare_exchange_strong(expected, ChunkState::claimed, std::memory_order_acquire)) {
      return true;
    }
  }
  return false;
}

bool SpoolFile::add_chunk(size_t& index) {
  if (!can_grow_.load(std::memory_order_relaxed) || header_->chunk_count.load() >= chunk_limit_) {
    return false;
  }
  const int hosts_errno = errno;
  const int file = open(path_.c_str(), O_WRONLY | O_CLOEXEC);
  bool added = false;
  if (file >= 0) {
    index = header_->chunk_count.fetch_add(1);
    added = index < chunk_limit_ && write_zeros(file, (1 + index) * kChunkBytes);
    close(file);
    // Or a disk that is full for long would use up every index.
    auto taken = static_cast<uint32_t>(index + 1);
    if (!added) header_->chunk_count.compare_exchange_strong(taken, taken - 1);
  }
  if (added) {
    madvise(&spool::chunk_at(*header_, index), kChunkBytes, kPopulateWrite);
  } else {
    can_grow_.store(false, std::memory_order_relaxed);
  }
  errno = hosts_errno;
  return added;
}

}  // namespace gapscope::collector
