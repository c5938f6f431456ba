#include "analyzers/findings/shared/context.h"

#include <fmt/format.h>

#include "analyzers/findings/shared/finder.h"
#include "base/numbers.h"
#include "base/quantities.h"
#include "frameworks/frameworks.h"

namespace gapscope::analyzers {
namespace {

constexpr double kLeastSureSaving = 0.01;
/// With no steps, set-up cannot be told from what recurs, so only a dominant cause is worth naming.
constexpr double kLeastSavingWithoutSteps = 0.3;
constexpr size_t kUsualLines = 9;
/// A line with so little of the cause would send the user the wrong way.
constexpr double kNegligibleShare = 0.02;
constexpr size_t kMostNames = 3;
/// Of the rest of the step, were the fix to remove all else.
constexpr Estimate kGainOfWarmCaches{0.15, 0.3, 0.45};
constexpr double kNotableInterludes = 0.05;

template <typename Key, typename Amount>
std::vector<std::pair<Key, Amount>> largest_first(const std::map<Key, Amount>& amounts) {
  std::vector<std::pair<Key, Amount>> ranked(amounts.begin(), amounts.end());
  std::ranges::stable_sort(ranked, std::greater(), &std::pair<Key, Amount>::second);
  return ranked;
}

Estimate at_most(Estimate saving, double most) {
  for (const auto level : kEstimateLevels) saving.*level = std::min(saving.*level, most);
  return saving;
}

}  // namespace

FindingContext::FindingContext(const RankAnalysis& analysis)
    : RankAnalysis(analysis),
      trace(rank.timeline.trace()),
      ops(operations.all),
      what_if(rank, charges),
      framework(frameworks::framework_of(trace)),
      framework_for_advice(framework.fits_advice(trace) ? framework
                                                        : frameworks::unknown_framework()),
      explained(ops.size()) {
  for (const auto& [cause, ns] : what_if.host_time())
    time_at[line_key(cause)][cause.activity] += ns;
  for (const auto& [cause, ns] : charges.ns) {
    if (cause.activity != Activity::profiler) unprofiled_ns_ += ns;
  }
  for (size_t id = 1; id < trace.frames.id_limit(); ++id) {
    const auto frame = static_cast<FrameId>(id);
    if (trace.frames[frame].owner == Owner::user)
      frames_.try_emplace(line_key_of(trace, CallSite{frame}), frame);
  }
  for (const Sample& sample : rank.timeline.samples(rank.steps.thread)) {
    if (sample.blocked && any_holds(rank.steps.idle, sample.time_ns))
      serving_lines.insert(line_key_of(trace, CallSite{trace.stacks[sample.stack].user_frame}));
  }
  for (const auto& [each, time] : time_at)
    taken_ns_[each] = time.total_ns() - time[Activity::profiler];
  if (what_if.replay() == nullptr) return;
  // A replay's host time leaves out the waits. Work also takes the gap that it needs to start.
  for (const WorkIndex index : what_if.replay()->work()) {
    const Work& work = rank.graph[index];
    taken_ns_[line_key(work.launch)] += work.at.duration_ns() + rank.graph.launch_latency_ns();
  }
  for (const BlockingCall& blocked : rank.blocking) {
    const Interval at = rank.timeline.interval(blocked.call);
    if (what_if.range().holds(at.start_ns)) taken_ns_[line_key(blocked.call)] += at.duration_ns();
  }
}

bool FindingContext::is_worth_advice(const Estimate& saving) {
  return saving.expected >= kLeastSaving && saving.low >= kLeastSureSaving;
}

bool FindingContext::could_matter(int64_t ns) const {
  return ratio(ns, what_if.range_ns()) >= kLeastSaving / 2;
}

Estimate FindingContext::saving_by(const Fix& fix) const {
  Estimate saving = what_if.saving(fix);
  if (!fix.spares_caches || !costs.roofline.cpu) return saving;
  for (const auto level : kEstimateLevels)
    saving.*level += kGainOfWarmCaches.*level * saving.*level * (1 - saving.*level);
  return saving;
}

Estimate FindingContext::saved_ns(const Fix& fix) const {
  return saving_by(fix) * static_cast<double>(unprofiled_ns_);
}

Estimate FindingContext::saved_by_all_fixes_ns() const {
  double most = 0;
  for (const LineKey& each : named_) most += share_taken(each);
  return at_most(saving_by(together(fixes)), most) * static_cast<double>(unprofiled_ns_);
}

double FindingContext::share_taken(const LineKey& line_key) const {
  const auto found = taken_ns_.find(line_key);
  if (found == taken_ns_.end() || what_if.unfixed_ns() <= 0) return 0;
  return static_cast<double>(found->second) / what_if.unfixed_ns();
}

std::map<LineKey, double> FindingContext::removed_ns(const Fix& fix) const {
  std::map<LineKey, double> removed;
  for (const auto& [cause, ns] : what_if.host_time()) {
    const double share = fix.host ? fix.host(cause).expected : 0;
    if (share > 0) removed[line_key(cause)] += share * static_cast<double>(ns);
  }
  if (what_if.replay() == nullptr) return removed;
  for (const WorkIndex index : fix.work ? what_if.replay()->work() : std::vector<WorkIndex>()) {
    const Work& work = rank.graph[index];
    const double share = fix.work(index).duration.expected;
    if (share > 0)
      removed[line_key(work.launch)] += share * static_cast<double>(work.at.duration_ns());
  }
  for (const BlockingCall& blocked : rank.blocking) {
    const Interval at = rank.timeline.interval(blocked.call);
    if (fix.unblocks && what_if.range().holds(at.start_ns) && fix.unblocks(blocked.call))
      removed[line_key(blocked.call)] += static_cast<double>(at.duration_ns());
  }
  return removed;
}

std::vector<LineKey> FindingContext::line_keys_to_name(const Candidate& candidate,
                                                       double saving) const {
  std::map<LineKey, double> removed = removed_ns(candidate.fix);
  std::map<LineKey, double> own =
      candidate.line_keys.empty() ? removed : std::map<LineKey, double>();
  double own_ns = 0;
  for (const LineKey& each : candidate.line_keys) own[each] = removed[each];
  for (const auto& [each, ns] : own) own_ns += ns;
  std::vector<LineKey> named;
  size_t lines = 0;
  double covered = 0;
  std::map<LineKey, double> rest;
  const auto name = [&](const LineKey& each) {
    named.push_back(each);
    covered += share_taken(each);
    lines += is_set(each.file) ? 1U : 0U;
  };
  for (const auto& [each, ns] : largest_first(own)) {
    if (!is_set(each.file) || (ns >= kNegligibleShare * own_ns && lines < kUsualLines)) {
      name(each);
    } else {
      rest[each] = ns;
    }
  }
  for (const LineKeys& further : {candidate.related_line_keys, line_keys_of(candidate.explains)}) {
    for (const LineKey& each : further) {
      if (!own.contains(each)) rest[each] = removed[each];
    }
  }
  for (const LineKey& each : candidate.related_line_keys) {
    if (candidate.fix.spares_caches && rest.contains(each))
      rest[each] +=
          kGainOfWarmCaches.expected * share_taken(each) * static_cast<double>(what_if.range_ns());
  }
  double rest_ns = 0;
  for (const auto& [each, ns] : rest) rest_ns += ns;
  for (const auto& [each, ns] : largest_first(rest)) {
    if (covered >= saving || rest_ns <= kNegligibleShare * own_ns || ns <= 0) break;
    name(each);
    rest_ns -= ns;
  }
  return named;
}

bool FindingContext::propose(Candidate candidate) {
  const auto pays = [&](const Estimate& saving) {
    return is_worth_advice(saving) && (rank.steps.source != StepSource::whole_run ||
                                       saving.expected >= kLeastSavingWithoutSteps);
  };
  const Fix alone = candidate.fix;
  if (!first_fixes_.empty() && alone.host) {
    candidate.fix.host = [first = together(first_fixes_),
                          own = alone.host](const HostCause& cause) {
      return own(cause) * (1 - first.host(cause).expected);
    };
  }
  Estimate saving = saving_by(candidate.fix);
  if (!pays(saving)) return false;
  const std::vector<LineKey> named = line_keys_to_name(candidate, saving.high);
  double taken = 0;
  for (const LineKey& each : named) taken += share_taken(each);
  saving = at_most(saving, std::min(taken, candidate.most_saving));
  if (!pays(saving)) return false;
  Finding finding{.kind = candidate.kind,
                  .category = candidate.category,
                  .summary = std::move(candidate.summary),
                  .evidence = std::move(candidate.evidence),
                  .advice = candidate.advice.empty()
                                ? usual_advice(candidate.kind, framework_for_advice)
                                : std::move(candidate.advice),
                  .saved_ns = saving * static_cast<double>(unprofiled_ns_)};
  if (!candidate.conditions.empty()) finding.advice.append(" ").append(candidate.conditions);
  for (const LineKey& each : named) {
    if (!is_set(each.file)) continue;
    (finding.place.known() ? finding.other_places.emplace_back() : finding.place) = place(each);
  }
  if (const SourceLocation edit = place(candidate.fix_at); edit.known() && edit != finding.place)
    finding.fix_at = edit;
  if (finding.place.known() || finding.fix_at)
    finding.remedy = candidate.remedy.value_or(remedy(candidate.kind, Situation::usual));
  named_.insert(named.begin(), named.end());
  for (const OperationIndex index : candidate.explains) explained[index] = true;
  findings.ranked.push_back(std::move(finding));
  if (candidate.comes_first) first_fixes_.push_back(alone);
  fixes.push_back(alone);
  return true;
}

LineKey FindingContext::line_key(const SourceLocation& place) const {
  for (const auto& [each, frame] : frames_) {
    if (each.line == place.line && trace.strings[each.file] == place.file) return each;
  }
  return {};
}

SourceLocation FindingContext::place(const LineKey& line_key) const {
  const auto frame = frames_.find(line_key);
  return frame != frames_.end() ? location_of(trace, frame->second) : SourceLocation{};
}

TimeBy<Activity> FindingContext::host_time(const LineKeys& line_keys) const {
  TimeBy<Activity> time;
  for (const LineKey& each : line_keys) {
    if (const auto found = time_at.find(each); found != time_at.end()) time += found->second;
  }
  return time;
}

Ledger FindingContext::host_ledger(const LineKeys& line_keys) const {
  const TimeBy<Activity> time = host_time(line_keys);
  Ledger ledger;
  for (const Activity activity : all_values<Activity>())
    ledger[category_of(activity)] += time[activity];
  ledger[Category::profiler] = 0;
  return ledger;
}

LineKeys FindingContext::line_keys_with(Activity activity) const {
  LineKeys line_keys;
  for (const auto& [each, time] : time_at) {
    if (time[activity] > 0) line_keys.insert(each);
  }
  return line_keys;
}

LineKeys FindingContext::line_keys_of(const OperationIndices& selected) const {
  LineKeys line_keys;
  for (const OperationIndex index : selected) line_keys.insert(ops[index].line_key);
  return line_keys;
}

std::vector<EventIndex> FindingContext::host_events(
    const std::function<bool(const Label&)>& wanted) const {
  std::vector<bool> is_wanted(trace.labels.id_limit());
  for (size_t id = 1; id < is_wanted.size(); ++id)
    is_wanted[id] = wanted(trace.labels[static_cast<LabelId>(id)]);
  std::vector<EventIndex> found;
  if (std::ranges::count(is_wanted, true) == 0) return found;
  for (const TrackId thread : rank.timeline.threads(rank.steps.process)) {
    for (const EventIndex event : rank.timeline.starting_in(thread, what_if.range())) {
      if (is_wanted[index_of(rank.timeline[event].label)]) found.push_back(event);
    }
  }
  return found;
}

OperationIndices FindingContext::select(const std::function<bool(const Operation&)>& wanted) const {
  OperationIndices selected;
  for (OperationIndex index = 0; index < ops.size(); ++index) {
    if (!explained[index] && wanted(ops[index])) selected.push_back(index);
  }
  return selected;
}

Fix FindingContext::reducing_at(LineKeys line_keys, std::set<Category> categories,
                                Estimate share) const {
  return reducing_host_time(share, [this, line_keys = std::move(line_keys),
                                    categories = std::move(categories)](const HostCause& cause) {
    return categories.contains(category_of(cause.activity)) && line_keys.contains(line_key(cause));
  });
}

std::string FindingContext::advice(FindingKind kind, Situation situation,
                                   std::string_view otherwise) const {
  const std::string_view own = frameworks::advice_of(framework_for_advice, kind, situation);
  return std::string(own.empty() ? otherwise : own);
}

std::string_view FindingContext::remedy(FindingKind kind, Situation situation) const {
  return frameworks::remedy_of(framework_for_advice, kind, situation);
}

std::string FindingContext::time_per_step(int64_t ns_in_range) const {
  // Spread over the steps, the time of an evaluation could come to more than a step takes.
  int64_t apart_ns = 0;
  for (const Interlude& interlude : rank.steps.interludes)
    apart_ns += interlude.at.within(rank.steps.steady).duration_ns();
  const bool has_interludes = ratio(apart_ns, rank.steady_ns()) > kNotableInterludes &&
                              2 * std::ssize(rank.steps.interludes) <= rank.steps.count;
  const double steps = has_interludes ? static_cast<double>(rank.steps.count) : 1;
  const bool in_all = has_interludes || rank.steps.source == StepSource::whole_run;
  return duration(scaled(ns_in_range, steps / what_if.steps())) + (in_all ? " in all" : " a step");
}

std::string FindingContext::sampled_time_per_step(double ns) const {
  return duration(std::llround(ns / operations.steps)) + " a step";
}

std::string FindingContext::advice_at(FindingKind kind, const LineKeys& line_keys) const {
  std::set<StackId> seen;
  for (const Sample& sample : rank.timeline.samples(rank.steps.thread)) {
    if (!rank.steady.holds(sample.time_ns) ||
        !line_keys.contains(line_key_of(trace, CallSite{trace.stacks[sample.stack].user_frame})))
      continue;
    for (StackId at = sample.stack; is_set(at) && seen.insert(at).second;
         at = trace.stacks[at].caller) {
      const Frame& frame = trace.frames[trace.stacks[at].frame];
      const Situation situation = framework_for_advice.situation_under(
          kind, trace.strings[frame.file], trace.strings[frame.function]);
      if (situation != Situation::usual) return advice(kind, situation);
    }
  }
  return "";
}

std::string FindingContext::count_per_step(size_t sampled_operations) const {
  return rounded(operations.per_step(sampled_operations));
}

std::string FindingContext::commonest(const OperationIndices& selected) const {
  std::map<LabelId, std::pair<size_t, OperationIndex>> counts;
  for (const OperationIndex index : selected) {
    auto& [count, example] = counts[ops[index].label];
    ++count;
    example = index;
  }
  std::vector<std::string> names;
  for (const auto& [label, tally] : largest_first(counts)) {
    if (names.size() == kMostNames) break;
    names.push_back(
        fmt::format("{} ({})", name_of(ops[tally.second]), count_per_step(tally.first)));
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

}  // namespace gapscope::analyzers
