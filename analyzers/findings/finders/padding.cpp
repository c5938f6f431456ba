// Batches that are mostly padding, as a probe has counted in their masks.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "analyzers/findings/shared/finder.h"
#include "analyzers/findings/shared/kernel_savings.h"
#include "analyzers/findings/shared/option_events.h"
#include "base/quantities.h"
#include "trace/model/attributes.h"

namespace gapscope::analyzers {
namespace {

constexpr double kLeastBeyondLongest = 0.1;
constexpr double kMostlyPadding = 0.5;
/// Batches of like lengths still have some.
constexpr double kPaddingOfSortedBatches = 1.1;
/// Smaller operators are less efficient, or fit the caches better.
constexpr Estimate kCostOfSmallerShapes{1.2, 1.02, 0.88};

constexpr size_t kMostBatchSizes = 16;

struct PaddedBatches {
  double padding = 0;
  double beyond_longest = 0;
  std::set<std::pair<int64_t, int64_t>> sizes;  // rows, and length
  LineKey line_key;
};

PaddedBatches padded_batches(const FindingContext& context) {
  PaddedBatches batches;
  double positions = 0;
  for (const EventIndex note : option_events(context, "padding")) {
    const auto number = [&](std::string_view key, int64_t most) {
      return std::clamp<int64_t>(
          integer_attribute(context.trace, context.rank.timeline[note].detail, key).value_or(0), 0,
          most);
    };
    const std::pair size(number("rows", 1 << 24), number("length", 1 << 24));
    const auto own = static_cast<double>(size.first * size.second);
    if (own == 0) continue;
    positions += own;
    batches.padding += own * static_cast<double>(number("padding_permille", 1000)) / 1000;
    batches.beyond_longest +=
        own * static_cast<double>(number("beyond_longest_permille", 1000)) / 1000;
    if (batches.sizes.size() < kMostBatchSizes) batches.sizes.insert(size);
    batches.line_key = context.line_key(note);
  }
  batches.padding /= std::max(positions, 1.0);
  batches.beyond_longest /= std::max(positions, 1.0);
  return batches;
}

/// Whether an axis may be that of the positions. Where lengths vary, only some were counted.
bool is_length(int64_t size, const PaddedBatches& batches, bool lengths_vary) {
  return std::ranges::any_of(batches.sizes, [&](const auto& counted) {
    return lengths_vary ? 3 * size >= counted.second && size <= 3 * counted.second
                        : size == counted.second;
  });
}

/// 1 if its work grows with the length, 2 if with the square of it, and else 0.
int power_of_length(const Operation& op, const PaddedBatches& batches, bool lengths_vary) {
  const size_t rank = op.signature->input(0).sizes.size();
  const bool is_on_images =
      rank == 4 && (op.use == OperatorUse::convolution || op.use == OperatorUse::spatial);
  const bool is_packed = rank == 2 && op.use == OperatorUse::recurrence;
  if (is_on_images || is_packed || op.use == OperatorUse::dense_lookup_gradient) return 0;
  const int64_t rows = batches.sizes.rbegin()->first;
  const auto fits = [&](int64_t size) { return is_length(size, batches, lengths_vary); };
  int power = 0;
  for (const auto* tensors : {&op.signature->input_shapes, &op.signature->output_shapes}) {
    for (const TensorShape& tensor : *tensors) {
      if (tensor.sizes.size() < 2 || tensor.is_list) continue;
      const auto is_flattened = [&](int64_t size) { return size % rows == 0 && fits(size / rows); };
      const bool has_rows = tensor.size(0) % rows == 0 || tensor.size(1) % rows == 0;
      const bool has_positions = tensor.sizes.size() == 2
                                     ? std::ranges::any_of(tensor.sizes, is_flattened)
                                     : has_rows && std::ranges::any_of(tensor.sizes, fits);
      if (!has_positions) continue;
      const bool has_scores =
          tensor.sizes.size() > 2 && tensor.size(-1) == tensor.size(-2) && fits(tensor.size(-1)) &&
          tensor.elements >= 2 * static_cast<double>(rows) * std::pow(tensor.size(-1), 2);
      power = std::max(power, has_scores || op.use == OperatorUse::attention ? 2 : 1);
    }
  }
  return power;
}

void find_padding(FindingContext& context) {
  const PaddedBatches batches = padded_batches(context);
  const bool cuts_to_longest = batches.beyond_longest >= kLeastBeyondLongest;
  if (!cuts_to_longest && batches.padding < kMostlyPadding) return;
  const double kept = cuts_to_longest ? 1 - batches.beyond_longest
                                      : kPaddingOfSortedBatches * (1 - batches.padding);
  // Beside images, sizes that vary cannot be told from theirs.
  const auto convolves_images = [](const Operation& op) {
    return op.use == OperatorUse::convolution && op.signature->input(0).sizes.size() == 4;
  };
  if (!cuts_to_longest && std::ranges::any_of(context.ops, convolves_images)) return;
  KernelSavings savings(context);
  LineKey padded_at = batches.line_key;
  for (const OperationIndex index : context.select([](const Operation& op) {
         return op.phase != Phase::optimizer && !op.stores_gradient;
       })) {
    const Operation& op = context.ops[index];
    if (op.use == OperatorUse::padding && !op.signature->output_shapes.empty() &&
        is_length(op.signature->output_shapes.front().size(-1), batches, false))
      padded_at = op.line_key;
    // The backward pass of an image's operator has tensors that look like any other.
    const bool follows_forward =
        op.forward == kNoOperation ||
        power_of_length(context.ops[op.forward], batches, !cuts_to_longest) > 0;
    const int power = follows_forward ? power_of_length(op, batches, !cuts_to_longest) : 0;
    if (power == 0) continue;
    Estimate share = Estimate::exactly(1);
    savings.shrink(index, share_of(share += kCostOfSmallerShapes * -std::pow(kept, power), 1));
  }
  Candidate candidate{
      .kind = FindingKind::padding,
      .category = Category::compute,
      .line_keys = savings.forward_lines(),
      .related_line_keys = context.line_keys_of(savings.operations()),
      .summary = fmt::format("{} of each batch is padding", percent(batches.padding)),
      .evidence = {fmt::format(
          "Batches are padded to {} positions, of which {} lie beyond their longest row.",
          batches.sizes.rbegin()->second, percent(batches.beyond_longest))},
      .conditions =
          "Attention, pooling and the loss must ignore padding already, and compiled code needs a "
          "few fixed lengths.",
      .fix = savings.fix(),
      .fix_at = padded_at};
  if (!cuts_to_longest) {
    candidate.evidence = {
        "Batches are padded only to their longest row, but their rows differ widely."};
    candidate.advice =
        "Batch rows of like length, as by sorting a shuffled pool of them, or pack several into "
        "one. That changes which rows are trained together.";
  }
  context.propose(std::move(candidate));
}

}  // namespace

template <>
Finder finder<FindingKind::padding>() {
  return {.find = find_padding,
          .turn = 73,
          .advice = "Pad each batch only to its longest row, in the function that collates it."};
}

}  // namespace gapscope::analyzers
