// Records PyTorch's operators and ranges through its RecordFunction callbacks.
#pragma once

#include <cstdint>

namespace gapscope::collector::torch {

[[nodiscard]] bool is_loaded();
[[nodiscard]] bool is_attached();

/// Starts recording ranges, and operators while they are wanted. Does nothing without PyTorch.
void attach();
void detach();

/// Opens or closes a recording window. With it closed, operators are only counted.
void record_operators(bool wanted);

/// Whether operators are counted between windows. PyTorch draws anew for that at every node of a
/// backward pass, which costs a small model 3% of its step.
void keep_count_of_operators(bool wanted);

/// What recording one operator is estimated to cost the program.
int64_t operator_cost_ns();

}  // namespace gapscope::collector::torch
