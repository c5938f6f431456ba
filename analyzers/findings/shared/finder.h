// How a kind of finding registers itself: its file in finders/ specializes `finder`. A kind that
// has no such file fails to link.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "analyzers/findings/shared/context.h"

namespace gapscope::analyzers {

struct Finder {
  /// Null for a kind that is not found by looking at one rank.
  void (*find)(FindingContext&) = nullptr;
  /// Finders run in this order, and none may blame what an earlier one has explained. So the
  /// specific come first: stalls of the whole program up to 40, then conversions, kernels and
  /// copies up to 120, and then the overhead of calling operators. The program's own code is last,
  /// at 210.
  int turn = 0;
  /// It also looks at steps in which a GPU was not recorded.
  bool needs_only_host = false;
  /// For any framework that has none of its own. It states what it needs to be safe.
  std::string_view advice;
};

template <FindingKind kKind>
Finder finder();

/// Those that look at one rank, by turn.
std::vector<Finder> finders_in_turn();

/// The framework's own, or else the finder's.
std::string usual_advice(FindingKind kind, const frameworks::Framework& framework);

}  // namespace gapscope::analyzers
