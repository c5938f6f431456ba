#include "formats/json/json_repair.h"

#include <fmt/format.h>

#include <charconv>

#include "base/strings.h"
#include "formats/input/limits.h"

namespace gapscope::formats {
namespace {

constexpr std::string_view kBlanks = " \t\r\n";

std::string_view skip_blanks(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(kBlanks), text.size()));
}

bool ends_or_starts_with(std::string_view text, std::string_view characters) {
  return text.empty() || characters.find(text.front()) != std::string_view::npos;
}

bool starts_with_key(std::string_view text) {
  constexpr size_t kLongestKey = 200;
  if (!text.starts_with('"')) return text.empty();
  const size_t end = text.substr(0, kLongestKey).find_first_of("\"\n", 1);
  if (end == std::string_view::npos) return text.size() < kLongestKey;
  return text[end] == '"' && ends_or_starts_with(skip_blanks(text.substr(end + 1)), ":");
}

/// The UTF-16 unit of an escape such as \u00e9 at the start of `text`, or -1.
int escaped_unit(std::string_view text) {
  if (text.size() < 6 || !text.starts_with("\\u")) return -1;
  uint16_t unit = 0;
  return std::from_chars(&text[2], &text[5] + 1, unit, 16).ptr == &text[5] + 1 ? unit : -1;
}

class Repairer {
 public:
  explicit Repairer(std::string_view source) : rest_(source) {}

  RepairedJson run() {
    const size_t available = rest_.size();
    while (!rest_.empty() && open_.size() <= kNestingLimit) {
      token();
      if (open_.empty()) break;
    }
    result_.source_size = available - rest_.size();
    result_.ran_out = result_.ran_out || (rest_.empty() && !open_.empty());
    return std::move(result_);
  }

 private:
  void copy(size_t count) {
    result_.text += rest_.substr(0, count);
    rest_.remove_prefix(std::min(count, rest_.size()));
  }

  void replace(size_t count, std::string_view text, std::string_view warning) {
    result_.text += text;
    result_.warnings.insert(warning);
    rest_.remove_prefix(count);
  }

  void token() {
    const char c = rest_.front();
    if (const size_t blanks = rest_.size() - skip_blanks(rest_).size(); blanks > 0) {
      copy(blanks);
      return;
    }
    if (previous_ == ':' && (c == ',' || c == '}')) {
      replace(0, "null", "arguments without a value were left out");
    }
    if (c == '"') {
      string();
    } else if (ends_or_starts_with(rest_, "{}[],:")) {
      if (c == '{' || c == '[') open_ += c;
      if ((c == '}' || c == ']') && !open_.empty()) open_.pop_back();
      copy(1);
    } else {
      word();
    }
    previous_ = c;
  }

  void word() {
    const size_t size = std::min(rest_.find_first_of(" \t\r\n{}[],:\""), rest_.size());
    const std::string_view text = rest_.substr(0, size);
    if (size == rest_.size()) {
      result_.ran_out = true;
      rest_ = {};
    } else if (starts_with_any(text.substr(text.starts_with('-') ? 1 : 0),
                               {"nan", "NaN", "inf", "Inf"})) {
      replace(size, "null", "numbers written as nan or inf were left out");
    } else {
      copy(size);
    }
  }

  /// Whether JSON can go on like this after a string.
  [[nodiscard]] bool can_follow_string(std::string_view text) const {
    if (open_.empty() || (open_.back() == '{' && previous_ != ':')) return true;
    text = skip_blanks(text);
    if (text.empty()) return true;
    const bool in_object = open_.back() == '{';
    const std::string_view next = skip_blanks(text.substr(1));
    if (text.front() == (in_object ? '}' : ']')) return ends_or_starts_with(next, ",}]");
    if (text.front() != ',') return false;
    return in_object ? starts_with_key(next) || next.starts_with('}')
                     : ends_or_starts_with(next, "\"[]{-0123456789ntf");
  }

  void string() {
    copy(1);
    while (!rest_.empty()) {
      const auto c = static_cast<unsigned char>(rest_.front());
      if (c == '\\') {
        escape();
      } else if (c < 0x20) {
        replace(1, fmt::format("\\u{:04x}", c), "control characters in strings were escaped");
      } else if (c != '"') {
        copy(1);
      } else if (can_follow_string(rest_.substr(1))) {
        copy(1);
        return;
      } else {
        replace(1, "\\\"", "unescaped quotes in strings were escaped");
      }
    }
    result_.ran_out = true;
  }

  void escape() {
    constexpr std::string_view kWarning = "stray backslashes in strings were escaped";
    const int unit = escaped_unit(rest_);
    const std::string_view after = skip_blanks(rest_.substr(std::min<size_t>(2, rest_.size())));
    // A name that ends in a backslash swallows its closing quote.
    const bool hides_the_end = rest_.starts_with("\\\"") && after.starts_with(',') &&
                               starts_with_key(skip_blanks(after.substr(1)));
    if (unit >> 10 == 0xd800 >> 10 && escaped_unit(rest_.substr(6)) >> 10 != 0xdc00 >> 10) {
      replace(6, "\\ufffd", "halves of surrogate pairs in strings were replaced");
    } else if (!hides_the_end &&
               (unit >= 0 || ends_or_starts_with(rest_.substr(1), "\"\\/bfnrt"))) {
      copy(2);
    } else {
      replace(1, "\\\\", kWarning);
    }
  }

  std::string_view rest_;
  std::string open_;   // the brackets not yet closed
  char previous_ = 0;  // how the last token began
  RepairedJson result_;
};

}  // namespace

RepairedJson repair_json_value(std::string_view source) { return Repairer(source).run(); }

}  // namespace gapscope::formats
