// What the trace shows of the data loader that the steps wait for longest.
#pragma once

#include "analyzers/findings/shared/context.h"

namespace gapscope::analyzers {

struct Loader {
  /// Whose loader it is, whichever framework computes; null if none knows it.
  const frameworks::Framework* owner = nullptr;
  frameworks::LoaderUse use;
  LineKey made_at;
};

Loader loader_of(const FindingContext& context);

}  // namespace gapscope::analyzers
