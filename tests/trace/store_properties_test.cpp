// Any trace comes back from the store as it went in.

#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <random>
#include <utility>

#include "tests/support/files.h"
#include "trace/store/reader.h"
#include "trace/store/writer.h"

namespace gapscope::test {
namespace {

/// Rows of every table, with values at the ends of their ranges and text that needs care.
class RandomRows {
 public:
  explicit RandomRows(unsigned seed) : random_(seed) {}

  void add_to(Trace& t) {
    t.capture = {"gapscope", one_in(2), one_in(2), amount(), t.capture.warnings};
    t.capture.warn(text(), between(1, 9));
    t.metadata[text()] = text();
    t.device_names[between(0, 1000)] = text();
    const ProcessId process =
        t.processes.add({amount(), amount(), text(), text(), maybe_unknown(), any<ProcessRole>(),
                         any<ProcessEnd>(), time(), time()});
    t.tracks.add({process, any<TrackKind>(), amount(), maybe_unknown(), text()});
    for (int64_t left = between(1, 6); left > 0; --left) add_descriptions(t);
    // Enough, at times, to fill the statements that insert many rows at once.
    for (int64_t left = between(1, one_in(4) ? 700 : 9); left > 0; --left) add_observations(t);
  }

 private:
  void add_descriptions(Trace& t) {
    const auto string = [&] { return t.strings.intern(text()); };
    t.labels.intern({any<EventKind>(), any<Role>(), string()});
    const FrameId frame =
        t.frames.intern({string(), string(), small(), any<Owner>(), string(), small()});
    t.push_frame(id_in<StackId>(t.stacks), frame);
    t.details.intern({string(), string(), string(), string(), maybe_unknown(), any<CopyDirection>(),
                      any<HostMemory>(), string(), small()});
  }

  void add_observations(Trace& t) {
    const auto track = [&] { return id_in<TrackId>(t.tracks, 1); };
    const auto process = [&] { return id_in<ProcessId>(t.processes, 1); };
    const auto stack = [&] { return id_in<StackId>(t.stacks); };
    t.events.push_back({time(), amount(), amount(), id_in<LabelId>(t.labels), track(), stack(),
                        id_in<DetailId>(t.details)});
    ++events_;
    t.samples.push_back({time(), track(), stack(), stack(), any<Activity>(), one_in(2), small()});
    t.thread_clocks.push_back({time(), track(), amount(), amount(), amount()});
    t.windows.push_back({process(), time(), time()});
    t.syncs.push_back({process(), amount(), any<SyncKind>(), id_in<TrackId>(t.tracks),
                       id_in<TrackId>(t.tracks), amount()});
    t.tensor_edges.push_back(
        {between(kUnknown, events_ - 1), between(0, events_ - 1), small(), small()});
  }

  int64_t between(int64_t low, int64_t high) {
    return std::uniform_int_distribution(low, high)(random_);
  }
  bool one_in(int64_t count) { return between(1, count) == 1; }
  int64_t amount() { return one_in(4) ? 0 : (kTimeLimitNs - 1) >> between(0, 60); }
  int64_t time() { return one_in(2) ? amount() : -amount(); }
  int64_t maybe_unknown() { return one_in(3) ? kUnknown : amount(); }
  int32_t small() { return static_cast<int32_t>(one_in(4) ? 0 : between(0, INT32_MAX)); }

  template <Vocabulary Enum>
  Enum any() {
    return static_cast<Enum>(between(0, kValueCount<Enum> - 1));
  }
  template <typename Id, typename Rows>
  Id id_in(const Rows& rows, int64_t first = 0) {
    return static_cast<Id>(between(first, static_cast<int64_t>(rows.id_limit()) - 1));
  }
  std::string text() {
    constexpr std::array kPieces = {"a",  "007", "1e3",  " ",   "'", "\"", "\\",
                                    "\n", "%",   "NULL", ";--", "é", "層", "🔥"};
    std::string joined;
    for (int64_t left = between(0, 4); left > 0; --left)
      joined += kPieces[static_cast<size_t>(between(0, std::ssize(kPieces) - 1))];
    return joined;
  }

  std::mt19937 random_;
  int64_t events_ = 0;
};

/// A line for each row, with all of its fields: a binding of too few would not compile.
class Listing {
 public:
  explicit Listing(const Trace& t) : strings_(&t.strings) {
    const auto& [source, complete, windowed, dropped, warnings] = t.capture;
    add("capture", source, complete, windowed, dropped, warnings, t.metadata, t.device_names);
    add_descriptions(t);
    for (const auto& [a, b, c, d, e, f, g] : t.events) add("event", a, b, c, d, e, f, g);
    for (const auto& [a, b, c, d, e, f, g] : t.samples) add("sample", a, b, c, d, e, f, g);
    for (const auto& [a, b, c, d, e] : t.thread_clocks) add("clock", a, b, c, d, e);
    for (const auto& [a, b, c] : t.windows) add("window", a, b, c);
    for (const auto& [a, b, c, d, e, f] : t.syncs) add("sync", a, b, c, d, e, f);
    for (const auto& [a, b, c, d] : t.tensor_edges) add("edge", a, b, c, d);
  }

  std::vector<std::string> lines;

 private:
  template <typename Id, typename Rows>
  static auto rows_of(const Rows& table) {
    std::vector<std::remove_cvref_t<decltype(table[Id{}])>> rows;
    for (size_t id = 1; id < table.id_limit(); ++id) rows.push_back(table[static_cast<Id>(id)]);
    return rows;
  }

  void add_descriptions(const Trace& t) {
    for (const auto& [a, b, c, d, e, f, g, h, i] : rows_of<ProcessId>(t.processes))
      add("process", a, b, c, d, e, f, g, h, i);
    for (const auto& [a, b, c, d, e] : rows_of<TrackId>(t.tracks)) add("track", a, b, c, d, e);
    for (const auto& [a, b, c] : rows_of<LabelId>(t.labels)) add("label", a, b, c);
    for (const auto& [a, b, c, d, e, f] : rows_of<FrameId>(t.frames))
      add("frame", a, b, c, d, e, f);
    for (const auto& [a, b, c] : rows_of<StackId>(t.stacks)) add("stack", a, b, c);
    for (const auto& [a, b, c, d, e, f, g, h, i] : rows_of<DetailId>(t.details))
      add("detail", a, b, c, d, e, f, g, h, i);
  }

  template <typename Field>
  [[nodiscard]] std::string shown(const Field& field) const {
    if constexpr (std::is_same_v<Field, StringId>) {
      return std::string((*strings_)[field]);
    } else if constexpr (std::is_enum_v<Field>) {
      return std::to_string(index_of(field));
    } else {
      return fmt::format("{}", field);
    }
  }

  template <typename... Fields>
  void add(std::string line, const Fields&... fields) {
    (line.append("|").append(shown(fields)), ...);
    lines.push_back(std::move(line));
  }

  const StringPool* strings_;
};

constexpr unsigned kSeeds = 40;

TEST(StoreProperties, ATraceIsReadAsItWasSaved) {
  const ScratchFolder folder;
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    Trace trace;
    RandomRows rows(seed);
    for (unsigned batch = 0; batch <= seed % 3; ++batch) rows.add_to(trace);
    save_trace(trace, folder / "run.db");
    ASSERT_EQ(Listing(read_our_trace(folder / "run.db", no_progress)).lines, Listing(trace).lines)
        << seed;
  }
}

TEST(StoreProperties, ATraceThatGrowsInBatchesIsReadAsTheirSum) {
  const ScratchFolder folder;
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    Trace whole;
    Trace growing;
    RandomRows rows(seed);
    RandomRows same_rows(seed);
    save_trace(growing, folder / "run.db");
    TraceAppender appender(folder / "run.db", growing);
    for (int batch = 0; batch < 3; ++batch) {
      rows.add_to(whole);
      same_rows.add_to(growing);
      appender.flush(growing);
    }
    appender.close();
    ASSERT_EQ(Listing(read_our_trace(folder / "run.db", no_progress)).lines, Listing(whole).lines)
        << seed;
  }
}

}  // namespace
}  // namespace gapscope::test
