#pragma once

#include <functional>

#include "recorder/decode/cuda_clock.h"
#include "recorder/decode/cuda_sites.h"
#include "recorder/decode/cuda_streams.h"

namespace gapscope::recorder {

/// Turns one process's CUDA records into rows of the trace.
class CudaDecoder {
 public:
  using ThreadTrack = std::function<TrackId(int64_t tid)>;

  CudaDecoder(Trace& trace, ProcessId process, CudaSites sites, ThreadTrack thread_track)
      : trace_(&trace),
        process_(process),
        thread_track_(std::move(thread_track)),
        sites_(std::move(sites)),
        streams_(trace, process) {}

  // Each returns whether the record made sense.
  bool add(const spool::CudaStatusRecord& record, RecordBytes rest);
  bool add(const spool::CudaClockRecord& record, RecordBytes rest);
  bool add(const spool::CudaNameRecord& record, RecordBytes rest);
  bool add(const spool::CudaDeviceRecord& record, RecordBytes rest);
  bool add(const spool::CudaCallRecord& record, RecordBytes rest);
  bool add(const spool::CudaWorkRecord& record, RecordBytes rest);
  bool add(const spool::CudaSyncRecord& record, RecordBytes rest);
  bool add(const spool::CudaProblemRecord& record, RecordBytes rest);
  bool add(const spool::CudaSiteRecord& record, RecordBytes rest);
  bool add(const spool::CudaStackRecord& record, RecordBytes rest);

  void note_library(std::string_view path);
  /// Whether the process has started the driver.
  [[nodiscard]] bool has_started() const { return state_.has_value(); }

  /// Stores what was being held, and says what is missing.
  void finish();

 private:
  struct Description {
    LabelId label;
    DetailId detail;
  };
  /// A call that has overtaken the record of its site.
  struct HeldCall {
    Event event;
    int64_t arrived_ns;
  };

  void note_window(const spool::CudaStatusRecord& record);
  void end_early(std::string_view cause, int64_t time_ns);
  int64_t widen(uint32_t correlation);
  std::optional<Event> timed_event(uint64_t start_cupti_ns, uint64_t end_cupti_ns);
  [[nodiscard]] std::string_view name(uint32_t id) const;
  Description describe(const spool::CudaWork& work);
  void settle(int64_t before_ns);

  Trace* trace_;
  ProcessId process_;
  ThreadTrack thread_track_;
  CudaClock clock_;
  CudaSites sites_;
  CudaStreams streams_;
  FlatMap<uint32_t, std::string> names_;
  FlatMap<std::array<uint32_t, 2>, LabelId> call_labels_;  // by kind and name
  FlatMap<spool::CudaWork, Description> descriptions_;
  std::deque<HeldCall> held_calls_;
  int64_t latest_correlation_ = 0;
  int64_t latest_work_end_ns_ = 0;
  std::optional<spool::CudaStatusRecord::State> state_;
  int64_t began_ns_ = kTimeLimitNs;
  bool has_runtime_ = false;
};

}  // namespace gapscope::recorder
