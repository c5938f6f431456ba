#include <gmock/gmock.h>

#include <thread>

#include "formats/load.h"
#include "tests/support/files.h"
#include "trace/store/reader.h"
#include "trace/store/writer.h"

namespace gapscope {
namespace {

using namespace formats;

using test::input_error_of;
using testing::HasSubstr;

Trace trace_with_every_kind_of_row() {
  Trace t;
  t.capture = {"gapscope", false, true, 3, {{"lost", 2}}};
  t.metadata["key"] = "value";
  t.device_names[2] = "a device";
  const ProcessId process = t.processes.add(
      {41, 40, "host", "python a.py", 7, ProcessRole::worker, ProcessEnd::killed, 5, 900});
  const TrackId thread = t.tracks.add({process, TrackKind::thread, 42, kUnknown, "main"});
  const TrackId stream = t.tracks.add({process, TrackKind::stream, 7, 2, ""});
  const FrameId mine = t.frames.intern({t.strings.intern("a.py"), t.strings.intern("step"), 12,
                                        Owner::user, t.strings.intern("y = f(x)")});
  const FrameId theirs = t.frames.intern({t.strings.intern("nn.py"), {}, 3, Owner::framework});
  const StackId stack = t.push_frame(t.push_frame({}, mine), theirs);
  const DetailId shapes = t.details.intern({.shapes = t.strings.intern("[[2,3]]")});
  const DetailId copy = t.details.intern(
      {.bytes = 0, .direction = CopyDirection::HtoD, .host_memory = HostMemory::pinned});
  t.events = {{10, 5, 0, t.label(EventKind::op, Role::none, "it's; DROP"), thread, stack, shapes},
              {20, 1, 9, t.label(EventKind::copy, Role::none, "Memcpy"), stream, {}, copy},
              {9, 9, 0, t.label(EventKind::call, Role::none, "step"), thread, stack, {}}};
  t.samples = {{11, thread, stack, {}, Activity::sleep, true, 30}};
  t.thread_clocks = {{12, thread, 100, 20, 8}};
  t.windows = {{process, 5, 50}};
  t.syncs = {{process, 9, SyncKind::stream_wait, stream, stream, 8}};
  t.tensor_edges = {{0, 1, 2}};
  return t;
}

class Store : public testing::Test {
 protected:
  void SetUp() override { save_trace(trace_with_every_kind_of_row(), path); }
  void change(const std::string& sql) const {
    sqlite::Database(path, sqlite::Database::Mode::write).execute(sql);
  }

  test::ScratchFolder folder;
  std::filesystem::path path = folder / "run.db";
};

TEST_F(Store, TheTailHasTheLastRowsAndTheEdgesBetweenThem) {
  constexpr int64_t kSecond = 1'000'000'000;
  Trace whole;
  const ProcessId process = whole.processes.add({.pid = 1, .end_ns = 100 * kSecond});
  const TrackId thread = whole.tracks.add({process, TrackKind::thread, 1});
  for (int64_t i = 0; i < 100; ++i) {
    whole.events.push_back(
        {i * kSecond, 5, i, whole.label(EventKind::op, Role::none, "op"), thread});
    whole.samples.push_back({i * kSecond, thread});
    whole.tensor_edges.push_back({i - 1, i});
  }
  whole.windows = {{process, 0, kSecond}, {process, 50 * kSecond, 99 * kSecond}};
  save_trace(whole, path);
  const Trace tail = read_trace_tail(path, 10 * kSecond);
  ASSERT_EQ(tail.events.size(), 10);
  EXPECT_EQ(tail.events[0].correlation, 90);
  EXPECT_EQ(tail.samples.size(), 10);
  ASSERT_EQ(tail.tensor_edges.size(), 10);
  EXPECT_EQ(tail.tensor_edges[0].producer, kUnknown);
  EXPECT_EQ(tail.tensor_edges[9].producer, 8);
  EXPECT_EQ(tail.tensor_edges[9].consumer, 9);
  ASSERT_EQ(tail.windows.size(), 1);
  EXPECT_EQ(tail.windows[0].start_ns, 90 * kSecond);
  EXPECT_EQ(read_trace_tail(path, 1000 * kSecond).events.size(), 100);
}

TEST_F(Store, WhatIsReadSavesToTheSameBytes) {
  const Trace read = load_trace(path);
  EXPECT_EQ(read.events.size(), 3);
  EXPECT_EQ(read.details[read.events[1].detail].bytes, 0);
  EXPECT_EQ(read.details[read.events[0].detail].bytes, kUnknown);
  EXPECT_EQ(read.tensor_edges.at(0).consumer, 1);
  save_trace(read, folder / "again.db");
  EXPECT_EQ(test::read_file(folder / "again.db"), test::read_file(path));
}

TEST_F(Store, EventsViewNamesTheUsersLineAndHidesPythonCalls) {
  sqlite::Database database = open_our_trace(path);
  sqlite::Statement rows(database,
                         "SELECT printf('%s|%s|%d|%d|%d|%d|%s|%s', kind, name, start_ns, "
                         "duration_ns, pid, tid, file, line) FROM events ORDER BY start_ns");
  std::vector<std::string> found;
  while (rows.step()) found.emplace_back(rows.text(0));
  EXPECT_THAT(found,
              testing::ElementsAre("op|it's; DROP|10|5|41|42|a.py|12", "copy|Memcpy|20|1|41|7||"));
}

TEST_F(Store, AppendingKeepsIdsAndLeavesOneFile) {
  {
    Trace more = read_trace_description(path);
    TraceAppender appender(path, more);
    more.events.assign(300, {30, 2, 0, more.label(EventKind::gc, Role::none, "gc"), TrackId{1}});
    appender.flush(more);
    EXPECT_EQ(load_trace(path).events.size(), 303);
    appender.close();
  }
  const Trace read = load_trace(path);
  EXPECT_EQ(read.name(read.events.back().label), "gc");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
}

TEST_F(Store, RefusesANewerFormat) {
  change("PRAGMA user_version=3");
  EXPECT_THAT(input_error_of([&] { load_trace(path); }), HasSubstr("upgrade gapscope"));
}

TEST_F(Store, RefusesRowsThatWouldMisleadTheAnalyzers) {
  for (const char* damage : {"UPDATE spans SET label=99", "UPDATE spans SET duration_ns=-1",
                             "UPDATE stacks SET caller=id", "UPDATE samples SET track=NULL",
                             "UPDATE spans SET start_ns=9223372036854775807",
                             "DELETE FROM frames WHERE id=1", "DROP TABLE tracks"}) {
    SetUp();
    change(damage);
    EXPECT_THAT(input_error_of([&] { load_trace(path); }), HasSubstr("damaged")) << damage;
  }
}

TEST_F(Store, NeverOverwritesAnotherFile) {
  const auto notes = folder.write("notes.txt", "mine");
  EXPECT_THAT(input_error_of([&] { save_trace({}, notes); }), HasSubstr("not a gapscope trace"));
  EXPECT_EQ(test::read_file(notes), "mine");
  EXPECT_THAT(input_error_of([&] { save_trace({}, folder / "no/run.db"); }),
              HasSubstr("does not exist"));
}

TEST(SourceLines, AreAddedOnceAnotherWriterHasFinished) {
  const test::ScratchFolder folder;
  Trace trace;
  trace.capture.source = "gapscope";
  const FrameId frame = trace.frames.intern({trace.strings.intern("cell"), {}, 1, Owner::user});
  save_trace(trace, folder / "run.db");
  sqlite::Database other(folder / "run.db", sqlite::Database::Mode::write);
  other.execute("BEGIN IMMEDIATE");
  const std::jthread finishing([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    other.execute("ROLLBACK");
  });
  add_source_lines(folder / "run.db", [](std::string_view, int64_t) { return "step()"; });
  const Trace stored = read_our_trace(folder / "run.db", [](double) {});
  EXPECT_EQ(stored.strings[stored.frames[frame].source], "step()");
}

}  // namespace
}  // namespace gapscope
