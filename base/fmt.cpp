// Compiles fmt, once. Its shared library would bring in the system's C++ runtime, which what we
// ship must not load, and as a header alone it doubles the time of every file that uses it.

#include <fmt/format-inl.h>

// Templates that fmt's header leaves to its library.
namespace fmt::detail {
template dragonbox::decimal_fp<float> dragonbox::to_decimal(float) noexcept;
template dragonbox::decimal_fp<double> dragonbox::to_decimal(double) noexcept;
template thousands_sep_result<char> thousands_sep_impl(locale_ref);
template char decimal_point_impl(locale_ref);
template std::locale locale_ref::get<std::locale>() const;
}  // namespace fmt::detail
