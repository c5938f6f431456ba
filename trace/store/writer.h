// A trace on disk is one SQLite file, so that users can query it and read it while it grows.
//
// Each table of the model is a table there, with the same ids; docs/trace-format.md lists them. A
// whole trace is written beside its path and then renamed. A growing one gets a transaction for
// each batch of rows, so a recorder that is killed leaves a trace that opens. reader.h checks every
// id and time on the way back, and both ways mask secrets.
#pragma once

#include <filesystem>
#include <functional>

#include "trace/model/trace.h"
#include "trace/store/sqlite.h"

namespace gapscope::inline trace {

/// Throws unless a trace may be written at `path`: its folder is writable, and what stands there
/// now, if anything, is a trace of ours or an empty file.
void check_trace_output(const std::filesystem::path& path);

/// Writes a whole trace. What stood at `path` is replaced only once the new file is complete,
/// which is when `before_replacing` is called, and passes on who may read it.
void save_trace(
    const Trace& trace, const std::filesystem::path& path,
    const std::function<void()>& before_replacing = [] {});

/// These take SQLite's log along, which it would otherwise replay into the next file of that name.
void move_trace(const std::filesystem::path& from, const std::filesystem::path& to);
void remove_trace(const std::filesystem::path& path);

using SourceLookup = std::function<std::string(std::string_view file, int64_t line)>;

/// Fills in the text of the user's lines that have none.
void add_source_lines(const std::filesystem::path& path, const SourceLookup& lookup);

/// Adds to an existing trace file, which others can read meanwhile.
class TraceAppender {
 public:
  /// `known` holds the labels, frames, stacks and details that the file has already.
  TraceAppender(const std::filesystem::path& path, const Trace& known);

  [[nodiscard]] int64_t count_events() { return database_.integer("SELECT count(*) FROM spans"); }

  [[nodiscard]] int64_t size_bytes() {
    return database_.integer("PRAGMA page_count") * database_.integer("PRAGMA page_size");
  }
  /// About how much the labels, frames, stacks and details that the file lacks will take.
  [[nodiscard]] int64_t new_description_bytes(const Trace& trace) const;

  /// Stores, in one transaction, what `trace` gained, and empties its lists of events and samples.
  /// Its tensor edges count positions from the file's first event. If it throws, nothing has
  /// changed.
  void flush(Trace& trace);

  /// Goes on in a copy at `path`. The present file may have been deleted.
  void continue_in(const std::filesystem::path& path, std::filesystem::perms permissions);

  /// Folds the write-ahead log into the file, so that the trace is one file.
  void close();

  /// The first id of each interned table that the file lacks.
  struct NextIds {
    size_t label = 1;
    size_t frame = 1;
    size_t stack = 1;
    size_t detail = 1;
  };

 private:
  sqlite::Database database_;
  NextIds next_;
  std::vector<MemoryLog> memory_;  // as the file has it
};

}  // namespace gapscope::inline trace
