#include "recorder/decode/tensor_links.h"

#include <algorithm>

namespace gapscope::recorder {

void TensorLinks::add_operator(int64_t event, const Event& when, std::span<const TensorUse> inputs,
                               std::span<const TensorUse> outputs) {
  for (const TensorUse& use : inputs) {
    accesses_.push_back({when.start_ns, Action::read, event, use});
    // One that returns nothing, as on a list of parameters, works in place on its first argument.
    if (outputs.empty() && use.argument == 0 && use.in_list) {
      accesses_.push_back({when.end_ns(), Action::write, event, use});
    }
  }
  for (const TensorUse& use : outputs) {
    accesses_.push_back({when.end_ns(), Action::write, event, use});
  }
}

void TensorLinks::forget_at(int64_t time_ns) { accesses_.push_back({time_ns, Action::forget}); }

TensorLinks::Content TensorLinks::new_content(int64_t producer, const TensorUse& use,
                                              int64_t time_ns) {
  last_tensor_ = last_tensor_ % INT32_MAX + 1;
  return {producer, last_tensor_, use, time_ns};
}

void TensorLinks::resolve(std::vector<TensorEdge>& edges) {
  std::ranges::stable_sort(accesses_, {}, &Access::time_ns);
  for (const auto& [time_ns, action, event, use] : accesses_) {
    if (action == Action::forget) {
      // It comes by another stream, and so may arrive after the window's first operators.
      for (auto each = contents_.begin(); each != contents_.end();)
        each = each->second.since_ns <= time_ns ? contents_.erase(each) : std::next(each);
    } else if (action == Action::write) {
      contents_[use.storage] = new_content(event, use, time_ns);
    } else {
      const auto known = contents_.find(use.storage);
      const bool matches = known != contents_.end() &&
                           known->second.use.scalar_type == use.scalar_type &&
                           (known->second.use.is_scalar || !use.is_scalar);
      // A single number that no operator made is most likely a Python number.
      if (!matches && use.is_scalar) continue;
      const Content content =
          matches ? known->second : contents_[use.storage] = new_content(kUnknown, use, time_ns);
      edges.push_back({content.producer, event, use.argument, content.tensor});
    }
  }
  accesses_.clear();
}

}  // namespace gapscope::recorder
