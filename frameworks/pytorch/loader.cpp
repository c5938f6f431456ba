// torch.utils.data.DataLoader, which also feeds other frameworks.
#include <fmt/format.h>

#include <algorithm>

#include "base/strings.h"
#include "frameworks/pytorch/pytorch.h"

namespace gapscope::frameworks {
namespace {

using Remedy = LoaderChange::Remedy;

constexpr std::string_view kCheaperLoading =
    "Load and transform whole batches at once, and keep what is the same in every epoch.";

std::string workers_advice(const LoaderUse& loader) {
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
      loader.survives_fork ? "" : " with multiprocessing_context=\"spawn\"",
      loader.cores ? "" : ", if a core is free",
      loader.is_iterable == false ? ""
                                  : "An IterableDataset must first shard its items by "
                                    "get_worker_info(), or each worker yields all of them. ");
}

}  // namespace

bool Pytorch::owns_loader(std::string_view request, bool has_worker_processes) const {
  return request.starts_with("enumerate(DataLoader)") || has_worker_processes;
}

std::optional<bool> Pytorch::loader_has_workers(std::string_view request) const {
  if (contains(request, "SingleProcess")) return false;
  if (contains(request, "MultiProcessing")) return true;
  return {};
}

LoaderChange Pytorch::loader_change(const LoaderUse& loader) const {
  const auto option = [&](std::string_view name) {
    return loader.is_iterable == false ? name : std::string_view();
  };
  if (loader.mostly_restarts()) {
    return {Remedy::keep_workers,
            "Make the DataLoader once, with persistent_workers=True, if nothing changes the "
            "dataset between epochs: the workers would keep their old copies. The shuffled order "
            "then differs from the second epoch on.",
            option("persistent_workers=True")};
  }
  if (loader.at_restarts > 0 && loader.keeps_workers == true) {
    return {
        Remedy::keep_workers,
        "Make the DataLoader once, outside the loop over the epochs: its persistent workers end "
        "with it. That holds if nothing changes the dataset between epochs, as the workers "
        "would keep their old copies."};
  }
  if (loader.uses_device) {
    return {Remedy::load_faster,
            fmt::format("{} It uses the GPU, which forked workers cannot.", kCheaperLoading)};
  }
  if (loader.is_iterable == false && loader.cores &&
      std::max<int64_t>(loader.workers.value_or(0), 1) >= *loader.cores) {
    return {
        Remedy::load_faster,
        fmt::format("{} No core is left for another worker, unless loading mostly waits for I/O.",
                    kCheaperLoading)};
  }
  return {Remedy::more_workers, workers_advice(loader),
          option(loader.survives_fork ? "num_workers" : "")};
}

}  // namespace gapscope::frameworks
