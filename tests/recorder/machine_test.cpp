#include <gmock/gmock.h>

#include "recorder/machine/allowance.h"
#include "recorder/machine/instructions.h"
#include "recorder/machine/measure.h"
#include "recorder/machine/rates_cache.h"
#include "tests/support/files.h"

namespace gapscope::recorder {
namespace {

namespace fs = std::filesystem;

class Machine : public testing::Test {
 protected:
  void put(const std::string& name, std::string_view text) const {
    fs::create_directories((scratch / name).parent_path());
    static_cast<void>(scratch.write(name, text));
  }

  test::ScratchFolder scratch;
  CpuRates rates{"A CPU", 2, 1e11, false, 9e10, 7e10, 2e10, 5e10, 0.25};
};

TEST_F(Machine, TheTimedCopyCopiesJustItsBytes) {
  const std::vector from(256, std::byte{7});
  std::vector<std::byte> to(258);
  copy_plainly(from.data(), &to[1], from.size());
  evict(to.data(), to.size());
  EXPECT_EQ(std::ranges::count(to, std::byte{7}), 256);
  EXPECT_EQ(to.front(), to.back());
}

TEST_F(Machine, WithLittleMemoryTheRatesAreThereButNotToBeKept) {
  const std::optional<CpuMeasurement> measured = measure_cpu(cores_in_reach(), 32 << 20);
  ASSERT_TRUE(measured);
  EXPECT_FALSE(measured->is_sound);
  Trace trace;
  store_cpu_rates(measured->rates, trace);
  EXPECT_TRUE(cpu_rates_of(trace));
  EXPECT_FALSE(measure_cpu(cores_in_reach(), 1 << 20));
}

TEST_F(Machine, CgroupsAboveOursLimitCoresAndMemory) {
  put("proc/meminfo", "MemTotal: 9000 kB\nMemAvailable: 8000 kB\n");
  EXPECT_EQ(spare_memory_bytes(scratch.path()), 8000 * 1024);
  put("proc/self/cgroup", "0::/pod/job\n");
  put("sys/fs/cgroup/pod/job/cpu.max", "max 100000\n");
  put("sys/fs/cgroup/pod/job/memory.max", "max\n");
  put("sys/fs/cgroup/pod/cpu.max", "50000 100000\n");
  put("sys/fs/cgroup/pod/memory.max", "1000\n");
  put("sys/fs/cgroup/pod/memory.current", "900\n");
  put("sys/fs/cgroup/pod/memory.stat", "anon 600\ninactive_file 300\n");
  EXPECT_EQ(cores_in_reach(scratch.path()).size(), 1);
  EXPECT_EQ(spare_memory_bytes(scratch.path()), 400);
}

TEST_F(Machine, SiblingsAreOneCore) {
  for (const int cpu : cores_in_reach(scratch.path()))
    put("sys/devices/system/cpu/cpu" + std::to_string(cpu) + "/topology/thread_siblings_list",
        "0-999\n");
  EXPECT_EQ(cores_in_reach(scratch.path()).size(), 1);
}

TEST_F(Machine, TheCacheAnswersOnlyForTheSameCores) {
  RatesCache(scratch / "cache", 2).write(rates);
  EXPECT_EQ(RatesCache(scratch / "cache", 2).read_or_measure().value_or(CpuRates()).name, "A CPU");
  EXPECT_FALSE(RatesCache(scratch / "cache", 3).read());
}

TEST_F(Machine, ADamagedCacheIsNotBelieved) {
  const RatesCache cache(scratch.path(), 2);
  cache.write(rates);
  const std::string name = fs::directory_iterator(scratch.path())->path().filename();
  const std::string whole = test::read_file(scratch / name);
  for (size_t at = 0; at < whole.size(); ++at) {
    put(name, whole.substr(0, at));
    EXPECT_FALSE(cache.read());
    put(name, std::string(whole).replace(at, 1, whole[at] == '1' ? "2" : "1"));
    EXPECT_FALSE(cache.read());
  }
  cache.write(rates);
  EXPECT_TRUE(cache.read());
}

TEST_F(Machine, ACacheThatCannotBeWrittenDoesNoHarm) {
  for (const fs::path& folder : {fs::path(), scratch.write("file", "") / "cache"}) {
    RatesCache(folder, 2).write(rates);
    EXPECT_FALSE(RatesCache(folder, 2).read());
  }
}

}  // namespace
}  // namespace gapscope::recorder
