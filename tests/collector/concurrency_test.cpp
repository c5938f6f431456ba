// The parts that threads share, under ThreadSanitizer: a race fails the test in which it shows.

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "collector/core/events.h"
#include "collector/core/probe.h"
#include "collector/core/session.h"
#include "collector/core/threads.h"
#include "collector/cupti/buffer_pool.h"
#include "collector/cupti/futex_flags.h"
#include "collector/probes.h"
#include "recorder/spool/reader.h"
#include "tests/support/files.h"

namespace {
thread_local bool is_reader = false;
}  // namespace

// The sanitizer knows memory by its address, so the reader gets the writer's own mapping.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {
void* __real_mmap(void* address, size_t bytes, int access, int flags, int file, off_t offset);
int __real_munmap(void* address, size_t bytes);

void* __wrap_mmap(void* address, size_t bytes, int access, int flags, int file, off_t offset) {
  const auto* spool = gapscope::collector::current_spool.load();
  if (is_reader && (flags & MAP_SHARED) != 0) {
    const size_t chunks = static_cast<size_t>(offset) / gapscope::spool::kChunkBytes;
    return chunks == 0 ? static_cast<void*>(&spool->header()) : &spool->chunk(chunks - 1);
  }
  if ((flags & MAP_FIXED) == 0) return __real_mmap(address, bytes, access, flags, file, offset);
  // The kernel swaps a mapping at once, which the sanitizer would take for a write to all of it.
  syscall(SYS_mmap, address, bytes, access, flags, file, offset);
  return address;
}

int __wrap_munmap(void* address, size_t bytes) {
  return bytes == gapscope::spool::Mapping::kPieceBytes ? 0 : __real_munmap(address, bytes);
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace gapscope::collector {
namespace {

class Recording : public testing::Test {
 protected:
  static void SetUpTestSuite() { probes = kProbes; }

  void start() {
    ASSERT_EQ(start_recording({.spool_folder = folder.path()}), "");
    activate_with_native_work();
  }

  static void record_ranges(int count) {
    for (int i = 0; i < count; ++i) {
      begin_event(EventKind::range, "range", 1);
      end_event(1);
    }
  }

  /// With the sampler's signal held off, whose handler is a writer.
  struct Reading {
    Reading() { set(true); }
    ~Reading() { set(false); }
    static void set(bool reads) {
      sigset_t sampler;
      sigemptyset(&sampler);
      sigaddset(&sampler, SIGURG);
      if (reads) pthread_sigmask(SIG_BLOCK, &sampler, nullptr);
      is_reader = reads;
      if (!reads) pthread_sigmask(SIG_UNBLOCK, &sampler, nullptr);
    }
  };

  std::unique_ptr<recorder::SpoolReader> open_reader() {
    const Reading reading;
    return recorder::SpoolReader::open(*std::filesystem::directory_iterator(folder.path()));
  }

  /// By the type of record.
  void count_new_records(recorder::SpoolReader& reader) {
    const Reading reading;
    reader.read([&](int32_t /*tid*/, std::string_view records) {
      while (const auto header = recorder::RecordBytes(records).take<spool::RecordHeader>()) {
        ++counts[header->type];
        records.remove_prefix(header->bytes);
      }
    });
    reader.release();
  }

  test::ScratchFolder folder;
  std::map<spool::RecordType, int> counts;
};

TEST_F(Recording, ThreadsComeAndGoWhileTheyAreSampledPausedAndRead) {
  constexpr int kWriters = 3;
  constexpr int kRounds = 30;
  constexpr int kRanges = 1500;
  start();
  const auto reader = open_reader();
  static std::atomic<int> running;
  running = kWriters;
  std::vector<std::jthread> writers;
  writers.reserve(kWriters);
  for (int writer = 0; writer < kWriters; ++writer) {
    writers.emplace_back([writer] {
      for (int round = 0; round < kRounds; ++round) {
        std::thread([] {
          record_ranges(kRanges);
          std::this_thread::sleep_for(std::chrono::milliseconds(5));
        }).join();
        if (writer == 0) set_paused(round % 4 == 0);
      }
      --running;
    });
  }
  while (running > 0) {
    count_new_records(*reader);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  for (int round = 0; round < 3; ++round) count_new_records(*reader);
  end_recording();
  EXPECT_EQ(counts[spool::RecordType::end], kWriters * kRounds * kRanges);
  EXPECT_GT(counts[spool::RecordType::sample], 0);
}

TEST_F(Recording, EndsAndBeginsAndForksUnderThreadsThatRecord) {
  std::vector<std::jthread> writers;
  writers.reserve(2);
  for (int writer = 0; writer < 2; ++writer) {
    writers.emplace_back([](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        record_ranges(200);
        std::this_thread::sleep_for(std::chrono::microseconds(100));
      }
    });
  }
  for (int round = 0; round < 10; ++round) {
    start();
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    const pid_t child = fork();
    if (child == 0) syscall(SYS_exit_group, is_recording() ? 1 : 0);
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
    end_recording();
  }
}

TEST(CuptiBuffers, PassFromTheProgramsThreadsToOurs) {
  constexpr int kEach = 20;
  cupti::BufferPool pool;
  cupti::FutexFlags filled;
  const auto fill = [&] {
    for (int i = 0; i < kEach; ++i) {
      uint8_t* buffer = pool.lend();
      ++buffer[0];
      pool.take_back(buffer, 1);
      filled.raise(1);
    }
  };
  const std::jthread first(fill);
  const std::jthread second(fill);
  for (int taken = 0; taken < 2 * kEach;) {
    filled.wait_for_any(1, INT64_MAX);
    filled.lower(1);
    for (pool.stock_up(); const auto buffer = pool.next_filled(); ++taken) {
      EXPECT_EQ(buffer->front(), 1);
      pool.recycle(buffer->data());
    }
  }
}

}  // namespace
}  // namespace gapscope::collector
