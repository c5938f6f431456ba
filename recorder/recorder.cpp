#include "recorder/recorder.h"

#include <fmt/format.h>

#include <fstream>
#include <iterator>
#include <sstream>
#include <thread>

#include "base/error.h"
#include "base/strings.h"
#include "base/text.h"
#include "recorder/output/claim.h"
#include "recorder/retention/retention.h"
#include "trace/model/left_out.h"
#include "trace/secrets/secrets.h"
#include "trace/spool/job_place.h"
#include "trace/store/reader.h"

namespace gapscope::recorder {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr auto kPollPeriod = 20ms;
constexpr int64_t kStorePeriodNs = 500 * kMillisecondNs;
constexpr size_t kChunksPerStore = 64;
/// How long descendants may take to end after the program has.
constexpr int64_t kStopGraceNs = 2 * kSecondNs;

std::vector<std::string> words_in(std::istream&& zero_separated) {
  std::vector<std::string> words;
  for (std::string word; std::getline(zero_separated, word, '\0');) words.push_back(word);
  return words;
}

/// Also learns the secrets that the process was given, which it may go on to print or pass on.
std::string command_of(const spool::FileHeader& header) {
  std::string command(header.command.data(), header.command.size());
  command.erase(command.find_last_not_of('\0') + 1);
  const std::vector<std::string> words = words_in(std::istringstream(command));
  learn_secrets(words);
  learn_secrets(words_in(std::ifstream(fmt::format("/proc/{}/environ", header.pid))));
  return valid_utf8(masked_command(fmt::format("{}", fmt::join(masked_words(words), " "))));
}

int64_t as_time(int64_t ns) { return std::clamp<int64_t>(ns, 0, kTimeLimitNs - 1); }

ProcessId find_or_add_process(Trace& trace, const spool::FileHeader& header) {
  for (const ProcessId id : trace.processes.ids()) {
    const Process& known = trace.processes[id];
    if (known.pid == header.pid && known.start_ns == header.start_ns) return id;
  }
  std::string command = command_of(header);
  const bool is_compiler = contains(command, "torch/_inductor/compile_worker");
  return trace.processes.add(
      {header.pid, header.parent_pid, valid_utf8(spool::host_name()), std::move(command),
       header.rank, is_compiler ? ProcessRole::worker : ProcessRole::program, ProcessEnd::running,
       as_time(header.start_ns), as_time(header.start_ns)});
}

bool has_ended(const spool::FileHeader& header) {
  return header.closed.load() != 0 || !ProcessIdentity{header.pid, header.start_ticks}.is_running();
}

fs::path definitions_of(const fs::path& spool_file, const SpoolFolder& folder) {
  return folder.path() / spool_file.filename().replace_extension(".definitions");
}

/// What a successor needs of a spool is kept in the metadata, so that it changes together with
/// the rows.
constexpr std::string_view kStatePrefix = "spool ";

std::string state_key(const fs::path& spool_file, std::string_view part) {
  return fmt::format("{}{} {}", kStatePrefix, spool_file.filename().string(), part);
}

void forget_states(Trace& trace) {
  std::erase_if(trace.metadata,
                [](const auto& entry) { return entry.first.starts_with(kStatePrefix); });
}

std::vector<int64_t> stored_numbers(const Trace& trace, const std::string& key) {
  const auto entry = trace.metadata.find(key);
  std::istringstream text(entry != trace.metadata.end() ? entry->second : "");
  return {std::istream_iterator<int64_t>(text), std::istream_iterator<int64_t>()};
}

}  // namespace

struct Recorder::Source {
  std::unique_ptr<SpoolReader> reader;
  ProcessId process;
  ProcessDecoder decoder;
  bool ended = false;
};

bool ProcessIdentity::is_running() const {
  return start_ticks != 0 && spool::process_start_ticks(pid) == start_ticks;
}

Recorder::Recorder(const fs::path& output, const SpoolFolder& folder)
    : folder_(&folder),
      trace_(describe_trace_of_run(output, folder)),
      retention_(std::make_unique<Retention>(output, folder.path(), trace_)),
      context_(trace_, folder.root()),
      memory_(trace_),
      stalls_(folder.is_attached()) {
  context_.stored_events = retention_->next_position();
  if (trace_.processes.id_limit() > 1) {
    trace_.capture.warn(
        "the recorder was interrupted; device work or a summary that it still held may be missing");
  }
}

Recorder::~Recorder() = default;

bool Recorder::find_new_spools() {
  for (const fs::path& path : folder_->spool_files()) {
    if (sources_.contains(path)) continue;
    if (sources_.size() >= std::max(open_files_.most(), kOwnOpenFiles + 1) - kOwnOpenFiles)
      return false;
    std::unique_ptr<SpoolReader> reader = SpoolReader::open(path);
    if (!reader) continue;
    const spool::FileHeader& header = reader->header();
    for (auto& [earlier_path, earlier] : sources_) {
      const spool::FileHeader& other = earlier->reader->header();
      if (!earlier->ended && other.pid == header.pid && other.start_ns <= header.start_ns)
        end(*earlier, ProcessEnd::replaced);
    }
    trace_.capture.windowed |= header.windowed != 0;
    const ProcessId process = find_or_add_process(trace_, header);
    std::unique_ptr<Source> source(
        new Source{std::move(reader), process, {context_, process, header.inner_pid}});
    std::ostringstream definitions;
    definitions << std::ifstream(definitions_of(path, *folder_), std::ios::binary).rdbuf();
    source->decoder.decode(0, definitions.str());
    source->decoder.take_definitions();
    source->reader->skip_to(stored_numbers(trace_, state_key(path, "read")));
    source->decoder.reopen(stored_numbers(trace_, state_key(path, "open")));
    sources_[path] = std::move(source);
  }
  return true;
}

bool Recorder::drain(Source& source) {
  const bool drained = source.reader->read(
      [&](int32_t tid, std::string_view records) { source.decoder.decode(tid, records); });
  Process& process = trace_.processes[source.process];
  process.end_ns = std::max({process.end_ns, source.decoder.latest_ns(),
                             as_time(source.reader->header().exit_ns.load())});
  trace_.capture.dropped +=
      static_cast<uint32_t>(source.reader->header().dropped_records.exchange(0));
  return drained;
}

void Recorder::end(Source& source, ProcessEnd how) {
  spool::FileHeader& header = source.reader->header();
  header.closed.store(1);
  while (!drain(source)) store_while_behind();
  Process& process = trace_.processes[source.process];
  const spool::Exec exec = header.exec.load();
  if (exec != spool::Exec::none) how = ProcessEnd::replaced;
  // The children of a fork mostly become tools, which nobody wants recorded.
  if (exec == spool::Exec::not_preloaded && header.pid == root_.pid) {
    trace_.capture.warn(
        "the command started its program without LD_PRELOAD, as `env -i` does, so that was not "
        "recorded; put gapscope after it: env -i PATH=\"$PATH\" gapscope run ...");
  }
  process.end = header.exit_ns.load() != 0 ? ProcessEnd::exited : how;
  source.decoder.finish(process.end_ns);
  memory_.note_end(source.process, source.decoder.last_line(), spool::now_ns());
  source.ended = true;
}

/// Returns whether it is time to store.
bool Recorder::poll() {
  const int64_t start_ns = spool::now_ns();
  find_new_spools();
  context_.start_ups.read(folder_->path());
  size_t waiting_chunks = 0;
  bool any_ended = false;
  for (auto& [path, source] : sources_) {
    if (!source->ended && has_ended(source->reader->header())) end(*source, ProcessEnd::killed);
    while (!source->ended && !drain(*source) && source->reader->header().closed.load() == 0) {
      store_while_behind();
      if (folder_->stop_requested()) break;
    }
    waiting_chunks += source->reader->unreleased_chunks();
    any_ended = any_ended || source->ended;
  }
  read_until_ns_ = start_ns;
  stores_behind_ = 0;
  return any_ended || waiting_chunks >= kChunksPerStore;
}

void Recorder::watch_memory() {
  std::vector<ProcessId> running;
  for (const auto& [path, source] : sources_) {
    if (!source->ended) running.push_back(source->process);
  }
  memory_.poll(running, spool::now_ns());
}

void Recorder::store() {
  forget_states(trace_);
  for (auto& [path, source] : sources_) {
    source->decoder.release_held();
    source->decoder.link_tensors();
    trace_.metadata[state_key(path, "read")] =
        fmt::format("{}", fmt::join(source->reader->progress(), " "));
    trace_.metadata[state_key(path, "open")] =
        fmt::format("{}", fmt::join(source->decoder.left_open(), " "));
    if (const std::string added = source->decoder.take_definitions(); !added.empty()) {
      std::ofstream(definitions_of(path, *folder_), std::ios::binary | std::ios::app) << added;
    }
  }
  const bool has_stalled = stalls_.observe(trace_);
  retention_->filter_rows(spool::now_ns());
  context_.stored_events = retention_->next_position();
  write_when_possible();
  for (auto& [path, source] : sources_) source->reader->release();
  if (has_stalled && on_stall_) on_stall_();
  retention_->summarise(read_until_ns_, false);
}

void Recorder::store_while_behind() {
  // One that never catches up must still be able to let go of what it holds.
  constexpr int kStoresOfAFullSpool = 32;
  if (++stores_behind_ > kStoresOfAFullSpool && !trace_.events.empty())
    read_until_ns_ = std::max(read_until_ns_, trace_.events.back().end_ns());
  store();
}

/// A disk that is full may have room again before the run ends. Meanwhile the spools grow.
void Recorder::write_when_possible() {
  for (;; std::this_thread::sleep_for(250ms)) {
    try {
      return retention_->write();
    } catch (const InputError&) {
      if (root_.is_running() && !folder_->stop_requested()) continue;
      retention_->leave_summary(read_until_ns_);
      throw;
    }
  }
}

void Recorder::hand_over() {
  store();
  retention_->summarise(spool::now_ns(), true);
  write_when_possible();
}

bool Recorder::catch_up() {
  poll();
  store();
  std::erase_if(sources_, [&](const auto& entry) {
    std::error_code ignored;
    if (!entry.second->ended) return false;
    fs::remove(entry.first, ignored);
    fs::remove(definitions_of(entry.first, *folder_), ignored);
    return true;
  });
  return !sources_.empty();
}

void Recorder::add_cpu_rates(Measuring measuring) {
  if (cpu_rates_of(trace_)) return;
  RatesCache cache = RatesCache::of_user(static_cast<pid_t>(root_.pid));
  if (const std::optional<CpuRates> rates = cache.read()) {
    store_cpu_rates(*rates, trace_);
  } else if (measuring == Measuring::if_needed) {
    rates_cache_ = std::move(cache);
  }
}

void Recorder::run(ProcessIdentity root, Measuring measuring) {
  root_ = root;
  add_cpu_rates(measuring);
  int64_t stored_at_ns = 0;
  int64_t deadline_ns = INT64_MAX;
  for (int64_t now_ns = spool::now_ns(); now_ns < deadline_ns; now_ns = spool::now_ns()) {
    // Asked before the spools are listed, so that none made just before the end is missed.
    const bool stopping = folder_->stop_requested();
    const bool expects_more = !stopping && root.is_running();
    if (stopping) deadline_ns = std::min(deadline_ns, now_ns + kStopGraceNs);
    if (poll() || now_ns - stored_at_ns >= kStorePeriodNs) {
      catch_up();
      stored_at_ns = now_ns;
    }
    watch_memory();
    if (!expects_more && find_new_spools() && sources_.empty()) break;
    std::this_thread::sleep_for(kPollPeriod);
  }
  folder_->request_stop();  // which makes a reader wait, however long the last summary takes
  finish();
}

void Recorder::end_all() {
  for (auto& [path, source] : sources_) {
    if (source->ended) continue;
    end(*source, has_ended(source->reader->header()) ? ProcessEnd::killed : ProcessEnd::running);
  }
}

void Recorder::finish() {
  while (!find_new_spools()) {
    end_all();
    catch_up();
  }
  end_all();
  if (!fs::exists(folder_->path())) {
    trace_.capture.complete = false;
    trace_.capture.warn("the spool folder was deleted during the run");
  }
  hand_over();
  if (const auto rates = rates_cache_ ? rates_cache_->read_or_measure() : std::nullopt)
    store_cpu_rates(*rates, trace_);
  if (retention_->file().move_into_place()) {
    trace_.metadata.erase(kSpoolFolderKey);
    forget_states(trace_);
    write_when_possible();
    retention_->file().appender().close();
  }
  folder_->remove();
}

void settle(const fs::path& trace) {
  std::optional<SpoolFolder> folder = SpoolFolder::of_trace(trace);
  // Containers may share /dev/shm, and hosts $TMPDIR, but not their process ids.
  if (folder && !folder->shares_our_pids() && is_being_written(trace)) return;
  // A recorder that has been asked to stop, or has nothing left, is given time to close the file.
  constexpr int64_t kIdleRecorderNs = 200 * kMillisecondNs;
  for (int64_t busy_at_ns = spool::now_ns(); folder && fs::exists(folder->path());) {
    if (folder->try_lock()) {
      if (!SpoolFolder::of_trace(trace)) return;  // it finished just now
      Recorder successor(trace, *folder);
      successor.add_cpu_rates(Measuring::if_needed);
      return successor.catch_up() ? successor.hand_over() : successor.finish();
    }
    const auto awaits_recorder = [](const fs::path& file) {
      const std::unique_ptr<SpoolReader> reader = SpoolReader::open(file);
      return reader && has_ended(reader->header());
    };
    if (folder->stop_requested() || std::ranges::any_of(folder->spool_files(), awaits_recorder)) {
      busy_at_ns = spool::now_ns();
    } else if (spool::now_ns() - busy_at_ns > kIdleRecorderNs) {
      return;
    }
    std::this_thread::sleep_for(5ms);
  }
}

}  // namespace gapscope::recorder
