#include "trace/store/writer.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cstring>

#include "base/error.h"
#include "base/temporary_file.h"
#include "base/text.h"
#include "trace/model/left_out.h"
#include "trace/model/source_line.h"
#include "trace/spool/job_place.h"
#include "trace/store/bulk_insert.h"
#include "trace/store/inserter.h"
#include "trace/store/memory_tables.h"
#include "trace/store/reader.h"
#include "trace/store/schema.h"

namespace gapscope::inline trace {
namespace {

namespace fs = std::filesystem;
using sqlite::Database;
using sqlite::Statement;

/// The tables that are small and may change, written whole each time.
void write_descriptions(Database& database, const Trace& trace) {
  database.execute("DELETE FROM capture; DELETE FROM metadata");
  if (leaves_time_out(trace))
    database.execute(fmt::format("PRAGMA user_version={}", kFormatVersion));
  const Capture& capture = trace.capture;
  Inserter(database, "capture", 4)(capture.source, capture.complete, capture.windowed,
                                   capture.dropped);
  Inserter warning(database, "warnings", 2);
  for (const auto& [message, count] : capture.warnings) warning(message, count);
  Inserter metadata(database, "metadata", 2);
  for (const auto& [key, value] : trace.metadata) metadata(key, value);
  Inserter device(database, "devices", 2);
  for (const auto& [number, name] : trace.device_names) device(number, name);
  Inserter process(database, "processes", 10);
  for (const ProcessId id : trace.processes.ids()) {
    const Process& p = trace.processes[id];
    process(id, p.pid, p.parent_pid, p.host, p.command, Nullable{p.rank, kUnknown}, p.role, p.end,
            p.start_ns, p.end_ns);
  }
  Inserter track(database, "tracks", 6);
  for (const TrackId id : trace.tracks.ids()) {
    const Track& t = trace.tracks[id];
    track(id, t.process, t.kind, t.number, Nullable{t.device, kUnknown}, t.name);
  }
}

TraceAppender::NextIds next_ids(const Trace& trace) {
  return {trace.labels.id_limit(), trace.frames.id_limit(), trace.stacks.id_limit(),
          trace.details.id_limit()};
}

void write_interned(Database& database, const Trace& trace, const TraceAppender::NextIds& from) {
  Inserter label(database, "labels", 4);
  for (size_t id = from.label; id < trace.labels.id_limit(); ++id) {
    const Label& l = trace.labels[static_cast<LabelId>(id)];
    label(id, l.kind, l.role, trace.strings[l.name]);
  }
  Inserter frame(database, "frames", 7, &trace.strings);
  for (size_t id = from.frame; id < trace.frames.id_limit(); ++id) {
    const Frame& f = trace.frames[static_cast<FrameId>(id)];
    frame(id, f.file, f.function, Nullable{f.line, 0}, f.owner, f.source,
          Nullable{f.instruction, 0});
  }
  Inserter stack(database, "stacks", 4);
  for (size_t id = from.stack; id < trace.stacks.id_limit(); ++id) {
    const StackNode& s = trace.stacks[static_cast<StackId>(id)];
    stack(id, s.caller, s.frame, s.user_frame);
  }
  Inserter detail(database, "details", 10, &trace.strings);
  for (size_t id = from.detail; id < trace.details.id_limit(); ++id) {
    const Detail& d = trace.details[static_cast<DetailId>(id)];
    detail(id, d.shapes, d.dtypes, d.output_shapes, d.output_dtypes, Nullable{d.bytes, kUnknown},
           d.direction, d.host_memory, d.attributes, Nullable{d.collective_ranks, 0});
  }
}

void write_observations(Database& database, const Trace& trace) {
  bulk_insert(database, "spans", "NULL, a, b, c, d, e, f, g", trace.events.size(), [&](size_t i) {
    const Event& e = trace.events[i];
    return sqlite::IntegerRow{e.start_ns,
                              e.duration_ns,
                              e.correlation,
                              static_cast<int64_t>(e.label),
                              static_cast<int64_t>(e.track),
                              static_cast<int64_t>(e.stack),
                              static_cast<int64_t>(e.detail)};
  });
  Inserter sample(database, "samples", 7);
  for (const Sample& s : trace.samples) {
    sample(s.time_ns, s.track, s.stack, s.native_stack, s.activity, s.blocked, s.cost_ns);
  }
  Inserter clock(database, "thread_clocks", 5);
  for (const ThreadClock& c : trace.thread_clocks) {
    clock(c.time_ns, c.track, c.cpu_ns, c.run_queue_ns, c.operators);
  }
  Inserter window(database, "windows", 3);
  for (const Window& w : trace.windows) window(w.process, w.start_ns, w.end_ns);
  Inserter sync(database, "syncs", 6);
  for (const Sync& s : trace.syncs) {
    sync(s.process, s.correlation, s.kind, s.stream, s.awaited_stream, s.record_correlation);
  }
  bulk_insert(database, "tensor_edges", "a, b, c, d", trace.tensor_edges.size(), [&](size_t i) {
    const TensorEdge& e = trace.tensor_edges[i];
    return sqlite::IntegerRow{e.producer + 1, e.consumer + 1, e.argument, e.tensor};
  });
}

void write_rows(Database& database, const Trace& trace, const TraceAppender::NextIds& from,
                std::span<const MemoryLog> stored_memory) {
  database.execute("BEGIN");
  write_descriptions(database, trace);
  write_interned(database, trace, from);
  write_observations(database, trace);
  write_memory(database, trace.memory, stored_memory);
  database.execute("COMMIT");
}

constexpr std::array kLogSuffixes = {"-wal", "-shm", "-journal"};

void remove_logs(const fs::path& trace) {
  std::error_code ignored;
  for (const char* suffix : kLogSuffixes) fs::remove(trace.string() + suffix, ignored);
}

Database open_for_appending(const fs::path& path) {
  Database database(path, Database::Mode::write);
  // The write-ahead log needs memory that the writer and all readers share, as two hosts cannot.
  database.execute(spool::is_on_network(fs::absolute(path))
                       ? "PRAGMA synchronous=OFF; PRAGMA journal_mode=DELETE"
                       : "PRAGMA synchronous=OFF; PRAGMA journal_mode=WAL;"
                         "PRAGMA wal_autocheckpoint=64; PRAGMA journal_size_limit=2000000");
  return database;
}

}  // namespace

void check_trace_output(const fs::path& path) {
  const auto refuse = [&](std::string_view cause) {
    throw InputError(
        fmt::format("cannot write {}: {}; choose another output", path.string(), cause));
  };
  std::error_code error;
  const fs::path target = fs::weakly_canonical(fs::absolute(path, error), error);
  if (error) refuse(error.message());
  if (access(target.parent_path().c_str(), W_OK | X_OK) != 0)
    refuse(errno == ENOENT ? "its folder does not exist" : std::strerror(errno));
  if (!fs::is_directory(target.parent_path(), error)) refuse("its folder is not a folder");
  // Permissions do not tell of folders such as /proc, in which not even root can make a file.
  std::string trial = target.parent_path() / ".gapscope-XXXXXX";
  const int made = mkstemp(trial.data());
  if (made < 0) refuse(std::strerror(errno));
  close(made);
  unlink(trial.c_str());
  if (!fs::exists(target, error)) return;
  if (fs::is_directory(target)) refuse("it is a folder");
  if (!fs::is_regular_file(target) || (fs::file_size(target) > 0 && !is_our_trace(target))) {
    refuse("it exists and is not a gapscope trace");
  }
  if (access(target.c_str(), W_OK) != 0) refuse(std::strerror(errno));
}

void save_trace(const Trace& trace, const fs::path& path,
                const std::function<void()>& before_replacing) {
  check_trace_output(path);
  const fs::path target = fs::weakly_canonical(fs::absolute(path));
  TemporaryFile partial(target, TemporaryFile::Access::usual);
  {
    Database database(partial.path(), Database::Mode::write);
    database.execute(
        fmt::format("PRAGMA page_size=16384; PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF;"
                    "PRAGMA application_id={}; PRAGMA user_version={}; BEGIN; {} COMMIT",
                    kApplicationId, kUnbrokenFormatVersion, kSchemaSql));
    write_rows(database, trace, {}, {});
  }
  before_replacing();
  remove_logs(target);
  partial.rename_to(target);
}

void move_trace(const fs::path& from, const fs::path& to) {
  remove_logs(to);
  std::error_code missing;
  for (const char* suffix : kLogSuffixes)
    fs::rename(from.string() + suffix, to.string() + suffix, missing);
  fs::rename(from, to);
}

void remove_trace(const fs::path& path) {
  remove_logs(path);
  std::error_code ignored;
  fs::remove(path, ignored);
}

void add_source_lines(const fs::path& path, const SourceLookup& lookup) {
  Database database(path, Database::Mode::write);
  // The recorder may still be closing the file, and SQLite waits only for a first lock.
  database.execute("PRAGMA synchronous=OFF; BEGIN IMMEDIATE");
  Statement missing(database,
                    "SELECT id, file, line FROM frames WHERE owner = 'user' AND source IS NULL");
  Statement update(database, "UPDATE frames SET source = nullif(?, '') WHERE id = ?");
  while (missing.step()) {
    update.bind(0, quotable_source_line(lookup(missing.text(1), missing.integer(2))));
    update.bind(1, missing.integer(0));
    update.step();
  }
  database.execute("COMMIT");
}

TraceAppender::TraceAppender(const fs::path& path, const Trace& known)
    : database_(open_for_appending(path)), next_(next_ids(known)), memory_(known.memory) {}

void TraceAppender::continue_in(const fs::path& path, fs::perms permissions) {
  {
    TemporaryFile copy(path, TemporaryFile::Access::owner_only);
    Statement vacuum(database_, "VACUUM INTO ?");
    vacuum.bind(0, fs::absolute(copy.path()).string());
    vacuum.step();
    std::error_code ignored;
    fs::permissions(copy.path(), permissions, ignored);
    remove_logs(path);
    copy.rename_to(path);
  }
  // The log may keep its name, and would be replayed into the next file that has the trace's.
  sqlite3_wal_checkpoint_v2(database_.handle(), nullptr, SQLITE_CHECKPOINT_TRUNCATE, nullptr,
                            nullptr);
  database_ = open_for_appending(path);
}

int64_t TraceAppender::new_description_bytes(const Trace& trace) const {
  const NextIds next = next_ids(trace);
  return static_cast<int64_t>(200 * (next.label - next_.label) + 200 * (next.frame - next_.frame) +
                              24 * (next.stack - next_.stack) + 150 * (next.detail - next_.detail));
}

void TraceAppender::flush(Trace& trace) {
  // A full trace takes new labels and stacks only with a late row, which may refer to them.
  const bool is_referred_to =
      !trace.metadata.contains(kThinnedSinceKey) || !trace.events.empty() || !trace.samples.empty();
  try {
    write_rows(database_, trace, is_referred_to ? next_ : next_ids(trace), memory_);
  } catch (const InputError&) {
    sqlite3_exec(database_.handle(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
  if (is_referred_to) next_ = next_ids(trace);
  memory_ = trace.memory;
  trace.events.clear();
  trace.samples.clear();
  trace.thread_clocks.clear();
  trace.windows.clear();
  trace.syncs.clear();
  trace.tensor_edges.clear();
}

void TraceAppender::close() {
  // Leaving WAL mode fails while a reader has the file open; it then stays valid as it is.
  sqlite3_exec(database_.handle(), "PRAGMA wal_checkpoint(TRUNCATE); PRAGMA journal_mode=DELETE",
               nullptr, nullptr, nullptr);
}

}  // namespace gapscope::inline trace
