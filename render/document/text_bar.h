#pragma once

#include <functional>
#include <string>

#include "analyzers/results/category.h"
#include "base/numbers.h"

namespace gapscope::render {

constexpr int64_t kBarCells = 20;

/// A bar of block characters; `paint` may wrap each category's run of them.
inline std::string text_bar(
    const analyzers::Ledger& parts, int64_t whole_ns,
    const std::function<std::string(analyzers::Category, std::string)>& paint) {
  const auto repeated = [](std::string_view cell, int64_t count) {
    std::string run;
    for (; count > 0; --count) run += cell;
    return run;
  };
  std::string bar;
  int64_t so_far_ns = 0;
  int64_t cells = 0;
  for (const analyzers::Category category : parts.ranked()) {
    so_far_ns += parts[category];
    const int64_t until = std::min(kBarCells, scaled(kBarCells, ratio(so_far_ns, whole_ns)));
    if (until > cells) bar += paint(category, repeated("█", until - cells));
    cells = until;
  }
  return bar + repeated("░", kBarCells - cells);
}

inline std::string unpainted(analyzers::Category /*category*/, std::string run) { return run; }

}  // namespace gapscope::render
