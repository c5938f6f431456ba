// Adds up two results by the description of their fields. Numbers add, lists are joined, and tables
// add row by row. A type with its own `+=` is left to that, and a mark overrules all of these.
#pragma once

#include <algorithm>
#include <iterator>
#include <map>
#include <string>
#include <vector>

#include "analyzers/results/fields.h"

namespace gapscope::analyzers {

template <Described Whole>
Whole& add_fields(Whole& sum, Whole part);

/// May take the contents of `part`.
template <typename Value>
void add_value(Value& sum, Value& part) {
  static_assert(!std::is_same_v<Value, bool> && !std::is_same_v<Value, std::string>,
                "this field has no sum; mark it, or give its type a +=");
  if constexpr (kIsA<Value, std::map>) {
    for (auto& [key, row] : part) add_value(sum[key], row);
  } else if constexpr (kIsA<Value, std::vector>) {
    std::ranges::move(part, std::back_inserter(sum));
  } else if constexpr (requires { sum += part; }) {
    sum += part;
  } else {
    add_fields(sum, std::move(part));
  }
}

template <Described Whole>
Whole& add_fields(Whole& sum, Whole part) {
  for_each_field<Whole>([&]<typename... Marks>(std::string_view, auto member, Marks...) {
    auto& own = sum.*member;
    auto& other = part.*member;
    if constexpr (kIsAmong<Largest, Marks...>) {
      own = std::max(own, other);
    } else if constexpr (kIsAmong<Smallest, Marks...>) {
      own = std::min(own, other);
    } else if constexpr (kIsAmong<FirstKnown, Marks...>) {
      if (own.empty()) own = std::move(other);
    } else if constexpr (kIsAmong<Distinct, Marks...>) {
      for (auto& element : other) {
        if (std::ranges::count(own, element) == 0) own.push_back(std::move(element));
      }
    } else {
      static_assert(!kIsAmong<OrNull, Marks...>, "kUnknown must not be added to a number");
      add_value(own, other);
    }
  });
  return sum;
}

}  // namespace gapscope::analyzers
