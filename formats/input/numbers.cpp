#include "formats/input/numbers.h"

#include <algorithm>
#include <limits>

namespace gapscope::formats {
namespace {

constexpr int64_t kLargest = std::numeric_limits<int64_t>::max();

std::string_view take_digits(std::string_view& text) {
  size_t count = 0;
  while (count < text.size() && text[count] >= '0' && text[count] <= '9') ++count;
  const std::string_view digits = text.substr(0, count);
  text.remove_prefix(count);
  return digits;
}

bool take_sign(std::string_view& text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  return negative;
}

int64_t append_digit(int64_t value, char digit) {
  const bool overflows = __builtin_mul_overflow(value, 10, &value) ||
                         __builtin_add_overflow(value, digit - '0', &value);
  return overflows ? kLargest : value;
}

/// The usual spelling, in one pass: a few digits, of which at most `shift` follow a point.
std::optional<int64_t> parse_plain(std::string_view text, int shift) {
  constexpr int kSafeDigits = 18;
  if (text.empty() || text.size() > kSafeDigits) return std::nullopt;
  int64_t value = 0;
  size_t point = text.size();
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] >= '0' && text[at] <= '9') {
      value = value * 10 + (text[at] - '0');
    } else if (text[at] == '.' && at > 0 && point == text.size()) {
      point = at;
    } else {
      return std::nullopt;
    }
  }
  const int decimals = point == text.size() ? 0 : static_cast<int>(text.size() - point - 1);
  if (decimals > shift) return std::nullopt;
  for (int place = decimals; place < shift; ++place) value = append_digit(value, '0');
  return value;
}

}  // namespace

std::optional<int64_t> parse_scaled(std::string_view text, int shift) {
  if (const auto value = parse_plain(text, shift)) return value;
  while (text.starts_with(' ')) text.remove_prefix(1);
  if (text.empty()) return std::nullopt;
  const bool negative = take_sign(text);
  const std::string_view whole = take_digits(text);
  std::string_view fraction;
  if (text.starts_with('.')) {
    text.remove_prefix(1);
    fraction = take_digits(text);
  }
  if (whole.empty() && fraction.empty()) return std::nullopt;
  if (text.starts_with('e') || text.starts_with('E')) {
    text.remove_prefix(1);
    const int sign = take_sign(text) ? -1 : 1;
    const std::string_view digits = take_digits(text);
    if (digits.empty()) return std::nullopt;
    int exponent = 0;
    for (const char digit : digits) exponent = std::min(exponent * 10 + (digit - '0'), 400);
    shift += sign * exponent;
  }
  if (text.find_first_not_of(' ') != std::string_view::npos) return std::nullopt;

  if (std::ssize(whole) + shift < 0) return 0;
  const auto kept = static_cast<size_t>(std::ssize(whole) + shift);
  const auto digit_at = [&](size_t place) {
    if (place < whole.size()) return whole[place];
    return place - whole.size() < fraction.size() ? fraction[place - whole.size()] : '0';
  };
  int64_t value = 0;
  for (size_t place = 0; place < kept; ++place) value = append_digit(value, digit_at(place));
  if (digit_at(kept) >= '5' && value < kLargest) ++value;
  return negative ? -value : value;
}

std::optional<int64_t> number_after(std::string_view text, std::string_view key) {
  const size_t at = text.find(key);
  if (at == std::string_view::npos) return std::nullopt;
  text.remove_prefix(at + key.size());
  return parse_integer(take_digits(text));
}

}  // namespace gapscope::formats
