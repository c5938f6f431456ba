// --max-size, --delay and --duration.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gapscope::recorder {

struct Limits {
  int64_t max_size_bytes = 2'000'000'000;
  int64_t delay_ns = 0;
  std::optional<int64_t> duration_ns;
  std::vector<std::string> warnings;
};

constexpr const char* kSizeAdvice = "give a size of 1MB or more, as in 500MB or 2GiB";
constexpr const char* kTimeAdvice = "give a time, as in 30s, 500ms, 10m or 2h";
constexpr const char* kDurationAdvice = "give a time of 1ms or more, as in 30s, 10m or 2h";

/// "2GB", "512MiB", "1.5g" or a number of bytes; nothing below 1 MB.
std::optional<int64_t> parse_size_bytes(std::string_view text);

/// "30s", "500ms", "10m", "2h", "1d" or a number of seconds.
std::optional<int64_t> parse_time_ns(std::string_view text);

/// Likewise, but nothing below 1 ms.
std::optional<int64_t> parse_duration_ns(std::string_view text);

/// As the collector hands them to its recorder. One that makes no sense is ignored, with a warning.
Limits limits_from_environment();

}  // namespace gapscope::recorder
