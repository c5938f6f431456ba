#include "viewer/model/costs.h"

#include "base/numbers.h"

namespace gapscope::viewer {
namespace {

void add_stack(const Part& part, TrackId track, Interval range, const Cancelled& cancelled,
               std::vector<Cost>& by_label) {
  const Rows& rows = part.rows;
  const Rows::Stack stack = rows.stack_of(track, Rows::Layer::events);
  const bool nests = part.trace.tracks[track].kind == TrackKind::thread;
  for (size_t row = stack.first; row < stack.first + stack.count; ++row) {
    Positions parents = nests && row > stack.first ? rows.within(row - 1, range) : Positions{};
    const Positions there = rows.within(row, range);
    for (Position position = there.first; position < there.end && !cancelled; ++position) {
      const Interval at = rows.interval_at(position).within(range);
      Cost& cost = by_label[index_of(part.timeline[rows.event_at(position)].label)];
      ++cost.count;
      cost.total_ns += at.duration_ns();
      cost.self_ns += at.duration_ns();
      cost.longest_ns = std::max(cost.longest_ns, at.duration_ns());
      while (!parents.empty() && rows.interval_at(parents.first).end_ns <= at.start_ns)
        ++parents.first;
      if (parents.empty()) continue;
      by_label[index_of(part.timeline[rows.event_at(parents.first)].label)].self_ns -=
          at.within(rows.interval_at(parents.first)).duration_ns();
    }
  }
}

/// Where operators were recorded in only a part of the range, that part: what is always recorded
/// would otherwise outweigh them, and have their time as its own.
std::vector<Interval> counted_parts(const Part& part, ProcessId process, Interval range) {
  const std::span<const Interval> windows = overlapping(part.timeline.windows(process), range);
  if (!part.trace.capture.windowed || windows.empty()) return {range};
  std::vector<Interval> parts;
  parts.reserve(windows.size());
  for (const Interval window : windows) parts.push_back(window.within(range));
  return parts;
}

}  // namespace

double recorded_share(const Job& job, Interval range, size_t rank) {
  int64_t recorded_ns = 0;
  int64_t lived_ns = 0;
  for (const auto& part : job.parts) {
    for (const auto& traced : part->ranks) {
      if (traced->overview_rank != rank) continue;
      const ProcessId process = traced->rank.steps.process;
      const Interval lived = range.within(part->timeline.lifetime(process));
      recorded_ns += covered_ns(part->timeline.windows(process), lived);
      lived_ns += lived.duration_ns();
    }
  }
  return lived_ns > 0 ? ratio(recorded_ns, lived_ns) : 1;
}

std::vector<Cost> costs_during(const Job& job, Interval range, std::optional<size_t> rank,
                               const Cancelled& cancelled) {
  std::map<std::pair<std::string, EventKind>, Cost> by_name;
  for (const auto& part : job.parts) {
    std::vector<Cost> by_label(part->trace.labels.id_limit());
    for (const TrackId track : part->trace.tracks.ids()) {
      const ProcessId process = part->trace.tracks[track].process;
      const TracedRank* traced = part->rank_of(process);
      if (rank && (traced == nullptr || traced->overview_rank != rank)) continue;
      for (const Interval counted : counted_parts(*part, process, range))
        add_stack(*part, track, counted, cancelled, by_label);
    }
    for (size_t id = 0; id < by_label.size(); ++id) {
      const Cost& own = by_label[id];
      if (own.count == 0) continue;
      const auto label = static_cast<LabelId>(id);
      const EventKind kind = part->trace.labels[label].kind;
      Cost& sum = by_name[{part->name_of(label), kind}];
      sum = {part->name_of(label),      kind,
             sum.count + own.count,     sum.total_ns + own.total_ns,
             sum.self_ns + own.self_ns, std::max(sum.longest_ns, own.longest_ns)};
    }
  }
  std::vector<Cost> costs;
  costs.reserve(by_name.size());
  for (auto& [key, cost] : by_name) costs.push_back(std::move(cost));
  sort_costs(costs, CostColumn::self, false);
  return costs;
}

void sort_costs(std::vector<Cost>& costs, CostColumn column, bool ascending) {
  const auto key_of = [&](const Cost& cost) -> std::pair<int64_t, std::string_view> {
    switch (column) {
      case CostColumn::name: return {0, cost.name};
      case CostColumn::kind: return {0, name_of(cost.kind)};
      case CostColumn::count: return {cost.count, {}};
      case CostColumn::total: return {cost.total_ns, {}};
      case CostColumn::self: return {cost.self_ns, {}};
      case CostColumn::mean: return {cost.mean_ns(), {}};
      case CostColumn::longest: break;
    }
    return {cost.longest_ns, {}};
  };
  std::ranges::stable_sort(costs, [&](const Cost& a, const Cost& b) {
    return ascending ? key_of(a) < key_of(b) : key_of(b) < key_of(a);
  });
}

}  // namespace gapscope::viewer
