#include "trace/store/reader.h"

#include <fmt/format.h>

#include <array>
#include <fstream>
#include <map>
#include <numeric>
#include <thread>

#include "base/error.h"
#include "base/text.h"
#include "trace/secrets/secrets.h"
#include "trace/spool/job_place.h"
#include "trace/store/memory_tables.h"
#include "trace/store/schema.h"

namespace gapscope::inline trace {
namespace {

namespace fs = std::filesystem;
using sqlite::Database;
using sqlite::Statement;

/// Reads the tables in the order of their references, checking each one, so that analyzers can
/// index by id and add times without further checks.
class Reader {
 public:
  explicit Reader(const fs::path& path) : database_(open_our_trace(path)) {
    database_.execute("BEGIN");  // one snapshot of a trace that is still being written
  }

  void read_description() {
    read_capture();
    read_places();
    read_interned();
    auto memory = read_memory(database_, trace_.processes.id_limit());
    if (!memory) refuse("a row of memory that makes no sense");
    trace_.memory = std::move(*memory);
  }

  /// Has the calls below leave out what is older. Rows are stored nearly in the order of time.
  void skip_all_but_last(int64_t span_ns) {
    constexpr int64_t kMostRows = 400'000;
    constexpr int64_t kDisorderNs = kSecondNs;
    int64_t since_ns = 0;
    for (const ProcessId id : trace_.processes.ids())
      since_ns = std::max(since_ns, trace_.processes[id].end_ns - span_ns);
    const auto last_row = [&](const char* table) {
      return database_.integer(fmt::format("SELECT max(rowid) FROM {}", table));
    };
    const auto value_at = [&](const char* table, const char* column, int64_t row) {
      return database_.integer(
          fmt::format("SELECT {} FROM {} WHERE rowid = {}", column, table, row));
    };
    const auto skip = [&](const char* table, const char* column, int64_t least) {
      int64_t& low = skipped_[table];
      for (int64_t high = last_row(table); low < high;) {
        const int64_t middle = std::midpoint(high, low);
        if (value_at(table, column, middle) < least) {
          low = middle;
        } else {
          high = middle - 1;
        }
      }
    };
    const char* end = "start_ns + duration_ns";
    since_ns = std::max(since_ns, value_at("spans", end, last_row("spans") - kMostRows));
    since_ns_ = since_ns;
    skip("spans", end, since_ns - kDisorderNs);
    skip("samples", "time_ns", since_ns - kDisorderNs);
    skip("thread_clocks", "time_ns", since_ns - kDisorderNs);
    skip("windows", "end_ns", since_ns - kDisorderNs);
    skip("tensor_edges", "consumer", skipped_["spans"]);
    // They have no times, and each belongs to an event.
    skipped_["syncs"] =
        std::max<int64_t>(0, last_row("syncs") - (last_row("spans") - skipped_["spans"]));
  }

  /// After all rows have been read.
  void cut_at_start() {
    std::vector<int64_t> positions;
    positions.reserve(trace_.events.size());
    int64_t kept = 0;
    for (const Event& event : trace_.events)
      positions.push_back(event.start_ns >= since_ns_ ? kept++ : kUnknown);
    std::erase_if(trace_.events, [&](const Event& event) { return event.start_ns < since_ns_; });
    for (TensorEdge& edge : trace_.tensor_edges) {
      if (edge.producer >= 0) edge.producer = positions[static_cast<size_t>(edge.producer)];
      edge.consumer = positions[static_cast<size_t>(edge.consumer)];
    }
    std::erase_if(trace_.tensor_edges, [](const TensorEdge& edge) { return edge.consumer < 0; });
    const auto is_older = [&](const auto& row) { return row.time_ns < since_ns_; };
    std::erase_if(trace_.samples, is_older);
    std::erase_if(trace_.thread_clocks, is_older);
    std::erase_if(trace_.windows, [&](const auto& window) { return window.end_ns <= since_ns_; });
    for (auto& window : trace_.windows) window.start_ns = std::max(window.start_ns, since_ns_);
    for (const ProcessId id : trace_.processes.ids()) {
      Process& process = trace_.processes[id];
      process.start_ns = std::max(process.start_ns, std::min(since_ns_, process.end_ns));
    }
  }

  void read_events(const Progress& progress) {
    const int64_t skipped = skipped_["spans"];
    const int64_t count = database_.integer(
        skipped > 0 ? fmt::format("SELECT count(*) FROM spans WHERE rowid > {}", skipped)
                    : "SELECT count(*) FROM spans");
    trace_.events.reserve(static_cast<size_t>(count));
    database_.scan(
        "start_ns, duration_ns, correlation, label, track, stack, detail", "spans",
        [&](const int64_t* r) {
          require(r[1] >= 0, "a negative duration");
          trace_.events.push_back({time(r[0]), time(r[1]), r[2], id<LabelId>(r[3], trace_.labels),
                                   track(r[4]), id<StackId>(r[5], trace_.stacks),
                                   id<DetailId>(r[6], trace_.details)});
          if (trace_.events.size() % 65536 == 0) {
            progress(static_cast<double>(trace_.events.size()) / static_cast<double>(count));
          }
        },
        skipped);
    for_rows("producer, consumer, argument, tensor FROM tensor_edges", [&](const Statement& r) {
      const int64_t last = skipped + count;
      require(
          r.integer(0) >= 0 && r.integer(0) <= last && r.integer(1) >= 1 && r.integer(1) <= last,
          "an edge to a missing event");
      if (r.integer(1) <= skipped) return;
      trace_.tensor_edges.push_back({std::max(r.integer(0), skipped) - skipped - 1,
                                     r.integer(1) - skipped - 1, static_cast<int32_t>(r.integer(2)),
                                     static_cast<int32_t>(r.integer(3))});
    });
  }

  void read_observations() {
    for_rows("time_ns, track, stack, native_stack, activity, blocked, cost_ns FROM samples",
             [&](const Statement& r) {
               trace_.samples.push_back({time(r.integer(0)), track(r.integer(1)),
                                         id<StackId>(r.integer(2), trace_.stacks),
                                         id<StackId>(r.integer(3), trace_.stacks),
                                         from_name<Activity>(r.text(4)), r.integer(5) != 0,
                                         static_cast<int32_t>(r.integer(6))});
             });
    for_rows("time_ns, track, cpu_ns, run_queue_ns, operators FROM thread_clocks",
             [&](const Statement& r) {
               trace_.thread_clocks.push_back({time(r.integer(0)), track(r.integer(1)),
                                               time(r.integer(2)), time(r.integer(3)),
                                               time(r.integer(4))});
             });
    for_rows("process, start_ns, end_ns FROM windows", [&](const Statement& r) {
      trace_.windows.push_back(
          {id<ProcessId>(r.integer(0), trace_.processes), time(r.integer(1)), time(r.integer(2))});
    });
    for_rows("process, correlation, kind, stream, awaited_stream, record_correlation FROM syncs",
             [&](const Statement& r) {
               trace_.syncs.push_back({id<ProcessId>(r.integer(0), trace_.processes), r.integer(1),
                                       from_name<SyncKind>(r.text(2)),
                                       id<TrackId>(r.integer(3), trace_.tracks),
                                       id<TrackId>(r.integer(4), trace_.tracks), r.integer(5)});
             });
  }

  Trace take() { return std::move(trace_); }

 private:
  void read_capture() {
    Capture& capture = trace_.capture;
    for_rows("source, complete, windowed, dropped FROM capture", [&](const Statement& r) {
      capture = {text(r, 0), r.integer(1) != 0, r.integer(2) != 0, r.integer(3), {}};
    });
    for_rows("message, count FROM warnings",
             [&](const Statement& r) { capture.warn(text(r, 0), r.integer(1)); });
    for_rows("key, value FROM metadata",
             [&](const Statement& r) { trace_.metadata[text(r, 0)] = text(r, 1); });
  }

  void read_places() {
    for_rows("device, name FROM devices",
             [&](const Statement& r) { trace_.device_names[r.integer(0)] = text(r, 1); });
    for_rows(
        "id, pid, parent_pid, host, command, rank, role, ending, start_ns, end_ns FROM processes",
        [&](const Statement& r) {
          expect_id(
              r, trace_.processes.add(
                     {r.integer(1), r.integer(2), text(r, 3), masked_command(text(r, 4)),
                      r.integer_or(5, kUnknown), from_name<ProcessRole>(r.text(6)),
                      from_name<ProcessEnd>(r.text(7)), time(r.integer(8)), time(r.integer(9))}));
        });
    for_rows("id, process, kind, number, device, name FROM tracks", [&](const Statement& r) {
      const auto process = id<ProcessId>(r.integer(1), trace_.processes);
      require(is_set(process), "a track without a process");
      expect_id(r, trace_.tracks.add({process, from_name<TrackKind>(r.text(2)), r.integer(3),
                                      r.integer_or(4, kUnknown), text(r, 5)}));
    });
  }

  void read_interned() {
    for_rows("id, kind, role, name FROM labels", [&](const Statement& r) {
      expect_id(r, trace_.labels.append({from_name<EventKind>(r.text(1)),
                                         from_name<Role>(r.text(2)), string(r, 3)}));
    });
    for_rows("id, file, function, line, owner, source, instruction FROM frames",
             [&](const Statement& r) {
               expect_id(r, trace_.frames.append({string(r, 1), string(r, 2),
                                                  static_cast<int32_t>(r.integer(3)),
                                                  from_name<Owner>(r.text(4)), string(r, 5),
                                                  static_cast<int32_t>(r.integer(6))}));
             });
    // A caller precedes its callees, so the check of its id also rules out cycles.
    for_rows("id, caller, frame, user_frame FROM stacks", [&](const Statement& r) {
      expect_id(r, trace_.stacks.append({id<StackId>(r.integer(1), trace_.stacks),
                                         id<FrameId>(r.integer(2), trace_.frames),
                                         id<FrameId>(r.integer(3), trace_.frames)}));
    });
    for_rows(
        "id, shapes, dtypes, output_shapes, output_dtypes, bytes, direction, host_memory, "
        "attributes, collective_ranks FROM details",
        [&](const Statement& r) {
          expect_id(r, trace_.details.append({string(r, 1), string(r, 2), string(r, 3),
                                              string(r, 4), r.integer_or(5, kUnknown),
                                              from_name<CopyDirection>(r.text(6)),
                                              from_name<HostMemory>(r.text(7)), string(r, 8),
                                              static_cast<int32_t>(r.integer(9))}));
        });
  }

  template <typename Visit>
  void for_rows(std::string_view selection, const Visit& visit) {
    const int64_t skipped = skipped_[std::string(selection.substr(selection.rfind(' ') + 1))];
    Statement rows(database_,
                   fmt::format("SELECT {}{} ORDER BY rowid", selection,
                               skipped > 0 ? fmt::format(" WHERE rowid > {}", skipped) : ""));
    while (rows.step()) visit(rows);
  }

  void require(bool holds, std::string_view fault) const {
    if (!holds) refuse(fault);
  }
  [[noreturn]] void refuse(std::string_view fault) const {
    throw InputError(fmt::format("{} is damaged: it has {}; copy or record it again",
                                 database_.path().string(), fault));
  }

  template <typename Id>
  void expect_id(const Statement& row, Id assigned) const {
    require(row.integer(0) == static_cast<int64_t>(assigned), "a gap in its ids");
  }

  template <typename Id, typename Rows>
  [[nodiscard]] Id id(int64_t value, const Rows& table) const {
    require(static_cast<uint64_t>(value) < table.id_limit(), "a reference to a missing row");
    return static_cast<Id>(value);
  }

  [[nodiscard]] TrackId track(int64_t value) const {
    require(value != 0, "a row without a track");
    return id<TrackId>(value, trace_.tracks);
  }

  [[nodiscard]] int64_t time(int64_t value) const {
    require(value > -kTimeLimitNs && value < kTimeLimitNs, "a time out of range");
    return value;
  }

  /// A trace may have been stored with its secrets.
  static std::string text(const Statement& row, int column) {
    return valid_utf8(masked(row.text(column)));
  }
  StringId string(const Statement& row, int column) {
    return trace_.strings.intern(text(row, column));
  }

  Database database_;
  Trace trace_;
  /// By table, the last row that is left out.
  std::map<std::string, int64_t> skipped_;
  int64_t since_ns_ = 0;
};

/// Whether a journal stays. On a network, locks may not show that another host is writing it.
bool has_abandoned_journal(const fs::path& trace) {
  const fs::path journal = fs::absolute(trace).string() + "-journal";
  std::error_code missing;
  const int looks = fs::exists(journal, missing) && spool::is_on_network(journal) ? 300 : 0;
  for (int look = 0; look < looks && fs::exists(journal, missing); ++look)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  return fs::exists(journal, missing);
}

}  // namespace

bool is_our_trace(const fs::path& path) {
  constexpr size_t kApplicationIdOffset = 68;
  std::error_code missing;
  if (!fs::is_regular_file(path, missing)) return false;  // looking into a pipe would empty it
  std::array<char, kApplicationIdOffset + 4> header{};
  std::ifstream(path, std::ios::binary).read(header.data(), header.size());
  const std::string_view bytes(header.data(), header.size());
  return bytes.starts_with("SQLite format 3") && bytes.substr(kApplicationIdOffset) == "GAPS";
}

Database open_our_trace(const fs::path& path) {
  // Only a connection that may write can undo a change that was cut short.
  if (has_abandoned_journal(path))
    Database(path, Database::Mode::write).integer("PRAGMA user_version");
  Database database(path, Database::Mode::read);
  const int64_t version = database.integer("PRAGMA user_version");
  if (version > kFormatVersion) {
    throw InputError(fmt::format(
        "{} is from a newer gapscope (trace format {}, this one reads up to {}); upgrade gapscope",
        path.string(), version, kFormatVersion));
  }
  return database;
}

Trace read_our_trace(const fs::path& path, const Progress& progress) {
  Reader reader(path);
  reader.read_description();
  reader.read_events(progress);
  reader.read_observations();
  return reader.take();
}

Trace read_trace_tail(const fs::path& path, int64_t span_ns) {
  Reader reader(path);
  reader.read_description();
  reader.skip_all_but_last(span_ns);
  reader.read_events(no_progress);
  reader.read_observations();
  reader.cut_at_start();
  return reader.take();
}

Trace read_trace_description(const fs::path& path) {
  Reader reader(path);
  reader.read_description();
  return reader.take();
}

std::string read_trace_metadata(const fs::path& path, std::string_view key) {
  Database database = open_our_trace(path);
  Statement query(database, "SELECT value FROM metadata WHERE key = ?");
  query.bind(0, key);
  return query.step() ? std::string(query.text(0)) : "";
}

}  // namespace gapscope::inline trace
