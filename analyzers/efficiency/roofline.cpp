#include "analyzers/efficiency/roofline.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "analyzers/timeline/settings.h"
#include "base/quantities.h"
#include "base/strings.h"
#include "formats/input/numbers.h"
#include "trace/model/attributes.h"
#include "trace/model/cpu_executor.h"

namespace gapscope::analyzers {
namespace {

constexpr double kGiga = 1e9;

int64_t cores_in_use(const Rank& rank, const Operations& operations, const CpuRates& cpu) {
  // An executor takes every core, whatever the framework that loads its data was told.
  int64_t dispatched_ns = 0;
  for (const Operation& op : operations.all)
    dispatched_ns += op.is_dispatch && op.nested_operators == 0 ? op.kernel_ns : -op.kernel_ns;
  const EventIndex threads = setting_named(rank.timeline, rank.steps.process, "threads");
  if (dispatched_ns > 0 || threads == kNoEvent) return cpu.cores;
  const std::string value = text_attribute(rank.timeline.trace(), rank.timeline[threads], "value");
  return std::clamp<int64_t>(formats::parse_integer(value).value_or(cpu.cores), 1, cpu.cores);
}

double gpu_flops_per_s(const frameworks::GpuPeaks& gpu, std::string_view dtype,
                       frameworks::Arithmetic arithmetic) {
  using frameworks::Arithmetic;
  if (dtype == "float64") return gpu.float64;
  if (dtype == "float32") {
    const bool uses_tensor_cores =
        arithmetic == Arithmetic::tf32 || arithmetic == Arithmetic::tensor_cores;
    return uses_tensor_cores ? std::max(gpu.tf32, gpu.float32) : gpu.float32;
  }
  if (contains(dtype, "float16")) return gpu.half;
  return contains_any(dtype, {"float8", "int8"}) ? gpu.quarter : 0;
}

}  // namespace

Roofline::Roofline(const Rank& rank, const Operations& operations)
    : is_of_gpu(rank.timeline.has_gpu(rank.steps.process)) {
  const Trace& trace = rank.timeline.trace();
  if (!is_of_gpu) {
    cpu = cpu_rates_of(trace);
    const int64_t cores = cpu ? cores_in_use(rank, operations, *cpu) : 1;
    units = static_cast<double>(cores);
    source_ = cpu ? fmt::format("measured for {} of this {}", counted(cores, "core"), cpu->name)
                  : "the trace does not tell what its CPU can do";
    return;
  }
  std::set<int64_t> devices;
  for (const TrackId stream : rank.timeline.streams(rank.steps.process)) {
    if (!is_cpu_executor(trace.tracks[stream])) devices.insert(trace.tracks[stream].device);
  }
  units = static_cast<double>(devices.size());
  const auto named = trace.device_names.find(*devices.begin());
  const std::string name = named != trace.device_names.end() ? named->second : "";
  gpu = frameworks::peaks_of_gpu(name, gpu_properties_of(trace, *devices.begin()));
  source_ = gpu            ? gpu->source
            : name.empty() ? "the trace does not name its GPU"
                           : "there are no figures for the " + name;
}

double Roofline::flops_per_ns(std::string_view dtype, frameworks::Arithmetic arithmetic) const {
  if (gpu) return gpu_flops_per_s(*gpu, dtype, arithmetic) / kGiga;
  if (!cpu) return 0;
  const double of_float32 = units * cpu->core_flops_per_s / kGiga;
  if (dtype == "float64") return of_float32 / 2;
  // Without units of their own, 16-bit numbers are widened.
  return dtype == "float32" || (contains(dtype, "float16") && !cpu->has_bfloat16_units) ? of_float32
                                                                                        : 0;
}

double Roofline::bytes_per_ns(double bytes) const {
  constexpr double kNearBytes = 128 << 10;
  constexpr double kCachedBytes = 4 << 20;
  constexpr double kFarBytes = 64 << 20;
  if (gpu) return gpu->bytes_per_s / kGiga;
  if (!cpu) return 0;
  const auto between = [&](double low, double at_low, double high, double at_high) {
    return std::lerp(
               at_low, at_high,
               std::clamp(std::log(std::max(bytes, 1.0) / low) / std::log(high / low), 0.0, 1.0)) /
           kGiga;
  };
  const double cached = units * cpu->cached_bytes_per_s;
  const double far = std::min(units * cpu->memory_bytes_per_s,
                              std::max(cpu->memory_bytes_per_s, cpu->all_cores_bytes_per_s));
  return bytes <= kCachedBytes
             ? between(kNearBytes, units * cpu->near_bytes_per_s, kCachedBytes, cached)
             : between(kCachedBytes, cached, kFarBytes, far);
}

double Roofline::moving_ns(double bytes) const {
  const double rate = bytes_per_ns(bytes);
  return rate > 0 ? bytes / rate : 0;
}

double Roofline::computing_ns(double flops, std::string_view dtype,
                              frameworks::Arithmetic arithmetic) const {
  const double rate = flops_per_ns(dtype, arithmetic);
  return rate > 0 ? flops / rate : 0;
}

}  // namespace gapscope::analyzers
