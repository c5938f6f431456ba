// Searching in text. Header-only and allocation-free: the collector uses it too.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <string_view>

namespace gapscope::inline base {

constexpr bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

constexpr bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return contains(text, part); });
}

constexpr bool starts_with_any(std::string_view text,
                               std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view p) { return text.starts_with(p); });
}

}  // namespace gapscope::inline base
