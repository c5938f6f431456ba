#include "analyzers/findings/shared/known_calls.h"

#include <fmt/format.h>

#include "analyzers/findings/shared/crops.h"
#include "base/numbers.h"
#include "base/quantities.h"
#include "base/strings.h"
#include "frameworks/libraries/frame_signs.h"

namespace gapscope::analyzers {
namespace {

using frameworks::Picking;
using frameworks::SlowCall;

constexpr size_t kMostSamplesForCalls = 8000;
constexpr int64_t kLeastSamplesInCall = 12;
/// A cheap read can go unsampled, but one sample is no evidence.
constexpr int64_t kLeastProvingSamples = 3;
constexpr double kMostOfALoader = 0.75;
constexpr int32_t kLeastPickedElements = 6;

using LineActivity = std::pair<LineKey, Activity>;
using CountsByThird = std::array<int64_t, 3>;

struct SamplesOfCall {
  int64_t all = 0;
  int64_t proving = 0;
  int64_t hinting = 0;
  CountsByThird by_third{};
  LineKeys line_keys;
  std::set<TrackId> threads;
  std::map<LineActivity, int64_t> removable;
};

struct SortedSamples {
  int64_t all = 0;
  CountsByThird by_third{};
  std::map<LineActivity, int64_t> at;
  /// By the call's advice, which no two have in common, and the user's file and function.
  std::map<std::tuple<std::string_view, StringId, std::string_view>,
           std::pair<const SlowCall*, SamplesOfCall>>
      calls;
};

/// A comprehension or a lambda is part of the function that holds it.
std::string_view holding_function(const Trace& trace, FrameId frame) {
  const std::string_view name = trace.strings[trace.frames[frame].function];
  return name.starts_with('<') ? "" : name.substr(0, name.find(".<locals>.<"));
}

/// At even distances, so that a long trace takes no longer.
std::vector<const Sample*> samples_to_sort(const FindingContext& context,
                                           std::span<const TrackId> threads, bool in_loader) {
  std::vector<const Sample*> found;
  for (const TrackId thread : threads) {
    for (const Sample& sample : context.rank.timeline.samples(thread)) {
      // The rows of one sample are one piece of evidence.
      if (!found.empty() && found.back()->track == thread &&
          found.back()->time_ns == sample.time_ns)
        continue;
      const bool is_idle =
          sample.blocked && (in_loader ? !frameworks::makes_batch(context.trace, sample.stack)
                                       : thread != context.rank.steps.thread);
      if (context.what_if.range().holds(sample.time_ns) && !is_idle && is_set(sample.stack) &&
          sample.activity != Activity::profiler &&
          (sample.activity == Activity::data_loading) == in_loader)
        found.push_back(&sample);
    }
  }
  const size_t stride = found.size() / kMostSamplesForCalls + 1;
  std::vector<const Sample*> chosen;
  for (size_t at = 0; at < found.size(); at += stride) chosen.push_back(found[at]);
  return chosen;
}

SortedSamples sorted_by_call(const FindingContext& context, std::span<const TrackId> threads,
                             bool in_loader) {
  const Trace& trace = context.trace;
  const Interval range = context.what_if.range();
  SortedSamples sorted;
  for (const Sample* sample : samples_to_sort(context, threads, in_loader)) {
    const FrameId site = trace.stacks[sample->stack].user_frame;
    const LineActivity where{line_key_of(trace, CallSite{site}), sample->activity};
    const auto third = std::min<size_t>(
        2, static_cast<size_t>(3 * ratio(sample->time_ns - range.start_ns, range.duration_ns())));
    ++sorted.all;
    ++sorted.by_third[third];
    ++sorted.at[where];
    if (!in_loader && !is_set(site)) continue;
    const frameworks::SampleInCall part = frameworks::slow_call_of(trace, *sample);
    if (part.call == nullptr) continue;
    // A loader's work is one finding, whichever functions do it.
    auto& [call, own] =
        sorted.calls[{part.call->advice, in_loader ? StringId{} : trace.frames[site].file,
                      in_loader ? "" : holding_function(trace, site)}];
    call = part.call;
    ++own.all;
    ++own.by_third[third];
    own.proving += part.proves ? 1 : 0;
    own.hinting += part.calls_for_hint ? 1 : 0;
    own.threads.insert(sample->track);
    if (is_set(site)) own.line_keys.insert(where.first);
    if (!part.stays) ++own.removable[where];
  }
  return sorted;
}

/// Against the rest of the program, so that a machine which gets busier is not taken for growth.
bool takes_ever_longer(const SamplesOfCall& own, const SortedSamples& sorted) {
  constexpr double kLeastGrowth = 1.5;
  constexpr double kLeastDeviations = 2.5;
  std::array<double, 3> log_odds{};
  std::array<double, 3> variances{};
  for (size_t third = 0; third < log_odds.size(); ++third) {
    const auto inside = static_cast<double>(own.by_third[third] + 1);
    const auto outside = static_cast<double>(sorted.by_third[third] - own.by_third[third] + 1);
    log_odds[third] = std::log(inside / outside);
    variances[third] = 1 / inside + 1 / outside;
  }
  const double rise = log_odds[2] - log_odds[0];
  return own.by_third[0] > 0 && log_odds[1] > log_odds[0] + rise / 5 &&
         rise > std::max(std::log(kLeastGrowth),
                         kLeastDeviations * std::sqrt(variances[0] + variances[2]));
}

/// As `all = join([all, more])` does. A slice of either would keep it bounded.
bool joins_onto_itself(std::string_view source) {
  const size_t equals = source.find('=');
  const size_t open = source.find('(', equals);
  if (open == std::string_view::npos || equals == 0 || contains(source.substr(open), ")["))
    return false;
  std::string_view name = source.substr(0, source.find_last_not_of(' ', equals - 1) + 1);
  name.remove_prefix(name.find_last_of(" ;:") + 1);
  const std::string_view first =
      source.substr(std::min(source.size(), source.find_first_not_of("([ ", open)));
  return !name.empty() && first.starts_with(std::string(name) + ",");
}

/// What is picked may instead go into compiled code, whose result is then read.
bool only_picks_elements(const FindingContext& context, const LineKeys& line_keys) {
  std::set<std::pair<StringId, std::string_view>> functions;
  const auto function_around = [&](const Operation& op) {
    return std::pair(op.line_key.file, holding_function(context.trace, op.call_site.site));
  };
  for (const Operation& op : context.ops) {
    if (line_keys.contains(op.line_key)) functions.insert(function_around(op));
  }
  size_t parts = 0;
  size_t splits = 0;
  size_t calls = 0;
  for (const Operation& op : context.ops) {
    if (!functions.contains(function_around(op))) continue;
    const bool computes_much =
        op.is_compiled || op.type == OperatorClass::product || op.type == OperatorClass::reduction;
    calls += computes_much ? 1U : 0U;
    if (!line_keys.contains(op.line_key)) continue;
    const Picking picking = frameworks::picking_of(context.trace.name(op.label));
    parts += picking == Picking::part ? 1U : 0U;
    splits += picking == Picking::each_row ? 1U : 0U;
  }
  if (context.operations.per_step(parts) >= kLeastPickedElements) return 4 * calls <= parts;
  return context.operations.per_step(splits) > 0.5 &&
         context.operations.per_step(calls) < kLeastPickedElements;
}

/// The share of the call's samples at each line and activity. What has no samples of its own, as
/// the hand-over to an executor, goes as the rest of its line.
void price_at_lines(const FindingContext& context, const SamplesOfCall& own,
                    const SortedSamples& sorted, KnownCall& known) {
  std::map<LineActivity, double> shares;
  std::map<LineKey, std::array<int64_t, 2>> lines;  // samples that go, and all
  for (const auto& [where, all] : sorted.at) {
    if (!own.line_keys.contains(where.first)) continue;
    const auto found = own.removable.find(where);
    const int64_t removable = found != own.removable.end() ? found->second : 0;
    shares[where] = ratio(removable, all);
    lines[where.first][0] += removable;
    lines[where.first][1] += all;
  }
  const auto share_of_cause = [&context, shares, lines](const Cause& cause) {
    const LineKey line_key = context.line_key(cause);
    const auto line = lines.find(line_key);
    if (line == lines.end() || cause.activity == Activity::profiler) return 0.0;
    const auto exact = shares.find(
        {line_key, cause.activity == Activity::intermediates ? Activity::kernel : cause.activity});
    if (exact != shares.end()) return exact->second;
    return category_of(cause.activity) == Category::framework_overhead
               ? ratio(line->second[0], line->second[1])
               : 0.0;
  };
  for (const auto& [cause, ns] : context.what_if.host_time())
    known.ns += scaled(ns, share_of_cause(cause));
  known.fix.spares_caches = true;
  known.fix.host = [share_of_cause, removed = known.call->removed](const HostCause& cause) {
    return removed * share_of_cause(cause);
  };
}

/// Where what the call needs is not shown, it is not certain after all.
void check_needs(const FindingContext& context, const SamplesOfCall& own,
                 const SortedSamples& sorted, bool in_loader, KnownCall& known) {
  switch (known.call->needs) {
    case SlowCall::Needs::nothing: break;
    case SlowCall::Needs::growth:
      known.is_certain = takes_ever_longer(own, sorted) ||
                         std::ranges::any_of(own.line_keys, [&](const LineKey& each) {
                           return joins_onto_itself(context.place(each).source);
                         });
      break;
    case SlowCall::Needs::only_picking:
      known.is_certain = !in_loader && only_picks_elements(context, own.line_keys);
      break;
    case SlowCall::Needs::most_of_loader:
      known.is_certain = in_loader && known.share >= kMostOfALoader;
      break;
    case SlowCall::Needs::crop_after: {
      const std::optional<LateCrop> crop =
          in_loader ? late_crop_in(context.rank, own.threads) : std::nullopt;
      known.is_certain = crop.has_value();
      if (!crop) break;
      known.removed = known.removed * (crop->time_ahead * (1 - crop->kept));
      known.evidence = fmt::format("The crop keeps {} of each image.", percent(crop->kept));
    }
  }
}

std::vector<KnownCall> known_calls_in(const FindingContext& context,
                                      std::span<const TrackId> threads, bool in_loader) {
  const SortedSamples sorted = sorted_by_call(context, threads, in_loader);
  std::vector<KnownCall> found;
  for (const auto& [key, entry] : sorted.calls) {
    const auto& [call, own] = entry;
    if (own.all < kLeastSamplesInCall) continue;
    int64_t removable = 0;
    for (const auto& [where, count] : own.removable) removable += count;
    KnownCall known{.call = call,
                    .line_keys = own.line_keys,
                    .is_certain = own.proving >= kLeastProvingSamples &&
                                  ratio(own.proving, own.all) >= call->least_proof,
                    .hint = 2 * own.hinting > own.all ? call->hint : "",
                    .evidence = std::string(call->evidence),
                    .share = ratio(own.all, sorted.all),
                    .removed = call->removed * ratio(removable, sorted.all)};
    if (!in_loader) price_at_lines(context, own, sorted, known);
    if (!in_loader && !context.could_matter(known.ns)) continue;
    if (known.is_certain) check_needs(context, own, sorted, in_loader, known);
    found.push_back(std::move(known));
  }
  std::ranges::stable_sort(found, std::greater(), &KnownCall::share);
  return found;
}

}  // namespace

std::vector<KnownCall> known_calls_of_program(const FindingContext& context) {
  return known_calls_in(context, context.rank.timeline.threads(context.rank.steps.process), false);
}

std::vector<KnownCall> known_calls_of_loader(const FindingContext& context, bool in_workers) {
  const Trace& trace = context.trace;
  std::vector<TrackId> threads;
  for (const TrackId thread : trace.tracks.ids()) {
    const ProcessId process = trace.tracks[thread].process;
    if (in_workers ? trace.processes[process].role == ProcessRole::worker
                   : process == context.rank.steps.process)
      threads.push_back(thread);
  }
  return known_calls_in(context, threads, true);
}

Candidate candidate_for(const FindingContext& context, const KnownCall& known) {
  const FindingKind kind = known.call->kind;
  return {.kind = kind,
          .category = kind == FindingKind::slow_user_code ? Category::user_code
                                                          : Category::framework_overhead,
          .line_keys = known.line_keys,
          .summary = fmt::format("{} takes {}", known.call->what, context.time_per_step(known.ns)),
          .evidence = {known.evidence},
          .advice = std::string(known.call->advice),
          .remedy = "",
          .fix = known.fix};
}

std::string hints_at(std::span<const KnownCall> calls, const LineKeys& line_keys) {
  std::set<std::string_view> hints;
  for (const KnownCall& known : calls) {
    const bool is_there = std::ranges::any_of(
        known.line_keys, [&](const LineKey& each) { return line_keys.contains(each); });
    if (is_there && !known.is_certain && !known.hint.empty()) hints.insert(known.hint);
  }
  return fmt::format("{}", fmt::join(hints, " "));
}

}  // namespace gapscope::analyzers
