// The spool's records for CUDA and NVTX. A `cupti_ns` is on CUPTI's clock, which the recorder
// converts; a correlation is CUPTI's 32-bit one, which the recorder widens.
#pragma once

#include "trace/spool/format.h"

namespace gapscope::inline trace::spool {

/// Followed by the padded path of the libcupti in use.
struct CudaStatusRecord {
  static constexpr RecordType kType = RecordType::cuda_status;
  /// The time of `failed` is the last at which CUPTI is known to have delivered everything.
  /// A window goes from `waiting` through `recording` and `window_ended` to `detached`.
  enum class State : uint32_t {
    recording,
    unavailable,
    ended,
    yielded,
    waiting,
    window_ended,
    detached,
    failed
  };
  RecordHeader header;
  int64_t time_ns;
  State state;
  uint32_t cupti_version;
  uint64_t path_bytes;
};

/// Both clocks at one moment, which is later than all activity up to the next such record.
struct CudaClockRecord {
  static constexpr RecordType kType = RecordType::cuda_clock;
  RecordHeader header;
  int64_t time_ns;
  uint64_t cupti_ns;
  int64_t uncertainty_ns;
};

/// Followed by the padded name of a kernel, function or device. Ids count up from 1; 0 is none.
struct CudaNameRecord {
  static constexpr RecordType kType = RecordType::cuda_name;
  RecordHeader header;
  uint32_t id;
  uint32_t name_bytes;
};

/// Followed by four words: multiprocessors, the two parts of the compute capability, and memory.
struct CudaDeviceRecord {
  static constexpr RecordType kType = RecordType::cuda_device;
  RecordHeader header;
  uint32_t device;
  uint32_t name;
};

/// A call into the runtime or the driver, or time that CUPTI reports as overhead.
struct CudaCallRecord {
  static constexpr RecordType kType = RecordType::cuda_call;
  RecordHeader header;
  uint64_t start_cupti_ns;
  uint64_t end_cupti_ns;
  EventKind kind;  // api; compile for loading code; range for CUPTI's own work
  uint32_t name;
  uint32_t tid;
  uint32_t correlation;
};
static_assert(sizeof(CudaCallRecord) == 40);

/// What device work is, apart from when and where it ran.
struct CudaWork {
  uint64_t bytes;
  uint64_t graph_node;
  uint32_t graph;
  uint32_t name;  // of a kernel
  EventKind kind;
  uint8_t copy_kind;  // this and the next two in CUPTI's numbers
  uint8_t source_memory;
  uint8_t target_memory;
  uint8_t unused;
  std::array<int32_t, 3> grid;
  std::array<int32_t, 3> block;
  bool operator==(const CudaWork&) const = default;
};

struct CudaWorkRecord {
  static constexpr RecordType kType = RecordType::cuda_work;
  RecordHeader header;
  uint64_t start_cupti_ns;
  uint64_t end_cupti_ns;
  uint32_t device;
  uint32_t context;
  uint32_t stream;
  uint32_t correlation;
  CudaWork work;
};
static_assert(sizeof(CudaWorkRecord) == 96);

/// What a synchronization waits for, or on which stream an event was recorded.
struct CudaSyncRecord {
  static constexpr RecordType kType = RecordType::cuda_sync;
  RecordHeader header;
  uint32_t records_event;
  SyncKind kind;
  uint32_t correlation;
  uint32_t context;
  uint32_t stream;
  uint32_t event;
};

/// Followed by the padded message, which the report shows with its count.
struct CudaProblemRecord {
  static constexpr RecordType kType = RecordType::cuda_problem;
  RecordHeader header;
  uint64_t count;
  uint32_t counts_lost_records;
  uint32_t message_bytes;
};

/// Where a call was made: at a Python position, or else at a native stack.
struct CudaSiteRecord {
  static constexpr RecordType kType = RecordType::cuda_site;
  RecordHeader header;
  uint64_t correlation;
  CodePosition user_position;
  uint64_t stack_key;
};

/// Defines a stack key; followed by a copy of the top of the native stack.
struct CudaStackRecord {
  static constexpr RecordType kType = RecordType::cuda_stack;
  RecordHeader header;
  uint64_t key;
  uint64_t stack_bytes;
  Registers registers;
};

/// Begins a range that an EndRecord ends. Followed by its name and its domain's, each padded.
struct NvtxRecord {
  static constexpr RecordType kType = RecordType::nvtx;
  RecordHeader header;
  int64_t time_ns;
  uint64_t token;  // 0 for a mark, which has no end
  CodePosition user_position;
  uint32_t name_bytes;
  uint32_t domain_bytes;
};

}  // namespace gapscope::inline trace::spool
