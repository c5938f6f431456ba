#include "analyzers/ledger/host_segments.h"

#include "analyzers/ledger/awaited_collectives.h"
#include "base/numbers.h"
#include "trace/model/cpu_executor.h"

namespace gapscope::analyzers {
namespace {

using Basis = HostSegment::Basis;

// Rules of thumb for traces without samples; docs/ledger.md states them.
constexpr int64_t kCpuOperatorOverheadNs = 5 * kMicrosecondNs;
constexpr int64_t kOverheadBesideDeviceNs = 100 * kMicrosecondNs;
constexpr int64_t kPythonBetweenOperatorsNs = 300 * kMicrosecondNs;
constexpr int64_t kLongestDispatchNs = 2 * kMillisecondNs;
constexpr int64_t kRuntimeCallNs = 50 * kMicrosecondNs;

/// An open event, with what it inherits from those around it.
struct Open {
  EventIndex event = kNoEvent;
  int64_t end_ns = INT64_MAX;
  Activity enclosing = Activity::unknown;  // holds for all that runs inside
  bool enclosing_is_exact = false;
  Activity framework_layer = Activity::unknown;
  Owner python_owner = Owner::native;
  bool converts = false;
  bool in_device_operator = false;
};

class Sweep {
 public:
  Sweep(const Timeline& timeline, TrackId thread, Interval range,
        const std::function<void(const HostSegment&)>& visit)
      : timeline_(&timeline),
        visit_(&visit),
        range_(range),
        now_ns_(range.start_ns),
        has_device_(timeline.has_gpu(timeline.trace().tracks[thread].process)),
        collectives_(timeline, thread) {}

  void run(std::span<const EventIndex> events) {
    for (const EventIndex event : events) {
      const Interval at = timeline_->interval(event);
      if (at.end_ns <= range_.start_ns) continue;
      advance_to(std::min(at.start_ns, range_.end_ns), event);
      if (at.start_ns >= range_.end_ns) return;
      open_.push_back(opened(event));
    }
    advance_to(range_.end_ns, kNoEvent);
  }

 private:
  [[nodiscard]] Open opened(EventIndex event) const {
    Open open = open_.back();
    open.event = event;
    open.end_ns = (*timeline_)[event].end_ns();
    const Label& label = timeline_->label(event);
    const auto enclose = [&](Activity activity, bool is_exact) {
      if (open.enclosing_is_exact && activity != Activity::gc) return;
      if (open.enclosing == Activity::unknown || is_exact) open.enclosing = activity;
      open.enclosing_is_exact = is_exact;
    };
    if (label.kind == EventKind::gc) enclose(Activity::gc, true);
    if (label.kind == EventKind::compile) enclose(Activity::compile, true);
    if (label.role == Role::profiler) enclose(Activity::profiler, true);
    if (label.role == Role::data_loading) enclose(Activity::data_loading, false);
    if (label.role == Role::wait) enclose(Activity::blocked, false);
    // Beside a device, the host only launches a collective, and its kernel is the communication.
    if (label.role == Role::communication && !has_device_) enclose(Activity::communication, false);
    if (label.role == Role::backward) open.framework_layer = Activity::autograd;
    if (label.role == Role::optimizer_step) open.framework_layer = Activity::framework_python;
    if (label.role == Role::framework) open.framework_layer = Activity::framework_unsplit;
    open.converts = open.converts || label.role == Role::conversion;
    open.in_device_operator =
        open.in_device_operator || (label.kind == EventKind::op && timeline_->uses_device(event));
    if (label.kind == EventKind::call) {
      const Trace& trace = timeline_->trace();
      const Owner owner = trace.frames[trace.stacks[(*timeline_)[event].stack].frame].owner;
      if (owner != Owner::standard_library || open.python_owner == Owner::native)
        open.python_owner = owner;
    }
    return open;
  }

  void advance_to(int64_t time_ns, EventIndex next) {
    while (open_.back().end_ns <= time_ns) {
      emit(open_.back().end_ns, kNoEvent);
      open_.pop_back();
    }
    emit(time_ns, next);
  }

  void emit(int64_t end_ns, EventIndex next) {
    const Open& open = open_.back();
    const Interval wait = collectives_.during({now_ns_, end_ns});
    if (!wait.empty() && open.enclosing == Activity::unknown && !is_in_own_work(open)) {
      emit_own(wait.start_ns, kNoEvent);
      const CallSite call_site = timeline_->call_site(open.event);
      (*visit_)({wait,
                 Basis::exact,
                 {Activity::communication, call_site.site, call_site.outer_operator}});
      now_ns_ = wait.end_ns;
    }
    emit_own(end_ns, next);
  }

  [[nodiscard]] bool is_in_own_work(const Open& open) const {
    if (open.event == kNoEvent) return false;
    const EventKind kind = timeline_->label(open.event).kind;
    return kind == EventKind::op || kind == EventKind::api;
  }

  void emit_own(int64_t end_ns, EventIndex next) {
    if (end_ns <= now_ns_) return;
    const Open& open = open_.back();
    const CallSite call_site = timeline_->call_site(open.event);
    HostSegment segment{
        {now_ns_, end_ns}, Basis::between, {{}, call_site.site, call_site.outer_operator}};
    now_ns_ = end_ns;
    if (open.event != kNoEvent) segment.innermost = (*timeline_)[open.event].label;
    const EventKind kind =
        open.event != kNoEvent ? timeline_->label(open.event).kind : EventKind::range;
    if (open.enclosing != Activity::unknown) {
      segment.cause.activity = open.enclosing;
      if (open.enclosing_is_exact) segment.basis = Basis::exact;
    } else if (kind == EventKind::api) {
      describe_runtime_call(open, segment);
    } else if (kind == EventKind::op) {
      describe_operator(open, segment);
    } else if (kind == EventKind::call) {
      describe_python(open, segment);
    } else {
      describe_gap(open, next, segment);
    }
    (*visit_)(segment);
  }

  /// The time that a call spends waiting for recorded work is not on the host's part of the path.
  void describe_runtime_call(const Open& open, HostSegment& segment) const {
    const Role role = timeline_->label(open.event).role;
    segment.basis = Basis::exact;
    segment.cause.activity = role == Role::allocation ? Activity::allocator : Activity::launch;
    if (role == Role::copy_call || role == Role::synchronize) {
      // A framework's own wait learns of the device's end through other threads.
      const bool is_frameworks =
          role == Role::synchronize && has_device_ && (*timeline_)[open.event].correlation == 0;
      segment.overhead_ns = is_frameworks ? kLongestHandoverNs : kRuntimeCallNs;
      segment.beyond = role == Role::copy_call ? Activity::copy : Activity::unknown;
    } else if (role == Role::none) {
      segment.overhead_ns = kLongestDispatchNs;  // the first call starts the driver, for one
    }
    // Of work on the CPU only a part is recorded, and samples tell what else a wait was for.
    if (role == Role::synchronize && !has_device_) segment.basis = Basis::in_operator;
  }

  void describe_operator(const Open& open, HostSegment& segment) const {
    segment.basis = Basis::in_operator;
    const Role role = timeline_->label(open.event).role;
    segment.cause.activity =
        role == Role::backward ? Activity::autograd : Activity::framework_unsplit;
    segment.overhead_ns = kLongestDispatchNs;
    if (role == Role::backward || open.in_device_operator) return;
    segment.overhead_ns = has_device_ ? kOverheadBesideDeviceNs : kCpuOperatorOverheadNs;
    segment.beyond = open.converts ? Activity::conversion : Activity::kernel;
  }

  void describe_python(const Open& open, HostSegment& segment) const {
    segment.basis = Basis::exact;
    switch (open.python_owner) {
      case Owner::framework: segment.cause.activity = Activity::framework_python; break;
      case Owner::profiler: segment.cause.activity = Activity::profiler; break;
      default: segment.cause.activity = Activity::user_python;
    }
    if (open.converts) segment.cause.activity = Activity::conversion;
  }

  /// A short gap is the interpreter on its way to the next operator; a long one could be anything.
  void describe_gap(const Open& open, EventIndex next, HostSegment& segment) const {
    if (const FrameId site = timeline_->call_site(next).site; is_set(site))
      segment.cause.site = site;
    segment.cause.activity = open.framework_layer;
    if (open.framework_layer != Activity::unknown) return;
    segment.cause.activity = Activity::framework_unsplit;
    segment.overhead_ns = segment.at.duration_ns() > kPythonBetweenOperatorsNs ? 0 : INT64_MAX;
  }

  const Timeline* timeline_;
  const std::function<void(const HostSegment&)>* visit_;
  Interval range_;
  int64_t now_ns_;
  bool has_device_;
  AwaitedCollectives collectives_;
  std::vector<Open> open_ = std::vector<Open>(1);
};

}  // namespace

void for_each_host_segment(const Timeline& timeline, TrackId thread, Interval range,
                           const std::function<void(const HostSegment&)>& visit) {
  Sweep(timeline, thread, range, visit).run(timeline.events(thread));
}

}  // namespace gapscope::analyzers
