// A step that waits for its data loader.

#include <fmt/format.h>

#include "analyzers/findings/shared/finder.h"
#include "analyzers/findings/shared/loaders.h"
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
  const auto [owner, loader] = loader_of(context);
  LoaderChange change =
      (owner != nullptr ? *owner : context.framework_for_advice).loader_change(loader);
  context.propose(
      {.kind = FindingKind::data_loading,
       .category = Category::user_code,
       .summary = fmt::format("The data loader takes {}", context.time_per_step(loading_ns)),
       .evidence = {evidence_on(context, loader)},
       .advice = std::move(change.advice),
       .fix = reducing_host_time(
           share_saved(context, loader, change.remedy),
           [](const HostCause& cause) { return cause.activity == Activity::data_loading; })});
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
