// What the events of JAX and TensorFlow mean, whether they come as XPlane or as JSON.
#pragma once

#include <optional>
#include <string_view>

#include "formats/events/builder.h"

namespace gapscope::formats {

/// An event's name and the statistics that matter.
struct XlaEvent {
  std::string_view name;
  std::optional<int64_t> correlation;
  std::string_view kernel_details;
  std::string_view memcpy_details;
  std::string_view memset_details;
  std::string_view hlo_op;
  std::string_view hlo_module;
  bool is_step = false;
  bool is_tensorflow_op = false;
};

/// The number of the accelerator that a plane such as "/device:GPU:3" stands for.
std::optional<int64_t> xla_device_number(std::string_view plane_name);

/// Whether a device's line holds work; the others repeat it, grouped by step, module or scope.
bool is_xla_work_line(std::string_view plane_name, std::string_view line_name);

/// The label, detail and correlation of an event. The label is unset for mere bookkeeping.
Event describe_xla_host_event(TraceBuilder& builder, const XlaEvent& source);
Event describe_xla_device_event(TraceBuilder& builder, const XlaEvent& source);

/// Marks as the framework's own what only its place gives away: the passes inside a compile, and
/// the second record that JAX writes inside each dispatch.
void refine_xla_host_events(Trace& trace);

}  // namespace gapscope::formats
