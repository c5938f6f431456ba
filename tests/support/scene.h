// Builds small traces by hand, with times in microseconds.
#pragma once

#include <string>

#include "analyzers/results/report.h"
#include "frameworks/frameworks.h"

namespace gapscope::test {

using namespace analyzers;

constexpr int64_t kUs = 1000;

class Scene {
 public:
  Scene() { add_process(100); }

  void add_process(int64_t pid, ProcessRole role = ProcessRole::program) {
    process = trace.processes.add({.pid = pid, .role = role});
    thread = trace.tracks.add({process, TrackKind::thread, pid});
    streams_.clear();
  }
  TrackId add_thread(int64_t tid) { return trace.tracks.add({process, TrackKind::thread, tid}); }

  TrackId stream(int64_t number) {
    TrackId& id = streams_[number];
    if (!is_set(id)) id = trace.tracks.add({process, TrackKind::stream, number, 0});
    return id;
  }

  /// A line of train.py; 0 for none.
  StackId at_line(int32_t line) {
    if (line == 0) return {};
    return trace.push_frame(
        {}, trace.frames.intern({trace.strings.intern("/src/train.py"), {}, line, Owner::user}));
  }

  /// An event on `thread`.
  Event& host(EventKind kind, std::string_view name, int64_t start_us, int64_t duration_us,
              int32_t line = 0) {
    const StackId stack = at_line(line);
    return trace.events.emplace_back(Event{start_us * kUs, duration_us * kUs, 0,
                                           frameworks::label_in(trace, kind, name), thread, stack});
  }
  Event& op(std::string_view name, int64_t start_us, int64_t duration_us, int32_t line = 0) {
    return host(EventKind::op, name, start_us, duration_us, line);
  }
  /// `tokens` is the length of the one tensor of indices that it is given, if any.
  Event& scope(Role role, std::string_view name, int64_t start_us, int64_t duration_us,
               int32_t line = 0, int64_t tokens = 0) {
    const DetailId detail =
        tokens == 0
            ? DetailId{}
            : trace.details.intern({trace.strings.intern("[[1," + std::to_string(tokens) + "]]"),
                                    trace.strings.intern(R"(["int64"])")});
    const StackId stack = at_line(line);
    return trace.events.emplace_back(Event{start_us * kUs, duration_us * kUs, 0,
                                           trace.label(EventKind::scope, role, name), thread, stack,
                                           detail});
  }
  /// Returns the call's correlation.
  int64_t call(std::string_view name, int64_t start_us, int64_t duration_us, int32_t line = 0) {
    return host(EventKind::api, name, start_us, duration_us, line).correlation = ++correlation_;
  }
  int64_t launch(int64_t start_us, int32_t line = 0) {
    return call("cudaLaunchKernel", start_us, 5, line);
  }

  Event& kernel(int64_t correlation, int64_t start_us, int64_t duration_us, int64_t on_stream = 7,
                std::string_view name = "gemm") {
    return trace.events.emplace_back(Event{start_us * kUs, duration_us * kUs, correlation,
                                           frameworks::label_in(trace, EventKind::kernel, name),
                                           stream(on_stream)});
  }
  void copy(int64_t correlation, int64_t start_us, int64_t duration_us, CopyDirection direction,
            int64_t bytes) {
    Event& event = kernel(correlation, start_us, duration_us);
    event.label = frameworks::label_in(trace, EventKind::copy, "Memcpy");
    event.detail = trace.details.intern({.bytes = bytes, .direction = direction});
  }

  void sample(int64_t time_us, Activity activity, int32_t line, bool blocked = false) {
    trace.samples.push_back({time_us * kUs, thread, at_line(line), {}, activity, blocked});
  }
  void clock(int64_t time_us, int64_t cpu_us, int64_t operators = 0) {
    trace.thread_clocks.push_back({time_us * kUs, thread, cpu_us * kUs, 0, operators});
  }
  void one_step(int64_t start_us, int64_t duration_us) {
    host(EventKind::range, "ProfilerStep#1", start_us, duration_us);
  }

  Trace trace;
  ProcessId process{};
  TrackId thread{};

 private:
  std::map<int64_t, TrackId> streams_;
  int64_t correlation_ = 0;
};

inline int64_t us(const Report& report, Category category) {
  return report.steady.ledger[category] / kUs;
}

inline int64_t us_at(const Breakdown& breakdown, int32_t line, Category category) {
  const auto found = breakdown.lines.find({"/src/train.py", line});
  return found == breakdown.lines.end() ? 0 : found->second[category] / kUs;
}

}  // namespace gapscope::test
