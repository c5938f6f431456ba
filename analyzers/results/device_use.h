// What the devices did.
#pragma once

#include <map>
#include <string>
#include <utility>

#include "analyzers/results/breakdown.h"
#include "analyzers/results/fields.h"
#include "trace/model/trace.h"

namespace gapscope::analyzers {

/// So many kernels, copies or calls, taken together.
struct EventSum {
  int64_t count = 0;
  int64_t duration_ns = 0;
  int64_t bytes = 0;  // kUnknown if any size is

  EventSum& operator+=(const EventSum& other) {
    count += other.count;
    duration_ns += other.duration_ns;
    bytes = bytes == kUnknown || other.bytes == kUnknown ? kUnknown : bytes + other.bytes;
    return *this;
  }
};

constexpr void describe_fields(FieldsOf<EventSum>, const auto& field) {
  field("count", &EventSum::count);
  field("duration_ns", &EventSum::duration_ns);
  field("bytes", &EventSum::bytes, kNotReported);
}

struct DeviceTotals {
  std::string name;
  int64_t busy_ns = 0;
  int64_t span_ns = 0;
  int64_t streams = 0;
};

constexpr void describe_fields(FieldsOf<DeviceTotals>, const auto& field) {
  field("busy_ns", &DeviceTotals::busy_ns);
  field("span_ns", &DeviceTotals::span_ns);
  field("streams", &DeviceTotals::streams);
  field("name", &DeviceTotals::name, kOrNull);
}

/// Over the whole trace, start-up included.
struct Totals {
  EventSum kernels;
  std::map<CopyDirection, EventSum> copies;
  EventSum memsets;
  std::map<int64_t, DeviceTotals> devices;

  /// Adds those of another trace, whose devices are other ones.
  Totals& operator+=(const Totals& other);
};

constexpr void describe_fields(FieldsOf<Totals>, const auto& field) {
  field("kernels", &Totals::kernels);
  field("copies", &Totals::copies, ReportedAs{"memcpy"});
  field("memsets", &Totals::memsets);
  field("devices", &Totals::devices);
}

struct CopyGroup {
  CopyDirection direction{};
  HostMemory host_memory{};
  int size_class = 0;  // sizes within a factor of 32
  auto operator<=>(const CopyGroup&) const = default;
};

constexpr void describe_fields(FieldsOf<CopyGroup>, const auto& field) {
  field("direction", &CopyGroup::direction);
  field("host_memory", &CopyGroup::host_memory);
  field("size_class", &CopyGroup::size_class, kNotReported);
}

/// What the devices did in the steady state, on the critical path or not.
struct DeviceUse {
  /// Of ranks that have a device: their steady time, and how much of it no device of theirs worked.
  int64_t steady_ns = 0;
  int64_t idle_ns = 0;
  /// What the host was doing while the device was idle with nothing queued.
  Breakdown starved;
  std::map<std::pair<std::string, Role>, EventSum> kernels;
  std::map<CopyGroup, EventSum> copies;
};

constexpr void describe_fields(FieldsOf<DeviceUse>, const auto& field) {
  field("steady_ns", &DeviceUse::steady_ns);
  field("idle_ns", &DeviceUse::idle_ns);
  field("starved", &DeviceUse::starved);
  field("kernels", &DeviceUse::kernels);
  field("copies", &DeviceUse::copies);
}

}  // namespace gapscope::analyzers
