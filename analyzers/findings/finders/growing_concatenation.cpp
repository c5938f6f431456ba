// A tensor that is built by concatenating each piece onto all the earlier ones.
#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <set>

#include "analyzers/findings/shared/finder.h"
#include "analyzers/findings/shared/kernel_savings.h"
#include "analyzers/findings/shared/sampled_share.h"
#include "base/quantities.h"

namespace gapscope::analyzers {
namespace {

constexpr double kLeastPiecesSoFar = 4;

void price_growing(FindingContext& context, const LineKey& line_key, const OperationIndices& calls,
                   bool is_read) {
  const Operation& last = context.ops[calls.back()];
  const TensorShape& pieces = last.signature->input(0);
  // Each piece is still written once or twice, and the tensor was half as large on average.
  const double kept = 2 * (pieces.elements - pieces.volume()) / pieces.elements;
  const Estimate share{std::max(0.0, 0.92 - 4 * kept), std::max(0.0, 0.99 - 2 * kept), 1 - kept};
  KernelSavings savings(context);
  for (const OperationIndex index : calls) savings.shrink(index, share);
  // The sampled steps tell of one size alone, and stacks of the whole run.
  TimeUnder copying = time_under(context, [&](std::string_view, std::string_view function) {
    return context.framework.implements(OperatorUse::concatenation, function);
  });
  std::erase_if(copying.shares, [&](const auto& row) { return row.first.first != line_key; });
  const bool is_sampled = !last.on_device() && !copying.shares.empty();
  const Fix freeing = reducing_host_time(share, [&context, line_key](const HostCause& cause) {
    return cause.activity == Activity::allocator && context.line_key(cause) == line_key;
  });
  std::string advice = context.advice_at(FindingKind::growing_concatenation, {line_key});
  if (advice.empty() && is_read)
    advice = context.advice(FindingKind::growing_concatenation, Situation::read_meanwhile);
  context.propose(
      {.kind = FindingKind::growing_concatenation,
       .category = Category::compute,
       .line_keys = {line_key},
       // The copies sweep the caches, which slows their kernels too.
       .related_line_keys = is_sampled ? context.line_keys_with(Activity::kernel) : LineKeys{},
       .summary = fmt::format("{} copies all the earlier pieces again to add each new one",
                              context.name_of(last)),
       .evidence = {fmt::format(
           "The tensor grows with each call. When it was last recorded, {} were copied to add {}.",
           byte_size(std::llround(pieces.bytes())),
           byte_size(std::llround((pieces.elements - pieces.volume()) *
                                  bytes_of_element(pieces.dtype))))},
       .advice = std::move(advice),
       .fix = is_sampled ? together({removing(context, std::move(copying), share), freeing})
                         : savings.fix(),
       .explains = calls});
}

/// Each of its layers reads all earlier ones' features, at the same sizes in each step.
bool is_dense_block(std::span<const Operation> ops, const OperationIndices& calls) {
  const Operation& last = ops[calls.back()];
  const bool recurs = std::ranges::any_of(calls, [&](OperationIndex index) {
    return ops[index].step != last.step && ops[index].detail == last.detail;
  });
  const auto feeding = std::ranges::count_if(calls, [&](OperationIndex index) {
    return std::ranges::any_of(ops[index].consumers, [&](OperationIndex reader) {
      const Operation& op = ops[reader];
      return op.use == OperatorUse::convolution || op.use == OperatorUse::spatial ||
             (op.use != OperatorUse::concatenation && op.phase == Phase::forward &&
              (recurs || op.has_backward));
    });
  });
  return 2 * feeding > std::ssize(calls);
}

void find_growing_concatenations(FindingContext& context) {
  struct Calls {
    std::set<double> results;
    OperationIndices onto_earlier;
  };
  std::map<std::pair<LineKey, FrameId>, Calls> by_site;
  for (const OperationIndex index : context.select([](const Operation& op) {
         return op.use == OperatorUse::concatenation && op.phase == Phase::forward;
       })) {
    const Operation& op = context.ops[index];
    const TensorShape& pieces = op.signature->input(0);
    const double added = pieces.elements - pieces.volume();
    Calls& calls = by_site[{op.line_key, op.call_site.site}];
    if (added > 0 && pieces.volume() >= kLeastPiecesSoFar * added &&
        calls.results.contains(pieces.volume()))
      calls.onto_earlier.push_back(index);
    calls.results.insert(pieces.elements);
  }
  std::erase_if(by_site, [](const auto& row) { return row.second.onto_earlier.empty(); });
  std::map<LineKey, OperationIndices> growing;
  for (const auto& [site, calls] : by_site) {
    if (!is_dense_block(context.ops, calls.onto_earlier))
      std::ranges::copy(calls.onto_earlier, std::back_inserter(growing[site.first]));
  }
  for (auto& [line_key, calls] : growing) {
    std::ranges::sort(calls);
    const auto read = std::ranges::count_if(calls, [&](OperationIndex index) {
      return std::ranges::any_of(context.ops[index].consumers, [&](OperationIndex reader) {
        return context.ops[reader].use != OperatorUse::concatenation;
      });
    });
    price_growing(context, line_key, calls, 2 * read >= std::ssize(calls));
  }
}

}  // namespace

template <>
Finder finder<FindingKind::growing_concatenation>() {
  return {.find = find_growing_concatenations,
          .turn = 74,
          .advice =
              "Keep the pieces in a list and join them once at the end, or preallocate the whole."};
}

}  // namespace gapscope::analyzers
