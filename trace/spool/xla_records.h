// The spool's records of JAX and XLA. Dispatches go to their thread's stream. The others share one
// stream, which the GIL guards, so the recorder reads them in the order in which they happened.
#pragma once

#include "trace/spool/format.h"

namespace gapscope::inline trace::spool {

/// TensorFlow's operators too. Followed by the name, the arguments and the results, each padded.
/// The last two are texts with one "float32:32,8;" for each array. A call that ran a program ends
/// with the recorder's CallMarks.
struct XlaDispatchRecord {
  static constexpr RecordType kType = RecordType::xla_dispatch;
  RecordHeader header;
  int64_t time_ns;
  int64_t end_ns;
  CodePosition user_position;
  Role role;
  uint32_t leaves;
  uint32_t name_bytes;
  uint32_t argument_bytes;
  uint32_t result_bytes;
};

/// A call that gave the CPU's executor work. Followed by the padded name of its program, which an
/// upload lacks.
struct XlaRunRecord {
  static constexpr RecordType kType = RecordType::xla_run;
  RecordHeader header;
  int64_t time_ns;
  int64_t end_ns;
  /// When the executor had the work at the latest, as far as the caller can tell.
  int64_t handed_over_ns;
  int64_t upload_bytes;
  uint64_t signature;  // of the arguments' shapes
  int32_t tid;
  uint32_t finished;  // its results were ready when the call returned
  uint32_t compiled;  // the call compiled it
  uint32_t name_bytes;
};

/// What was seen of the latest run that was unfinished when its call returned.
struct XlaProgressRecord {
  static constexpr RecordType kType = RecordType::xla_progress;
  enum class State : uint64_t {
    unfinished,
    finished,
    just_finished,          // a wait for it ended now
    earlier_just_finished,  // a wait for one of those before it ended now
  };
  RecordHeader header;
  int64_t time_ns;
  State state;
};

/// A padded piece of the message that the next XlaProgramRecord or XlaWindowRecord brings.
struct XlaPieceRecord {
  static constexpr RecordType kType = RecordType::xla_piece;
  RecordHeader header;
  uint64_t bytes;
};

/// Its message is the optimized HloModuleProto, or is empty. Followed by the padded name, and
/// the program's number.
struct XlaProgramRecord {
  static constexpr RecordType kType = RecordType::xla_program;
  RecordHeader header;
  int64_t estimated_ns;
  uint64_t message_bytes;
  uint64_t name_bytes;
};

/// XLA's own profiler starts or has stopped. On stopping, the message is its XSpace.
struct XlaWindowRecord {
  static constexpr RecordType kType = RecordType::xla_window;
  RecordHeader header;
  int64_t time_ns;
  int64_t wall_clock_lead_ns;
  uint64_t opens;
  uint64_t message_bytes;
};

}  // namespace gapscope::inline trace::spool
