#include "trace/secrets/names.h"

#include <algorithm>
#include <cctype>
#include <string>

#include "trace/secrets/pattern.h"

namespace gapscope::inline trace {
namespace {

bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// " hf api key " for `--hf-apiKey2`.
std::string words_of(std::string_view name) {
  std::string words = " ";
  char before = ' ';
  for (const char c : name) {
    const bool is_letter = is_upper(c) || is_lower(c);
    if ((!is_letter || (is_upper(c) && is_lower(before))) && !words.ends_with(' ')) words += ' ';
    if (is_letter) words += static_cast<char>(std::tolower(c));
    before = c;
  }
  return words.ends_with(' ') ? words : words + ' ';
}

}  // namespace

Secrecy secrecy_of(std::string_view name) {
  static const Pattern kRelated(
      "passw|passphrase|secret|credential|token |keys? |authoriz| (api|access|auth|hf) tokens | "
      "(pass|pw|pwd|auth|creds?|cookies?|"
      "bearer|jwt|dsn|pat|sig|signature|sas|webhook|login) ");
  static const Pattern kAboutIt(
      " (file|path|dir|directory|folder|name|env|var|len|length|size|count|type|mode|stdin|ids|"
      "index|idx) $|"
      " (pad|padding|eos|bos|eot|eod|unk|sep|cls|mask|stop|start|end|next|prev|last|first|per|max|"
      "min|num|special|image|placeholder|initializer|class|input|output|n|new) token |"
      " (forward|backward|num|n|first|second|one|two|single|multi|low|high|band) pass ");
  static const Pattern kSure(
      "passw|passphrase|secret|credential|authoriz|token $| (pass|pw|pwd|cookie|bearer|jwt) $|"
      "(api|access|private|auth|license|licence|encryption|signing|account|master|app|client|"
      "service|subscription|session|wandb|openai|anthropic|hf) ?keys? | (api|access|auth|hf) "
      "tokens ");
  const std::string words = words_of(name);
  if (!kRelated.is_in(words)) return Secrecy::none;
  if (kAboutIt.is_in(words) || name == "PWD") return Secrecy::in_doubt;
  // In code `key` is mostly a dictionary's, but a flag or a variable of that name is a credential.
  const bool is_key = name == "--key" || (words.ends_with(" key ") && name.ends_with("KEY"));
  return is_key || kSure.is_in(words) ? Secrecy::sure : Secrecy::in_doubt;
}

bool is_secret(Secrecy name, std::string_view value) {
  // A switch, a reference to the secret, a tokenizer's own token, or the file that holds it.
  static const Pattern kHarmless(
      R"(^(?:(?i:true|false|none|null|yes|no|on|off)|.{1,2}|\*+|\$[A-Z_][A-Z_0-9]*|\$\{[^-=]*\}|\$\{\{.*\}\}|\$\(.*|)"
      R"((?:\w+ )?\{[\w.]*\}|(?:\w+ )?\$[A-Z_]+|%s|<[\w/|]+>|\[[A-Z]+\]|[/~.][\w./-]*\.[a-z]{2,5})$)");
  static const Pattern kPlain(
      R"(^(?:[-+.\deE,]{1,12}|(?:(?:[A-Z]?[a-z]{1,16}\d{0,3}|\d{1,3})(?:[_./ -]|$)){1,6}|[A-Z]{1,10}(?:_[A-Z]{1,10}){1,4}|)"
      R"([/~.][\w./-]*)$)");
  if (name == Secrecy::none || value.empty() || kHarmless.is_in(value)) return false;
  return name == Secrecy::sure || !kPlain.is_in(value);
}

bool is_random_key(std::string_view name, std::string_view value) {
  static const Pattern kHexadecimal("^(?=.*\\d)(?=.*[a-f])[0-9a-f]{32,}$");
  static const Pattern kBase64("^[\\w+/-]{20,}={0,2}$");
  static const Pattern kChecksum(" (revision|rev|commit|sha|md|hash|digest|checksum|id|checkout) ");
  constexpr size_t kShortest = 20;
  if (value.size() < kShortest || kChecksum.is_in(words_of(name))) return false;
  if (kHexadecimal.is_in(value)) return true;
  if (!kBase64.is_in(value) || std::ranges::none_of(value, is_upper) ||
      std::ranges::none_of(value, is_lower) || std::ranges::none_of(value, is_digit)) {
    return false;
  }
  // Random text has few separators, and changes its kind of character at most places. A model's
  // name, as Qwen2-VL-7B-Instruct, has many of the first, and a class's name few of the second.
  const auto kind = [](char c) { return is_upper(c) ? 1 : is_lower(c) ? 2 : is_digit(c) ? 3 : 0; };
  size_t changes = 0;
  size_t separators = 0;
  for (size_t i = 1; i < value.size(); ++i) {
    const bool is_separator = kind(value[i]) == 0 && value[i] != '=';
    separators += is_separator ? 1 : 0;
    changes += !is_separator && kind(value[i]) != kind(value[i - 1]) ? 1 : 0;
  }
  const auto small_letters = static_cast<size_t>(std::ranges::count_if(value, is_lower));
  return separators * 10 <= value.size() && changes * 100 >= value.size() * 42 &&
         (value.size() >= 32 || small_letters * 100 <= value.size() * 60);
}

}  // namespace gapscope::inline trace
