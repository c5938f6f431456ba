#include "formats/perfetto/rows.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>
#include <span>
#include <tuple>

namespace gapscope::formats {
namespace {

/// Perfetto's pids and tids are positive 32-bit numbers; one that is not, or is taken, is replaced.
class Numbers {
 public:
  int64_t take(int64_t wanted) {
    if (wanted > 0 && wanted <= INT32_MAX && taken_.insert(wanted).second) return wanted;
    while (!taken_.insert(++spare_).second) {
    }
    return spare_;
  }

 private:
  std::set<int64_t> taken_;
  int64_t spare_ = 100'000'000;
};

class Layouter {
 public:
  explicit Layouter(const Trace& trace) : trace_(trace) {}

  RowLayout run() {
    layout_.order.resize(trace_.events.size());
    layout_.row_of_event.resize(trace_.events.size());
    std::iota(layout_.order.begin(), layout_.order.end(), 0);
    std::ranges::sort(layout_.order, {}, [&](uint32_t index) {
      const Event& event = trace_.events[index];
      return std::tuple(band(index), event.start_ns, -event.duration_ns, index);
    });
    for (auto first = layout_.order.begin(); first != layout_.order.end();) {
      const auto last = std::find_if(first, layout_.order.end(),
                                     [&](uint32_t index) { return band(index) != band(*first); });
      place({first, last});
      first = last;
    }
    for (const MemoryLog& log : trace_.memory)
      layout_.pid_of_memory_log.push_back(group(log.process, kUnknown));
    return std::move(layout_);
  }

 private:
  enum class RowBand { work, calls, scopes };

  /// Python calls and scopes straddle the annotations opened in them, so they are drawn apart.
  [[nodiscard]] std::pair<TrackId, RowBand> band(uint32_t index) const {
    const Event& event = trace_.events[index];
    const EventKind kind = trace_.kind(event);
    if (kind == EventKind::scope) return {event.track, RowBand::scopes};
    return {event.track, kind == EventKind::call ? RowBand::calls : RowBand::work};
  }

  void place(std::span<const uint32_t> events) {
    constexpr size_t kMostRows = 256;
    const auto [track_id, shown] = band(events.front());
    const Track& track = trace_.tracks[track_id];
    const size_t first_row = layout_.rows.size();
    std::vector<std::vector<int64_t>> open_ends;  // by row
    for (const uint32_t index : events) {
      const Event& event = trace_.events[index];
      const auto fits = [&](std::vector<int64_t>& ends) {
        while (!ends.empty() && ends.back() <= event.start_ns) ends.pop_back();
        return ends.empty() || (track.kind == TrackKind::thread && event.end_ns() <= ends.back());
      };
      size_t row = 0;
      while (row < open_ends.size() && row + 1 < kMostRows && !fits(open_ends[row])) ++row;
      if (row == open_ends.size()) {
        open_ends.emplace_back();
        add_row(track, shown, row);
      }
      open_ends[row].push_back(event.end_ns());
      layout_.row_of_event[index] = static_cast<uint32_t>(first_row + row);
    }
  }

  void add_row(const Track& track, RowBand shown, size_t overflow) {
    const bool is_stream = track.kind == TrackKind::stream;
    std::string name =
        !track.name.empty() ? track.name : fmt::format("{} {}", name_of(track.kind), track.number);
    if (shown == RowBand::calls) name += " (Python)";
    if (shown == RowBand::scopes) name += " (scopes)";
    if (overflow > 0) name += fmt::format(" (overlapping {})", overflow);
    layout_.rows.push_back({group(track.process, is_stream ? track.device : kUnknown),
                            tids_.take(track.number), std::move(name)});
  }

  int64_t group(ProcessId id, int64_t device) {
    int64_t& pid = pids_by_group_[{id, device}];
    if (pid != 0) return pid;
    const Process& process = trace_.processes[id];
    std::string name =
        process.command.empty() ? fmt::format("process {}", process.pid) : process.command;
    if (process.rank != kUnknown) name = fmt::format("rank {}: {}", process.rank, name);
    if (device != kUnknown) {
      const auto known = trace_.device_names.find(device);
      name = fmt::format("GPU {}{}{} ({})", device, known != trace_.device_names.end() ? ", " : "",
                         known != trace_.device_names.end() ? known->second : "", name);
    }
    pid = pids_.take(device == kUnknown ? process.pid : 0);
    layout_.groups.push_back({pid, std::move(name)});
    return pid;
  }

  const Trace& trace_;
  RowLayout layout_;
  Numbers pids_;
  Numbers tids_;
  std::map<std::pair<ProcessId, int64_t>, int64_t> pids_by_group_;
};

}  // namespace

RowLayout lay_out_rows(const Trace& trace) { return Layouter(trace).run(); }

}  // namespace gapscope::formats
