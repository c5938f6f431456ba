// Enumerations that know the spelling of their values, so that files and reports can hold names.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace gapscope::inline base {

/// Declares `enum class Enum` together with the spelling of each value.
#define GAPSCOPE_VOCABULARY(Enum, ...)                                   \
  enum class Enum : uint32_t;                                            \
  constexpr std::string_view spellings_of(Enum) { return #__VA_ARGS__; } \
  enum class Enum : uint32_t { __VA_ARGS__ }

template <typename Enum>
concept Vocabulary = requires(Enum value) {
  spellings_of(value);
};

template <Vocabulary Enum>
constexpr auto kValueCount = static_cast<size_t>(std::ranges::count(spellings_of(Enum{}), ',') + 1);

template <Vocabulary Enum>
constexpr std::array<std::string_view, kValueCount<Enum>> split_spellings() {
  std::string_view list = spellings_of(Enum{});
  std::array<std::string_view, kValueCount<Enum>> names;
  for (std::string_view& name : names) {
    list.remove_prefix(list.find_first_not_of(", "));
    name = list.substr(0, list.find(','));
    list.remove_prefix(name.size());
  }
  return names;
}

template <Vocabulary Enum>
inline constexpr auto kNamesOf = split_spellings<Enum>();

template <Vocabulary Enum>
constexpr std::string_view name_of(Enum value) {
  return kNamesOf<Enum>[static_cast<size_t>(value)];
}

/// The first value if none has that name.
template <Vocabulary Enum>
constexpr Enum from_name(std::string_view name) {
  for (size_t i = 0; i < kValueCount<Enum>; ++i) {
    if (kNamesOf<Enum>[i] == name) return static_cast<Enum>(i);
  }
  return Enum{};
}

template <Vocabulary Enum>
constexpr std::array<Enum, kValueCount<Enum>> all_values() {
  std::array<Enum, kValueCount<Enum>> values{};
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<Enum>(i);
  return values;
}

/// The name as it stands in a sentence.
template <Vocabulary Enum>
std::string spoken(Enum value) {
  std::string name(name_of(value));
  std::ranges::replace(name, '_', ' ');
  return name;
}

}  // namespace gapscope::inline base
