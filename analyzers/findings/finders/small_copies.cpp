// Many small copies between host and device, where one would do.

#include <fmt/format.h>

#include "analyzers/findings/shared/copies.h"
#include "analyzers/findings/shared/finder.h"
#include "base/quantities.h"

namespace gapscope::analyzers {
namespace {

constexpr int64_t kSmallBytes = 64 << 10;
constexpr double kLeastCopies = 8;

void find_small_copies(FindingContext& context) {
  for (const Copies& copies :
       copies_by_line(context, [](const Detail& copy) { return copy.bytes <= kSmallBytes; })) {
    const double count = static_cast<double>(copies.work.size()) / context.what_if.steps();
    if (count < kLeastCopies) continue;
    const Estimate merged = Estimate{0.6, 0.9, 1} * (1 - 1 / count);
    Fix fix = reducing_copies(context, copies, merged, merged);
    // The one copy that is left of each step still waits.
    std::set<EventIndex> kept;
    double position = 0;
    for (const WorkIndex work : copies.work) {
      if (++position < count) continue;
      position -= count;
      kept.insert(context.rank.graph[work].launch);
    }
    fix.unblocks = [all = fix.unblocks, kept](EventIndex call) {
      return all(call) && !kept.contains(call);
    };
    propose_on(context, copies,
               {.kind = FindingKind::small_copies,
                .category = Category::transfer,
                .summary = fmt::format("{} small copies a step {} the device", rounded(count),
                                       copies.direction == CopyDirection::HtoD ? "to" : "from"),
                .evidence = {fmt::format("They average {}, and their calls hold the host for {}.",
                                         byte_size(copies.bytes / std::ssize(copies.work)),
                                         context.time_per_step(copies.host_ns))},
                .fix = std::move(fix)});
  }
}

}  // namespace

template <>
Finder finder<FindingKind::small_copies>() {
  return {.find = find_small_copies,
          .turn = 100,
          .advice =
              "If no value is needed before the next is made, gather them in one buffer and copy "
              "that."};
}

}  // namespace gapscope::analyzers
