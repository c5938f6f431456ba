#include "recorder/spool/reader.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <utility>

namespace gapscope::recorder {
namespace {

using spool::ChunkState;

/// Bounds the recorder's memory when it has fallen behind.
constexpr size_t kChunksPerRead = 256;

/// Touching the mapping past the file's end would raise SIGBUS.
size_t whole_chunks_in(const FileDescriptor& file) {
  struct stat status {};
  fstat(file.get(), &status);
  return static_cast<size_t>(status.st_size) / spool::kChunkBytes;
}

}  // namespace

std::unique_ptr<SpoolReader> SpoolReader::open(const std::filesystem::path& path) {
  FileDescriptor file(::open(path.c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW));
  if (!file || whole_chunks_in(file) == 0) return nullptr;
  std::unique_ptr<SpoolReader> reader(new SpoolReader(std::move(file)));
  if (!reader->mapping_.map_header(reader->file_.get())) return nullptr;
  if (reader->header().magic.load(std::memory_order_acquire) != spool::kMagic) return nullptr;
  return reader;
}

SpoolReader::~SpoolReader() {
  mapping_.for_each_piece([](void* piece) { munmap(piece, spool::Mapping::kPieceBytes); });
}

std::vector<SpoolReader::Pending> SpoolReader::pending_chunks() {
  const size_t count = std::clamp<size_t>(whole_chunks_in(file_), 1, 1 + spool::kMaxChunks) - 1;
  std::vector<bool> finished(spool::kMaxChunks);
  for (const uint32_t index : finished_) finished[index] = true;
  std::vector<Pending> pending;
  for (uint32_t index = 0; index < count; ++index) {
    const ChunkState state = header().chunk_states[index].load(std::memory_order_acquire);
    if (finished[index] || (state != ChunkState::writing && state != ChunkState::sealed)) continue;
    if (!mapping_.map_chunk(file_.get(), index)) {
      if (!std::exchange(has_failed_to_map_, true)) ++header().dropped_records;
      continue;
    }
    const spool::Chunk& chunk = mapping_.chunk(index);
    pending.push_back({chunk.stream, chunk.sequence, index, state == ChunkState::sealed});
  }
  std::ranges::sort(pending);
  return pending;
}

bool SpoolReader::read(const Visit& visit) {
  // A scan can miss a chunk and still see its successor, if both were claimed while it ran. A
  // second scan sees all that precede what the first one saw, and is cut off there.
  std::unordered_map<uint32_t, uint32_t> last_sequence;
  for (const Pending& chunk : pending_chunks()) last_sequence[chunk.stream] = chunk.sequence;

  size_t chunks_read = 0;
  for (const Pending& pending : pending_chunks()) {
    const auto last = last_sequence.find(pending.stream);
    if (last == last_sequence.end() || pending.sequence > last->second) continue;
    if (pending.sealed && ++chunks_read > kChunksPerRead) return false;
    const spool::Chunk& chunk = mapping_.chunk(pending.index);
    const uint32_t committed = std::min<uint32_t>(
        chunk.committed_bytes.load(std::memory_order_acquire), sizeof(chunk.records));
    uint32_t& read = read_bytes_.try_emplace(pending.index, chunk.stored_bytes).first->second;
    if (read < committed) {
      visit(chunk.tid,
            {reinterpret_cast<const char*>(chunk.records.data()) + read, committed - read});
      read = committed;
    }
    if (pending.sealed) finished_.push_back(pending.index);
  }
  return true;
}

std::vector<int64_t> SpoolReader::progress() const {
  std::vector<int64_t> numbers;
  for (const auto& [index, bytes] : read_bytes_) {
    const spool::Chunk& chunk = mapping_.chunk(index);
    numbers.insert(numbers.end(), {chunk.stream, chunk.sequence, bytes});
  }
  return numbers;
}

void SpoolReader::skip_to(std::span<const int64_t> progress) {
  const std::vector<Pending> pending = pending_chunks();
  for (; progress.size() >= 3; progress = progress.subspan(3)) {
    const auto chunk = std::ranges::find_if(pending, [&](const Pending& each) {
      return each.stream == progress[0] && each.sequence == progress[1];
    });
    if (chunk != pending.end()) read_bytes_[chunk->index] = static_cast<uint32_t>(progress[2]);
  }
}

void SpoolReader::release() {
  for (const auto& [index, bytes] : read_bytes_) {
    mapping_.chunk(index).stored_bytes = bytes;
  }
  for (const uint32_t index : finished_) {
    header().chunk_states[index].store(ChunkState::free, std::memory_order_release);
  }
  read_bytes_.clear();
  finished_.clear();
}

}  // namespace gapscope::recorder
