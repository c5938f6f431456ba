#include "formats/xplane/xplane.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "base/strings.h"
#include "formats/events/builder.h"
#include "formats/events/python_stacks.h"
#include "formats/events/xla_events.h"
#include "formats/input/limits.h"
#include "formats/input/numbers.h"
#include "formats/xplane/xplane_fields.h"
#include "trace/model/hardware.h"

namespace gapscope::formats {
namespace {

using namespace xplane;

/// Reads one plane, whose ids mean nothing outside it.
class PlaneReader {
 public:
  PlaneReader(TraceBuilder& builder, ProcessId process) : builder_(builder), process_(process) {}

  void read(std::string_view plane) {
    name_ = find_field(plane, kPlaneName).bytes;
    device_ = xla_device_number(name_);
    for_fields(plane, [&](const ProtoValue& entry) {
      if (entry.field != kPlaneStatMetadata) return;
      stat_names_[find_field(entry.bytes, kMapKey).number] =
          find_field(find_field(entry.bytes, kMapValue).bytes, kMetadataName).bytes;
    });
    for_fields(plane, [&](const ProtoValue& value) {
      if (value.field == kPlaneEventMetadata) read_event_metadata(value.bytes);
      if (value.field == kPlaneStat) read_plane_stat(stat(value.bytes));
    });
    properties_.compute_capability = compute_capability(compute_major_, compute_minor_);
    if (device_) store_gpu_properties(*device_, properties_, builder_.trace);
    if (!device_ && !name_.starts_with("/host:")) return;
    for_fields(plane, [&](const ProtoValue& value) {
      if (value.field == kPlaneLine) read_line(value.bytes);
    });
  }

 private:
  XStat stat(std::string_view message) { return read_stat(message, stat_names_); }

  static void apply(const XStat& stat, XlaEvent& event) {
    if (stat.name == "correlation_id") {
      event.correlation = parse_integer(stat.text).value_or(stat.number);
    }
    if (stat.name == "kernel_details") event.kernel_details = stat.text;
    if (stat.name == "memcpy_details") event.memcpy_details = stat.text;
    if (stat.name == "memset_details") event.memset_details = stat.text;
    if (stat.name == "hlo_op") event.hlo_op = stat.text;
    if (stat.name == "hlo_module") event.hlo_module = stat.text;
    if (stat.name == "step_num" || stat.name == "step_name") event.is_step = true;
    if (stat.name == "is_eager") event.is_tensorflow_op = true;
  }

  void read_plane_stat(const XStat& stat) {
    if (stat.name == "profile_start_time") {
      builder_.trace.metadata["base_time_ns"] = std::to_string(stat.number);
    } else if (device_ && !stat.text.empty() &&
               (stat.name == "gpu_device_name" || stat.name == "device_type_string")) {
      builder_.trace.device_names[*device_] = builder_.text(stat.text);
    }
    if (stat.name == "core_count") properties_.multiprocessors = stat.number;
    if (stat.name == "memory_size") properties_.memory_bytes = stat.number;
    if (stat.name == "compute_cap_major") compute_major_ = stat.number;
    if (stat.name == "compute_cap_minor") compute_minor_ = stat.number;
  }

  void read_event_metadata(std::string_view entry) {
    XlaEvent& event = event_metadata_[find_field(entry, kMapKey).number];
    for_fields(find_field(entry, kMapValue).bytes, [&](const ProtoValue& value) {
      if (value.field == kMetadataName) event.name = value.bytes;
      if (value.field == kMetadataStat) apply(stat(value.bytes), event);
    });
  }

  void read_line(std::string_view line) {
    const std::string_view name = find_field(line, kLineName).bytes;
    if (device_ && !is_xla_work_line(name_, name)) return;
    const int64_t start_ns =
        std::clamp(find_field(line, kLineStartNs).number, -2 * kTimeLimitNs, 2 * kTimeLimitNs);
    TrackId track{};
    for_fields(line, [&](const ProtoValue& value) {
      if (value.field != kLineEvent) return;
      Event event = read_event(value.bytes);
      if (!is_set(event.label)) return;
      if (!is_set(track)) {
        track =
            builder_.trace.tracks.add({process_, device_ ? TrackKind::stream : TrackKind::thread,
                                       find_field(line, kLineId).number, device_.value_or(kUnknown),
                                       device_ ? "" : builder_.text(name)});
      }
      event.start_ns += start_ns;
      event.track = track;
      builder_.add(event);
    });
  }

  Event read_event(std::string_view message) {
    XlaEvent source = event_metadata_[find_field(message, kEventMetadata).number];
    int64_t offset_ps = 0;
    int64_t duration_ps = 0;
    bool is_aggregate = false;
    for_fields(message, [&](const ProtoValue& value) {
      if (value.field == kEventOffsetPs) offset_ps = value.number;
      if (value.field == kEventDurationPs) duration_ps = value.number;
      if (value.field == kEventStat) apply(stat(value.bytes), source);
      if (value.field == kEventOccurrences) is_aggregate = true;
    });
    if (is_aggregate) {
      builder_.drop("summed events, which have no place in time, were left out");
      return {};
    }
    Event event = device_ ? describe_xla_device_event(builder_, source)
                          : describe_xla_host_event(builder_, source);
    // Rounding both ends down keeps events nested.
    event.start_ns = offset_ps / 1000;
    event.duration_ns = duration_ps / 1000 + (offset_ps % 1000 + duration_ps % 1000) / 1000;
    return event;
  }

  TraceBuilder& builder_;
  ProcessId process_;
  std::string_view name_;
  std::optional<int64_t> device_;
  std::unordered_map<int64_t, std::string_view> stat_names_;
  std::unordered_map<int64_t, XlaEvent> event_metadata_;
  GpuProperties properties_;
  int64_t compute_major_ = 0;
  int64_t compute_minor_ = 0;
};

std::string read_all(InputFile& file) {
  std::string bytes;
  for (size_t got = kMiB; got == kMiB;) {
    const size_t size = bytes.size();
    if (size >= kXPlaneLimitBytes) {
      throw InputError(
          fmt::format("{} is larger than the {} MiB that an XPlane file can be; "
                      "profile fewer steps",
                      file.name(), kXPlaneLimitBytes / kMiB));
    }
    bytes.resize(size + kMiB);
    got = file.read(&bytes[size], kMiB);
    bytes.resize(size + got);
  }
  return bytes;
}

}  // namespace

bool looks_like_xplane(std::string_view head) {
  constexpr char kPlaneTag = kSpacePlane << 3U | 2U;
  if (!head.starts_with(kPlaneTag)) return false;
  try {
    const char* at = head.data() + 1;
    const char* end = head.data() + head.size();
    const uint64_t size = protozero::decode_varint(&at, end);
    protozero::pbf_reader plane(at, std::min(size, static_cast<uint64_t>(end - at)));
    if (!plane.next()) return false;
    if (plane.tag() == kPlaneId && plane.wire_type() == protozero::pbf_wire_type::varint) {
      plane.skip();
      if (!plane.next()) return false;
    }
    if (plane.tag() != kPlaneName ||
        plane.wire_type() != protozero::pbf_wire_type::length_delimited) {
      return false;
    }
    const std::string name = plane.get_string();
    return starts_with_any(name,
                           {"/host:", "/device:", "Task Environment", "Host Threads", "#Chip"});
  } catch (const protozero::exception&) {
    return false;
  }
}

Trace import_xplane(InputFile& file) {
  const std::string space = read_all(file);
  TraceBuilder builder;
  builder.trace.capture.source = "xplane";
  const ProcessId process = builder.trace.processes.add({});

  std::vector<std::string_view> planes;
  const char* position = space.data();
  try {
    try {
      for_fields(space, [&](const ProtoValue& value) {
        if (!value.bytes.empty()) position = value.bytes.data() + value.bytes.size();
        if (value.field == kSpacePlane && !value.bytes.empty()) planes.push_back(value.bytes);
        if (value.field == kSpaceHost)
          builder.trace.processes[process].host = builder.text(value.bytes);
        if (value.field == kSpaceError || value.field == kSpaceWarning) {
          builder.trace.capture.warn("the profiler reported: " + builder.text(value.bytes));
        }
      });
    } catch (const protozero::end_of_buffer_exception&) {
      // The names of a plane's events come last, so a part of one is of no use.
      builder.mark_cut_short();
    }
    for (const std::string_view plane : planes) {
      position = plane.data();
      PlaneReader(builder, process).read(plane);
    }
  } catch (const protozero::exception& error) {
    throw InputError(
        fmt::format("{}: the XPlane data from byte {} is damaged ({}); copy or record it again",
                    file.name(), position - space.data(), error.what()));
  }
  refine_xla_host_events(builder.trace);
  attach_python_stacks(builder);
  return std::move(builder.trace);
}

}  // namespace gapscope::formats
