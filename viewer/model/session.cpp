#include "viewer/model/session.h"

#include "base/error.h"
#include "base/numbers.h"
#include "render/diff/diff.h"

namespace gapscope::viewer {
namespace {

constexpr double kMargin = 0.03;
constexpr size_t kTopCosts = 8;

/// With the launches that lead up to it, unless the host runs more than a step ahead.
Interval extent_of(const StepSummary& step) {
  const bool is_near = step.at.start_ns - step.host_start_ns <= step.at.duration_ns();
  return {is_near ? std::min(step.host_start_ns, step.at.start_ns) : step.at.start_ns,
          step.at.end_ns};
}

Interval extent_of(const Side& side) {
  Interval extent = side.job ? side.job->extent : kNoInterval;
  if (!side.steps().empty())
    extent.cover({extent_of(side.steps().front()).start_ns, side.steps().back().at.end_ns});
  return extent;
}

int64_t step_start_ns(const Side& side) {
  if (!side.steps().empty()) return side.steps()[side.step].at.start_ns;
  return side.job ? side.job->extent.start_ns : 0;
}

/// The present step, unless it has little of the category; then the one that has most.
size_t step_for(const Side& side, analyzers::Category category) {
  const std::span<const StepSummary> steps = side.steps();
  const analyzers::Ledger& whole = side.overview->ledger;
  const analyzers::Ledger& own = steps[side.step].ledger;
  if (2 * ratio(own[category], own.total_ns()) >= ratio(whole[category], whole.total_ns()))
    return side.step;
  const auto time_in = [&](const StepSummary& step) {
    // The category may lie only in an evaluation, which a step's own ledger leaves out.
    return step.apart_ns > 0 ? side.job->ledger_during(side.rank, step.at)[category]
                             : step.ledger[category];
  };
  return static_cast<size_t>(std::ranges::max_element(steps, {}, time_in) - steps.begin());
}

std::optional<EventRef> longest_event_at(const Job& job, const analyzers::SourceLocation& place,
                                         Interval range) {
  constexpr size_t kMostLookedAt = 100'000;  // a step may be the whole run
  std::optional<EventRef> longest;
  std::pair<bool, int64_t> best{false, -1};
  for (size_t index = 0; index < job.parts.size(); ++index) {
    const Part& part = *job.parts[index];
    for (const auto& traced : part.ranks) {
      const auto events = part.timeline.starting_in(traced->rank.steps.thread, range);
      for (const analyzers::EventIndex event :
           events.first(std::min(events.size(), kMostLookedAt))) {
        const Frame& site = part.trace.frames[part.timeline.call_site(event).site];
        // Traced Python calls lie far below the ledger and the device.
        const std::pair merit(part.timeline.label(event).kind != EventKind::call,
                              part.timeline[event].duration_ns);
        if (merit > best && site.line == place.line &&
            part.trace.strings[site.file] == place.file) {
          longest = EventRef{index, event};
          best = merit;
        }
      }
    }
  }
  return longest;
}

}  // namespace

void Session::open(const std::vector<std::filesystem::path>& paths) {
  sides.clear();
  sides.push_back(std::make_unique<Side>(paths, wake_));
  set_query({});
  stop_comparing();
}

void Session::open(std::string name, Job job) {
  sides.clear();
  sides.push_back(std::make_unique<Side>(std::move(name), std::move(job)));
  set_query({});
  stop_comparing();
  on_loaded(*sides.front(), false);
}

void Session::compare_with(const std::vector<std::filesystem::path>& paths) {
  if (sides.empty()) return open(paths);
  stop_comparing();
  sides.push_back(std::make_unique<Side>(paths, wake_));
}

void Session::stop_comparing() {
  sides.resize(std::min<size_t>(sides.size(), 1));
  active = 0;
  diff.reset();
  reveal.reset();
  selection.reset();
  range.reset();
  problem.clear();
  start_counting();
  align();
}

void Session::update(double seconds) {
  for (const auto& side : sides) {
    const bool had_overview = side->overview != nullptr;
    if (side->take_loaded()) on_loaded(*side, had_overview);
  }
  take_results();
  follow_view();
  count_top_costs();
  camera.advance(seconds);
}

bool Session::is_working() const {
  return counting_.is_pending() || counting_top_.is_pending() ||
         std::ranges::any_of(sides, [](const auto& side) {
           return side->is_loading() || side->highlighting.is_pending();
         });
}

void Session::on_loaded(Side& side, bool had_overview) {
  align();
  if (!had_overview) {
    show_steps();
    camera.arrive();
  }
  if (!side.job) return;
  start_highlighting(side);
  if (&side == active_side()) start_counting();
  compare();
}

void Session::compare() {
  if (sides.size() < 2 || !sides[0]->job || !sides[1]->job) return;
  try {
    diff =
        render::lay_out(gapscope::analyzers::compare(sides[0]->job->report, sides[1]->job->report),
                        sides[0]->name, sides[1]->name);
  } catch (const InputError& error) {
    diff = render::Document{.headline = error.what()};
  }
}

void Session::take_results() {
  for (const auto& side : sides) {
    if (auto outcome = side->highlighting.take()) {
      side->highlight = std::move(outcome->result);
      if (!outcome->error.empty()) problem = outcome->error;
    }
  }
  if (auto outcome = counting_.take()) {
    costs = std::move(outcome->result).value_or(std::vector<Cost>());
    if (!outcome->error.empty()) problem = outcome->error;
    if (sorted_by_ != CostColumn::self || sorted_ascending_)
      sort_costs(*costs, sorted_by_, sorted_ascending_);
  }
  const Side* side = active_side();
  if (side == nullptr || !side->highlight || side->highlighting.is_pending()) return;
  const Errand errand = std::exchange(errand_, Errand::none);
  if (errand == Errand::go_to_matches) go_to_matches();
  if (errand == Errand::next_match) go_to_match(true);
}

void Session::align() {
  Interval bounds = kNoInterval;
  for (const auto& side : sides) {
    if (!side->overview) continue;
    const int64_t shift_ns =
        sides.front()->overview ? step_start_ns(*side) - step_start_ns(*sides.front()) : 0;
    if (range && side.get() == active_side()) range = shifted(*range, side->shift_ns - shift_ns);
    side->shift_ns = shift_ns;
    if (const Interval extent = extent_of(*side); extent != kNoInterval)
      bounds.cover(shifted(extent, -side->shift_ns));
  }
  if (bounds != kNoInterval) camera.set_bounds(bounds);
}

void Session::show_steps() {
  align();
  Interval both = kNoInterval;
  for (const auto& side : sides) {
    if (!side->steps().empty())
      both.cover(shifted(extent_of(side->steps()[side->step]), -side->shift_ns));
  }
  both == kNoInterval ? show_everything() : camera.go_to(padded(both, kMargin));
}

/// Once the present step has left the view, the one in its middle takes its place.
void Session::follow_view() {
  for (const auto& side : sides) {
    const Interval view = shifted(camera.wanted(), side->shift_ns);
    if (side->steps().empty()) continue;
    const Interval step = extent_of(side->steps()[side->step]);
    if (step.end_ns < view.start_ns || step.start_ns > view.end_ns)
      side->step = step_at(side->steps(), std::midpoint(view.start_ns, view.end_ns));
  }
}

void Session::activate(size_t side) {
  if (side == active || side >= sides.size()) return;
  active = side;
  sampled_line.reset();
  selection.reset();
  reveal.reset();
  start_counting();
}

void Session::choose_rank(size_t rank) {
  active_side()->choose_rank(rank);
  reveal = Reveal{};
  show_steps();
}

void Session::show_step(size_t step) {
  Side* side = active_side();
  if (side == nullptr || side->steps().empty()) return;
  side->step = std::min(step, side->steps().size() - 1);
  show_steps();
}

void Session::move_steps(int64_t count) {
  for (const auto& side : sides) {
    if (side->steps().empty()) continue;
    side->step = static_cast<size_t>(std::clamp<int64_t>(static_cast<int64_t>(side->step) + count,
                                                         0, std::ssize(side->steps()) - 1));
  }
  show_steps();
}

void Session::show_everything() { camera.zoom(HUGE_VAL, 0.5); }

void Session::focus() {
  if (range) return camera.go_to(padded(*range, kMargin));
  if (!selection) return show_steps();
  const Side& side = *active_side();
  const Interval at = side.job->parts[selection->ref.part]->timeline.interval(selection->ref.event);
  camera.go_to(padded(shifted(at, -side.shift_ns), 0.15));
  reveal = Reveal{selection->ref};
}

void Session::select(EventRef ref) {
  clear_selection();
  selection = Selection{ref, details_of(*active_side()->job, ref)};
}

void Session::select_and_reveal(EventRef ref) {
  select(ref);
  reveal = Reveal{ref};
  const Side& side = *active_side();
  const Interval at =
      shifted(side.job->parts[ref.part]->timeline.interval(ref.event), -side.shift_ns);
  const Interval view = camera.wanted();
  if (at.duration_ns() > 0 && at.duration_ns() < view.duration_ns() / 300) {
    camera.go_to(padded(at, 20));
  } else if (at.duration_ns() > view.duration_ns()) {
    camera.go_to(padded(at, 0.15));
  } else if (at.within(view) != at) {
    camera.go_to(shifted(
        view, std::midpoint(at.start_ns, at.end_ns) - std::midpoint(view.start_ns, view.end_ns)));
  }
}

void Session::select_range(Interval stretch) {
  if (stretch.empty() || range == stretch) return;
  selection.reset();
  range = stretch;
  start_counting();
}

void Session::clear_selection() {
  selection.reset();
  if (std::exchange(range, {})) start_counting();
}

void Session::move_selection(bool forwards) {
  if (!selection) return;
  const Rows& rows = active_side()->job->parts[selection->ref.part]->rows;
  const std::optional<Rows::Location> place = rows.locate(selection->ref.event);
  if (!place) return;
  const Positions all = rows.all_of(place->row);
  if (place->position == (forwards ? all.end - 1 : all.first)) return;
  select_and_reveal(
      {selection->ref.part, rows.event_at(forwards ? place->position + 1 : place->position - 1)});
}

void Session::start_counting() {
  costs.reset();
  counting_.cancel();
  const Side* side = active_side();
  if (side == nullptr || !side->job) return;
  const Interval whole{side->job->extent.start_ns, side->job->extent.end_ns + 1};
  counting_.start(
      [job = side->job, during = range ? shifted(*range, side->shift_ns) : whole](
          const Cancelled& cancelled) { return costs_during(*job, during, {}, cancelled); },
      wake_);
}

void Session::count_top_costs() {
  const Side* side = active_side();
  if (side == nullptr || !side->job || (!range && side->steps().empty())) {
    counting_top_.cancel();
    top_scope_ = {};
    return top_costs.reset();
  }
  const Interval during = range ? shifted(*range, side->shift_ns) : side->steps()[side->step].at;
  if (top_scope_.job.lock() != side->job || top_scope_.rank != side->rank ||
      top_scope_.during != during) {
    top_scope_ = {side->job, side->rank, during};
    top_costs.reset();
    counting_top_.start(
        [job = side->job, during, rank = side->rank](const Cancelled& cancelled) {
          std::vector<Cost> top = costs_during(*job, during, rank, cancelled);
          // A range's own time is Python, or waiting for another thread.
          std::erase_if(top, [](const Cost& cost) { return cost.kind == EventKind::range; });
          top.resize(std::min(top.size(), kTopCosts));
          return top;
        },
        wake_);
  } else if (auto outcome = counting_top_.take()) {
    top_costs = std::move(outcome->result).value_or(std::vector<Cost>());
  }
}

void Session::sort_costs_by(CostColumn column, bool ascending) {
  sorted_by_ = column;
  sorted_ascending_ = ascending;
  if (costs) sort_costs(*costs, column, ascending);
}

void Session::start_highlighting(Side& side) {
  side.highlighting.cancel();
  if (query.kind == Query::Kind::none || !side.job) return side.highlight.reset();
  side.highlighting.start(
      [job = side.job, wanted = query](const Cancelled& cancelled) {
        return highlight_of(*job, wanted, cancelled);
      },
      wake_);
}

void Session::set_query(Query wanted) {
  query = std::move(wanted);
  sampled_line.reset();
  errand_ = Errand::none;
  for (const auto& side : sides) start_highlighting(*side);
}

void Session::go_to(const Query& wanted) {
  if (wanted == query) return set_query({});
  set_query(wanted);
  errand_ = Errand::go_to_matches;
}

void Session::go_to_matches() {
  Side& side = *active_side();
  if (side.steps().empty()) return go_to_match(true);
  if (query.kind == Query::Kind::category) side.step = step_for(side, query.category);
  if (query.kind == Query::Kind::finding) side.step = step_for(side, query.finding.category);
  const auto matches_in_step = [&] {
    const Interval step = extent_of(side.steps()[side.step]);
    return extent_of_matches(*side.job, *side.highlight, step).within(step);
  };
  // A step between the windows has none of its operators, so a detailed one shows more.
  if (matches_in_step().empty() && query.kind != Query::Kind::category) {
    const size_t costly_step = std::exchange(side.step, side.typical);
    if (matches_in_step().empty()) side.step = costly_step;
  }
  show_steps();
  const Interval matches = matches_in_step();
  if (matches.empty()) {
    if (!query.finding.places.empty()) {
      clear_selection();
      const analyzers::SourceLocation& place = query.finding.places.front();
      sampled_line = Details{.place = place, .source = source_around(side.job->report, place)};
    } else if (query.kind != Query::Kind::category) {
      go_to_match(true);
    }
    return;
  }
  camera.go_to(padded(shifted(matches, -side.shift_ns), 0.08));
  // A finding's event brings its main line's source into the details.
  const std::vector<analyzers::SourceLocation>& places = query.finding.places;
  auto first = places.empty() || is_about_rare_events(query.finding.kind)
                   ? std::nullopt
                   : longest_event_at(*side.job, places.front(), matches);
  if (!first) first = neighbouring_match(*side.job, *side.highlight, {}, matches.start_ns, true);
  if (first && query.kind == Query::Kind::finding) select(*first);
  if (first) reveal = Reveal{first};
}

void Session::go_to_match(bool forwards) {
  const Side* side = active_side();
  if (side == nullptr || query.kind == Query::Kind::none) return;
  if (!side->highlight || side->highlighting.is_pending()) {
    errand_ = Errand::next_match;
    return;
  }
  const Job& job = *side->job;
  const Interval view = shifted(camera.wanted(), side->shift_ns);
  const std::optional<EventRef> from = selection ? std::optional(selection->ref) : std::nullopt;
  std::optional<EventRef> match = neighbouring_match(
      job, *side->highlight, from, forwards ? view.start_ns : view.end_ns, forwards);
  if (!match) {
    match = neighbouring_match(job, *side->highlight, {},
                               forwards ? job.extent.start_ns : job.extent.end_ns + 1, forwards);
  }
  if (match) select_and_reveal(*match);
}

}  // namespace gapscope::viewer
