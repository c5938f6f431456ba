#include "analyzers/findings/shared/sampled_share.h"

#include <array>
#include <vector>

#include "base/numbers.h"

namespace gapscope::analyzers {
namespace {

/// Samples do not tell a kernel's fusion gap from the rest of it.
Category sampled_category(Activity activity) {
  return category_of(activity) == Category::fusion_gap ? Category::compute : category_of(activity);
}

}  // namespace

TimeUnder time_under(
    const FindingContext& context,
    const std::function<bool(std::string_view file, std::string_view function)>& is_wanted) {
  const Trace& trace = context.trace;
  // A node comes after its caller.
  std::vector<bool> is_under(trace.stacks.id_limit());
  FlatMap<FrameId, bool> frames;
  for (size_t id = 1; id < is_under.size(); ++id) {
    const StackNode& node = trace.stacks[static_cast<StackId>(id)];
    const auto [entry, is_new] = frames.try_emplace(node.frame);
    if (is_new)
      entry.value() = is_wanted(trace.strings[trace.frames[node.frame].file],
                                trace.strings[trace.frames[node.frame].function]);
    is_under[id] = entry->second || is_under[index_of(node.caller)];
  }
  std::map<std::pair<LineKey, Category>, std::array<int64_t, 2>> samples;  // outside, and under
  for (const Sample& sample : context.rank.timeline.samples(context.rank.steps.thread)) {
    if (!context.what_if.range().holds(sample.time_ns)) continue;
    const LineKey line_key = line_key_of(trace, CallSite{trace.stacks[sample.stack].user_frame});
    // What it waits for would have to be done anyway.
    const bool counts = !sample.blocked && (is_under[index_of(sample.stack)] ||
                                            is_under[index_of(sample.native_stack)]);
    ++samples[{line_key, sampled_category(sample.activity)}][counts ? 1 : 0];
  }
  TimeUnder time;
  for (const auto& [key, counts] : samples) {
    if (counts[1] == 0 || key.second == Category::profiler) continue;
    const double share = time.shares[key] = ratio(counts[1], counts[0] + counts[1]);
    const Ledger there = context.host_ledger({key.first});
    time.ns += scaled(
        there[key.second] + (key.second == Category::compute ? there[Category::fusion_gap] : 0),
        share);
    time.line_keys.insert(key.first);
  }
  return time;
}

Fix removing(const FindingContext& context, TimeUnder time, Estimate share) {
  return {.host =
              [&context, shares = std::move(time.shares), share](const HostCause& cause) {
                const auto found =
                    shares.find({context.line_key(cause), sampled_category(cause.activity)});
                return found != shares.end() ? share_of(share * found->second, 1) : Estimate{};
              },
          .spares_caches = true};
}

}  // namespace gapscope::analyzers
