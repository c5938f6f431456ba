#include "trace/secrets/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <stdexcept>

namespace gapscope::inline trace {

Pattern::Pattern(const std::string& expression) {
  int error = 0;
  PCRE2_SIZE offset = 0;
  pcre2_code* code = pcre2_compile(reinterpret_cast<PCRE2_SPTR>(expression.data()),
                                   expression.size(), PCRE2_DOTALL, &error, &offset, nullptr);
  if (code == nullptr) throw std::invalid_argument("a pattern cannot be compiled: " + expression);
  pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
  code_ = std::shared_ptr<pcre2_code>(code, pcre2_code_free);
}

bool Pattern::is_in(std::string_view text) const {
  bool found = false;
  for_each_match(text, [&](std::string_view, std::string_view) { found = true; });
  return found;
}

void Pattern::for_each_match(std::string_view text, const Visit& visit) const {
  constexpr int kGroups = 3;
  const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> match(
      pcre2_match_data_create(kGroups, nullptr), pcre2_match_data_free);
  if (!match) throw std::bad_alloc();
  const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(match.get());
  for (size_t from = 0; from < text.size(); from = std::max(from + 1, bounds[1])) {
    const int set = pcre2_match(static_cast<pcre2_code*>(code_.get()),
                                reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), from, 0,
                                match.get(), nullptr);
    if (set < 0) return;
    const auto group = [&](size_t number) {
      const bool is_set =
          (set == 0 || number < static_cast<size_t>(set)) && bounds[2 * number] != PCRE2_UNSET;
      if (!is_set) return std::string_view();
      return text.substr(bounds[2 * number], bounds[2 * number + 1] - bounds[2 * number]);
    };
    visit(group(1), group(2));
  }
}

}  // namespace gapscope::inline trace
