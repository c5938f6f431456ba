// The collector's real writer against the recorder's real reader.

#include <gmock/gmock.h>

#include <random>
#include <thread>

#include "collector/core/stream.h"
#include "collector/core/window_budget.h"
#include "recorder/decode/process_decoder.h"
#include "tests/support/files.h"

namespace gapscope {
namespace {

class Spool : public testing::Test {
 protected:
  void SetUp() override {
    file.reset(collector::SpoolFile::create(folder.path()));
    file->publish();
    collector::current_spool = file.get();
    path = *std::filesystem::directory_iterator(folder.path());
    reader = recorder::SpoolReader::open(path);
  }
  void TearDown() override { collector::current_spool = nullptr; }

  static void append_operator(collector::Stream& stream, int64_t time_ns, uint64_t token) {
    constexpr std::string_view kName = "aten::add";
    const std::array<uint64_t, 4> words = {1U | (6U << 16U) | (uint64_t{2} << 32U), 3, 5, 0};
    stream.append(
        spool::BeginRecord{
            .time_ns = time_ns, .token = token, .kind = EventKind::op, .name_bytes = kName.size()},
        kName, std::string_view(reinterpret_cast<const char*>(words.data()), sizeof(words)));
    stream.append(spool::EndRecord{.time_ns = time_ns + 1, .token = token});
  }

  bool drain() {
    return reader->read(
        [&](int32_t tid, std::string_view records) { decoder.decode(tid, records); });
  }

  test::ScratchFolder folder;
  std::filesystem::path path;
  std::unique_ptr<collector::SpoolFile> file;
  std::unique_ptr<recorder::SpoolReader> reader;
  Trace trace;
  recorder::DecodingContext context{trace};
  recorder::ProcessDecoder decoder{context, trace.processes.add({.pid = 1})};
};

TEST_F(Spool, EveryEventOfConcurrentThreadsArrivesOnceAndInOrder) {
  constexpr int64_t kEach = 20'000;
  std::atomic<int> running = 3;
  std::vector<std::jthread> writers;
  for (uint64_t token = 1; token <= 3; ++token) {
    writers.emplace_back([&running, token] {
      const auto stream = std::make_unique<collector::Stream>();
      for (int64_t i = 0; i < kEach; ++i) append_operator(*stream, 2 * i, token);
      --running;
    });
  }
  for (bool last = false; !last; reader->release()) {
    const bool all_written = running == 0;
    last = drain() && all_written;
  }
  std::map<TrackId, int64_t> counts;
  for (const Event& event : trace.events) ASSERT_EQ(event.start_ns, 2 * counts[event.track]++);
  EXPECT_THAT(counts,
              testing::AllOf(testing::SizeIs(3), testing::Each(testing::Pair(testing::_, kEach))));
  const Detail& detail = trace.details[trace.events.back().detail];
  EXPECT_EQ(trace.strings[detail.shapes], "[[3,5],[]]");
  EXPECT_EQ(trace.strings[detail.dtypes], R"(["float32",""])");
}

TEST_F(Spool, ChunksAreReusedAndOnlyReleasedRecordsAreGoneForASuccessor) {
  collector::Stream stream;
  for (int round = 0; round < 20; ++round) {
    for (int i = 0; i < 1000; ++i) append_operator(stream, i, 1);
    drain();
    reader->release();
  }
  EXPECT_LE(file->header().chunk_count, 4);
  append_operator(stream, 7, 1);
  drain();
  trace.events.clear();
  reader = recorder::SpoolReader::open(path);
  drain();
  EXPECT_EQ(trace.events.size(), 1);
}

TEST_F(Spool, ASuccessorSkipsWhatWasStoredButNeverReleased) {
  collector::Stream stream;
  for (int i = 0; i < 2000; ++i) append_operator(stream, i, 1);
  drain();
  const std::vector<int64_t> progress = reader->progress();
  append_operator(stream, 2000, 1);
  reader = recorder::SpoolReader::open(path);
  reader->skip_to(progress);
  drain();
  EXPECT_EQ(trace.events.size(), 2001);
}

TEST_F(Spool, ASpoolThatCannotGrowCountsWhatItLoses) {
  collector::Stream stream;
  append_operator(stream, 0, 1);
  std::filesystem::remove(path);
  for (int i = 1; i < 1000; ++i) append_operator(stream, i, 1);
  drain();
  EXPECT_GT(file->header().dropped_records, 0);
  EXPECT_EQ(trace.events.size() + (file->header().dropped_records + 1) / 2, 1000);
}

TEST_F(Spool, AnEventEndsOnAnotherThreadOrWithItsProcess) {
  const auto bytes = [](auto record) {
    record.header = {record.kType, sizeof(record)};
    return std::string(reinterpret_cast<const char*>(&record), sizeof(record));
  };
  decoder.decode(2, bytes(spool::EndRecord{.time_ns = 30, .token = 8}));
  decoder.decode(1, bytes(spool::BeginRecord{.time_ns = 10, .token = 8}) +
                        bytes(spool::BeginRecord{.time_ns = 40, .token = 9}));
  decoder.finish(100);
  ASSERT_EQ(trace.events.size(), 2);
  EXPECT_EQ(std::pair(trace.events[0].duration_ns, trace.events[1].duration_ns),
            std::pair(20L, 60L));
}

TEST_F(Spool, AConvolutionsMemoryOrderIsNoArgument) {
  using enum spool::ArgumentWord::Tag;
  collector::Stream stream;
  for (const auto first : {channels_last, channels_first, other}) {
    const std::array<spool::ArgumentWord, 2> words = {{{first}, {tensor, 6, 0}}};
    stream.append(spool::BeginRecord{.time_ns = 10, .token = 8, .kind = EventKind::op},
                  std::string_view(reinterpret_cast<const char*>(words.data()), sizeof(words)));
    stream.append(spool::EndRecord{.time_ns = 20, .token = 8});
  }
  drain();
  std::vector<std::string> found;
  for (const Event& event : trace.events) {
    const Detail& detail = trace.details[event.detail];
    found.push_back(
        std::string(trace.strings[detail.dtypes]).append(trace.strings[detail.attributes]));
  }
  EXPECT_THAT(found,
              testing::ElementsAre(R"(["float32"]{"channels_last":1})",
                                   R"(["float32"]{"channels_last":0})", R"(["","float32"])"));
}

TEST_F(Spool, CodeObjectsThatCollideStopEvictingEachOther) {
  const auto stream = std::make_unique<collector::Stream>();
  const auto is_known = [&](uint64_t key) {
    return std::exchange(stream->known_code(key).key, key) == key;
  };
  for (uint64_t key = 1; key < 5000; ++key) is_known(key);
  int defined = 0;
  for (int round = 0; round < 100; ++round) {
    for (uint64_t frame = 1; frame <= 8; ++frame) defined += is_known(frame << 32U) ? 0 : 1;
  }
  EXPECT_EQ(defined, 8);
}

TEST_F(Spool, DamagedRecordsAreCountedAndDoNoHarm) {
  std::mt19937 random(1);
  for (int round = 0; round < 3000; ++round) {
    std::vector<uint32_t> words(2 + 2 * (random() % 60));
    for (uint32_t& word : words)
      word = static_cast<uint32_t>(random() % 3 == 0 ? random() : random() % 20);
    words[0] = static_cast<uint32_t>(random() % 10);
    if (round % 5 != 0) words[1] = static_cast<uint32_t>(4 * words.size());
    decoder.decode(1, {reinterpret_cast<const char*>(words.data()), 4 * words.size()});
  }
  decoder.finish(0);
  EXPECT_GT(trace.capture.warnings.at("damaged records in the spool were skipped"), 500);
  for (const Event& event : trace.events) ASSERT_GE(event.duration_ns, 0);
}

TEST(TensorLinks, AWindowsStartThatArrivesLateForgetsOnlyWhatIsOlder) {
  const std::array<recorder::TensorUse, 1> old{{{.storage = 64}}};
  const std::array<recorder::TensorUse, 1> fresh{{{.storage = 128}}};
  recorder::TensorLinks links;
  std::vector<TensorEdge> edges;
  links.add_operator(0, {.start_ns = 10}, {}, old);
  links.add_operator(1, {.start_ns = 30}, {}, fresh);
  links.resolve(edges);
  links.forget_at(20);
  links.add_operator(2, {.start_ns = 40}, old, {});
  links.add_operator(3, {.start_ns = 50}, fresh, {});
  links.resolve(edges);
  ASSERT_EQ(edges.size(), 2);
  EXPECT_EQ(edges[0].producer, kUnknown);
  EXPECT_EQ(edges[1].producer, 1);
}

double share_spent(double cost_while_open, double cost_of_extras = 0) {
  constexpr int64_t kTickNs = 4'000'000;
  constexpr int kTicks = 150'000;
  collector::WindowBudget budget(0.02);
  const auto scaled_to_tick = [](double share) { return static_cast<int64_t>(share * kTickNs); };
  double spent = 0;
  for (int tick = 0, open = 1; tick < kTicks; ++tick) {
    const double cost = open * cost_while_open;
    const double extras = budget.is_in_debt() ? 0 : cost_of_extras;
    open = budget.advance(kTickNs, {kTickNs / 200, scaled_to_tick(extras), scaled_to_tick(cost)})
               ? 1
               : 0;
    spent += cost + extras + 0.005;
  }
  return spent / kTicks;
}

TEST(WindowBudget, GivesAShortRunAFewWindowsBeyondItsStartUp) {
  constexpr int64_t kTickNs = 4'000'000;
  collector::WindowBudget budget(1e-6);
  std::vector<int64_t> opened_at;
  for (int64_t tick = 1; tick < 1000; ++tick) {
    const bool was_open = budget.advance(kTickNs, {0, 0, budget.is_open() ? 6'000'000 : 0});
    budget.serve_short_run(tick * kTickNs, std::max<int64_t>(0, tick - 100));
    if (!was_open && budget.is_open()) opened_at.push_back(tick);
  }
  EXPECT_THAT(opened_at, testing::ElementsAre(26, 101, 112));
}

TEST(WindowBudget, HoldsTheShareAndNeverClosesBelowIt) {
  EXPECT_NEAR(share_spent(0.35), 0.02, 0.0005);
  EXPECT_NEAR(share_spent(0.01), 0.015, 1e-9);
  EXPECT_NEAR(share_spent(0.35, 0.1), 0.02, 0.0005);
  EXPECT_NEAR(share_spent(0, 0.012), 0.017, 1e-9);
}

}  // namespace
}  // namespace gapscope
