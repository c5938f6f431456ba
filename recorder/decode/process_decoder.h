// Turns a process's spool records into rows of the trace.
//
// Records are terse, since the program pays for each byte: they hold code positions, raw stacks and
// device clocks. Here they get names, source lines, one clock and an activity. A record may be
// damaged by a wild pointer in the host, so one that makes no sense is counted and skipped.
#pragma once

#include <unordered_map>

#include "recorder/decode/arguments.h"
#include "recorder/decode/cuda_decoder.h"
#include "recorder/decode/julia_decoder.h"
#include "recorder/decode/range_names.h"
#include "recorder/decode/sample_namer.h"
#include "recorder/decode/start_up_costs.h"
#include "recorder/decode/tensor_links.h"
#include "recorder/memory/memory_decoder.h"
#include "recorder/xla/xla_decoder.h"

namespace gapscope::recorder {

/// What the decoders of one run share.
struct DecodingContext {
  /// `root` goes before the paths of processes in a container.
  explicit DecodingContext(Trace& target, const std::string& root = "")
      : trace(target),
        arguments(target),
        ranges(target),
        sources(root),
        compiled(target, sources),
        samples(target, compiled),
        files(root) {}

  Trace& trace;
  ArgumentTexts arguments;
  RangeNames ranges;
  SourceFiles sources;
  CompiledFrames compiled;
  SampleNamer samples;
  ElfFiles files;
  StartUpCosts start_ups;
  /// How many events have been handed on, all of which precede those in `trace`.
  int64_t stored_events = 0;
};

/// Turns one process's spool records into rows of the trace.
class ProcessDecoder {
 public:
  /// `inner_pid` is that of the spool's header.
  ProcessDecoder(DecodingContext& context, ProcessId process, int64_t inner_pid = 0);
  ProcessDecoder(const ProcessDecoder&) = delete;  // its parts point at each other
  ProcessDecoder& operator=(const ProcessDecoder&) = delete;

  /// `records` were written by the thread `tid`.
  void decode(int32_t tid, std::string_view records);

  /// Adds the tensor edges of what has been decoded to the trace.
  void link_tensors() { links_.resolve(trace_->tensor_edges); }

  /// Adds the events that were held back for a record that might follow.
  void release_held() {
    xla_.release_dispatches();
    memory_.release(false);
  }

  /// Ends what the process left open.
  void finish(int64_t end_ns);

  /// Hands over the records that later ones rely on, which a recorder that takes over from this
  /// one must decode first.
  std::string take_definitions() { return std::exchange(definitions_, {}); }

  /// The window and the events that have begun and not ended, for a recorder that takes over.
  [[nodiscard]] std::vector<int64_t> left_open() const;
  void reopen(std::span<const int64_t> numbers);

  /// The user's line that was last seen running, or that the main thread waited at.
  [[nodiscard]] FrameId last_line() const { return last_line_; }

  /// The latest time in any record.
  [[nodiscard]] int64_t latest_ns() const { return latest_ns_; }

 private:
  struct OpenEvent {
    uint64_t token;
    Event event;
    ArgumentTexts::Texts inputs;
    StringId attributes{};
    /// Only outermost tensor operators are linked: the others' tensors are their own affair.
    bool is_linked = false;
    std::vector<TensorUse> tensors;
  };
  struct Thread {
    TrackId track{};
    std::vector<OpenEvent> open;
    std::optional<Sample> last_blocked;
    StartUpCosts::Account start_ups;
  };

  Thread& thread(int64_t tid);
  bool decode_record(int32_t tid, spool::RecordType type, std::string_view record);
  template <typename Record>
  bool decode_as(int32_t tid, std::string_view record);

  // Each returns whether the record made sense.
  bool add(int32_t tid, const spool::BeginRecord& record, RecordBytes rest);
  bool add(int32_t tid, const spool::EndRecord& record, RecordBytes rest);
  bool add(int32_t tid, const spool::EventRecord& record, RecordBytes rest);
  bool add(int32_t tid, const spool::ScopeRecord& record, RecordBytes rest);
  bool add(int32_t tid, const spool::SampleRecord& record, RecordBytes rest);
  bool add(int32_t tid, const spool::ClockRecord& record, RecordBytes rest);
  bool add(int32_t tid, const spool::WindowRecord& record, RecordBytes rest);
  bool add(int32_t tid, const spool::StopRecord& record, RecordBytes rest);
  bool add(int32_t tid, const spool::WarningRecord& record, RecordBytes rest);
  bool add(int32_t tid, const spool::CodeRecord& record, RecordBytes rest);
  bool add(int32_t tid, const spool::ModuleRecord& record, RecordBytes rest);
  bool add(int32_t tid, const spool::NvtxRecord& record, RecordBytes rest);
  bool add(int32_t tid, const spool::MemoryRecord& record, RecordBytes rest);
  bool add(int32_t tid, const spool::MemoryModuleRecord& record, RecordBytes rest);
  bool add(int32_t tid, const spool::MemoryEndingRecord& record, RecordBytes rest);
  bool add(int32_t tid, const spool::JuliaCodeRecord& record, RecordBytes rest);
  bool add(int32_t tid, const spool::JuliaProductRecord& record, RecordBytes rest);
  template <typename CudaRecord>
  bool add(int32_t tid, const CudaRecord& record, RecordBytes rest);

  struct KnownName {
    LabelId label{};
    bool has_tensors = false;
  };
  /// Checking and classifying an operator's name costs more than the rest of its record.
  KnownName known_name(EventKind kind, std::string_view bytes);

  void charge_start_ups(Thread& waiting, Sample& sample);
  void open_event(Thread& owner, OpenEvent open);
  bool close_event(Thread& owner, const spool::EndRecord& record, std::string_view outputs);
  void emit(const OpenEvent& open, int64_t end_ns, ArgumentTexts::Texts outputs);

  DecodingContext* context_;
  Trace* trace_;
  ProcessId process_;
  int64_t inner_pid_;
  PythonFrames python_;
  AddressSpace code_;
  CudaDecoder cuda_;
  XlaDecoder xla_;
  JuliaDecoder julia_;
  MemoryDecoder memory_;
  TensorLinks links_;
  StringPool operator_bytes_;
  std::vector<KnownName> operator_names_;  // by their id in `operator_bytes_`
  std::unordered_map<int64_t, Thread> threads_;
  /// Records come in long runs from one thread.
  std::pair<const int64_t, Thread>* last_thread_ = nullptr;
  /// Ends that were read before their begins, which another thread wrote.
  std::unordered_map<uint64_t, int64_t> early_ends_;
  std::optional<int64_t> window_start_ns_;
  std::string definitions_;
  std::string_view current_record_;
  int64_t latest_ns_ = 0;
  FrameId last_line_{};
  int64_t last_line_ns_ = 0;
};

}  // namespace gapscope::recorder
