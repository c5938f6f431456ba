// A step that waits for its data loader.

#include <fmt/format.h>
#include <algorithm>
#include <map>
#include <set>

#include "analyzers/findings/shared/finder.h"
#include "analyzers/findings/shared/known_calls.h"
#include "analyzers/findings/shared/loaders.h"
#include "analyzers/findings/shared/worker_restarts.h"
#include "analyzers/timeline/stack_signs.h"
#include "base/numbers.h"
#include "base/quantities.h"

namespace gapscope::analyzers {
namespace {

using frameworks::LoaderChange;
using frameworks::LoaderUse;

/// For all but a loader's first workers: those to be added share the cores with those it has.
constexpr Estimate kFasterLoading{0.3, 0.6, 0.95};

/// With less of the loading, a known call is not what the loader's finding is about.
constexpr double kLeastShareOfLoading = 0.35;
/// Beside the cost of starting workers, so short a wait for batches is that of receiving them.
constexpr double kLeastShareBesideRestarts = 0.5;

std::string evidence_on(const FindingContext& context, const LoaderUse& loader) {
  if (loader.has_workers == true) {
    return fmt::format("{} cannot keep up.",
                       loader.workers ? counted(*loader.workers, "worker") : "Its workers");
  }
  if (loader.has_workers == false) return "It has no workers, so loading and computing take turns.";
  return std::string(context.framework.loading().unknown_workers);
}

/// The innermost function that has much of the loading, unless a library only passes it on there.
std::string slow_function_of_loader(const FindingContext& context) {
  constexpr int64_t kLeastSamples = 20;
  constexpr double kMuch = 0.4;
  const Trace& trace = context.trace;
  StackSigns signs(trace);
  struct Seen {
    int64_t samples = 0;
    int64_t depths = 0;
  };
  std::map<std::pair<StringId, StringId>, Seen> functions;
  int64_t all = 0;
  for (const Sample& sample : trace.samples) {
    if (sample.blocked || sample.activity != Activity::data_loading ||
        !context.rank.steady.holds(sample.time_ns))
      continue;
    ++all;
    std::set<std::pair<StringId, StringId>> counted_once;
    int64_t depth = 0;
    for (StackId at = sample.stack; is_set(at) && !signs.of_top(at).has(Sign::starts_worker);
         at = trace.stacks[at].caller, ++depth) {
      const Frame& frame = trace.frames[trace.stacks[at].frame];
      if (frame.owner == Owner::framework && depth > 0 &&
          frameworks::is_loader_code(trace.strings[frame.file]))
        break;
      const bool is_shown =
          (frame.owner == Owner::user || frame.owner == Owner::library) &&
          !frameworks::is_plumbing(trace.strings[frame.file], trace.strings[frame.function]);
      if (!is_shown || !counted_once.emplace(frame.file, frame.function).second) continue;
      Seen& seen = functions[{frame.file, frame.function}];
      ++seen.samples;
      seen.depths += depth;
    }
  }
  std::erase_if(functions, [&](const auto& row) { return ratio(row.second.samples, all) < kMuch; });
  if (all < kLeastSamples || functions.empty()) return "";
  std::vector<std::pair<double, std::string>> by_depth;
  by_depth.reserve(functions.size());
  for (const auto& [function, seen] : functions) {
    by_depth.emplace_back(
        ratio(seen.depths, seen.samples),
        fmt::format("{} ({})", trace.strings[function.second], percent(ratio(seen.samples, all))));
  }
  std::ranges::sort(by_depth);
  return by_depth.size() == 1 ? fmt::format("Much of its work is in {}.", by_depth[0].second)
                              : fmt::format("Much of its work is in {}, called from {}.",
                                            by_depth[0].second, by_depth[1].second);
}

Estimate share_saved(const FindingContext& context, const LoaderUse& loader,
                     LoaderChange::Remedy remedy) {
  if (remedy == LoaderChange::Remedy::load_faster || loader.has_workers == true)
    return kFasterLoading;
  // Beside a GPU, the cores have nothing else to do.
  return context.what_if.replay() != nullptr ? Estimate{0.8, 0.97, 1} : Estimate{0.7, 0.9, 0.99};
}

Fix reducing_loading(Estimate share) {
  return reducing_host_time(
      share, [](const HostCause& cause) { return cause.activity == Activity::data_loading; });
}

std::string evidence_on_restarts(const WorkerRestarts& restarts, const LoaderUse& loader) {
  const auto each = [&](int64_t ns) { return duration(ns / restarts.count); };
  std::string evidence = fmt::format(
      "It starts {} anew for each epoch. Each time, starting and ending them takes {}, and their "
      "first batches take {} longer than with workers that are kept.",
      loader.workers ? counted(*loader.workers, "worker") : "its workers",
      each(restarts.starting_ns + restarts.ending_ns), each(restarts.first_batches_ns));
  if (20 * restarts.slower_steps_ns > restarts.loading_ns()) {
    evidence += fmt::format(
        " The next steps take {} longer, as when a fork makes the first write to each page copy "
        "it.",
        each(restarts.slower_steps_ns));
  }
  return evidence;
}

bool propose_keeping_workers(FindingContext& context, const WorkerRestarts& restarts,
                             int64_t loading_ns) {
  Loader loader = loader_behind(context, restarts.loops.front());
  if (loader.owner == nullptr) return false;
  // Only the time at restarts is in question here.
  loader.use.at_restarts = 1;
  const LoaderChange change = loader.owner->loader_change(loader.use);
  LineKeys loops;
  std::vector<std::string> others;
  for (const std::vector<EventIndex>& requests : restarts.loops) {
    const LineKey loop = context.line_key(requests.front());
    if (!loops.empty() && is_set(loop.file)) {
      const LineKey made_at = loader_behind(context, requests).made_at;
      const SourceLocation place = context.place(is_set(made_at.file) ? made_at : loop);
      others.push_back(
          fmt::format("{}:{}", place.file.substr(place.file.rfind('/') + 1), place.line));
    }
    loops.insert(loop);
  }
  const auto is_stepping = [](const HostCause& cause) {
    return cause.activity != Activity::data_loading && cause.activity != Activity::profiler;
  };
  LineKeys all_lines;
  int64_t stepping_ns = 0;
  for (const auto& [cause, ns] : context.what_if.host_time()) {
    all_lines.insert(context.line_key(cause));
    stepping_ns += is_stepping(cause) ? ns : 0;
  }
  // An epoch's first steps may also be slow for what the program does only then.
  const Estimate of_stepping =
      share_of(Estimate{0.3, 1, 1.5} * static_cast<double>(restarts.slower_steps_ns),
               static_cast<double>(stepping_ns));
  const Estimate of_loading =
      share_of(Estimate{0.85, 1, 1.1} * static_cast<double>(restarts.loading_ns()),
               static_cast<double>(loading_ns));
  return context.propose(
      {.kind = FindingKind::data_loading,
       .category = Category::user_code,
       .line_keys = loops,
       .related_line_keys = all_lines,
       .summary = fmt::format("Restarting the data loader's workers takes {}",
                              context.time_per_step(std::min(restarts.loading_ns(), loading_ns) +
                                                    restarts.slower_steps_ns)),
       .evidence = {evidence_on_restarts(restarts, loader.use)},
       .advice = change.advice,
       .remedy = change.option,
       .conditions = others.empty() ? ""
                                    : fmt::format("The saving is for doing the same at {}.",
                                                  fmt::join(others, " and ")),
       .fix =
           together({reducing_loading(of_loading), reducing_host_time(of_stepping, is_stepping)}),
       .fix_at = loader.made_at});
}

/// Workers run beside the steps, so what they are spared comes off the wait for them, until none is
/// left but that for each epoch's first batch. Receiving a batch stays.
Estimate share_of_wait_for_workers(const FindingContext& context, const KnownCall& known,
                                   int64_t waiting_ns) {
  if (known.call->needs == frameworks::SlowCall::Needs::most_of_loader) return known.removed;
  const double stretch = ratio(context.what_if.range_ns(), waiting_ns);
  Estimate share = known.removed;
  for (const auto level : kEstimateLevels)
    share.*level = std::min(share.*level * stretch, (1 + share.*level) / 2);
  return share * Estimate{0.8, 0.95, 1};
}

/// `share` is how much of `loading_ns` no other finding has explained.
void propose_faster_loading(FindingContext& context, int64_t loading_ns, double share) {
  const auto [owner, loader, made_at] = loader_of(context);
  const bool has_workers = loader.has_workers == true;
  const LineKeys line_keys = context.line_keys_with(Activity::data_loading);
  Candidate candidate = {.kind = FindingKind::data_loading,
                         .category = Category::user_code,
                         .summary = fmt::format("The data loader takes {}",
                                                context.time_per_step(scaled(loading_ns, share))),
                         .evidence = {evidence_on(context, loader)}};
  std::vector<KnownCall> calls = known_calls_of_loader(context, has_workers);
  std::erase_if(calls, [](const KnownCall& known) { return known.share < kLeastShareOfLoading; });
  for (const KnownCall& known : calls) {
    if (!known.is_certain || known.removed.expected < kLeastShareOfLoading / 2) continue;
    Candidate specific = candidate;
    specific.line_keys = known.line_keys;
    specific.related_line_keys = line_keys;
    specific.evidence.push_back(fmt::format("{} is {} of its work. {}", known.call->what,
                                            percent(known.share), known.evidence));
    specific.advice = known.call->advice;
    specific.fix = reducing_loading(
        (has_workers ? share_of_wait_for_workers(context, known, scaled(loading_ns, share))
                     : known.removed) *
        share);
    if (context.propose(std::move(specific))) return;
  }
  if (std::string slow = slow_function_of_loader(context); !slow.empty())
    candidate.evidence.push_back(std::move(slow));
  LoaderChange change =
      (owner != nullptr ? *owner : context.framework_for_advice).loader_change(loader);
  candidate.advice = std::move(change.advice);
  candidate.remedy = change.option;
  candidate.conditions = hints_at(calls, line_keys);
  candidate.fix = reducing_loading(share_saved(context, loader, change.remedy) * share);
  candidate.fix_at = made_at;
  context.propose(std::move(candidate));
}

void find_data_loading(FindingContext& context) {
  const int64_t loading_ns =
      context.host_time(context.line_keys_with(Activity::data_loading))[Activity::data_loading];
  if (!context.could_matter(loading_ns)) return;
  double share = 1;
  if (const std::optional<WorkerRestarts> restarts = worker_restarts(context, loading_ns)) {
    share = std::max(0.0, 1 - ratio(restarts->loading_ns(), loading_ns));
    if (propose_keeping_workers(context, *restarts, loading_ns) &&
        share < kLeastShareBesideRestarts)
      return;
  }
  propose_faster_loading(context, loading_ns, share);
}

}  // namespace

template <>
Finder finder<FindingKind::data_loading>() {
  return {.find = find_data_loading,
          .turn = 30,
          .needs_only_host = true,
          .advice =
              "Load the next batches in other processes while this step runs, each with its own "
              "part of the data, its own open files and its own random seed."};
}

}  // namespace gapscope::analyzers
