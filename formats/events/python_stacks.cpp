#include "formats/events/python_stacks.h"

#include <algorithm>
#include <tuple>

#include "formats/events/python_frames.h"
#include "formats/input/numbers.h"

namespace gapscope::formats {
namespace {

Frame to_frame(TraceBuilder& builder, const PythonFrame& frame) {
  return {builder.string(frame.file), builder.string(frame.function), frame.line, frame.owner};
}

std::string_view package_of(std::string_view file) { return file.substr(0, file.find('/')); }

class StackAttacher {
 public:
  explicit StackAttacher(TraceBuilder& builder) : builder_(builder), trace_(builder.trace) {}

  void run() {
    if (std::ranges::none_of(trace_.events, [&](const Event& e) { return gives_stack(e); })) return;
    order_host_events();
    name_frames();
    adopt_program_package();
    // F.linear and its kin look like any built-in function, until operators run inside them.
    sweep([&](const Event& event, const Event* around) {
      if (around == nullptr || !is_call(*around) || trace_.kind(event) != EventKind::op) return;
      Frame& frame = frames_[around->label];
      if (!is_set(frame.file)) frame.owner = Owner::framework;
    });
    sweep([&](Event& event, const Event* around) {
      const StackId caller = around != nullptr ? around->stack : StackId{};
      if (is_call(event)) {
        Frame frame = frames_[event.label];
        if (frame.owner == kCallersOwner) frame.owner = owner_of_callees(caller);
        event.stack =
            trace_.push_frame(at_call_site(caller, event.correlation), trace_.frames.intern(frame));
        event.correlation = 0;
      } else if (!is_set(event.stack)) {
        event.stack = caller;
      }
    });
  }

 private:
  [[nodiscard]] bool is_call(const Event& event) const {
    return trace_.kind(event) == EventKind::call;
  }
  [[nodiscard]] bool gives_stack(const Event& event) const {
    return is_call(event) || is_set(event.stack);
  }

  void order_host_events() {
    for (uint32_t i = 0; i < trace_.events.size(); ++i) {
      if (!runs_on_device(trace_.kind(trace_.events[i]))) order_.push_back(i);
    }
    const auto key = [&](uint32_t i) {
      const Event& event = trace_.events[i];
      return std::tuple(event.track, event.start_ns, -event.duration_ns, !gives_stack(event));
    };
    std::ranges::stable_sort(order_, {}, key);
  }

  void name_frames() {
    for (const Event& event : trace_.events) {
      if (!is_call(event) || frames_.contains(event.label)) continue;
      frames_[event.label] = to_frame(builder_, parse_python_frame(trace_.name(event.label)));
    }
    if (!frames_.empty()) trace_.metadata.emplace("python_tracing", "1");
  }

  /// When no frame is the user's, the program is itself a package, such as an inference server.
  void adopt_program_package() {
    const Event* outermost = nullptr;
    for (const Event& event : trace_.events) {
      if (!is_call(event)) continue;
      const Frame& frame = frames_[event.label];
      const std::string_view file = trace_.strings[frame.file];
      if (frame.owner == Owner::user && !file.starts_with('<')) return;
      const bool in_package = frame.owner == Owner::library && !package_of(file).empty() &&
                              package_of(file) != file && package_of(file) != "tqdm";
      if (in_package && (outermost == nullptr || event.duration_ns > outermost->duration_ns)) {
        outermost = &event;
      }
    }
    if (outermost == nullptr) return;
    const std::string_view package = package_of(trace_.strings[frames_[outermost->label].file]);
    for (auto entry = frames_.begin(); entry != frames_.end(); ++entry) {
      Frame& frame = entry.value();
      if (package_of(trace_.strings[frame.file]) == package) frame.owner = Owner::user;
    }
  }

  [[nodiscard]] Owner owner_of_callees(StackId caller) const {
    const bool is_users =
        !is_set(caller) || trace_.frames[trace_.stacks[caller].frame].owner == Owner::user;
    return is_users ? Owner::user : Owner::framework;
  }

  /// `caller` with its innermost frame moved from the function's first line to the calling one.
  StackId at_call_site(StackId caller, int64_t site) {
    const StackNode node = trace_.stacks[caller];
    Frame frame = trace_.frames[node.frame];
    if (site == 0 || static_cast<int64_t>(frame.file) != site >> 32U) return caller;
    frame.line = static_cast<int32_t>(site & INT32_MAX);
    return trace_.push_frame(node.caller, trace_.frames.intern(frame));
  }

  /// Visits each host event with the innermost stack-giving event around it, outer ones first.
  template <typename Visit>
  void sweep(const Visit& visit) {
    struct Open {
      const Event* event;
      int64_t end_ns;  // no later than that of the one below it
    };
    std::vector<Open> open;
    for (const uint32_t index : order_) {
      Event& event = trace_.events[index];
      if (!open.empty() && open.back().event->track != event.track) open.clear();
      while (!open.empty() && open.back().end_ns <= event.start_ns &&
             open.back().end_ns < event.end_ns()) {
        open.pop_back();
      }
      // An annotation starts inside __enter__ and outlives it; a call can overhang by rounding.
      const int64_t reach_ns = is_call(event) ? event.start_ns : event.end_ns();
      const auto beyond = std::ranges::partition_point(
          open, [&](const Open& candidate) { return candidate.end_ns >= reach_ns; });
      const bool opens = gives_stack(event);
      visit(event, beyond == open.begin() ? nullptr : std::prev(beyond)->event);
      if (opens) {
        open.push_back(
            {&event, std::min(event.end_ns(), open.empty() ? kTimeLimitNs : open.back().end_ns)});
      }
    }
  }

  TraceBuilder& builder_;
  Trace& trace_;
  std::vector<uint32_t> order_;
  FlatMap<LabelId, Frame> frames_;
};

}  // namespace

StackId parse_call_stack(TraceBuilder& builder, std::string_view text) {
  StackId stack{};
  while (!text.empty()) {
    const size_t separator = text.rfind(';');
    const size_t start = separator == std::string_view::npos ? 0 : separator + 1;
    if (start < text.size()) {
      const PythonFrame frame = parse_python_frame(without_address(text.substr(start)));
      stack =
          builder.trace.push_frame(stack, builder.trace.frames.intern(to_frame(builder, frame)));
    }
    text = text.substr(0, start == 0 ? 0 : separator);
  }
  return stack;
}

int64_t pack_call_site(TraceBuilder& builder, std::string_view text) {
  const size_t colon = text.rfind(':');
  if (colon == std::string_view::npos || colon == 0) return 0;
  const int64_t line = parse_integer(text.substr(colon + 1)).value_or(0);
  if (line <= 0 || line > INT32_MAX) return 0;
  return static_cast<int64_t>(builder.string(text.substr(0, colon))) << 32U | line;
}

void attach_python_stacks(TraceBuilder& builder) { StackAttacher(builder).run(); }

}  // namespace gapscope::formats
