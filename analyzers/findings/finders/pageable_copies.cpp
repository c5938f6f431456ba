// Large copies through pageable memory, which are staged and hold up the host.

#include <fmt/format.h>

#include "analyzers/findings/shared/copies.h"
#include "analyzers/findings/shared/finder.h"
#include "analyzers/findings/shared/loaders.h"
#include "base/numbers.h"
#include "base/quantities.h"

namespace gapscope::analyzers {
namespace {

constexpr int64_t kLargeBytes = 256 << 10;
/// A download that does not block lets the host read data that has not arrived.
constexpr std::string_view kDownloadAdvice =
    "Download less, by reducing or slicing on the device first, or download into a pinned buffer "
    "that is made once (cudaHostAlloc). Still wait for the copy before reading the buffer, and "
    "copy out what must outlast the next download.";

bool is_large(const Detail& copy, HostMemory memory) {
  return copy.bytes >= kLargeBytes && copy.host_memory == memory;
}

/// What pinning takes off a copy: from this run's own pinned copies, if it has any.
Estimate gain_of_pinning(const FindingContext& context, const Copies& pageable) {
  for (const Copies& pinned :
       copies_by_line(context, [](const Detail& c) { return is_large(c, HostMemory::pinned); })) {
    const double gain =
        1 - ratio(pinned.device_ns, pageable.device_ns) * ratio(pageable.bytes, pinned.bytes);
    if (pinned.direction == pageable.direction) return share_of(Estimate{0.8, 1, 1.1} * gain, 1);
  }
  return {0.25, 0.6, 0.85};
}

/// Empty where the advice of the kind serves.
std::string advice_on(const FindingContext& context, CopyDirection direction) {
  if (direction == CopyDirection::DtoH)
    return context.advice(FindingKind::pageable_copies, Situation::download, kDownloadAdvice);
  const Loader loader = loader_of(context);
  if (loader.owner != &context.framework_for_advice) return "";
  return context.advice(FindingKind::pageable_copies, loader.use.pins_memory == true
                                                          ? Situation::beside_pinning_loader
                                                          : Situation::beside_loader);
}

std::string_view remedy_for_copies(const FindingContext& context, CopyDirection direction) {
  if (direction == CopyDirection::DtoH || loader_of(context).use.pins_memory != false) return {};
  return context.remedy(FindingKind::pageable_copies, Situation::beside_loader);
}

void find_pageable_copies(FindingContext& context) {
  for (const Copies& copies :
       copies_by_line(context, [](const Detail& c) { return is_large(c, HostMemory::pageable); })) {
    Fix fix = reducing_copies(context, copies, gain_of_pinning(context, copies), {});
    // Whoever downloads a result goes on to use it.
    if (copies.direction == CopyDirection::DtoH) fix.unblocks = {};
    propose_on(context, copies,
               {.kind = FindingKind::pageable_copies,
                .category = Category::transfer,
                .summary = fmt::format("{} a step is copied {} pageable memory",
                                       byte_size(scaled(copies.bytes, 1 / context.what_if.steps())),
                                       copies.direction == CopyDirection::HtoD ? "from" : "to"),
                .evidence = {fmt::format(
                    "The copies take {} at {}/s, and hold the host for {}.",
                    context.time_per_step(copies.device_ns),
                    byte_size(scaled(copies.bytes, ratio(1'000'000'000, copies.device_ns))),
                    context.time_per_step(copies.host_ns))},
                .advice = advice_on(context, copies.direction),
                .remedy = remedy_for_copies(context, copies.direction),
                .fix = std::move(fix)});
  }
}

}  // namespace

template <>
Finder finder<FindingKind::pageable_copies>() {
  // The advice is for uploads.
  return {.find = find_pageable_copies,
          .turn = 110,
          .advice =
              "Upload asynchronously from pinned memory (cudaHostAlloc), and do not write to the "
              "source until the copy has ended."};
}

}  // namespace gapscope::analyzers
