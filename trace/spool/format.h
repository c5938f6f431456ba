// The spool: one shared file per process, which its threads append to and the recorder drains.
// It is private to one release; only the SQLite trace is a promise.
//
// The file is a header and then equal chunks. A stream (one writer) claims a free chunk, publishes
// records by raising `committed_bytes`, and seals it when full; the recorder frees it again. Each
// stream defines the code objects it mentions, so streams never depend on each other.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include "trace/model/vocabulary.h"

namespace gapscope::inline trace::spool {

constexpr uint64_t kMagic = 0x314c4f4f50534147;  // "GASPOOL1"
constexpr size_t kChunkBytes = size_t{64} << 10U;
constexpr size_t kMaxChunks = 8192;  // 512 MiB; beyond it records are dropped and counted

constexpr const char* kFileSuffix = ".spool";

enum class ChunkState : uint8_t { absent, free, claimed, writing, sealed };

/// Whether the process has become another program, and whether that was given the collector.
enum class Exec : uint32_t { none, preloaded, not_preloaded };

struct FileHeader {
  std::atomic<uint64_t> magic;  // stored last
  int32_t pid;
  int32_t parent_pid;
  /// Its number for itself and its main thread, if it is in a PID namespace that the recorder is
  /// outside of; else 0.
  int32_t inner_pid;
  uint64_t start_ticks;  // with the pid, tells this process from a later one
  int64_t start_ns;
  int64_t rank;
  uint32_t windowed;
  std::atomic<uint32_t> chunk_count;
  std::atomic<uint64_t> dropped_records;
  std::atomic<int64_t> exit_ns;  // 0 until an orderly exit begins
  std::atomic<Exec> exec;
  /// Set by the process once it writes no more, or by the recorder once it reads no more.
  std::atomic<uint32_t> closed;
  /// The operators and step marks so far, by which `check` sees that a start-up is over.
  std::atomic<int64_t> progress;
  std::array<char, 4096> command;  // arguments, each ended by a zero
  std::array<std::atomic<ChunkState>, kMaxChunks> chunk_states;
};
static_assert(sizeof(FileHeader) <= kChunkBytes);

struct Chunk {
  uint32_t stream;
  uint32_t sequence;  // within the stream
  int32_t tid;
  std::atomic<uint32_t> committed_bytes;
  uint32_t stored_bytes;  // the recorder's: how much of it is safely in the trace
  uint32_t index;         // the writer's
  alignas(64) std::array<std::byte, kChunkBytes - 64> records;
};
static_assert(sizeof(Chunk) == kChunkBytes);

constexpr size_t padded(size_t bytes) { return (bytes + 7) & ~size_t{7}; }

enum class RecordType : uint32_t {
  begin = 1,
  end,
  code,
  sample,
  clock,
  window,
  module,
  warning,
  event,
  stop,
  scope,
  // In cuda_records.h.
  cuda_status,
  cuda_clock,
  cuda_name,
  cuda_device,
  cuda_call,
  cuda_work,
  cuda_sync,
  cuda_problem,
  cuda_site,
  cuda_stack,
  nvtx,
  // In xla_records.h.
  xla_dispatch,
  xla_run,
  xla_progress,
  xla_piece,
  xla_program,
  xla_window,
  // In memory_records.h.
  memory,
  memory_module,
  memory_ending,
  // In julia_records.h.
  julia_code,
  julia_product
};

struct RecordHeader {
  RecordType type;
  uint32_t bytes;  // of the whole record, a multiple of 8
};

/// A point in a Python code object that a CodeRecord has defined. Key 0 means none.
struct CodePosition {
  uint64_t code_key;
  int64_t bytecode_offset;
};

/// Arguments are a run of 8-byte words: this one, then a tensor's sizes or a list's tensors.
struct ArgumentWord {
  /// A `stored_tensor` has the address of its storage after its sizes. The last two are no
  /// arguments: one of them comes before a convolution's inputs.
  enum class Tag : uint16_t { other, tensor, list, stored_tensor, channels_first, channels_last };
  Tag tag;
  uint16_t scalar_type;  // PyTorch's number for it
  uint32_t count;        // of sizes or tensors that follow
};
static_assert(sizeof(ArgumentWord) == 8);

/// Whether the second axis varies faster than all later ones. With one channel or one position,
/// the two orders are the same, and this is false.
constexpr bool has_channels_last(std::span<const int64_t> sizes, std::span<const int64_t> strides) {
  if (sizes.size() < 4 || sizes.size() > 5 || strides.size() != sizes.size() || sizes[1] <= 1 ||
      strides[1] <= 0)
    return false;
  int64_t inner_stride = strides[1];
  for (size_t axis = sizes.size() - 1; axis > 1; --axis) {
    if (sizes[axis] <= 1) continue;
    if (strides[axis] <= inner_stride) return false;
    inner_stride = strides[axis];
  }
  return inner_stride > strides[1];
}

/// Followed by the padded name, then the input arguments.
struct BeginRecord {
  static constexpr RecordType kType = RecordType::begin;
  RecordHeader header;
  int64_t time_ns;
  uint64_t token;  // repeated by the EndRecord; unique among open events
  int64_t correlation;
  CodePosition user_position;
  EventKind kind;
  uint32_t name_bytes;
};
static_assert(sizeof(BeginRecord) == 56);

/// Followed by the outputs.
struct EndRecord {
  static constexpr RecordType kType = RecordType::end;
  RecordHeader header;
  int64_t time_ns;
  uint64_t token;
};

/// A whole event, from embedded Python. Followed by its name, its attributes as JSON, and the file
/// and function of `line`, each padded. With no file, its place is `user_position`, or none if
/// `line` is negative.
struct EventRecord {
  static constexpr RecordType kType = RecordType::event;
  RecordHeader header;
  int64_t time_ns;
  int64_t end_ns;
  int64_t bytes;
  CodePosition user_position;
  EventKind kind;
  Role role;
  int32_t line;
  uint32_t name_bytes;
  uint32_t attribute_bytes;
  uint32_t file_bytes;
  uint32_t function_bytes;
};

/// A whole event of the kind `scope`. Followed by its padded name, then its arguments.
struct ScopeRecord {
  static constexpr RecordType kType = RecordType::scope;
  RecordHeader header;
  int64_t time_ns;
  int64_t end_ns;
  int64_t correlation;
  CodePosition user_position;
  Role role;
  uint32_t name_bytes;
};

/// Followed by the file name, the function name and the interpreter's line table, each padded.
struct CodeRecord {
  static constexpr RecordType kType = RecordType::code;
  RecordHeader header;
  uint64_t key;
  int32_t python_minor;
  int32_t first_line;
  Owner owner;
  uint32_t file_bytes;
  uint32_t function_bytes;
  uint32_t line_table_bytes;
};

/// The general registers and the instruction pointer, in DWARF's order.
using Registers = std::array<uint64_t, 17>;
constexpr size_t kFirstArgument = 5;
constexpr size_t kStackPointer = 7;
constexpr size_t kInstructionPointer = 16;

/// Followed by the Python frames, innermost first, then a copy of the top of the native stack.
struct SampleRecord {
  static constexpr RecordType kType = RecordType::sample;
  enum class State : uint32_t { running, blocked, still_blocked };  // the last has no stacks
  RecordHeader header;
  int64_t time_ns;
  int32_t tid;
  State state;
  int32_t system_call;  // that a blocked thread is in, or -1
  int32_t cost_ns;
  uint32_t python_frames;
  uint32_t stack_bytes;
  /// How many samples were left out for this one, which stands for them too.
  uint32_t left_out;
  uint32_t between_windows;
  /// The samples that were due while the thread ran in one system call, and how far apart.
  uint32_t missed;
  uint32_t missed_spacing_ns;
  Registers registers;
};

struct ClockRecord {
  static constexpr RecordType kType = RecordType::clock;
  RecordHeader header;
  int64_t time_ns;
  int64_t tid;
  int64_t cpu_ns;
  int64_t run_queue_ns;
  int64_t operators;
};

struct WindowRecord {
  static constexpr RecordType kType = RecordType::window;
  RecordHeader header;
  int64_t time_ns;
  int64_t opens;
};

/// The whole process stood stopped until `time_ns`.
struct StopRecord {
  static constexpr RecordType kType = RecordType::stop;
  RecordHeader header;
  int64_t time_ns;
  int64_t since_ns;
};

/// A loaded executable or library; followed by its padded path.
struct ModuleRecord {
  static constexpr RecordType kType = RecordType::module;
  RecordHeader header;
  uint64_t load_bias;
  uint64_t start;
  uint64_t end;
  uint64_t path_bytes;
};

/// Followed by the padded message, which the report shows.
struct WarningRecord {
  static constexpr RecordType kType = RecordType::warning;
  RecordHeader header;
  uint64_t message_bytes;
};

}  // namespace gapscope::inline trace::spool
