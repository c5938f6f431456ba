// Julia, with any of its packages for learning.
#pragma once

#include "frameworks/interface/framework.h"

namespace gapscope::frameworks {

class Julia final : public Framework {
 public:
  [[nodiscard]] Signs signs_in(const Trace& trace) const override;
  [[nodiscard]] std::span<const Advice> advice() const override;
  [[nodiscard]] Compiler compiler() const override;
};

}  // namespace gapscope::frameworks
