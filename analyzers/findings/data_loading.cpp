// A step that waits for its data loader.

#include <fmt/format.h>

#include "analyzers/findings/finders.h"
#include "analyzers/findings/loaders.h"

namespace gapscope::analyzers {
namespace {

/// With this share of the wait at the ends of epochs, more workers would only add to it.
constexpr double kMostlyRestarts = 0.5;
/// For all but a loader's first workers: those to be added share the cores with those it has.
constexpr Estimate kFasterLoading{0.3, 0.6, 0.95};
constexpr std::string_view kCheaperLoading =
    "Load and transform whole batches at once, and keep what is the same in every epoch.";

struct LoaderChange {
  std::string advice;
  Estimate share = kFasterLoading;
};

bool restarts_workers(const LoaderUse& loader) {
  return loader.at_restarts >= kMostlyRestarts && loader.keeps_workers != true;
}

bool loads_on_device(const FindingContext& context, const LoaderUse& loader) {
  return loader.has_workers != true && std::ranges::any_of(context.ops, [](const Operation& op) {
           return op.phase == Phase::loading && op.on_device();
         });
}

std::string evidence_on(const FindingContext& context, const LoaderUse& loader) {
  if (loader.has_workers == true) {
    const std::string who = loader.workers ? counted(*loader.workers, "worker") : "Its workers";
    if (!restarts_workers(loader)) return fmt::format("{} cannot keep up.", who);
    return fmt::format(
        "It starts {} anew for each epoch, and {} of the wait for batches is for an "
        "epoch's first and last.",
        who, percent(loader.at_restarts));
  }
  if (loader.has_workers == false) return "It has no workers, so loading and computing take turns.";
  if (context.framework == Framework::tensorflow) {
    return "That is the time for taking elements from a tf.data pipeline; the trace does not show "
           "whether it prefetches.";
  }
  return "The trace shows no worker processes.";
}

std::string workers_advice(const FindingContext& context, const LoaderUse& loader) {
  if (loader.is_iterable == true) {
    return fmt::format(
        "{} Add workers only if the IterableDataset shards its items by "
        "torch.utils.data.get_worker_info(): otherwise each of them yields all the items. Each "
        "must also open its own files and connections.",
        kCheaperLoading);
  }
  return fmt::format(
      "Give the DataLoader more num_workers{}{}. {}Each worker has its own copy of the dataset: "
      "changes to it are lost, and a random generator that it keeps needs a seed for each worker "
      "and epoch. A file, archive or connection that it keeps open must be opened in each worker, "
      "or they share one position and read wrong data.",
      context.framework == Framework::jax ? " with multiprocessing_context=\"spawn\"" : "",
      loader.cores ? "" : ", if a core is free",
      loader.is_iterable == false ? ""
                                  : "An IterableDataset must first shard its items by "
                                    "get_worker_info(), or each worker yields all of them. ");
}

LoaderChange change_for(const FindingContext& context, const LoaderUse& loader) {
  // Beside a GPU, the cores have nothing else to do.
  const Estimate first_workers =
      context.what_if.replay() != nullptr ? Estimate{0.8, 0.97, 1} : Estimate{0.7, 0.9, 0.99};
  const Estimate share = loader.has_workers == true ? kFasterLoading : first_workers;
  if (!loader.is_pytorchs && context.advised != Framework::pytorch)
    return {.share = context.framework == Framework::tensorflow ? kFasterLoading : share};
  if (restarts_workers(loader)) {
    return {
        "Make the DataLoader once, with persistent_workers=True, if nothing changes the "
        "dataset between epochs: the workers would keep their old copies. The shuffled order "
        "then differs from the second epoch on.",
        Estimate{0.5, 0.8, 0.98} * loader.at_restarts};
  }
  if (loads_on_device(context, loader))
    return {fmt::format("{} It uses the GPU, which forked workers cannot.", kCheaperLoading)};
  if (loader.is_iterable == false && loader.cores &&
      std::max<int64_t>(loader.workers.value_or(0), 1) >= *loader.cores) {
    return {
        fmt::format("{} No core is left for another worker, unless loading mostly waits for I/O.",
                    kCheaperLoading)};
  }
  return {workers_advice(context, loader), share};
}

}  // namespace

void find_data_loading(FindingContext& context) {
  const int64_t loading_ns =
      context.host_time(context.line_keys_with(Activity::data_loading))[Activity::data_loading];
  if (!context.could_matter(loading_ns)) return;
  const LoaderUse loader = loader_of(context);
  LoaderChange change = change_for(context, loader);
  context.propose({.kind = FindingKind::data_loading,
                   .category = Category::user_code,
                   .summary = fmt::format("The data loader takes {}", context.a_step(loading_ns)),
                   .evidence = {evidence_on(context, loader)},
                   .advice = std::move(change.advice),
                   .fix = host_cut(change.share, [](const HostCause& cause) {
                     return cause.activity == Activity::data_loading;
                   })});
}

}  // namespace gapscope::analyzers
