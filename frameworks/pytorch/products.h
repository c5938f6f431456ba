#pragma once

#include <string_view>

#include "frameworks/interface/operator.h"

namespace gapscope::frameworks {

/// `other` unless the operator is a product with a formula.
OperatorUse use_of_counted_product(std::string_view name);

}  // namespace gapscope::frameworks
