// The event model: what probes and importers produce, and all that analyzers see.
//
// A trace may hold a hundred million events, from any of several sources. So an event is 40 bytes
// of times and ids, and whatever repeats is kept once in a table. What a framework's names mean is
// settled when a label is made, as a Role, so that analysis need know none of them.
//
//   Event -+-> Label      kind, role and name: op, conversion, "aten::_to_copy"
//          +-> Track      a thread or a stream -> Process
//          +-> StackNode  -> its caller's node -> ..., each with a Frame: file, function, line
//          +-> Detail     shapes, types, bytes
//
// docs/trace-format.md describes the same rows as they are stored.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "trace/model/ids.h"
#include "trace/model/memory.h"
#include "trace/model/string_pool.h"
#include "trace/model/vocabulary.h"

namespace gapscope::inline trace {

/// Stands for a count, size or number that the source does not give.
constexpr int64_t kUnknown = -1;

/// Times lie within this bound and durations below it, so that their sums cannot overflow.
constexpr int64_t kTimeLimitNs = int64_t{1} << 61U;

struct Label {
  EventKind kind{};
  Role role{};
  StringId name{};
  bool operator==(const Label&) const = default;
};

/// A Python line, or a native function with its library as `file`.
struct Frame {
  StringId file{};
  StringId function{};
  int32_t line = 0;  // 0 when unknown
  Owner owner{};
  StringId source{};  // the line's text when it was recorded
  /// Tells apart the calls on one line, as the two products in `a @ b @ c`; 0 when unknown.
  int32_t instruction = 0;
  bool operator==(const Frame&) const = default;
};

/// A node of the call tree; a stack is named by its innermost node.
struct StackNode {
  StackId caller{};
  FrameId frame{};
  FrameId user_frame{};  // the innermost frame of the user's own code, here or in a caller
  bool operator==(const StackNode&) const = default;
};

/// What many events have in common beyond their name.
struct Detail {
  StringId shapes{};  // JSON, one entry per argument: [[32,128],[],[[2],[3]]]
  StringId dtypes{};  // JSON, likewise: ["float32","","float32"]
  StringId output_shapes{};
  StringId output_dtypes{};
  int64_t bytes = kUnknown;
  CopyDirection direction{};
  HostMemory host_memory{};
  StringId attributes{};         // a JSON object for the rest: grid, block, hlo_op, reason
  int32_t collective_ranks = 0;  // how many ranks take part, 0 when unknown
  bool operator==(const Detail&) const = default;
};

struct Process {
  int64_t pid = 0;
  int64_t parent_pid = 0;
  std::string host;
  std::string command;
  int64_t rank = kUnknown;  // as the job numbers it
  ProcessRole role{};
  ProcessEnd end{};
  int64_t start_ns = 0;  // both 0 when the source does not say
  int64_t end_ns = 0;
};

/// A host thread, or one process's stream on a device.
struct Track {
  ProcessId process{};
  TrackKind kind{};
  int64_t number = 0;  // thread or stream id
  int64_t device = kUnknown;
  std::string name;
};

struct Event {
  int64_t start_ns = 0;
  int64_t duration_ns = 0;
  /// Within one process, ties a runtime call to the device work that it submitted; on operators,
  /// ties a forward operator to its backward one. 0 for none.
  int64_t correlation = 0;
  LabelId label{};
  TrackId track{};
  StackId stack{};
  DetailId detail{};

  [[nodiscard]] int64_t end_ns() const { return start_ns + duration_ns; }
};
static_assert(sizeof(Event) == 40);

/// One look at a thread, running or blocked.
struct Sample {
  int64_t time_ns = 0;
  TrackId track{};
  StackId stack{};
  StackId native_stack{};
  Activity activity{};
  bool blocked = false;
  int32_t cost_ns = 0;  // what taking the sample cost the thread
};

/// A thread's running totals, which give samples their weight.
struct ThreadClock {
  int64_t time_ns = 0;
  TrackId track{};
  int64_t cpu_ns = 0;
  int64_t run_queue_ns = 0;
  int64_t operators = 0;  // counted inside windows and estimated outside them
};

/// A stretch in which a process recorded every operator.
struct Window {
  ProcessId process{};
  int64_t start_ns = 0;
  int64_t end_ns = 0;
};

/// What the runtime call with this correlation waits for, where the source names it.
struct Sync {
  ProcessId process{};
  int64_t correlation = 0;
  SyncKind kind{};
  TrackId stream{};                // the stream synchronized, or the one made to wait
  TrackId awaited_stream{};        // where the awaited event was recorded
  int64_t record_correlation = 0;  // the call that recorded it
};

/// An operator's input, and the operator that last returned or wrote it. Both are positions in
/// `Trace::events`.
struct TensorEdge {
  int64_t producer = 0;  // kUnknown if the tensor is older than the window, or came from elsewhere
  int64_t consumer = 0;
  int32_t argument = 0;
  /// Equal for edges that read the same memory with no write to it in between.
  int32_t tensor = 0;
};

/// How far the trace can be trusted.
struct Capture {
  std::string source;  // "gapscope", "kineto", "nsys", "xplane" or "chrome"
  bool complete = true;
  /// Operators were recorded only inside `Trace::windows`.
  bool windowed = false;
  int64_t dropped = 0;
  /// Each thing lost, repaired or turned off, with how often it happened.
  std::map<std::string, int64_t> warnings;

  void warn(const std::string& message, int64_t count = 1) { warnings[message] += count; }
};

/// Rows refer to each other by id. Events and samples are in no particular order.
struct Trace {
  StringPool strings;
  InternTable<LabelId, Label> labels;
  InternTable<FrameId, Frame> frames;
  InternTable<StackId, StackNode> stacks;
  InternTable<DetailId, Detail> details;
  Table<ProcessId, Process> processes;
  Table<TrackId, Track> tracks;
  std::map<int64_t, std::string> device_names;

  std::vector<Event> events;
  std::vector<Sample> samples;
  std::vector<ThreadClock> thread_clocks;
  std::vector<Window> windows;
  std::vector<Sync> syncs;
  std::vector<TensorEdge> tensor_edges;
  std::vector<MemoryLog> memory;

  Capture capture;
  std::map<std::string, std::string> metadata;

  using RoleOfName = Role (*)(EventKind, std::string_view);
  /// Asks for the role only when it first meets that kind and name.
  LabelId label(EventKind kind, std::string_view name, RoleOfName role_of);
  LabelId label(EventKind kind, Role role, std::string_view name) {
    return labels.intern({kind, role, strings.intern(name)});
  }
  StackId push_frame(StackId caller, FrameId frame) {
    const bool is_users = frames[frame].owner == Owner::user;
    return stacks.intern({caller, frame, is_users ? frame : stacks[caller].user_frame});
  }

  [[nodiscard]] EventKind kind(const Event& event) const { return labels[event.label].kind; }
  [[nodiscard]] Role role(const Event& event) const { return labels[event.label].role; }
  [[nodiscard]] std::string_view name(LabelId id) const { return strings[labels[id].name]; }

 private:
  FlatMap<Label, LabelId> labels_by_name_;
};

}  // namespace gapscope::inline trace
