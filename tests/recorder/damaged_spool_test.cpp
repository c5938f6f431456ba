// The spool's fuzzer in short, with the same mutations every time.

#include <gmock/gmock.h>

#include <sys/resource.h>
#include <random>

#include "analyzers/analyze.h"
#include "recorder/recorder.h"
#include "render/render.h"
#include "tests/fuzz/spool_input.h"
#include "tests/support/files.h"
#include "trace/store/reader.h"

namespace gapscope::test {
namespace {

using namespace analyzers;
using namespace render;

std::string damaged_input(unsigned seed) {
  static const std::string whole = sample_spool_input();
  constexpr auto kExtremes =
      std::to_array<int64_t>({0, 1, -1, 255, INT32_MAX, INT32_MIN, UINT32_MAX, INT64_MAX, INT64_MIN,
                              kTimeLimitNs - 1, kTimeLimitNs / 2});
  std::mt19937_64 random(seed);
  std::string input = whole;
  for (uint64_t count = 1 + random() % 24; count > 0; --count) {
    const uint64_t value = random() % 4 == 0
                               ? random()
                               : static_cast<uint64_t>(kExtremes[random() % kExtremes.size()]);
    const size_t bytes = std::array<size_t, 4>{1, 4, 8, 8}[random() % 4];
    std::memcpy(&input[random() % (input.size() / bytes) * bytes], &value, bytes);
  }
  return input;
}

Trace record(const std::string& input, int64_t max_size_bytes) {
  const ScratchFolder scratch;
  std::filesystem::create_directory(scratch / "spool");
  const recorder::SpoolFolder folder(scratch / "spool");
  write_spool_file(input, folder.path() / "1.spool");
  recorder::begin_trace(scratch / "run.db", folder, {.max_size_bytes = max_size_bytes});
  recorder::Recorder(scratch / "run.db", folder).finish();
  return read_our_trace(scratch / "run.db");
}

TEST(DamagedSpool, TheUndamagedOneMakesSense) {
  const Trace trace = record(sample_spool_input(), 1'000'000);
  EXPECT_FALSE(trace.capture.warnings.contains("damaged records in the spool were skipped"));
  std::set<std::string_view> names;
  for (const Event& event : trace.events) names.insert(trace.name(event.label));
  EXPECT_THAT(names, testing::IsSupersetOf({"aten::add", "gemm()", "loop_fusion.1"}));
}

TEST(Recorder, LeavesTheLimitOnOpenFilesAsItFoundIt) {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit lowered{limit.rlim_max / 2, limit.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &lowered), 0);
  record(sample_spool_input(), 1'000'000);
  getrlimit(RLIMIT_NOFILE, &limit);
  EXPECT_EQ(limit.rlim_cur, lowered.rlim_cur);
}

TEST(DamagedSpool, GivesOnlyRowsThatATraceMayHold) {
  const ScratchFolder scratch;
  size_t events = 0;
  for (unsigned seed = 0; seed < 600; ++seed) {
    SCOPED_TRACE(seed);
    write_spool_file(damaged_input(seed), scratch / "1.spool");
    events += decode_spool_file(scratch / "1.spool");
  }
  EXPECT_GT(events, 600 * 5);
}

TEST(DamagedSpool, LeavesATraceThatIsReadAndReportedOn) {
  for (unsigned seed = 0; seed < 80; ++seed) {
    SCOPED_TRACE(seed);
    const Report report = analyze(record(damaged_input(seed), seed % 2 == 0 ? 0 : 1'000'000));
    EXPECT_EQ(report.steady.ledger.total_ns(), report.steady_ns);
    EXPECT_FALSE(render::render(report, Format::text, "run.db").empty());
  }
}

}  // namespace
}  // namespace gapscope::test
