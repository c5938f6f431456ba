#include "base/quantities.h"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <span>

namespace gapscope::inline base {
namespace {

using Units = std::span<const std::string_view>;
constexpr std::array<std::string_view, 4> kTimeUnits = {"ns", "us", "ms", "s"};
constexpr std::array<std::string_view, 1> kNoUnit = {""};
constexpr std::array<std::string_view, 5> kSizeUnits = {"B", "kB", "MB", "GB", "TB"};

struct Shown {
  std::string text;
  double amount = 0;  // that the text stands for
};

/// Three significant digits at most and then `more_digits`, in the largest unit that keeps the
/// number at 1 or above.
Shown in_units(double amount, Units units, int more_digits = 0) {
  double scale = 1;
  auto unit = units.begin();
  for (; std::abs(amount) / scale >= 999.5 && unit + 1 != units.end(); ++unit) scale *= 1000;
  const double value = amount / scale;
  const bool is_whole = unit == units.begin() || std::abs(value) >= 99.95;
  int decimals = is_whole ? 0 : (std::abs(value) < 9.995 ? 2 : 1);
  // Whole nanoseconds, bytes and counts need no zeros after them.
  if (unit != units.begin() || value != std::round(value)) decimals += more_digits;
  const std::string number =
      decimals == 0 ? with_commas(std::llround(value)) : fmt::format("{:.{}f}", value, decimals);
  const double steps = std::pow(10, decimals);
  return {unit->empty() ? number : fmt::format("{} {}", number, *unit),
          std::round(value * steps) / steps * scale};
}

/// A difference below `least_share` of the amounts need not show.
QuantityPair in_units(double first, double second, Units units, double least_share) {
  constexpr int kMostDigits = 9;
  const double larger = std::max(std::abs(first), std::abs(second));
  const double tolerance = std::max(std::abs(second - first) / 20, least_share * larger);
  for (int more_digits = 0;; ++more_digits) {
    Shown one = in_units(first, units, more_digits);
    Shown other = in_units(second, units, more_digits);
    const double error = std::abs((other.amount - one.amount) - (second - first));
    const double rounding = std::max(std::abs(one.amount - first), std::abs(other.amount - second));
    if ((error <= tolerance && rounding <= larger / 100) || more_digits == kMostDigits)
      return {std::move(one.text), std::move(other.text)};
  }
}

}  // namespace

std::string with_commas(int64_t number) {
  // Before fmt 11, group_digits reads a negative number as unsigned.
  return fmt::format("{}{}", number < 0 ? "-" : "", fmt::group_digits(std::abs(number)));
}

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", with_commas(count), noun, count == 1 ? "" : "s");
}

std::string percent(double share) {
  if (share > 0 && share < 0.001) return "<0.1%";
  return fmt::format("{:.{}f}%", 100 * share, share != 0 && std::abs(share) < 0.0995 ? 1 : 0);
}

std::string duration(int64_t ns) { return in_units(static_cast<double>(ns), kTimeUnits).text; }

std::string byte_size(int64_t bytes) {
  return in_units(static_cast<double>(bytes), kSizeUnits).text;
}

std::string flop_rate(double flops_per_s) {
  constexpr std::string_view kPrefixes = "kMGTP";
  size_t prefix = 0;
  double amount = flops_per_s / 1000;
  for (; amount >= 999.5 && prefix + 1 < kPrefixes.size(); ++prefix) amount /= 1000;
  return fmt::format("{:.{}f} {}FLOP/s", amount, amount < 9.95 ? 1 : 0, kPrefixes[prefix]);
}

std::string rounded(double value) {
  const bool is_whole = std::abs(value - std::round(value)) < 0.05 && value >= 0.5;
  return is_whole || value >= 10 ? with_commas(std::llround(value)) : fmt::format("{:.2g}", value);
}

QuantityPair durations(double first_ns, double second_ns) {
  // Percentages have one decimal at most.
  return in_units(first_ns, second_ns, kTimeUnits, 0.0004);
}

QuantityPair byte_sizes(double first, double second) {
  return in_units(first, second, kSizeUnits, 1e-10);
}

QuantityPair amounts(double first, double second) {
  return in_units(first, second, kNoUnit, 1e-10);
}

}  // namespace gapscope::inline base
