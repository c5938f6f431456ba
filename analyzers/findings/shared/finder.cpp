#include "analyzers/findings/shared/finder.h"

#include <algorithm>
#include <array>
#include <utility>

#include "frameworks/frameworks.h"

namespace gapscope::analyzers {
namespace {

template <size_t... kKinds>
auto finders_of(std::index_sequence<kKinds...> /*kinds*/) {
  return std::array{finder<static_cast<FindingKind>(kKinds)>()...};
}

auto finders_by_kind() { return finders_of(std::make_index_sequence<kValueCount<FindingKind>>()); }

}  // namespace

std::vector<Finder> finders_in_turn() {
  std::vector<Finder> finders;
  for (const Finder& each : finders_by_kind()) {
    if (each.find != nullptr) finders.push_back(each);
  }
  std::ranges::stable_sort(finders, {}, &Finder::turn);
  return finders;
}

std::string usual_advice(FindingKind kind, const frameworks::Framework& framework) {
  const std::string_view own = frameworks::advice_of(framework, kind, Situation::usual);
  return std::string(own.empty() ? finders_by_kind()[index_of(kind)].advice : own);
}

}  // namespace gapscope::analyzers
