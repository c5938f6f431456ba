#include "trace/model/hardware.h"

#include <gmock/gmock.h>

namespace gapscope {
namespace {

using testing::FieldsAre;

Trace with_cpu_rates() {
  Trace trace;
  store_cpu_rates({"A CPU", 4, 1e11, true, 9e10, 7e10, 2e10, 5e10, 0.25}, trace);
  return trace;
}

TEST(Hardware, CpuRatesComeBack) {
  EXPECT_THAT(cpu_rates_of(with_cpu_rates()),
              testing::Optional(FieldsAre("A CPU", 4, 1e11, true, 9e10, 7e10, 2e10, 5e10, 0.25)));
  EXPECT_FALSE(cpu_rates_of(Trace()));
}

TEST(Hardware, OneSenselessNumberVoidsTheCpuRates) {
  for (const char* key : {"cpu_cores", "cpu_core_flops_per_s", "cpu_fresh_ns_per_byte"}) {
    for (const char* text : {"", "0", "-1", "nan", "inf", "1e999", "1e300", "1e-300", "4 cores"}) {
      Trace trace = with_cpu_rates();
      trace.metadata.at(key) = text;
      EXPECT_FALSE(cpu_rates_of(trace)) << key << " " << text;
    }
  }
}

TEST(Hardware, EachGpuHasThePropertiesThatMakeSense) {
  Trace trace;
  store_gpu_properties(0, {132, compute_capability(9, 0), 80'000'000'000}, trace);
  store_gpu_properties(1, {-1, compute_capability(INT64_MAX, 0), 5}, trace);
  trace.metadata["gpu_2_multiprocessors"] = "99999999999";
  EXPECT_THAT(gpu_properties_of(trace, 0), FieldsAre(132, 90, 80'000'000'000));
  EXPECT_THAT(gpu_properties_of(trace, 1), FieldsAre(0, 0, 5));
  EXPECT_THAT(gpu_properties_of(trace, 2), FieldsAre(0, 0, 0));
}

}  // namespace
}  // namespace gapscope
