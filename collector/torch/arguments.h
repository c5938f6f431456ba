#pragma once

#include <span>
#include <string_view>

#include "collector/torch/abi.h"

namespace gapscope::collector::torch {

/// The most that `put_arguments` writes; what would not fit is written as "not a tensor".
constexpr size_t kMaxArgumentBytes = size_t{8} << 10U;

std::span<const Value> inputs_of(const Layout& layout, const RecordFunction* function);
std::span<const Value> outputs_of(const Layout& layout, const RecordFunction* function);

/// Writes one word if the operator is a convolution of rank 4 or 5, and returns the end.
std::byte* put_memory_order(const Layout& layout, std::string_view name,
                            std::span<const Value> inputs, std::byte* out);

/// Writes each value's dtype, sizes and storage as spool::ArgumentWords, and returns the end.
std::byte* put_arguments(const Layout& layout, std::span<const Value> values, std::byte* out);

}  // namespace gapscope::collector::torch
