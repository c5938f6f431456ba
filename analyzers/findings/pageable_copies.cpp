// Large copies through pageable memory, which are staged and hold up the host.

#include <fmt/format.h>

#include "analyzers/findings/copies.h"
#include "analyzers/findings/finders.h"
#include "analyzers/findings/loaders.h"

namespace gapscope::analyzers {
namespace {

constexpr int64_t kLargeBytes = 256 << 10;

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

/// A download that does not block lets the host read data that has not arrived.
std::string download_advice(Framework framework) {
  constexpr std::string_view kLess = "Download less, by reducing or slicing on the device first";
  if (framework == Framework::jax)
    return fmt::format("{}, or call copy_to_host_async() well before the value is read.", kLess);
  if (framework == Framework::tensorflow) return fmt::format("{}.", kLess);
  return fmt::format(
      "{}, or download into a pinned buffer that is made once{}. Still wait for the copy before "
      "reading the buffer, and copy out what must outlast the next download.",
      kLess, framework == Framework::pytorch ? ", with buffer.copy_(result)" : " (cudaHostAlloc)");
}

/// Empty where the advice of the kind serves.
std::string upload_advice(const FindingContext& context) {
  if (context.advised != Framework::pytorch) return "";
  const LoaderUse loader = loader_of(context);
  if (!loader.is_pytorchs) return "";
  return fmt::format(
      "{} Use non_blocking=True for the upload alone, and do not write to the source until the "
      "copy has ended.",
      loader.pins_memory == true
          ? "The DataLoader pins its batches already, but not these data: make them in its dataset "
            "or collate_fn, as tensors in a tuple, list or dict, or keep them in a pinned tensor."
          : "If these are the DataLoader's tensors, give it pin_memory=True; otherwise keep them "
            "in a pinned tensor that is made once.");
}

}  // namespace

void find_pageable_copies(FindingContext& context) {
  for (const Copies& copies :
       copies_by_line(context, [](const Detail& c) { return is_large(c, HostMemory::pageable); })) {
    Fix fix = relieving(context, copies, gain_of_pinning(context, copies), {});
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
                    context.a_step(copies.device_ns),
                    byte_size(scaled(copies.bytes, ratio(1'000'000'000, copies.device_ns))),
                    context.a_step(copies.host_ns))},
                .advice = copies.direction == CopyDirection::DtoH ? download_advice(context.advised)
                                                                  : upload_advice(context),
                .fix = std::move(fix)});
  }
}

}  // namespace gapscope::analyzers
