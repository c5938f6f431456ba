// Turns what the JAX probe recorded into a host that dispatches and a device that runs.
//
// A dispatch becomes an event on its thread. hlo_program.h reads the compiled program, for each
// kernel's work and line; program_index.h finds a dispatch's program; executor_timeline.h places
// the work of XLA's CPU executor on a stream.
#pragma once

#include <functional>
#include <memory>
#include <unordered_map>

#include "recorder/frames/python_frames.h"
#include "recorder/xla/executor_timeline.h"
#include "recorder/xla/hlo_program.h"
#include "recorder/xla/program_index.h"
#include "recorder/xla/thunks.h"

namespace gapscope::recorder {

/// Turns one process's JAX and XLA records into rows of the trace.
class XlaDecoder {
 public:
  XlaDecoder(Trace& trace, ProcessId process, PythonFrames& python,
             std::function<TrackId(int64_t tid)> thread_track)
      : trace_(&trace),
        python_(&python),
        thread_track_(std::move(thread_track)),
        executor_(trace, process) {}

  // Each returns whether the record made sense.
  bool add(int32_t tid, const spool::XlaDispatchRecord& record, RecordBytes rest);
  bool add(int32_t tid, const spool::XlaRunRecord& record, RecordBytes rest);
  bool add(int32_t tid, const spool::XlaProgressRecord& record, RecordBytes rest);
  bool add(int32_t tid, const spool::XlaPieceRecord& record, RecordBytes rest);
  bool add(int32_t tid, const spool::XlaProgramRecord& record, RecordBytes rest);
  bool add(int32_t tid, const spool::XlaWindowRecord& record, RecordBytes rest);

  /// A thread calls into CUDA inside this range, which may be one of XLA's.
  void note_launch(uint32_t correlation, std::string_view range);
  /// Gives a GPU kernel the bytes and the line of the instruction that it was made from.
  void describe_gpu_kernel(uint32_t correlation, Event& event);

  /// Adds the dispatches that wait for a program. That is in another stream, which may be read
  /// later.
  void release_dispatches();

  void finish(int64_t end_ns) {
    release_dispatches();
    executor_.finish(end_ns);
  }

 private:
  struct ArrayTexts {
    StringId shapes{};
    StringId dtypes{};
    ProgramIndex::Shapes sizes;
  };

  /// One whose detail has yet to get its attributes.
  struct Dispatch {
    Event event;
    uint32_t leaves = 0;
    /// Ids in `seen_arrays_`.
    StringId arguments{};
    StringId results{};
    std::optional<CallMarks> marks;
  };

  struct Launch {
    uint32_t correlation = 0;
    std::string program;
    int64_t program_id = 0;
    std::string instruction;
  };

  StringId id_of_arrays(std::string_view arrays);
  void emit(const Dispatch& dispatch);
  /// Empty unless all of its pieces came.
  std::string take_message(uint64_t expected_bytes);

  [[nodiscard]] const HloKernel* kernel_of(const Thunk& thunk) const;
  Event describe(const Thunk& thunk, const HloKernel* kernel);
  std::vector<ExecutorTimeline::Observed> runs_among(std::span<const Thunk> thunks);

  Trace* trace_;
  PythonFrames* python_;
  std::function<TrackId(int64_t)> thread_track_;
  ExecutorTimeline executor_;
  std::string message_;

  StringPool seen_arrays_;
  std::vector<ArrayTexts> array_texts_ = std::vector<ArrayTexts>(1);  // by id in `seen_arrays_`
  /// By name and id.
  std::map<std::pair<std::string, int64_t>, HloProgram> programs_;
  std::deque<std::pair<std::string, int64_t>> programs_by_age_;
  ProgramIndex index_;
  uint64_t latest_program_ = 0;
  std::vector<Dispatch> waiting_;
  /// The latest launches, by the low bits of their correlation.
  std::vector<Launch> launches_;
  /// By name and the signature of the call that compiled it; with signature 0, the latest.
  std::map<std::pair<std::string, uint64_t>, int64_t> estimates_ns_;
};

}  // namespace gapscope::recorder
