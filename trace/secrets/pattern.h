// Regular expressions, through PCRE2.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace gapscope::inline trace {

class Pattern {
 public:
  /// The first two groups of a match, as views of the text; one that took no part is empty.
  using Visit = std::function<void(std::string_view first, std::string_view second)>;

  explicit Pattern(const std::string& expression);

  [[nodiscard]] bool is_in(std::string_view text) const;
  void for_each_match(std::string_view text, const Visit& visit) const;

 private:
  std::shared_ptr<void> code_;
};

}  // namespace gapscope::inline trace
