#include "formats/events/xla_events.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <tuple>

#include "base/strings.h"
#include "formats/events/torch_names.h"
#include "formats/input/numbers.h"
#include "frameworks/devices/kernel_names.h"
#include "frameworks/frameworks.h"

namespace gapscope::formats {
namespace {

bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }

bool is_api_name(std::string_view name) {
  return std::ranges::any_of(std::array<std::string_view, 3>{"cuda", "cu", "hip"}, [&](auto api) {
    return name.starts_with(api) && name.size() > api.size() && is_upper(name[api.size()]);
  });
}

/// TensorFlow names an operator "scope/name:Type".
bool is_tensorflow_op_name(std::string_view name) {
  const size_t colon = name.find(':');
  if (colon == std::string_view::npos || colon + 1 == name.size() || contains(name, " "))
    return false;
  return name.rfind(':') == colon && (is_upper(name[colon + 1]) || name[colon + 1] == '_');
}

bool is_compile(std::string_view name) {
  return starts_with_any(name, {"backend_compile", "trace_to_jaxpr", "lower_sharding_computation",
                                "lower_parallel_callable", "XlaCompile", "PJRT_Client_Compile"}) ||
         (contains(name, "::") && name.ends_with("::Compile")) || name.ends_with("CompileAndLoad");
}

/// The runtimes' own ranges are C++ names, or a handful of Python ones; users write the rest.
bool is_internal(std::string_view name) {
  return (!name.empty() && (is_upper(name.front()) || name.front() == '_')) ||
         contains_any(name, {"::", ":XLA "}) ||
         starts_with_any(name, {"shard_arg", "cpp_pjit", "batched_", "np.asarray(jax", "tf_", "tf.",
                                "jit_", "pjrt", "xla"});
}

LabelId host_label(TraceBuilder& builder, const XlaEvent& source) {
  const std::string_view name = source.name;
  if (source.correlation) {
    if (is_api_name(name)) return builder.label(EventKind::api, without_api_version(name));
    const bool copies = starts_with_any(name, {"Memcpy", "Memset"}) ||
                        !source.memcpy_details.empty() || !source.memset_details.empty();
    return builder.label(EventKind::api, copies ? Role::copy_call : Role::launch, name);
  }
  if (name.starts_with('$')) return builder.label(EventKind::call, name);
  if (source.is_step) return builder.label(EventKind::range, Role::profiler_step, name);
  if (starts_with_any(
          name, {"ThreadpoolListener::", "end: ", "MemoryAllocation", "MemoryDeallocation"})) {
    return {};
  }
  if (name.starts_with("PjitFunction(") || !source.hlo_op.empty() || source.is_tensorflow_op ||
      is_tensorflow_op_name(name)) {
    if (!source.hlo_op.empty() && frameworks::kernel_class(source.hlo_op) == Role::communication)
      return builder.label(EventKind::op, Role::communication, name);
    const bool loads = contains(name, ":IteratorGetNext");
    return builder.label(EventKind::op, loads ? Role::data_loading : Role::none, name);
  }
  if (is_compile(name)) return builder.label(EventKind::compile, name);
  if (starts_with_any(name, {"DevicePut", "np.asarray(jax"})) {
    return builder.label(EventKind::range, Role::conversion, name);
  }
  const Role role = name.starts_with("Iterator::") ? Role::data_loading
                                                   : frameworks::role_of(EventKind::range, name);
  return builder.label(EventKind::range,
                       role == Role::none && is_internal(name) ? Role::framework : role, name);
}

/// "[8,1,1]" from "regs:32 grid:8,1,1 block:128,1,1".
std::string dimensions(std::string_view details, std::string_view key) {
  const size_t at = details.find(key);
  if (at == std::string_view::npos) return "";
  details.remove_prefix(at + key.size());
  return fmt::format("[{}]", details.substr(0, details.find_first_of(" \n")));
}

Attributes hlo_attributes(const XlaEvent& source) {
  Attributes attributes;
  attributes.text("hlo_op", source.hlo_op).text("hlo_module", source.hlo_module);
  return attributes;
}

int64_t size_in(std::string_view details) {
  const auto size = number_after(details, "size:");
  return TraceBuilder::bytes(size ? size : number_after(details, "num_bytes:"));
}

}  // namespace

std::optional<int64_t> xla_device_number(std::string_view plane_name) {
  const auto gpu = number_after(plane_name, "/device:GPU:");
  return gpu ? gpu : number_after(plane_name, "/device:TPU:");
}

bool is_xla_work_line(std::string_view plane_name, std::string_view line_name) {
  return contains(plane_name, "/device:TPU:") ? line_name == "XLA Ops"
                                              : line_name.starts_with("Stream #");
}

Event describe_xla_host_event(TraceBuilder& builder, const XlaEvent& source) {
  Event event{.correlation = TraceBuilder::correlation(source.correlation),
              .label = host_label(builder, source)};
  if (!source.hlo_op.empty()) {
    event.detail =
        builder.trace.details.intern({.attributes = builder.string(hlo_attributes(source).json())});
  }
  return event;
}

Event describe_xla_device_event(TraceBuilder& builder, const XlaEvent& source) {
  EventKind kind = EventKind::kernel;
  Detail detail;
  Attributes attributes = hlo_attributes(source);
  if (!source.memcpy_details.empty() || source.name.starts_with("Memcpy")) {
    kind = EventKind::copy;
    detail = copy_detail_from_name(source.name);
    detail.bytes = size_in(source.memcpy_details);
    if (contains(source.memcpy_details, ":pinned")) detail.host_memory = HostMemory::pinned;
    if (contains(source.memcpy_details, ":pageable")) detail.host_memory = HostMemory::pageable;
  } else if (!source.memset_details.empty() || source.name == "Memset") {
    kind = EventKind::memset;
    detail.bytes = size_in(source.memset_details);
  } else {
    attributes.numbers("grid", dimensions(source.kernel_details, "grid:"))
        .numbers("block", dimensions(source.kernel_details, "block:"));
  }
  detail.attributes = builder.string(attributes.json());
  return {.correlation = TraceBuilder::correlation(source.correlation),
          .label = builder.label(kind, source.name),
          .detail = builder.trace.details.intern(detail)};
}

void refine_xla_host_events(Trace& trace) {
  const auto is_dispatch = [&](const Event& event) {
    return trace.kind(event) == EventKind::op &&
           trace.name(event.label).starts_with("PjitFunction(");
  };
  const auto is_plain_range = [&](const Event& event) {
    return trace.kind(event) == EventKind::range && trace.role(event) == Role::none;
  };
  std::vector<Event*> events;
  for (Event& event : trace.events) {
    if (is_dispatch(event) || is_plain_range(event) || trace.kind(event) == EventKind::compile)
      events.push_back(&event);
  }
  std::ranges::sort(events, {}, [](const Event* event) {
    return std::tuple(event->track, event->start_ns, -event->duration_ns);
  });
  const auto encloses = [](const Event* outer, const Event* inner) {
    return outer != nullptr && outer->track == inner->track && inner->end_ns() <= outer->end_ns();
  };
  const Event* dispatch = nullptr;
  const Event* compile = nullptr;
  for (Event* event : events) {
    const bool repeats = encloses(dispatch, event) && dispatch->label == event->label;
    if (repeats || (is_plain_range(*event) && encloses(compile, event))) {
      event->label = trace.label(EventKind::range, Role::framework, trace.name(event->label));
    } else if (is_dispatch(*event)) {
      dispatch = event;
    } else if (!is_plain_range(*event) && !encloses(compile, event)) {
      compile = event;
    }
  }
}

}  // namespace gapscope::formats
