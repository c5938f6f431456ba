#include "formats/speedscope/speedscope.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/json_text.h"
#include "formats/perfetto/output_file.h"
#include "formats/speedscope/stack_times.h"

namespace gapscope::formats {
namespace {

constexpr std::string_view kSpeedscopeOpening =
    R"({"$schema":"https://www.speedscope.app/file-format-schema.json","exporter":"gapscope",)";

class SpeedscopeWriter {
 public:
  SpeedscopeWriter(const Trace& trace, const std::filesystem::path& path)
      : trace_(trace), out_(path) {}

  void write(const StackTimes& threads, bool is_sampled) {
    out_.write(kSpeedscopeOpening);
    out_.write(R"("activeProfileIndex":0,"profiles":[)");
    std::string_view separator = "\n";
    for (const TrackId track : busiest_first(threads)) {
      out_.print(R"({}{{"name":{},"unit":"nanoseconds","startValue":0,)",
                 std::exchange(separator, ",\n"), json_string(thread_name(track)));
      is_sampled ? write_samples(threads.at(track)) : write_events(threads.at(track));
    }
    out_.write("\n],\"shared\":{\"frames\":[");
    separator = "\n";
    for (const SharedFrame& function : functions_) {
      out_.print(R"({}{{"name":{})", std::exchange(separator, ",\n"), json_string(function.name));
      if (!function.file.empty()) out_.print(R"(,"file":{})", json_string(function.file));
      if (function.line > 0) out_.print(R"(,"line":{})", function.line);
      out_.write("}");
    }
    out_.write("\n]}}\n");
    out_.commit();
  }

 private:
  struct SharedFrame {
    std::string_view name;
    std::string_view file;
    int32_t line = 0;
  };

  /// speedscope opens on the first, which should be one that runs the user's code.
  [[nodiscard]] std::vector<TrackId> busiest_first(const StackTimes& threads) const {
    std::vector<TrackId> tracks;
    std::map<TrackId, std::pair<int64_t, int64_t>> busy_ns;
    for (const auto& [track, times] : threads) {
      tracks.push_back(track);
      for (const StackTime& time : times) {
        if (time.blocked) continue;
        if (is_set(trace_.stacks[time.stack].user_frame)) busy_ns[track].first += time.duration_ns;
        busy_ns[track].second += time.duration_ns;
      }
    }
    std::ranges::stable_sort(tracks, [&](TrackId a, TrackId b) { return busy_ns[b] < busy_ns[a]; });
    return tracks;
  }

  [[nodiscard]] std::string thread_name(TrackId id) const {
    const Track& track = trace_.tracks[id];
    const Process& process = trace_.processes[track.process];
    return fmt::format("{}{} {}, thread {}{}{}",
                       process.rank != kUnknown ? fmt::format("rank {}, ", process.rank) : "",
                       process.role == ProcessRole::worker ? "worker" : "process", process.pid,
                       track.number, track.name.empty() ? "" : ": ", track.name);
  }

  /// All lines of a function are one frame, or its box would fall apart.
  size_t position_of(const SharedFrame& function) {
    const auto [entry, is_new] =
        positions_.try_emplace({function.name, function.file}, functions_.size());
    if (is_new) functions_.push_back(function);
    return entry->second;
  }

  /// The outermost first.
  std::vector<size_t> frames_of(const StackTime& time) {
    std::vector<size_t> frames;
    if (time.blocked) frames.push_back(position_of({"(blocked)"}));
    if (!is_set(time.stack)) frames.push_back(position_of({"(no stack)"}));
    for (StackId id = time.stack; is_set(id); id = trace_.stacks[id].caller) {
      const FrameId frame_id = trace_.stacks[id].frame;
      auto known = positions_by_frame_.find(frame_id);
      if (known == positions_by_frame_.end()) {
        const Frame& frame = trace_.frames[frame_id];
        const std::string_view name = trace_.strings[frame.function];
        const size_t position = position_of(
            {name.empty() ? "(unnamed)" : name, trace_.strings[frame.file], frame.line});
        known = positions_by_frame_.emplace(frame_id, position).first;
      }
      frames.push_back(known->second);
    }
    std::ranges::reverse(frames);
    return frames;
  }

  void write_samples(const std::vector<StackTime>& samples) {
    out_.write(R"("type":"sampled","samples":[)");
    std::string_view separator;
    for (const StackTime& sample : samples) {
      out_.write(std::exchange(separator, ","));
      std::string_view before = "[";
      for (const size_t frame : frames_of(sample))
        out_.print("{}{}", std::exchange(before, ","), frame);
      out_.write("]");
    }
    out_.write(R"(],"weights":[)");
    separator = {};
    int64_t total_ns = 0;
    for (const StackTime& sample : samples) {
      out_.print("{}{}", std::exchange(separator, ","), sample.duration_ns);
      total_ns += sample.duration_ns;
    }
    out_.print(R"(],"endValue":{}}})", total_ns);
  }

  /// speedscope refuses events that do not nest, so they come from how each stack differs from the
  /// one before. Times count from the thread's first, since it reads them as doubles.
  void write_events(const std::vector<StackTime>& stretches) {
    out_.write(R"("type":"evented","events":[)");
    const int64_t origin_ns = stretches.front().start_ns;
    std::string_view separator;
    std::vector<size_t> open;
    const auto change_to = [&](const std::vector<size_t>& frames, int64_t at_ns) {
      const auto write_event = [&](char type, size_t frame) {
        out_.write(std::exchange(separator, ","));
        out_.print(R"({{"type":"{}","frame":{},"at":{}}})", type, frame, at_ns - origin_ns);
      };
      const auto kept = static_cast<size_t>(std::ranges::mismatch(open, frames).in1 - open.begin());
      for (size_t i = open.size(); i > kept; --i) write_event('C', open[i - 1]);
      for (size_t i = kept; i < frames.size(); ++i) write_event('O', frames[i]);
      open = frames;
    };
    int64_t end_ns = origin_ns;
    for (const StackTime& stretch : stretches) {
      if (stretch.start_ns > end_ns) change_to({}, end_ns);
      change_to(frames_of(stretch), stretch.start_ns);
      end_ns = stretch.start_ns + stretch.duration_ns;
    }
    change_to({}, end_ns);
    out_.print(R"(],"endValue":{}}})", end_ns - origin_ns);
  }

  const Trace& trace_;
  OutputFile out_;
  std::vector<SharedFrame> functions_;
  std::map<std::pair<std::string_view, std::string_view>, size_t> positions_;
  FlatMap<FrameId, size_t> positions_by_frame_;
};

}  // namespace

void export_speedscope(const Trace& trace, const std::filesystem::path& path) {
  refuse_foreign_file(path,
                      [](std::string_view head) { return head.starts_with(kSpeedscopeOpening); });
  StackTimes threads = sampled_stack_times(trace);
  const bool is_sampled = !threads.empty();
  for (const EventKind kind : {EventKind::call, EventKind::op}) {
    if (threads.empty()) threads = traced_stack_times(trace, kind);
  }
  if (threads.empty()) {
    throw InputError(
        "this trace has no stacks for speedscope to show; record with `gapscope run` or with the "
        "profiler's Python stacks on, or export it with --format perfetto");
  }
  SpeedscopeWriter(trace, path).write(threads, is_sampled);
}

}  // namespace gapscope::formats
