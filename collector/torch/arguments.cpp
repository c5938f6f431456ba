#include "collector/torch/arguments.h"

#include <algorithm>
#include <bit>

#include "collector/core/safe_read.h"
#include "trace/spool/format.h"

namespace gapscope::collector::torch {
namespace {

using spool::ArgumentWord;

constexpr size_t kWordBytes = sizeof(ArgumentWord);
constexpr size_t kMaxValues = 256;

std::span<const Value> vector_at(uintptr_t address) {
  return {direct_read<const Value*>(address), direct_read<const Value*>(address + 8)};
}

std::byte* put_word(std::byte* out, ArgumentWord word) {
  std::memcpy(out, &word, kWordBytes);
  return out + kWordBytes;
}

bool is_defined(const Layout& layout, const Value& value) {
  return value.tag == layout.tensor_tag && value.payload != layout.undefined_tensor;
}

uint64_t rank_of(const Layout& layout, const Value& value) {
  return is_defined(layout, value) ? direct_read<uint64_t>(value.payload + layout.rank) : 0;
}

bool is_channels_last(const Layout& layout, const Value& value) {
  using Axes = std::array<int64_t, Layout::kInlineRank>;
  const uint64_t rank = rank_of(layout, value);
  if (rank == 0 || rank > Layout::kInlineRank) return false;
  const auto sizes = direct_read<Axes>(value.payload + layout.rank + 8);
  const auto strides = direct_read<Axes>(value.payload + layout.strides);
  return spool::has_channels_last(std::span(sizes).first(rank), std::span(strides).first(rank));
}

/// Null if the tensor does not fit before `limit`.
std::byte* put_tensor(const Layout& layout, const Value& value, std::byte* out,
                      const std::byte* limit) {
  const bool defined = is_defined(layout, value);
  const uint64_t rank = defined ? direct_read<uint64_t>(value.payload + layout.rank) : 0;
  if (static_cast<ptrdiff_t>((2 + rank) * kWordBytes) > limit - out) return nullptr;
  if (!defined) return put_word(out, {});
  const uintptr_t storage =
      layout.storage != 0 ? direct_read<uintptr_t>(value.payload + layout.storage) : 0;
  out = put_word(out, {storage != 0 ? ArgumentWord::Tag::stored_tensor : ArgumentWord::Tag::tensor,
                       direct_read<uint16_t>(value.payload + layout.scalar_type),
                       static_cast<uint32_t>(rank)});
  uintptr_t sizes = value.payload + layout.rank + 8;
  if (rank > Layout::kInlineRank) sizes = direct_read<uintptr_t>(sizes);
  for (uint64_t axis = 0; axis < rank; ++axis) {
    out = put_word(out, direct_read<ArgumentWord>(sizes + axis * kWordBytes));
  }
  return storage != 0 ? put_word(out, std::bit_cast<ArgumentWord>(storage)) : out;
}

/// Null unless the value is a list of tensors that fits before `limit`.
std::byte* put_list(const Layout& layout, const Value& value, std::byte* out,
                    const std::byte* limit) {
  const std::span<const Value> items = vector_at(value.payload + layout.list_items);
  // A list of indices may begin with None and still hold tensors.
  if (items.empty() ||
      (items.front().tag != layout.tensor_tag && items.back().tag != layout.tensor_tag)) {
    return nullptr;
  }
  out = put_word(out, {ArgumentWord::Tag::list, 0, static_cast<uint32_t>(items.size())});
  for (size_t i = 0; out != nullptr && i < items.size(); ++i) {
    out = put_tensor(layout, items[i], out, limit);
  }
  return out;
}

}  // namespace

std::span<const Value> inputs_of(const Layout& layout, const RecordFunction* function) {
  const uintptr_t field = address_of(function) + layout.inputs;
  return {direct_read<const Value*>(field), direct_read<size_t>(field + 8)};
}

std::span<const Value> outputs_of(const Layout& layout, const RecordFunction* function) {
  return vector_at(address_of(function) + layout.outputs);
}

std::byte* put_memory_order(const Layout& layout, std::string_view name,
                            std::span<const Value> inputs, std::byte* out) {
  using enum ArgumentWord::Tag;
  const uint64_t rank = inputs.empty() ? 0 : rank_of(layout, inputs.front());
  if (rank < 4 || rank > 5 || layout.strides == 0 || name.find("conv") == std::string_view::npos)
    return out;
  // A backward operator takes the output's gradient first.
  inputs = inputs.subspan(name.find("backward") != std::string_view::npos ? 1 : 0);
  const bool is_last =
      std::ranges::any_of(inputs.first(std::min<size_t>(inputs.size(), 2)),
                          [&](const Value& value) { return is_channels_last(layout, value); });
  return put_word(out, {is_last ? channels_last : channels_first});
}

std::byte* put_arguments(const Layout& layout, std::span<const Value> values, std::byte* out) {
  // Past the limit there is still one word for each value.
  const std::byte* limit = out + kMaxArgumentBytes - kMaxValues * kWordBytes;
  for (const Value& value : values.first(std::min(values.size(), kMaxValues))) {
    std::byte* end = value.tag == layout.list_tag ? put_list(layout, value, out, limit)
                                                  : put_tensor(layout, value, out, limit);
    out = end != nullptr ? end : put_word(out, {});
  }
  return out;
}

}  // namespace gapscope::collector::torch
