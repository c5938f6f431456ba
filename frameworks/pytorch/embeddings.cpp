#include <algorithm>
#include <string>

#include "frameworks/pytorch/pytorch.h"
#include "trace/model/attributes.h"

namespace gapscope::frameworks {

TailoredAdvice Pytorch::sparse_gradient_advice(const Trace& trace, const OptimizerUse& use,
                                               bool is_clipped) const {
  const auto may_have = [&](const char* option) {
    return use.options.empty() || std::ranges::any_of(use.options, [&](const Event& group) {
             return integer_attribute(trace, group.detail, option) != 0;
           });
  };
  constexpr std::string_view kMakeSparse =
      "Make the embedding with sparse=True, or look rows up with F.embedding(indices, table, "
      "sparse=True).";
  std::string advice(kMakeSparse);
  if (use.name == "SGD" || use.name == "Adagrad") {
    if (may_have("weight_decay") || may_have("fused"))
      advice += " Its parameter group can then have neither weight_decay nor fused=True.";
    if (use.name == "SGD" && may_have("momentum"))
      advice +=
          " Momentum would come to cover every row, so give that group none, which changes the "
          "updates.";
  } else {
    advice += " " + (use.name.empty() ? std::string("Not every optimizer") : use.name) +
              (use.name.empty() ? " takes" : " does not take") +
              " sparse gradients, so give the table an optimizer of its own: SparseAdam, Adagrad "
              "or SGD. That "
              "changes the maths, as rows outside the batch no longer move.";
  }
  if (is_clipped)
    advice += " Leave the table out of gradient clipping, which does not take them either.";
  return {advice, advice == kMakeSparse ? "sparse=True" : ""};
}

}  // namespace gapscope::frameworks
