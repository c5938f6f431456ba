// A large tensor that is copied whole in order to change a small part, and is then replaced by the
// copy.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analyzers/findings/shared/finder.h"
#include "analyzers/findings/shared/kernel_savings.h"
#include "base/quantities.h"
#include "trace/model/attributes.h"

namespace gapscope::analyzers {
namespace {

constexpr double kLeastCopiedBytes = 1 << 20;
constexpr double kMostChangedShare = 0.1;
constexpr int kMostUpdatesOfACopy = 4;
/// glibc maps a block of this size afresh each time.
constexpr double kAlwaysMappedBytes = 32 << 20;

/// Whether its largest argument is the result of the same line's last call, updated or not.
bool replaces_its_source(std::span<const Operation> ops, const Operation& op) {
  const Operation* source = &op;
  for (int hops = 0; hops < kMostUpdatesOfACopy && !source->inputs.empty(); ++hops) {
    const OperationIndex producer = std::ranges::max(source->inputs, {}, &Input::bytes).producer;
    if (producer == kNoOperation) return false;
    source = &ops[producer];
    if (source->label == op.label && source->call_site.site == op.call_site.site)
      return source->signature->output().bytes == op.signature->output().bytes;
    // Anything but a write into a part of it makes new contents.
    if (source->signature->inputs.size() > 1 &&
        source->signature->inputs[1].bytes > kMostChangedShare * op.signature->output().bytes)
      return false;
    if (source->type != OperatorClass::indexing && source->type != OperatorClass::other &&
        !source->traits.copies_elements)
      return false;
  }
  return false;
}

bool copies_to_change_little(const Operation& op) {
  const double bytes = op.signature->output().bytes;
  if (op.phase != Phase::forward || op.extends_graph || bytes < kLeastCopiedBytes) return false;
  if (op.use != OperatorUse::changed_copy && op.use != OperatorUse::concatenation) return false;
  double others = -op.signature->input(0).volume();
  for (const TensorShape& input : op.signature->input_shapes) others += input.elements;
  return others <= kMostChangedShare * op.signature->input(0).volume();
}

/// Before the next such call, so that an update in place would change what that sees.
bool source_is_read_again(std::span<const Operation> ops, OperationIndex copy) {
  if (ops[copy].inputs.empty()) return false;
  const OperationIndex source = std::ranges::max(ops[copy].inputs, {}, &Input::bytes).producer;
  for (const Operation& op : ops.subspan(copy + 1)) {
    if (source == kNoOperation ||
        (op.label == ops[copy].label && op.call_site.site == ops[copy].call_site.site))
      break;
    if (op.computes() && std::ranges::count(op.inputs, source, &Input::producer) > 0) return true;
  }
  return false;
}

void find_eager_copies(FindingContext& context) {
  std::map<LineKey, OperationIndices> by_line;
  for (const OperationIndex index : context.select(copies_to_change_little))
    by_line[context.ops[index].line_key].push_back(index);
  for (const auto& [line_key, copies] : by_line) {
    if (std::ranges::none_of(copies, [&](OperationIndex index) {
          return replaces_its_source(context.ops, context.ops[index]);
        }))
      continue;
    if (std::ranges::any_of(
            copies, [&](OperationIndex index) { return source_is_read_again(context.ops, index); }))
      continue;
    KernelSavings savings(context);
    for (const OperationIndex index : copies) savings.shrink(index, {0.85, 0.98, 1});
    const Operation& first = context.ops[copies.front()];
    context.propose(
        {.kind = FindingKind::needless_copy,
         .category = Category::compute,
         .line_keys = {line_key},
         .related_line_keys = context.line_keys_with(Activity::allocator),
         .summary = fmt::format("{} copies a tensor of {} to change a small part of it",
                                context.name_of(first),
                                byte_size(std::llround(first.signature->output().bytes))),
         .evidence = {fmt::format("That takes {}, and the next call goes on from the copy.",
                                  context.sampled_time_per_step(savings.kernels_ns()))},
         .fix = savings.fix(),
         .explains = copies});
  }
}

void find_undonated_arguments(FindingContext& context) {
  const Roofline& roofline = context.costs.roofline;
  std::map<std::pair<LineKey, DetailId>, OperationIndices> by_call;
  for (const OperationIndex index :
       context.select([](const Operation& op) { return op.is_dispatch; }))
    by_call[{context.ops[index].line_key, context.ops[index].detail}].push_back(index);
  for (const auto& [key, calls] : by_call) {
    const auto bytes = static_cast<double>(
        integer_attribute(context.trace, key.second, "copied_bytes").value_or(0));
    const std::vector<Product>& products = context.costs.all[calls.front()].products;
    if (bytes < kLeastCopiedBytes || products.empty() || !products.front().cost) continue;
    // The run's time is divided between the copy and the rest as their least times are.
    const frameworks::ProductCost& cost = *products.front().cost;
    const double fresh_ns =
        roofline.cpu && bytes >= kAlwaysMappedBytes ? roofline.cpu->fresh_ns_per_byte * bytes : 0;
    const double copy_ns = roofline.moving_ns(2 * bytes) + fresh_ns;
    const double rest_ns = roofline.computing_ns(cost.flops, cost.dtype);
    const std::vector<TensorShape>& arguments = context.ops[calls.front()].signature->input_shapes;
    if (copy_ns <= 0 || arguments.empty()) continue;
    const TensorShape largest = std::ranges::max(arguments, {}, &TensorShape::elements);
    const Estimate share{0.9 * copy_ns / (copy_ns + 4 * rest_ns),
                         0.98 * copy_ns / (copy_ns + 2 * rest_ns), copy_ns / (copy_ns + rest_ns)};
    KernelSavings savings(context);
    for (const OperationIndex index : calls) savings.shrink(index, share);
    context.propose(
        {.kind = FindingKind::needless_copy,
         .category = Category::compute,
         .line_keys = {key.first},
         .related_line_keys = context.line_keys_with(Activity::allocator),
         .summary = fmt::format("{} copies {} of its arguments to change a small part",
                                context.name_of(context.ops[calls.front()]),
                                byte_size(std::llround(bytes))),
         .evidence = {fmt::format(
             "They are not donated, so it may not write to them. The largest has the shape [{}].",
             fmt::join(largest.sizes, ","))},
         .fix = savings.fix(),
         .explains = calls});
  }
}

void find_needless_copies(FindingContext& context) {
  find_eager_copies(context);
  find_undonated_arguments(context);
}

}  // namespace

template <>
Finder finder<FindingKind::needless_copy>() {
  return {.find = find_needless_copies,
          .turn = 76,
          .advice = "Update it in place, if nothing needs the old contents."};
}

}  // namespace gapscope::analyzers
