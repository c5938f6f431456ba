#include "viewer/model/bands.h"

#include <fmt/format.h>

#include "base/text.h"
#include "trace/model/cpu_executor.h"

namespace gapscope::viewer {
namespace {

/// More, as of many tasks at once, would push their thread out of sight, and so come last.
constexpr size_t kMostScopeRowsAbove = 16;
constexpr size_t kMemoryHeightInRows = 3;

/// Pools of idle threads would bury the rest.
bool ever_runs(const analyzers::Timeline& timeline, TrackId thread) {
  constexpr int64_t kLeastSamples = 5;
  return std::ranges::count(timeline.samples(thread), false, &Sample::blocked) >= kLeastSamples;
}

bool submits_work(const analyzers::Timeline& timeline, TrackId thread) {
  return std::ranges::any_of(timeline.events(thread), [&](analyzers::EventIndex event) {
    const Label& label = timeline.label(event);
    return label.role == Role::launch || label.role == Role::graph_launch ||
           label.role == Role::backward;
  });
}

/// After the outermost kind that the thread has.
std::string_view name_of_scopes(const analyzers::Timeline& timeline, TrackId thread) {
  std::set<Role> roles;
  for (const analyzers::EventIndex scope : timeline.scopes(thread))
    roles.insert(timeline.label(scope).role);
  if (roles.contains(Role::request)) return "Requests";
  if (roles.contains(Role::task)) return "Tasks";
  if (roles.contains(Role::pool_job)) return "Jobs";
  return roles.contains(Role::module) || roles.contains(Role::training_pass) ? "Modules" : "Passes";
}

void add_memory(const Part& part, size_t part_index, ProcessId id, std::vector<Band>& bands) {
  for (size_t row = 0; row < part.memory.size(); ++row) {
    if (part.memory[row].log().process != id || part.memory[row].empty()) continue;
    bands.push_back({.kind = Band::Kind::memory,
                     .name = part.memory[row].name(),
                     .part = part_index,
                     .process = id,
                     .memory_row = row});
  }
}

void add_process(const Job& job, size_t part_index, ProcessId id, std::vector<Band>& bands) {
  const Part& part = *job.parts[part_index];
  const analyzers::Timeline& timeline = part.timeline;
  const Process& process = part.trace.processes[id];
  const TracedRank* traced = part.rank_of(id);
  std::string heading = rank_name(traced != nullptr ? process.rank : kUnknown, process.pid);
  if (process.role == ProcessRole::worker) heading += " (worker)";
  if (!process.command.empty()) heading += "   " + printable(process.command.substr(0, 300));
  bands.push_back({Band::Kind::heading, std::move(heading), part_index, id});
  if (traced != nullptr) {
    bands.push_back({Band::Kind::phases, "Phases", part_index, id});
    bands.push_back({Band::Kind::ledger, "Ledger", part_index, id});
  }
  const size_t without_tracks = bands.size();

  const TrackId stepping = traced != nullptr ? traced->rank.steps.thread : TrackId{};
  const std::span<const TrackId> streams = timeline.streams(id);
  const auto work_on = [&](TrackId stream) { return timeline.events(stream).size(); };
  const TrackId main_stream =
      streams.empty() ? TrackId{} : *std::ranges::max_element(streams, {}, work_on);
  std::vector<Band> deep_scopes;
  const auto add_scopes = [&](TrackId thread) {
    const Rows::Stack scopes = part.rows.stack_of(thread, Rows::Layer::scopes);
    if (scopes.count == 0) return;
    std::string name(name_of_scopes(timeline, thread));
    if (thread != stepping) name += ", " + track_name(part.trace, thread);
    (scopes.count > kMostScopeRowsAbove ? deep_scopes : bands)
        .push_back({.kind = Band::Kind::events,
                    .name = std::move(name),
                    .part = part_index,
                    .process = id,
                    .track = thread,
                    .stack = scopes,
                    .layer = Rows::Layer::scopes});
  };
  const auto add_track = [&](TrackId track) {
    add_scopes(track);
    const Rows::Stack stack = part.rows.stack_of(track, Rows::Layer::events);
    if (stack.count == 0 && track != stepping && !ever_runs(timeline, track)) return;
    bands.push_back({Band::Kind::events, track_name(part.trace, track), part_index, id, track,
                     stack, !timeline.samples(track).empty(),
                     track == stepping || track == main_stream});
  };
  // The streams come right after the threads that feed them, so that the arrows stay short.
  std::vector<TrackId> others;
  if (is_set(stepping)) add_track(stepping);
  for (const TrackId thread : timeline.threads(id)) {
    if (thread == stepping) continue;
    submits_work(timeline, thread) ? add_track(thread) : others.push_back(thread);
  }
  for (const TrackId stream : streams) add_track(stream);
  for (const TrackId thread : others) add_track(thread);
  if (traced != nullptr) add_memory(part, part_index, id, bands);
  std::ranges::move(deep_scopes, std::back_inserter(bands));
  const auto add_calls = [&](TrackId thread) {
    const Rows::Stack calls = part.rows.stack_of(thread, Rows::Layer::calls);
    if (calls.count == 0) return;
    const std::string name =
        thread == stepping ? "Python calls" : "Python, " + track_name(part.trace, thread);
    bands.push_back({.kind = Band::Kind::events,
                     .name = name,
                     .part = part_index,
                     .process = id,
                     .track = thread,
                     .stack = calls,
                     .layer = Rows::Layer::calls});
  };
  add_calls(stepping);
  for (const TrackId thread : timeline.threads(id)) {
    if (thread != stepping) add_calls(thread);
  }
  if (traced == nullptr && bands.size() == without_tracks) bands.pop_back();
}

size_t depth_in_view(const Rows& rows, Rows::Stack stack, Interval view) {
  size_t depth = stack.count;
  while (depth > 0 && rows.within(stack.first + depth - 1, view).empty()) --depth;
  return depth;
}

bool is_sampled_in(const Part& part, const Band& band, Interval view) {
  const std::span<const Sample> samples = part.timeline.samples(band.track);
  const auto first = std::ranges::lower_bound(samples, view.start_ns, {}, &Sample::time_ns);
  return band.shows_samples && first != samples.end() && first->time_ns < view.end_ns;
}

/// A process that was paused has a heading in each stretch.
bool has_other_stretches(const Job& job, const Band& heading) {
  return std::ranges::count_if(job.bands, [&](const Band& band) {
           return band.kind == Band::Kind::heading && band.name == heading.name;
         }) > 1;
}

}  // namespace

std::string rank_name(int64_t rank, int64_t pid) {
  return rank != kUnknown ? fmt::format("Rank {}", rank) : fmt::format("Process {}", pid);
}

std::string track_name(const Trace& trace, TrackId id) {
  const Track& track = trace.tracks[id];
  if (is_cpu_executor(track))
    return track.name.empty() ? fmt::format("CPU executor {}", track.number)
                              : "CPU, " + printable(track.name.substr(0, 100));
  if (track.kind == TrackKind::stream) {
    return track.device == kUnknown ? fmt::format("Stream {}", track.number)
                                    : fmt::format("GPU {}, stream {}", track.device, track.number);
  }
  if (track.number == trace.processes[track.process].pid) return "Main thread";
  const std::string number = std::to_string(track.number);
  if (track.name.empty()) return "Thread " + number;
  const std::string name = printable(track.name.substr(0, 100));
  return name.find(number) != std::string::npos ? name : fmt::format("{} {}", name, number);
}

std::vector<Band> bands_of(const Job& job) {
  std::vector<std::tuple<size_t, size_t, ProcessId>> processes;
  for (size_t part = 0; part < job.parts.size(); ++part) {
    for (const ProcessId process : job.parts[part]->trace.processes.ids()) {
      const TracedRank* traced = job.parts[part]->rank_of(process);
      processes.emplace_back(traced != nullptr ? traced->overview_rank : SIZE_MAX, part, process);
    }
  }
  std::ranges::sort(processes);
  std::vector<Band> bands;
  for (const auto& [rank, part, process] : processes) add_process(job, part, process, bands);
  return bands;
}

std::vector<PlacedBand> place_bands(const Job& job, Interval view, const std::set<size_t>& folded,
                                    const BandHeights& heights) {
  std::vector<PlacedBand> placed;
  float top_px = 0;
  bool is_open = true;
  bool after_stream = false;
  for (size_t index = 0; index < job.bands.size(); ++index) {
    const Band& band = job.bands[index];
    const Part& part = *job.parts[band.part];
    PlacedBand place{index, top_px};
    if (band.kind == Band::Kind::heading) {
      const Interval lifetime = part.timeline.lifetime(band.process);
      const bool is_in_view = lifetime.start_ns < view.end_ns && lifetime.end_ns >= view.start_ns;
      is_open = is_in_view && !folded.contains(index);
      if (!is_in_view && has_other_stretches(job, band)) continue;
      place.height_px = heights.heading_px;
    } else if (!is_open) {
      continue;
    } else if (band.kind == Band::Kind::phases) {
      place.height_px = heights.row_px;
    } else if (band.kind == Band::Kind::ledger) {
      place.height_px = heights.ledger_px;
    } else if (band.kind == Band::Kind::memory) {
      place.rows = folded.contains(index) ? 1 : kMemoryHeightInRows;
      place.height_px = static_cast<float>(place.rows) * heights.row_px;
    } else {
      place.rows = depth_in_view(part.rows, band.stack, view);
      if (place.rows == 0 && !band.is_always_shown && !is_sampled_in(part, band, view)) continue;
      if (place.rows == 0 || folded.contains(index))
        place.rows = std::min<size_t>(band.stack.count, 1);
      const bool is_stream = part.trace.tracks[band.track].kind == TrackKind::stream;
      if (is_stream && !after_stream) place.top_px = top_px += heights.arrows_px;
      after_stream = is_stream;

      place.rows_offset_px = band.shows_samples ? heights.samples_px : 0;
      place.height_px = std::max(
          heights.row_px, place.rows_offset_px + static_cast<float>(place.rows) * heights.row_px);
    }
    top_px += place.height_px + heights.gap_px;
    placed.push_back(place);
  }
  return placed;
}

std::vector<Interval> folded_intervals(std::span<const Interval> intervals, Interval view,
                                       int64_t fold_ns) {
  std::vector<Interval> folded;
  for (intervals = overlapping(intervals, view); !intervals.empty();) {
    if (folded.empty() || intervals.front().start_ns - folded.back().end_ns >= fold_ns)
      folded.push_back(intervals.front());
    // All that start within a fold of this end belong to it, without being looked at.
    const int64_t reach_ns = folded.back().end_ns + fold_ns;
    size_t bound = 1;
    while (bound < intervals.size() && intervals[bound].start_ns < reach_ns) bound *= 2;
    const auto near = intervals.first(std::min(bound, intervals.size()));
    const auto next =
        std::ranges::lower_bound(near.begin() + 1, near.end(), reach_ns, {}, &Interval::start_ns);
    folded.back().end_ns = std::prev(next)->end_ns;
    intervals = intervals.subspan(static_cast<size_t>(next - near.begin()));
  }
  return folded;
}

std::vector<Interval> unrecorded_in(const Part& part, TrackId id, Interval view,
                                    int64_t shortest_window_ns) {
  const Track& track = part.trace.tracks[id];
  // A GPU's work is recorded between the windows too.
  if (!part.trace.capture.windowed || (track.kind == TrackKind::stream && !is_cpu_executor(track)))
    return {};
  std::vector<Interval> gaps = gaps_between(part.timeline.windows(track.process),
                                            view.within(part.timeline.lifetime(track.process)));
  return folded_intervals(gaps, view, shortest_window_ns);
}

}  // namespace gapscope::viewer
