// Numbers as people read them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace gapscope::inline base {

std::string with_commas(int64_t number);                    // 1,200
std::string counted(int64_t count, std::string_view noun);  // 1 step, 1,200 steps
std::string percent(double share);                          // 58%, 1.4%, <0.1%
std::string duration(int64_t ns);                           // 768 ns, 4.1 ms, 147 ms
std::string byte_size(int64_t bytes);                       // 400 B, 19.3 MB
std::string flop_rate(double flops_per_s);                  // 58 GFLOP/s
std::string rounded(double value);                          // 0.5, 12, 1,200

/// Two amounts that are read against each other. They get as many digits as it takes to show how
/// they differ: 1.002 ms and 1.006 ms.
using QuantityPair = std::pair<std::string, std::string>;
QuantityPair durations(double first_ns, double second_ns);
QuantityPair byte_sizes(double first, double second);
QuantityPair amounts(double first, double second);

}  // namespace gapscope::inline base
