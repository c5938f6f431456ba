// A step that waits for its data loader.

#include <fmt/format.h>
#include <algorithm>
#include <map>
#include <set>

#include "analyzers/findings/shared/finder.h"
#include "analyzers/findings/shared/loaders.h"
#include "analyzers/timeline/stack_signs.h"
#include "base/quantities.h"

namespace gapscope::analyzers {
namespace {

using frameworks::LoaderChange;
using frameworks::LoaderUse;

/// For all but a loader's first workers: those to be added share the cores with those it has.
constexpr Estimate kFasterLoading{0.3, 0.6, 0.95};

std::string evidence_on(const FindingContext& context, const LoaderUse& loader) {
  if (loader.has_workers == true) {
    const std::string who = loader.workers ? counted(*loader.workers, "worker") : "Its workers";
    if (!loader.mostly_restarts()) return fmt::format("{} cannot keep up.", who);
    return fmt::format(
        "It starts {} anew for each epoch, and {} of the wait for batches is for an "
        "epoch's first and last.",
        who, percent(loader.at_restarts));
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
  if (remedy == LoaderChange::Remedy::keep_workers)
    return Estimate{0.5, 0.8, 0.98} * loader.at_restarts;
  if (remedy == LoaderChange::Remedy::load_faster || loader.has_workers == true)
    return kFasterLoading;
  // Beside a GPU, the cores have nothing else to do.
  return context.what_if.replay() != nullptr ? Estimate{0.8, 0.97, 1} : Estimate{0.7, 0.9, 0.99};
}

void find_data_loading(FindingContext& context) {
  const int64_t loading_ns =
      context.host_time(context.line_keys_with(Activity::data_loading))[Activity::data_loading];
  if (!context.could_matter(loading_ns)) return;
  const auto [owner, loader, made_at] = loader_of(context);
  std::vector<std::string> evidence = {evidence_on(context, loader)};
  if (std::string slow = slow_function_of_loader(context); !slow.empty())
    evidence.push_back(std::move(slow));
  LoaderChange change =
      (owner != nullptr ? *owner : context.framework_for_advice).loader_change(loader);
  context.propose(
      {.kind = FindingKind::data_loading,
       .category = Category::user_code,
       .summary = fmt::format("The data loader takes {}", context.time_per_step(loading_ns)),
       .evidence = std::move(evidence),
       .advice = std::move(change.advice),
       .fix = reducing_host_time(
           share_saved(context, loader, change.remedy),
           [](const HostCause& cause) { return cause.activity == Activity::data_loading; }),
       .fix_at = made_at});
}

}  // namespace

template <>
Finder finder<FindingKind::data_loading>() {
  return {.find = find_data_loading,
          .turn = 30,
          .advice =
              "Load the next batches in other processes while this step runs, each with its own "
              "part of the data, its own open files and its own random seed."};
}

}  // namespace gapscope::analyzers
