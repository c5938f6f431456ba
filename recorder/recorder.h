// The process beside the program: it drains the spools of one run into one trace.
//
// The program only appends raw records to shared files. All that is slow or could fail happens
// here, where it cannot harm the program:
//
//   spool/ -> decode/ (with frames/, native/, xla/ and memory/) -> retention/ -> output/
//   read      name and classify                                    keep or drop  write
//
// A spool's chunk is handed back only once its rows are in the trace, together with how far each
// spool has been read. So any process can take over from a recorder that was killed: see `settle`.
#pragma once

#include <map>

#include "recorder/beginning.h"
#include "recorder/decode/process_decoder.h"
#include "recorder/machine/rates_cache.h"
#include "recorder/memory/process_watcher.h"
#include "recorder/raised_file_limit.h"
#include "recorder/spool/folder.h"
#include "recorder/spool/limits.h"
#include "recorder/stalls/stall_watcher.h"
#include "trace/store/writer.h"

namespace gapscope::recorder {

class Retention;

/// The most files that we have open at once, beside the spools.
constexpr size_t kOwnOpenFiles = 16;

/// Whether the CPU is measured after the run, if its rates are not cached.
enum class Measuring : uint8_t { if_needed, never };

struct ProcessIdentity {
  int64_t pid = 0;
  uint64_t start_ticks = 0;

  [[nodiscard]] bool is_running() const;
};

class Recorder {
 public:
  /// Continues a trace that `begin_trace` made, also one whose earlier recorder died. The caller
  /// holds the folder's lock.
  Recorder(const std::filesystem::path& output, const SpoolFolder& folder);
  ~Recorder();

  /// Records until `root` and every recorded process have ended, or until shortly after a stop is
  /// requested; then finishes.
  void run(ProcessIdentity root, Measuring measuring = Measuring::if_needed);

  /// `action` is called when the trace has just been given a stall.
  void on_stall(std::function<void()> action) { on_stall_ = std::move(action); }

  /// Gives the trace this CPU's rates: now if they are cached, and else as it is finished.
  void add_cpu_rates(Measuring measuring);

  /// Stores what the spools hold now. Returns whether any process is still being recorded.
  bool catch_up();

  /// Stores what only this recorder knows, for one that takes over later.
  void hand_over();

  /// Completes the trace and removes the spool folder.
  void finish();

 private:
  struct Source;

  /// Returns false if some must wait, because no more files may be opened.
  bool find_new_spools();
  void end_all();
  bool drain(Source& source);
  bool poll();
  void watch_memory();
  void store();
  void store_while_behind();
  void write_when_possible();
  void end(Source& source, ProcessEnd how);

  const SpoolFolder* folder_;
  Trace trace_;
  std::unique_ptr<Retention> retention_;
  DecodingContext context_;
  ProcessWatcher memory_;
  StallWatcher stalls_;
  std::function<void()> on_stall_;
  std::map<std::filesystem::path, std::unique_ptr<Source>> sources_;
  ProcessIdentity root_;
  /// Set while the trace is owed its rates.
  std::optional<RatesCache> rates_cache_;
  /// All that was written before then has been decoded.
  int64_t read_until_ns_ = 0;
  int stores_behind_ = 0;
  /// Each process that is followed takes one.
  RaisedFileLimit open_files_;
};

/// To be called before a trace is read. If its run has ended, waits for the recorder or does its
/// remaining work; otherwise makes sure that every process that has ended is in it.
void settle(const std::filesystem::path& trace);

}  // namespace gapscope::recorder
