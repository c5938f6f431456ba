// AddressSanitizer ends a program in which another library precedes its own, lest that one replace
// malloc. The collector replaces no such function, and passes on the calls that it stands before.
#pragma once

#include <string>
#include <string_view>

namespace gapscope::inline trace::spool {

constexpr const char* kAsanVariable = "ASAN_OPTIONS";
constexpr const char* kAsanAllowsPreloading = "verify_asan_link_order=0";

/// `users` is the variable's value, or null.
inline std::string asan_options_for_preloading(const char* users) {
  const std::string_view options = users != nullptr ? users : "";
  if (options.find("verify_asan_link_order") != std::string_view::npos) return users;
  return kAsanAllowsPreloading + std::string(options.empty() ? "" : ":").append(options);
}

}  // namespace gapscope::inline trace::spool
