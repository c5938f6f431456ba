#include "trace/spool/spool_file.h"

#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <cerrno>
#include <memory>

#include "trace/spool/host.h"

namespace gapscope::inline trace::spool {
namespace {

constexpr int kPopulateWrite = 23;  // MADV_POPULATE_WRITE; older kernels just refuse it

/// Space is taken by writing, because touching a hole on a full disk would raise SIGBUS.
bool write_zeros(int file, size_t offset) {
  static std::array<char, kChunkBytes> zeros;
  return pwrite(file, zeros.data(), zeros.size(), static_cast<off_t>(offset)) == std::ssize(zeros);
}

/// With the header. The host may lower its limits at any time.
size_t chunks_within_limits() {
  constexpr size_t kPartsOfAddressSpace = 32;
  rlimit file{};
  rlimit memory{};
  getrlimit(RLIMIT_FSIZE, &file);  // writing past it would kill the host with SIGXFSZ
  getrlimit(RLIMIT_AS, &memory);
  const size_t bytes = std::min(file.rlim_cur, memory.rlim_cur / kPartsOfAddressSpace);
  return std::min(bytes / kChunkBytes, 1 + kMaxChunks);
}

std::atomic<SpoolFile*> last_detached{nullptr};

}  // namespace

SpoolFile* SpoolFile::create(const std::string& folder) {
  if (chunks_within_limits() < 2) return nullptr;
  // The time first, so that names sort in the order in which processes began.
  const std::string path =
      folder + "/" + std::to_string(now_ns()) + "-" + std::to_string(getpid()) + kFileSuffix;
  const int file = open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (file < 0) return nullptr;
  std::unique_ptr<SpoolFile> created(new SpoolFile(path));
  const bool is_mapped = write_zeros(file, 0) && created->mapping_.map_header(file);
  close(file);
  if (is_mapped) return created.release();
  unlink(path.c_str());
  return nullptr;
}

void SpoolFile::detach() {
  if (is_detached_.exchange(true)) return;
  earlier_ = last_detached.exchange(this);
  // If this fails, the file stays mapped, which only keeps its space.
  mapping_.for_each_piece([](void* piece) {
    static_cast<void>(mmap(piece, Mapping::kPieceBytes, PROT_READ | PROT_WRITE,
                           MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  });
}

Chunk* SpoolFile::claim_chunk(uint32_t stream, uint32_t sequence, int32_t tid) {
  size_t index = 0;
  if (is_detached_.load() || (!claim_free_chunk(index) && !add_chunk(index))) return nullptr;
  Chunk& chunk = mapping_.chunk(index);
  chunk.index = static_cast<uint32_t>(index);
  chunk.stream = stream;
  chunk.sequence = sequence;
  chunk.tid = tid;
  chunk.stored_bytes = 0;
  chunk.committed_bytes.store(0, std::memory_order_relaxed);
  header().chunk_states[index].store(ChunkState::writing, std::memory_order_release);
  return &chunk;
}

void SpoolFile::seal(const Chunk& chunk) {
  const size_t index = chunk.index % kMaxChunks;
  header().chunk_states[index].store(ChunkState::sealed, std::memory_order_release);
}

// Always from the first chunk on, so that the few warm ones are reused.
bool SpoolFile::claim_free_chunk(size_t& index) {
  const size_t count = std::min<size_t>(header().chunk_count.load(), kMaxChunks);
  for (index = 0; index < count; ++index) {
    std::atomic<ChunkState>& state = header().chunk_states[index];
    ChunkState expected = ChunkState::free;
    if (state.load(std::memory_order_relaxed) == expected &&
        state.compare_exchange_strong(expected, ChunkState::claimed, std::memory_order_acquire)) {
      return true;
    }
  }
  return false;
}

bool SpoolFile::add_chunk(size_t& index) {
  if (!can_grow_.load(std::memory_order_relaxed)) return false;
  const size_t limit = chunks_within_limits();
  const int hosts_errno = errno;
  const int file = open(path_.c_str(), O_RDWR | O_CLOEXEC);
  bool added = false;
  if (file >= 0) {
    index = header().chunk_count.fetch_add(1);
    // Once detached, the header is all zeros, and the index is that of a chunk in use.
    added = !is_detached_.load() && 1 + index < limit && mapping_.map_chunk(file, index) &&
            write_zeros(file, (1 + index) * kChunkBytes);
    close(file);
    // Or a disk that is full for long would use up every index.
    auto taken = static_cast<uint32_t>(index + 1);
    if (!added) header().chunk_count.compare_exchange_strong(taken, taken - 1);
  }
  if (added) {
    madvise(&mapping_.chunk(index), kChunkBytes, kPopulateWrite);
  } else {
    can_grow_.store(false, std::memory_order_relaxed);
  }
  errno = hosts_errno;
  return added;
}

}  // namespace gapscope::inline trace::spool
