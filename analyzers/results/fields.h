// Each result type lists its fields once, in a `describe_fields` beside it:
//
//   constexpr void describe_fields(FieldsOf<Peak>, const auto& field) {
//     field("bytes", &Peak::bytes, kLargest);
//     field("place", &Peak::place, kFlattened, kNotStored);
//   }
//
// From that list come the sum over ranks and segments (sums.h), the summary that a thinned trace
// stores (segments/stored_summary.cpp), the bytes that workers send (job/summary_bytes.cpp) and the
// plain parts of the report's JSON, in the list's order (render/json/described.h). Keys are in
// released files, so never change one. A list that misses a member does not compile.
#pragma once

#include <cstddef>
#include <string_view>
#include <type_traits>
#include <utility>

#include "base/estimate.h"
#include "base/interval.h"

namespace gapscope::analyzers {

template <typename Whole>
struct FieldsOf {};

// Marks, which may follow the member in any order.

/// Left out of a thinned trace, whose reader sees the default.
inline constexpr struct NotStored {
} kNotStored;

/// Left out of the report's JSON, unless a section adds it in another form.
inline constexpr struct NotReported {
} kNotReported;
/// Reported as null where it is kUnknown or empty.
inline constexpr struct OrNull {
} kOrNull;
/// Its own fields are reported in its place.
inline constexpr struct Flattened {
} kFlattened;
/// For a field whose key in the report is not its stored one.
struct ReportedAs {
  std::string_view key;
};

/// These stand for a sum: the larger or the smaller value, the first that is not empty, or the
/// elements of both with none repeated.
inline constexpr struct Largest {
} kLargest;
inline constexpr struct Smallest {
} kSmallest;
inline constexpr struct FirstKnown {
} kFirstKnown;
inline constexpr struct Distinct {
} kDistinct;

template <typename Mark, typename... Marks>
constexpr bool kIsAmong = (std::is_same_v<Mark, Marks> || ...);

/// Whether `Value` is, say, some std::vector.
template <typename Value, template <typename...> typename Template>
constexpr bool kIsA = false;
template <template <typename...> typename Template, typename... Arguments>
constexpr bool kIsA<Template<Arguments...>, Template> = true;

constexpr void describe_fields(FieldsOf<Interval>, const auto& field) {
  field("start_ns", &Interval::start_ns);
  field("end_ns", &Interval::end_ns);
}

constexpr void describe_fields(FieldsOf<Estimate>, const auto& field) {
  field("low", &Estimate::low);
  field("expected", &Estimate::expected);
  field("high", &Estimate::high);
}

namespace field_checks {

template <size_t>
struct AnyValue {
  template <typename Value>
  operator Value() const;
};

template <typename Whole, size_t... Positions>
consteval bool takes_values(std::index_sequence<Positions...> /*one for each*/) {
  return requires { Whole{AnyValue<Positions>{}...}; };
}

template <typename Whole, typename Member>
constexpr int count_uses(std::string_view key, Member member) {
  int uses = 0;
  describe_fields(FieldsOf<Whole>{},
                  [&]<typename Other>(std::string_view other_key, Other other, auto...) {
                    uses += key == other_key ? 1 : 0;
                    if constexpr (std::is_same_v<Member, Other>) uses += member == other ? 1 : 0;
                  });
  return uses;
}

/// Of the fields that share neither key nor member with another.
template <typename Whole>
consteval size_t count_unique() {
  size_t unique = 0;
  describe_fields(FieldsOf<Whole>{}, [&](std::string_view key, auto member, auto...) {
    unique += count_uses<Whole>(key, member) == 2 ? 1 : 0;
  });
  return unique;
}

}  // namespace field_checks

template <typename Whole>
concept Described = requires(void (*field)()) {
  describe_fields(FieldsOf<Whole>{}, field);
};

/// An aggregate takes as many values as it has members, and no more.
template <typename Whole, size_t kCount = field_checks::count_unique<Whole>()>
constexpr bool kIsFullyDescribed =
    field_checks::takes_values<Whole>(std::make_index_sequence<kCount>()) &&
    !field_checks::takes_values<Whole>(std::make_index_sequence<kCount + 1>());

/// Calls `visit(key, pointer to member, marks...)` for each field.
template <Described Whole>
void for_each_field(const auto& visit) {
  static_assert(kIsFullyDescribed<Whole>, "list each member once, under a key of its own");
  describe_fields(FieldsOf<Whole>{}, visit);
}

}  // namespace gapscope::analyzers
