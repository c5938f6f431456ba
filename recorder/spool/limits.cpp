#include "recorder/spool/limits.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <span>

namespace gapscope::recorder {
namespace {

struct Unit {
  std::string_view name;
  double factor;
};

constexpr auto kSizeUnits = std::to_array<Unit>({{"", 1},
                                                 {"b", 1},
                                                 {"k", 1e3},
                                                 {"kb", 1e3},
                                                 {"kib", 0x1p10},
                                                 {"m", 1e6},
                                                 {"mb", 1e6},
                                                 {"mib", 0x1p20},
                                                 {"g", 1e9},
                                                 {"gb", 1e9},
                                                 {"gib", 0x1p30},
                                                 {"t", 1e12},
                                                 {"tb", 1e12},
                                                 {"tib", 0x1p40}});
constexpr auto kTimeUnits = std::to_array<Unit>({{"", 1e9},
                                                 {"ms", 1e6},
                                                 {"s", 1e9},
                                                 {"m", 60e9},
                                                 {"min", 60e9},
                                                 {"h", 3600e9},
                                                 {"d", 86400e9}});

std::optional<int64_t> parse_quantity(std::string_view text, std::span<const Unit> units) {
  constexpr double kLargest = 1e17;
  double number = -1;
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), number);
  std::string name(parsed.ptr, text.data() + text.size());
  std::erase(name, ' ');
  for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<uint8_t>(letter)));
  const auto unit = std::ranges::find(units, name, &Unit::name);
  if (unit == units.end() || !(number >= 0 && number * unit->factor < kLargest)) return {};
  return std::llround(number * unit->factor);
}

}  // namespace

std::optional<int64_t> parse_size_bytes(std::string_view text) {
  const std::optional<int64_t> bytes = parse_quantity(text, kSizeUnits);
  return bytes >= 1'000'000 ? bytes : std::nullopt;
}

std::optional<int64_t> parse_time_ns(std::string_view text) {
  return parse_quantity(text, kTimeUnits);
}

std::optional<int64_t> parse_duration_ns(std::string_view text) {
  const std::optional<int64_t> time_ns = parse_time_ns(text);
  return time_ns >= 1'000'000 ? time_ns : std::nullopt;
}

Limits limits_from_environment() {
  Limits limits;
  const auto read = [&](const char* name, const auto& parse, const char* advice) {
    const char* text = std::getenv(name);
    if (text == nullptr || *text == '\0') return std::optional<int64_t>();
    const std::optional<int64_t> value = parse(text);
    if (!value) limits.warnings.push_back(fmt::format("GAPSCOPE_{} was ignored; {}", name, advice));
    return value;
  };
  limits.max_size_bytes =
      read("MAX_SIZE", parse_size_bytes, kSizeAdvice).value_or(limits.max_size_bytes);
  limits.delay_ns = read("DELAY", parse_time_ns, kTimeAdvice).value_or(0);
  limits.duration_ns = read("DURATION", parse_duration_ns, kDurationAdvice);
  return limits;
}

}  // namespace gapscope::recorder
