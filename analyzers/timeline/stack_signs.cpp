#include "analyzers/timeline/stack_signs.h"

#include <ranges>

namespace gapscope::analyzers {

SignSet StackSigns::of_top(StackId stack) {
  const FrameId frame = trace_->stacks[stack].frame;
  const auto [entry, is_new] = frames_.try_emplace(frame);
  if (is_new) entry.value() = frameworks::signs_of(*trace_, trace_->frames[frame]);
  return entry->second;
}

SignSet StackSigns::of(StackId stack) {
  std::vector<StackId> unknown;
  SignSet signs;
  for (; is_set(stack); stack = trace_->stacks[stack].caller) {
    if (const auto known = stacks_.find(stack); known != stacks_.end()) {
      signs = known->second;
      break;
    }
    unknown.push_back(stack);
  }
  for (const StackId each : std::views::reverse(unknown)) stacks_[each] = signs |= of_top(each);
  return signs;
}

}  // namespace gapscope::analyzers
