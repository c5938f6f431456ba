#include "viewer/model/highlight.h"

namespace gapscope::viewer {
namespace {

/// An event belongs to a category that has this much of its time.
constexpr double kLeastShare = 0.25;

/// By EventIndex.
using EventSet = std::vector<bool>;

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

template <typename Wanted>
std::vector<bool> users_frames(const Trace& trace, const Wanted& wanted) {
  std::vector<bool> frames(trace.frames.id_limit());
  for (size_t id = 1; id < frames.size(); ++id) {
    const Frame& frame = trace.frames[static_cast<FrameId>(id)];
    frames[id] = frame.owner == Owner::user && wanted(trace.strings[frame.file], frame.line);
  }
  return frames;
}

template <typename Wanted>
void add_by_label(const Part& part, EventSet& events, const Wanted& wanted) {
  std::vector<bool> labels(part.trace.labels.id_limit());
  for (size_t id = 0; id < labels.size(); ++id)
    labels[id] = wanted(static_cast<LabelId>(id), part.trace.labels[static_cast<LabelId>(id)]);
  for (size_t event = 0; event < events.size(); ++event) {
    if (labels[index_of(part.trace.events[event].label)]) events[event] = true;
  }
}

void add_launched_work(const Part& part, EventSet& events) {
  for (const auto& traced : part.ranks) {
    for (const analyzers::Work& work : traced->rank.graph.work()) {
      if (work.launch != analyzers::kNoEvent && events[work.launch]) events[work.event] = true;
    }
  }
}

void add_at_lines(const Part& part, const std::vector<bool>& frames, EventSet& events) {
  for (analyzers::EventIndex event = 0; event < events.size(); ++event) {
    if (frames[index_of(part.timeline.call_site(event).site)]) events[event] = true;
  }
  add_launched_work(part, events);
}

/// Only what is on the critical path is charged, so a hidden kernel is no compute.
void add_category(const Part& part, analyzers::Category category, EventSet& events,
                  const Cancelled& cancelled) {
  for (const auto& traced : part.ranks) {
    for (const auto& [track, path] : traced->over_time.path) {
      const Rows::Stack stack = part.rows.stack_of(track, Rows::Layer::events);
      for (size_t row = stack.first; row < stack.first + stack.count; ++row) {
        analyzers::LedgerLane::Cursor cursor(traced->over_time.lane);
        std::span<const Interval> ahead = path;
        const Positions all = part.rows.all_of(row);
        for (Position position = all.first; position < all.end && !cancelled; ++position) {
          const Role role = part.timeline.label(part.rows.event_at(position)).role;
          if (role == Role::step_mark || role == Role::profiler_step) continue;
          const Interval at = part.rows.interval_at(position);
          while (!ahead.empty() && ahead.front().end_ns <= at.start_ns) ahead = ahead.subspan(1);
          double charged_ns = 0;
          for (size_t i = 0; i < ahead.size() && ahead[i].start_ns < at.end_ns; ++i)
            charged_ns += cursor.ns_during(ahead[i].within(at))[index_of(category)];
          if (charged_ns > 0.5 && charged_ns >= kLeastShare * static_cast<double>(at.duration_ns()))
            events[part.rows.event_at(position)] = true;
        }
      }
    }
  }
}

bool is_subject_of(analyzers::FindingKind kind, const Label& label) {
  switch (kind) {
    case analyzers::FindingKind::gc_pauses: return label.kind == EventKind::gc;
    case analyzers::FindingKind::recompiles: return label.kind == EventKind::compile;
    case analyzers::FindingKind::data_loading: return label.role == Role::data_loading;
    case analyzers::FindingKind::per_parameter_optimizer: return label.role == Role::optimizer_step;
    case analyzers::FindingKind::late_rank: return label.role == Role::communication;
    case analyzers::FindingKind::launch_bound: return label.role == Role::launch;
    case analyzers::FindingKind::small_copies:
    case analyzers::FindingKind::pageable_copies:
      return label.kind == EventKind::copy || label.role == Role::copy_call;
    default: return false;
  }
}

bool has_word(std::string_view text, std::string_view word) {
  const auto is_in_word = [&](size_t at) {
    return at < text.size() &&
           (std::isalnum(static_cast<unsigned char>(text[at])) != 0 || text[at] == '_');
  };
  for (size_t at = text.find(word); !word.empty() && at != std::string_view::npos;
       at = text.find(word, at + 1)) {
    if (!is_in_word(at - 1) && !is_in_word(at + word.size())) return true;
  }
  return false;
}

/// The events of its lines. With no lines those of its kind, or else the operators and kernels that
/// it names, and failing that the events of its category.
void add_finding(const Part& part, const FindingCard& finding, const std::vector<bool>& frames,
                 EventSet& events, const Cancelled& cancelled) {
  if (!finding.places.empty() && !is_about_rare_events(finding.kind))
    return add_at_lines(part, frames, events);
  const auto is_empty = [&] {
    return std::find(events.begin(), events.end(), true) == events.end();
  };
  const auto is_named = [&](LabelId id) {
    return !finding.paragraphs.empty() && has_word(finding.paragraphs.front(), part.name_of(id));
  };
  const auto add_waits = [&](bool only_named) {
    for (const auto& traced : part.ranks) {
      for (const analyzers::BlockingCall& blocked : traced->rank.blocking) {
        if (!only_named || is_named(part.timeline.call_site(blocked.call).outer_operator))
          events[blocked.call] = true;
      }
    }
  };
  add_by_label(part, events,
               [&](LabelId, const Label& label) { return is_subject_of(finding.kind, label); });
  if (finding.kind == analyzers::FindingKind::hidden_sync) {
    add_waits(true);
    if (is_empty()) add_waits(false);
  }
  if (is_empty()) {
    add_by_label(part, events, [&](LabelId id, const Label& label) {
      return (label.kind == EventKind::op || label.kind == EventKind::kernel) && is_named(id);
    });
  }
  if (is_empty()) add_category(part, finding.category, events, cancelled);
}

void add_part(const Part& part, const Query& query, const Cancelled& cancelled,
              Highlight& highlight) {
  const std::string sought = lower_case(query.text);
  const auto contains_sought = [&](std::string_view text) {
    return lower_case(text).find(sought) != std::string::npos;
  };
  std::vector<bool> frames = users_frames(part.trace, [&](std::string_view file, int32_t line) {
    if (query.kind == Query::Kind::text) {
      // Whole line numbers only, and no bare word: "add" should not find all of "ladder.py".
      const std::string place = lower_case(file) + ":" + std::to_string(line);
      return sought.find(':') != std::string::npos && place.ends_with(sought);
    }
    return std::ranges::any_of(query.finding.places, [&](const analyzers::SourceLocation& place) {
      return place.line == line && place.file == file;
    });
  });
  EventSet events(part.trace.events.size());
  switch (query.kind) {
    case Query::Kind::text:
      add_at_lines(part, frames, events);
      add_by_label(part, events, [&](LabelId id, const Label&) {
        return contains_sought(part.name_of(id)) || contains_sought(part.trace.name(id));
      });
      break;
    case Query::Kind::name:
      add_by_label(part, events,
                   [&](LabelId id, const Label&) { return part.name_of(id) == query.text; });
      break;
    case Query::Kind::category: add_category(part, query.category, events, cancelled); break;
    case Query::Kind::finding: add_finding(part, query.finding, frames, events, cancelled); break;
    case Query::Kind::none: break;
  }
  highlight.frames.push_back(std::move(frames));
  highlight.events.emplace_back(part.rows.size(), [&](Position position) {
    return !cancelled && events[part.rows.event_at(position)];
  });
  highlight.count += highlight.events.back().total();
}

/// The first position of a row whose event starts at `time_ns` or later.
Position first_starting_at(const Rows& rows, size_t row, int64_t time_ns) {
  const Positions there = rows.within(row, {time_ns, time_ns + 1});
  const bool began_before = !there.empty() && rows.interval_at(there.first).start_ns < time_ns;
  return there.first + (began_before ? 1 : 0);
}

}  // namespace

Highlight highlight_of(const Job& job, const Query& query, const Cancelled& cancelled) {
  Highlight highlight;
  for (const auto& part : job.parts) add_part(*part, query, cancelled, highlight);
  return highlight;
}

Interval extent_of_matches(const Job& job, const Highlight& highlight, Interval range) {
  Interval extent = kNoInterval;
  for (size_t part = 0; part < job.parts.size(); ++part) {
    const Rows& rows = job.parts[part]->rows;
    for (size_t row = 0; row < rows.row_count(); ++row) {
      const Positions there = rows.within(row, range);
      const Marks& marks = highlight.events[part];
      for (const std::optional<Position> match : {marks.first_in(there), marks.last_in(there)}) {
        if (match) extent.cover(rows.interval_at(*match));
      }
    }
  }
  return extent;
}

std::optional<EventRef> neighbouring_match(const Job& job, const Highlight& highlight,
                                           std::optional<EventRef> from, int64_t time_ns,
                                           bool forwards) {
  using Key = std::tuple<int64_t, size_t, Position>;
  Rows::Location place;
  std::pair<size_t, size_t> own_row{0, 0};
  bool is_placed = false;
  if (from) {
    const Part& part = *job.parts[from->part];
    const std::optional<Rows::Location> location = part.rows.locate(from->event);
    is_placed = location.has_value();
    place = location.value_or(Rows::Location{});
    own_row = {from->part, place.row};
    time_ns = part.timeline[from->event].start_ns;
  }
  std::optional<Key> best;
  for (size_t part = 0; part < job.parts.size(); ++part) {
    const Rows& rows = job.parts[part]->rows;
    for (size_t row = 0; row < rows.row_count(); ++row) {
      const Positions all = rows.all_of(row);
      const bool ties_are_earlier = std::pair(part, row) < own_row;
      const Position split =
          is_placed && std::pair(part, row) == own_row
              ? place.position + (forwards ? 1 : 0)
              : first_starting_at(rows, row, time_ns + (ties_are_earlier ? 1 : 0));
      const Marks& marks = highlight.events[part];
      const std::optional<Position> match =
          forwards ? marks.first_in({split, all.end}) : marks.last_in({all.first, split});
      if (!match) continue;
      const Key key{rows.interval_at(*match).start_ns, part, *match};
      if (!best || (key < *best) == forwards) best = key;
    }
  }
  if (!best) return {};
  const auto [start_ns, part, position] = *best;
  return EventRef{part, job.parts[part]->rows.event_at(position)};
}

}  // namespace gapscope::viewer
