#include "recorder/retention/retention.h"

#include <fmt/format.h>
#include <sys/resource.h>

#include <fstream>
#include <sstream>

#include "base/numbers.h"
#include "base/quantities.h"
#include "base/temporary_file.h"
#include "recorder/spool/folder.h"
#include "recorder/spool/limits.h"
#include "trace/model/left_out.h"

namespace gapscope::recorder {
namespace {

/// What a row takes in the file, at most.
constexpr int64_t kRowBytes = 48;
constexpr int64_t kEdgeBytes = 28;
constexpr int64_t kLeastFreeBytes = 4'000'000;
constexpr size_t kMostShifts = 4096;
/// No row lags behind the others by more.
constexpr int64_t kPauseMemoryNs = 600 * kSecondNs;

struct Room {
  int64_t bytes;
  std::string warning;
};

/// Part of each limit is kept for the summary, and for rows that come late.
Room room_left(const std::filesystem::path& output, int64_t size_bytes, int64_t limit_bytes) {
  const auto within = [&](int64_t most) {
    return most - std::clamp<int64_t>(most / 10, 300'000, 50'000'000) - size_bytes;
  };
  Room room{within(limit_bytes),
            fmt::format("the trace reached its --max-size of {}", byte_size(limit_bytes))};
  if (rlimit limit{};
      getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < static_cast<uint64_t>(limit_bytes)) {
    room = {within(static_cast<int64_t>(limit.rlim_cur)),
            "the trace reached the limit on file size (ulimit -f)"};
  }
  if (struct statvfs disk{}; statvfs(output.c_str(), &disk) == 0 && disk.f_blocks > 0) {
    // Each row is written twice: to SQLite's log, and to the file.
    const int64_t free_bytes =
        (static_cast<int64_t>(disk.f_bavail * disk.f_frsize) - kLeastFreeBytes) / 2;
    if (free_bytes < room.bytes) room = {free_bytes, "the trace's disk was nearly full"};
  }
  return room;
}

}  // namespace

Retention::Retention(const std::filesystem::path& output, const std::string& spool_folder,
                     Trace& trace)
    : trace_(&trace),
      left_summary_(std::filesystem::path(spool_folder) / "summary"),
      file_(output, spool_folder, trace),
      pauses_(spool_folder),
      is_attached_(SpoolFolder(spool_folder).is_attached()),
      next_position_(file_.appender().count_events()),
      stored_events_(next_position_) {
  for (const ProcessId id : trace.processes.ids())
    stored_until_ns_ = std::max(stored_until_ns_, trace.processes[id].end_ns);
  const auto since_ns = metadata_number(trace, kThinnedSinceKey);
  if (!since_ns) return;
  if (std::ostringstream left; left << std::ifstream(left_summary_).rdbuf())
    trace.metadata[kThinnedSummaryKey] = left.str();
  thinner_.emplace(trace, *since_ns);
}

void Retention::write() {
  file_.flush(*trace_);
  std::error_code missing;
  std::filesystem::remove(left_summary_, missing);
}

void Retention::leave_summary(int64_t read_until_ns) {
  if (!thinner_) return;
  trace_->tensor_edges.clear();
  summarise(read_until_ns, true);
  TemporaryFile file(left_summary_, TemporaryFile::Access::owner_only);
  file.write(trace_->metadata[kThinnedSummaryKey]);
  file.rename_to(left_summary_);
}

void Retention::filter_rows(int64_t now_ns) {
  pauses_.refresh();
  std::vector<bool> stays = pauses_.filter(*trace_, now_ns);
  file_.earlier().discard_if_superseded(*trace_, stays, is_attached_);
  if (!thinner_) thin_if_full(stays);
  if (thinner_) thinner_->take(*trace_, next_position_, stays);
  remove_events(stays);
  pauses_.describe(thinner_ ? std::min(now_ns, thinner_->since_ns()) : now_ns, *trace_);
  stored_events_ += std::ssize(trace_->events);
  pauses_.forget_before((thinner_ ? thinner_->summarised_until_ns() : stored_until_ns_) -
                        kPauseMemoryNs);
}

void Retention::summarise(int64_t read_until_ns, bool is_last_call) {
  if (thinner_) thinner_->summarise(*trace_, pauses_.pauses(), read_until_ns, is_last_call);
}

void Retention::thin_if_full(const std::vector<bool>& stays) {
  const Room room =
      room_left(file_.path(), file_.appender().size_bytes(),
                metadata_number(*trace_, kMaxSizeKey).value_or(Limits().max_size_bytes));
  std::vector<int64_t> times_ns;
  times_ns.reserve(stays.size() + trace_->samples.size() + trace_->thread_clocks.size());
  for (size_t i = 0; i < stays.size(); ++i) {
    if (stays[i]) times_ns.push_back(trace_->events[i].end_ns());
  }
  for (const Sample& sample : trace_->samples) times_ns.push_back(sample.time_ns);
  for (const ThreadClock& clock : trace_->thread_clocks) times_ns.push_back(clock.time_ns);
  if (times_ns.empty()) return;
  const int64_t needed_bytes = kRowBytes * (std::ssize(times_ns) + std::ssize(trace_->syncs)) +
                               kEdgeBytes * std::ssize(trace_->tensor_edges) +
                               file_.appender().new_description_bytes(*trace_);
  if (needed_bytes <= room.bytes) {
    stored_until_ns_ = std::max(stored_until_ns_, std::ranges::max(times_ns));
    return;
  }
  const double share_that_fits = ratio(std::max<int64_t>(0, room.bytes), needed_bytes);
  thinner_.emplace(*trace_,
                   std::max(stored_until_ns_, quantile(std::move(times_ns), share_that_fits)));
  thinner_->store_summary(*trace_);
  trace_->capture.warn(room.warning);
}

void Retention::remove_events(const std::vector<bool>& stays) {
  std::vector<Event>& events = trace_->events;
  size_t kept = 0;
  for (size_t i = 0; i < events.size(); ++i, ++next_position_) {
    std::optional<int64_t> by;
    if (stays[i]) {
      by = next_position_ - stored_events_ - static_cast<int64_t>(kept);
      events[kept++] = events[i];
    }
    if (shifts_.empty() || shifts_.back().by != by) shifts_.push_back({next_position_, by});
  }
  events.resize(kept);
  if (shifts_.size() == 1 && shifts_.front().by == 0) return;
  for (TensorEdge& edge : trace_->tensor_edges) {
    edge.producer = stored_position(edge.producer);
    edge.consumer = stored_position(edge.consumer);
  }
  std::erase_if(trace_->tensor_edges, [](const TensorEdge& edge) { return edge.consumer < 0; });
  while (shifts_.size() > kMostShifts) shifts_.pop_front();
}

int64_t Retention::stored_position(int64_t position) const {
  const auto next = std::ranges::upper_bound(shifts_, position, {}, &Shift::from);
  if (next == shifts_.begin()) return kUnknown;
  const std::optional<int64_t>& by = std::prev(next)->by;
  return by ? position - *by : kUnknown;
}

}  // namespace gapscope::recorder
