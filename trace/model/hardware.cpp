#include "trace/model/hardware.h"

#include <fmt/format.h>

#include <array>
#include <charconv>
#include <cmath>
#include <utility>

namespace gapscope::inline trace {
namespace {

constexpr const char* kCpuNameKey = "cpu_name";
constexpr const char* kCpuCoresKey = "cpu_cores";
constexpr const char* kCpuBfloat16Key = "cpu_has_bfloat16_units";
constexpr int64_t kMostProcessors = int64_t{1} << 16U;

constexpr auto kCpuRateKeys = std::to_array<std::pair<const char*, double CpuRates::*>>({
    {"cpu_core_flops_per_s", &CpuRates::core_flops_per_s},
    {"cpu_near_bytes_per_s", &CpuRates::near_bytes_per_s},
    {"cpu_cached_bytes_per_s", &CpuRates::cached_bytes_per_s},
    {"cpu_memory_bytes_per_s", &CpuRates::memory_bytes_per_s},
    {"cpu_all_cores_bytes_per_s", &CpuRates::all_cores_bytes_per_s},
    {"cpu_fresh_ns_per_byte", &CpuRates::fresh_ns_per_byte},
});

struct GpuProperty {
  std::string_view name;
  int64_t GpuProperties::*member;
  int64_t most;

  [[nodiscard]] std::string key(int64_t device) const {
    return fmt::format("gpu_{}_{}", device, name);
  }
  [[nodiscard]] bool admits(int64_t value) const { return value > 0 && value <= most; }
};

constexpr auto kGpuProperties = std::to_array<GpuProperty>({
    {"multiprocessors", &GpuProperties::multiprocessors, kMostProcessors},
    {"compute_capability", &GpuProperties::compute_capability, 999},
    {"memory_bytes", &GpuProperties::memory_bytes, int64_t{1} << 50U},
});

/// 0 unless the whole text is a number.
template <typename Number>
Number hardware_number(const Trace& trace, const std::string& key) {
  const auto entry = trace.metadata.find(key);
  if (entry == trace.metadata.end()) return 0;
  const char* end = entry->second.data() + entry->second.size();
  Number number = 0;
  return std::from_chars(entry->second.data(), end, number).ptr == end ? number : 0;
}

}  // namespace

std::optional<CpuRates> cpu_rates_of(const Trace& trace) {
  CpuRates rates{.cores = hardware_number<int64_t>(trace, kCpuCoresKey),
                 .has_bfloat16_units = hardware_number<int>(trace, kCpuBfloat16Key) == 1};
  if (rates.cores < 1 || rates.cores > kMostProcessors) return {};
  for (const auto& [key, rate] : kCpuRateKeys) {
    rates.*rate = hardware_number<double>(trace, key);
    // Far wider than any machine needs, but products and quotients of these stay finite.
    if (std::isnan(rates.*rate) || rates.*rate < 1e-9 || rates.*rate > 1e18) return {};
  }
  if (const auto name = trace.metadata.find(kCpuNameKey); name != trace.metadata.end())
    rates.name = name->second;
  return rates;
}

void store_cpu_rates(const CpuRates& rates, Trace& trace) {
  trace.metadata[kCpuNameKey] = rates.name;
  trace.metadata[kCpuCoresKey] = std::to_string(rates.cores);
  trace.metadata[kCpuBfloat16Key] = std::to_string(rates.has_bfloat16_units ? 1 : 0);
  for (const auto& [key, rate] : kCpuRateKeys)
    trace.metadata[key] = fmt::format("{:.4g}", rates.*rate);
}

GpuProperties gpu_properties_of(const Trace& trace, int64_t device) {
  GpuProperties properties;
  for (const GpuProperty& property : kGpuProperties) {
    const auto value = hardware_number<int64_t>(trace, property.key(device));
    if (property.admits(value)) properties.*property.member = value;
  }
  return properties;
}

void store_gpu_properties(int64_t device, const GpuProperties& properties, Trace& trace) {
  for (const GpuProperty& property : kGpuProperties) {
    if (const int64_t value = properties.*property.member; property.admits(value))
      trace.metadata[property.key(device)] = std::to_string(value);
  }
}

int64_t compute_capability(int64_t major, int64_t minor) {
  return major > 0 && major < 100 && minor >= 0 && minor < 10 ? 10 * major + minor : 0;
}

}  // namespace gapscope::inline trace
