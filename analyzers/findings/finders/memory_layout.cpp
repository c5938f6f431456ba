// Images with their channels first, where the kernels want them last.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "analyzers/findings/shared/finder.h"
#include "analyzers/findings/shared/kernel_savings.h"
#include "trace/model/attributes.h"

namespace gapscope::analyzers {
namespace {

/// Fewer do not fill a vector.
constexpr int64_t kLeastChannels = 8;
/// What a kernel that is vectorized over channels takes, in plain copies of its bytes.
constexpr Estimate kCopiesWhenVectorized{7, 4, 2};
/// The most that a convolution reaches of the peak.
constexpr double kBestConvolutionYield = 0.8;
/// The library's kernels for channels last are not always as fast.
constexpr Estimate kReorderingGone{0.3, 0.9, 1.3};

/// The library copies a convolution's input and result to and from a layout of its own, through
/// new memory. That is no more than what the convolution takes beyond its arithmetic.
double reordering_ns(const FindingContext& context, OperationIndex index) {
  const Roofline& roofline = context.costs.roofline;
  const Operation& op = context.ops[index];
  const OperationCost& cost = context.costs.all[index];
  const TensorShape& weight = op.signature->input(1);
  // One of a single position is a plain matrix product.
  if (op.phase != Phase::forward || !roofline.cpu || weight.size(-1) * weight.size(-2) == 1)
    return 0;
  const double excess_ns =
      static_cast<double>(op.kernel_ns) - roofline.moving_ns(cost.bytes) -
      roofline.computing_ns(cost.product_flops(), weight.dtype) / kBestConvolutionYield;
  return std::clamp(
      excess_ns, 0.0,
      2 * roofline.moving_ns(cost.bytes) + roofline.cpu->fresh_ns_per_byte * cost.bytes);
}

void find_reordering_on_gpu(FindingContext& context) {
  const Rank& rank = context.rank;
  std::vector<bool> reorders(context.trace.labels.id_limit());
  for (size_t id = 1; id < reorders.size(); ++id) {
    const auto label = static_cast<LabelId>(id);
    reorders[id] = context.trace.labels[label].kind == EventKind::kernel &&
                   frameworks::reorders_channels(context.trace.name(label));
  }
  const auto is_reordering = [&rank, reorders](WorkIndex work) -> bool {
    return reorders[index_of(rank.timeline[rank.graph[work].event].label)];
  };
  double ns = 0;
  double unhelped_ns = 0;
  size_t count = 0;
  LineKeys forward;
  LineKeys all;
  for (const Operation& op : context.ops) {
    for (const WorkIndex work : op.work) {
      if (!is_reordering(work)) continue;
      // Three axes have no such layout, and one that has it already is reordered for another
      // reason.
      if (op.signature->input(0).sizes.size() == 3 ||
          integer_attribute(context.trace, op.detail, "channels_last") == 1) {
        unhelped_ns += static_cast<double>(rank.graph[work].at.duration_ns());
        continue;
      }
      ns += static_cast<double>(rank.graph[work].at.duration_ns());
      ++count;
      (op.phase == Phase::forward ? forward : all).insert(op.line_key);
    }
  }
  if (ns <= unhelped_ns) return;
  const Estimate share = Estimate{0.7, 1, 1} * (ns / (ns + unhelped_ns));
  context.propose({.kind = FindingKind::memory_layout,
                   .category = Category::compute,
                   .line_keys = forward,
                   .related_line_keys = all,
                   .summary = fmt::format("Convolutions reorder their tensors for {}",
                                          context.sampled_time_per_step(ns)),
                   .evidence = {fmt::format(
                       "{} kernels a step only turn channels first into channels last, or back.",
                       context.count_per_step(count))},
                   .fix = {.work = [is_reordering, share](WorkIndex work) {
                     return is_reordering(work) ? WorkSaving{share, share} : WorkSaving{};
                   }}});
}

void find_channels_first_on_cpu(FindingContext& context) {
  const Roofline& roofline = context.costs.roofline;
  const OperationIndices on_images = context.select([](const Operation& op) {
    return (op.use == OperatorUse::convolution || op.use == OperatorUse::spatial) &&
           op.phase != Phase::loading && !op.is_compiled &&
           op.signature->input(0).sizes.size() == 4;
  });
  std::set<DetailId> convolutions;
  for (const OperationIndex index : on_images) {
    if (context.ops[index].use == OperatorUse::convolution)
      convolutions.insert(context.ops[index].detail);
  }
  const auto has_channels_first = [&](DetailId detail) {
    return integer_attribute(context.trace, detail, "channels_last") == 0;
  };
  if (!roofline.cpu || convolutions.empty() ||
      !std::ranges::all_of(convolutions, has_channels_first))
    return;
  KernelSavings savings(context);
  OperationIndices spatial;
  double spatial_ns = 0;
  double copying_ns = 0;
  for (const OperationIndex index : on_images) {
    const Operation& op = context.ops[index];
    const double moving_ns = roofline.moving_ns(context.costs.all[index].bytes);
    if (op.use == OperatorUse::convolution) {
      savings.save(index, kReorderingGone * reordering_ns(context, index));
    } else if (op.signature->input(0).size(1) >= kLeastChannels &&
               static_cast<double>(op.kernel_ns) > kCopiesWhenVectorized.low * moving_ns) {
      savings.shorten_to(index, kCopiesWhenVectorized * moving_ns);
      spatial.push_back(index);
      spatial_ns += static_cast<double>(op.kernel_ns);
      copying_ns += moving_ns;
    }
  }
  if (copying_ns <= 0) return;
  context.propose({.kind = FindingKind::memory_layout,
                   .category = Category::compute,
                   .line_keys = savings.forward_lines(),
                   .summary = "Images have their channels first, so some operators are not "
                              "vectorized and convolutions reorder them",
                   .evidence = {fmt::format(
                       "{} take {}, {:.0f} times as long as copying their data would.",
                       context.commonest(spatial), context.sampled_time_per_step(spatial_ns),
                       spatial_ns / copying_ns)},
                   .fix = savings.fix(),
                   .explains = savings.operations()});
}

void find_memory_layout(FindingContext& context) {
  context.costs.roofline.is_of_gpu ? find_reordering_on_gpu(context)
                                   : find_channels_first_on_cpu(context);
}

}  // namespace

template <>
Finder finder<FindingKind::memory_layout>() {
  return {
      .find = find_memory_layout, .turn = 85, .advice = "Keep images with their channels last."};
}

}  // namespace gapscope::analyzers
