// The collector's real count of memory, through the spool and into a trace.

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <random>
#include <thread>

#include "base/error.h"
#include "base/numbers.h"
#include "collector/memory/tracker.h"
#include "recorder/decode/process_decoder.h"
#include "recorder/memory/logs.h"
#include "recorder/memory/process_watcher.h"
#include "tests/support/files.h"
#include "trace/store/reader.h"
#include "trace/store/writer.h"

namespace gapscope::recorder {
namespace {

using collector::memory::pool_name;
using collector::memory::Tracker;
using collector::memory::Unreported;

constexpr int64_t kMib = 1 << 20;

class CountedMemory : public testing::Test {
 protected:
  void SetUp() override {
    file.reset(collector::SpoolFile::create(folder.path()));
    file->publish();
    collector::current_spool = file.get();
    reader = SpoolReader::open(*std::filesystem::directory_iterator(folder.path()));
  }
  void TearDown() override { collector::current_spool = nullptr; }

  /// As PyTorch's hooks do.
  void allocate(Unreported& thread, uintptr_t address, int64_t size, MemoryUse use) const {
    const int64_t weight = tracker->weigh(thread, size);
    if (weight != 0 || !tracker->try_to_add(thread, address, size))
      tracker->add(thread, address, size, weight, {.use = use});
  }
  void release(Unreported& thread, uintptr_t address) const {
    if (!tracker->try_to_remove(thread, address)) tracker->remove(thread, address, false);
  }

  const MemoryLog& log(std::string_view device = "cpu") {
    tracker->publish_last();
    while (
        !reader->read([&](int32_t tid, std::string_view bytes) { decoder.decode(tid, bytes); })) {
    }
    EXPECT_THAT(trace.capture.warnings, testing::IsEmpty());
    return memory_log(trace, ProcessId{1}, "torch", device);
  }
  static int64_t owned(const MemoryLog& log, MemoryUse use, int64_t MemoryOwner::*bytes) {
    const auto owner = std::ranges::find(log.owners, use, &MemoryOwner::use);
    return owner != log.owners.end() ? (*owner).*bytes : 0;
  }

  test::ScratchFolder folder;
  std::unique_ptr<collector::SpoolFile> file;
  std::unique_ptr<SpoolReader> reader;
  std::unique_ptr<Tracker> tracker = std::make_unique<Tracker>(pool_name("torch", "cpu"));
  Unreported own{};
  Trace trace;
  DecodingContext context{trace};
  ProcessDecoder decoder{context, trace.processes.add({.pid = 1})};
};

TEST_F(CountedMemory, ThePeakAndItsLargeBlocksAreExactWhileSmallOnesAreSampled) {
  std::minstd_rand random(1);
  std::map<uintptr_t, int64_t> alive;
  int64_t total = 0;
  int64_t large = 0;
  std::pair<int64_t, int64_t> peak;
  for (int i = 0; i < 100'000; ++i) {
    // Far more addresses than the table has slots.
    const uintptr_t address = 64 * (1 + random() % 500 * 257);
    if (const auto found = alive.find(address); found != alive.end()) {
      release(own, address);
      total -= found->second;
      large -= found->second >= kMib ? found->second : 0;
      alive.erase(found);
    } else {
      const auto size = static_cast<int64_t>(
          random() % 50 == 0 ? kMib + random() % kMib : 1 + (random() % 200'000 >> random() % 16));
      allocate(own, address, size, size >= kMib ? MemoryUse::activations : MemoryUse::other);
      total += alive[address] = size;
      large += size >= kMib ? size : 0;
      if (total >= peak.first) peak = {total, large};
    }
    if (i % 500 == 0) tracker->tick();
  }
  EXPECT_EQ(log().peak_bytes, peak.first);
  EXPECT_EQ(owned(log(), MemoryUse::activations, &MemoryOwner::peak_bytes), peak.second);
  EXPECT_EQ(owned(log(), MemoryUse::activations, &MemoryOwner::last_bytes), large);
}

TEST_F(CountedMemory, SamplesOfSmallBlocksAddUpToTheirBytes) {
  for (uintptr_t i = 1; i <= 200'000; ++i) {
    allocate(own, 64 * i, 2000, MemoryUse::gradients);
    if (i % 1000 == 0) tracker->tick();
  }
  tracker->report(own);
  EXPECT_EQ(log().peak_bytes, 400'000'000);
  const int64_t sampled = owned(log(), MemoryUse::gradients, &MemoryOwner::peak_bytes);
  EXPECT_NE(sampled, 400'000'000);
  EXPECT_THAT(sampled, testing::AllOf(testing::Gt(350'000'000), testing::Lt(450'000'000)));
}

TEST_F(CountedMemory, BlocksThatOtherThreadsFreeLeaveNothingBehind) {
  constexpr uintptr_t kEach = 5000;
  for (const bool frees : {false, true}) {
    std::vector<std::jthread> threads;
    threads.reserve(3);
    for (uintptr_t number = 0; number < 3; ++number) {
      threads.emplace_back([&, number] {
        Unreported thread{.random = number};
        for (uintptr_t i = 1; i <= kEach; ++i) {
          const uintptr_t address = 64 * (3 * i + (frees ? (number + 1) % 3 : number));
          frees ? release(thread, address) : allocate(thread, address, 100, MemoryUse::other);
        }
        tracker->report(thread);
      });
    }
  }
  release(own, 64);  // older than the recording
  allocate(own, 64, 10 * kMib, MemoryUse::other);
  EXPECT_EQ(log().peak_bytes, 10 * kMib);
}

TEST_F(CountedMemory, AFailureStandsUntilTheProgramGoesOn) {
  const auto gpu = pool_name("torch", "cuda:1");
  tracker->add_on_device(gpu, {64, 5 * kMib, 7 * kMib, 9 * kMib}, 5 * kMib,
                         {.use = MemoryUse::activations});
  tracker->note_failure(gpu, {0, 3 * kMib, 7 * kMib, 8 * kMib}, {});
  tracker->remove_on_device(gpu, {64, -5 * kMib, 2 * kMib, 8 * kMib}, false);
  EXPECT_THAT(log("cuda:1").failure,
              testing::Optional(testing::FieldsAre(MemoryFailureKind::refused, testing::_, 0,
                                                   3 * kMib, 7 * kMib, 8 * kMib)));
  EXPECT_EQ(owned(log("cuda:1"), MemoryUse::activations, &MemoryOwner::last_bytes), 5 * kMib);
  for (int i = 0; i < 100; ++i) tracker->add_on_device(gpu, {64, 512, 3 * kMib, 8 * kMib}, 0, {});
  EXPECT_FALSE(log("cuda:1").failure);
  EXPECT_EQ(log("cuda:1").survived_failures, 1);

  tracker->note_ending(true);  // it only saved a checkpoint
  tracker->add_on_device(gpu, {64, 512, 3 * kMib, 8 * kMib}, 0, {});
  EXPECT_TRUE(log("cuda:1").failure);
  EXPECT_EQ(log("cuda:1").survived_failures, 0);
  EXPECT_EQ(owned(log("cuda:1"), MemoryUse::activations, &MemoryOwner::last_bytes), 5 * kMib);
  tracker->note_ending(false);
  EXPECT_FALSE(log("cuda:1").failure);
}

TEST_F(CountedMemory, ABlockTooLargeForTheTableStaysOutOfIt) {
  allocate(own, 64, kMib, MemoryUse::other);
  release(own, 64);
  own.bytes = -2 * kMib;  // as after frees from the table
  EXPECT_FALSE(tracker->try_to_add(own, 64, kMib));
  EXPECT_FALSE(tracker->try_to_add(own, 72, 8));
  EXPECT_TRUE(tracker->try_to_add(own, 64, kMib - 1));
  EXPECT_TRUE(tracker->try_to_remove(own = {}, 64));
  EXPECT_EQ(own.bytes, 1 - kMib);
}

MemoryLog log_that_grows(int64_t readings) {
  MemoryLog log{ProcessId{1}, "cpu", "torch"};
  log.owners.push_back(
      {log.find_or_add({"a.py", 3, "f", "x = y"}), "Net.0", MemoryUse::gradients, true, 5, 6});
  for (int64_t i = 0; i < readings; ++i) log.add({i, i + 1, i, i + 10, 0, 0, 1, {i % 3, i}});
  return log;
}

TEST(StoredMemory, ALongRunKeepsFewReadingsOfEqualLengthAndTheirExtremes) {
  const MemoryLog log = log_that_grows(100'000);
  ASSERT_THAT(log.readings, testing::SizeIs(196));
  EXPECT_EQ(log.readings[1], (MemoryReading{512, 1024, 512, 1033, 0, 0, 512, {0, 512}}));
  EXPECT_EQ(log.readings.back().end_ns, 100'000);
}

TEST(StoredMemory, TheFileFollowsLogsThatChangeShrinkAndGo) {
  const test::ScratchFolder scratch;
  Trace trace;
  trace.processes.add({.pid = 1});
  save_trace(trace, scratch / "t.db");
  TraceAppender appender(scratch / "t.db", trace);
  MemoryLog failed{ProcessId{1}, "cuda:0", "jax"};
  failed.failure = {MemoryFailureKind::killed, 9, 0, 8, 7, 6};
  for (const std::vector<MemoryLog>& logs : {std::vector{log_that_grows(250), failed},
                                             {log_that_grows(300), failed},
                                             {failed},
                                             {log_that_grows(2)}}) {
    trace.memory = logs;
    appender.flush(trace);
    EXPECT_EQ(read_our_trace(scratch / "t.db").memory, logs);
  }
  sqlite::Database(scratch / "t.db", sqlite::Database::Mode::write)
      .execute("UPDATE memory_floors SET line = 7 WHERE line = 1");
  EXPECT_THROW(read_our_trace(scratch / "t.db"), InputError);
}

/// A /proc and a /sys of our own.
class WatchedMemory : public testing::Test {
 protected:
  void SetUp() override {
    put("proc/meminfo", "MemTotal: 9000000 kB\nMemAvailable: 8000000 kB\n");
    put("sys/fs/cgroup/job/memory.max", std::to_string(1000 * kMib));
    put("sys/fs/cgroup/job/memory.current", std::to_string(400 * kMib));
    count_kills(3);
  }
  void put(const std::string& name, std::string_view text) const {
    std::filesystem::create_directories((scratch / name).parent_path());
    static_cast<void>(scratch.write(name, text));
  }
  void count_kills(int count) const {
    put("sys/fs/cgroup/job/memory.events", fmt::format("oom 9\noom_kill {}\n", count));
  }
  ProcessId start(int64_t parent_pid, int64_t resident_mib, int64_t share_mib) {
    const int64_t pid = kFirstPid + std::ssize(running);
    const int64_t pages = resident_mib * kMib / getpagesize();
    put(fmt::format("proc/{}/cgroup", pid), "0::/job\n");
    put(fmt::format("proc/{}/statm", pid),
        fmt::format("999999 {} 50 1 0 {} 0\n", pages + 50, pages));
    put(fmt::format("proc/{}/smaps_rollup", pid),
        fmt::format("Rss: 1 kB\nPss_Anon: {} kB\n", share_mib * 1024));
    const ProcessRole role = parent_pid != 0 ? ProcessRole::worker : ProcessRole::program;
    return running.emplace_back(
        trace.processes.add({pid, parent_pid, "", "python", kUnknown, role, ProcessEnd::running}));
  }
  void kill(ProcessId process) {
    trace.processes[process].end = ProcessEnd::killed;
    watcher.note_end(process, {}, 2 * kSecondNs);
  }
  const MemoryLog& whole() { return memory_log(trace, ProcessId{1}, "", kWholeProcess); }

  static constexpr int64_t kFirstPid = 5'000'000;  // beyond all real ones
  test::ScratchFolder scratch;
  Trace trace;
  std::vector<ProcessId> running;
  ProcessWatcher watcher{trace, scratch.path()};
};

TEST_F(WatchedMemory, SharedPagesCountOnceAgainstTheContainersLimit) {
  memory_log(trace, start(0, 300, 150), "torch", "cpu");
  start(kFirstPid, 300, 150);
  start(kFirstPid, 320, 170);
  watcher.poll(running, kSecondNs);
  watcher.poll(running, 3 * kSecondNs);
  EXPECT_EQ(whole().peak_bytes, 470 * kMib);
  EXPECT_EQ(whole().workers, 2);
  EXPECT_EQ(whole().copied_bytes, 150 * kMib);
  EXPECT_EQ(whole().limit, MemoryLimit::container);
  EXPECT_EQ(whole().limit_bytes, 1000 * kMib);
  EXPECT_EQ(whole().spare_bytes, 600 * kMib);
}

TEST_F(WatchedMemory, AWorkerThatIsEndingLeavesTheSharesAsTheyWere) {
  memory_log(trace, start(0, 300, 150), "torch", "cpu");
  start(kFirstPid, 300, 200);
  watcher.poll(running, kSecondNs);
  put(fmt::format("proc/{}/smaps_rollup", kFirstPid + 1), "");
  watcher.poll(running, 30 * kSecondNs);
  watcher.poll(running, 60 * kSecondNs);
  EXPECT_EQ(whole().readings.back().workers_bytes, 50 * kMib);
}

TEST_F(WatchedMemory, AKillIsForMemoryOnlyIfTheKernelCountedOne) {
  const ProcessId parent = start(0, 300, 300);
  const ProcessId first = start(kFirstPid, 300, 1);
  const ProcessId second = start(kFirstPid, 300, 1);
  watcher.poll(running, kSecondNs);
  kill(first);
  EXPECT_FALSE(whole().failure);
  count_kills(4);
  kill(second);
  kill(parent);
  EXPECT_THAT(whole().failure, testing::Optional(testing::Field(&MemoryFailure::kind,
                                                                MemoryFailureKind::worker_killed)));
}

TEST(StoredMemory, OfManyProcessesTheLargestAndTheFailedAreKept) {
  Trace trace;
  for (int64_t pid = 1; pid <= 100; ++pid) {
    MemoryLog& log = memory_log(trace, trace.processes.add({.pid = pid, .end = ProcessEnd::exited}),
                                "", kWholeProcess);
    log.peak_bytes = pid;
    if (pid == 2) log.failure.emplace();
    drop_minor_logs(trace);
  }
  ASSERT_THAT(trace.memory, testing::SizeIs(32));
  EXPECT_EQ(trace.memory[0].peak_bytes, 2);
  EXPECT_EQ(trace.memory[1].peak_bytes, 70);
}

}  // namespace
}  // namespace gapscope::recorder
