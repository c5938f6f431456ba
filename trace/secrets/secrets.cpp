#include "trace/secrets/secrets.h"

#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <set>
#include <shared_mutex>
#include <vector>

#include "base/json.h"
#include "trace/secrets/names.h"
#include "trace/secrets/pattern.h"

namespace gapscope::inline trace {
namespace {

/// The secrets in a text, as views of it. They may overlap.
using Found = std::vector<std::string_view>;

// In every pattern the first group is a name, and the second its value.
constexpr std::string_view kName = R"((?<![\w.-])(-{0,2}[A-Za-z_][\w.-]*+))";
/// Not in a URL, where the value ends at the next &, nor in a path such as runs/token=128/a.py.
constexpr std::string_view kSettingName = R"((?<![\w./?&-])(-{0,2}[A-Za-z_][\w.-]*+))";
constexpr std::string_view kFlag = R"((?<![\w.-])(--?[A-Za-z][\w.-]*+))";
/// A line that was cut short may lack the closing quote.
constexpr std::string_view kQuoted =
    R"re([rbfuRBFU]{0,2}(?|"""(.*?)(?:"""|$)|'''(.*?)(?:'''|$)|\\"(.*?)(?:\\"|$)|)re"
    R"re("(?![,) ])((?:[^"\\]++|\\.)*+)|'(?![,) ])((?:[^'\\]++|\\.)*+)))re";
constexpr std::string_view kBare = R"re(([^\s'"\\;&|][^\s'"]*+))re";

/// Looks ahead for the value, so that a name inside it is found too: `--env=TOKEN=x`.
Pattern named(std::string_view name, std::string_view between, std::string_view value) {
  return Pattern(std::string(name).append(between).append("(?=").append(value).append(")"));
}

void find_by_name(const Pattern& pattern, std::string_view text, Found& found) {
  pattern.for_each_match(text, [&](std::string_view name, std::string_view value) {
    if (is_secret(secrecy_of(name), value)) found.push_back(value);
  });
}

void find_by_form(std::string_view text, Found& found) {
  static const Pattern kForms(
      R"re((?<![A-Za-z0-9])()((?:hf_|api_org_|gh[pousr]_|gsk_|r8_|npm_|xai-|pplx-)[A-Za-z0-9]{20,}|)re"
      R"re((?:sk-|[sr]k_live_|github_pat_|glpat-|nvapi-|wandb_v1_|pypi-Ag|xox[abprs]-|ya29\.|AIza))re"
      R"re([\w-]{20,}|A[KS]IA[A-Z0-9]{16}\b|dapi[0-9a-f]{32}|eyJ[\w-]{8,}+\.eyJ[\w-]++\.[\w-]*))re");
  static const Pattern kPlaces(
      R"re(()(?|://[^\s/:@'"]*+:([^\s'"/]{1,2000}|(?!\d+/)[^\s'"]{1,200})@|https?://([\w-]{20,}|(?=[\w-]*\d)[\w-]{8,})@|)re"
      R"re(\b(?:Bearer|(?i:authorization): *\w+) +([\w.~+/=-]{6,})|)re"
      R"re(hooks\.slack\.com/services/([\w/]+)|/api/webhooks/([\w/-]+)|)re"
      R"re(-----BEGIN [A-Z ]*PRIVATE KEY-----([^'"]*+)|)re"
      R"re(\bauth ?= ?\w*\([^,()]*+, *["']([^'"]*+)|\blogin\(["']([^'"]*+)["']\)|)re"
      R"re(\b(?:login|HTTPBasicAuth)\([^,()=]*+, *["']([^'"]*+)|)re"
      R"re((?<!\S)(?:-u|--user)[ =]['"]?(?!\d+:)[\w.@-]++:(?!//)([^\s'"]+)|)re"
      R"re(\b(?:sshpass|login|mysql\w*)\s(?:[^;&|]{0,200}?\s)?-p ?([^\s-]\S*)))re");
  for (const Pattern* pattern : {&kForms, &kPlaces}) {
    pattern->for_each_match(text, [&](std::string_view /*name*/, std::string_view value) {
      if (is_secret(Secrecy::sure, value)) found.push_back(value);
    });
  }
}

void find_in_text(std::string_view text, Found& found) {
  static const std::array kNamed = {
      // `api_key="x"`, `"token": "x"`, `env["KEY"] = "x"`, `password: str = "x"`,
      // `set_secret("x")`.
      named(kName,
            R"re((?:\\?["'])?\]?(?:\s*+:\s*+[\w\[\]| ]{3,20}=|\s*+(?:[=!:]?=|:|\(| or ))\s*+)re",
            kQuoted),
      // `["--token", "x"]`, `getenv("HF_TOKEN", "x")`, `getenv("HF_TOKEN") or "x"`.
      named(R"re(["'](--[\w-]++|[A-Z][A-Z_0-9]++))re", R"re(["'](?:,|[)\]] or)\s*+)re", kQuoted),
      named(R"re((?:get|set|config|setdefault|pop)\(["']([\w.-]++))re", R"re(["'],\s*+)re",
            kQuoted),
      named(kName, R"re(\s*+=\s*+[\w.]++(?:\([^()]*+\))? or )re", kQuoted),
      named(R"re(#\s*+([\w.-]++))re", ": ", R"re((\S++)\s*+$)re"),
      // `add_argument("--token", type=str, default="x")`, `password: str = field(default="x")`.
      named(R"re(["'](--[\w-]++))re", R"re(["'].{0,200}?\bdefault\s*+=\s*+)re", kQuoted),
      named(kName, R"re((?:: [^=]{1,30}+|\s*+)=\s*+[\w.]++\(default=)re", kQuoted),
      named(R"re(["']([\w.-]++))re", R"re(["']:\s*+)re", R"re((\d{6,}+)\b)re"),
      named(R"re((?<![\w-])((?:[A-Za-z]++-)++[A-Za-z]++))re", ": ", R"re(([^\s'"]++))re"),
      named(kFlag, R"re((?:=|\s++))re",
            std::string("(?|").append(kQuoted).append("|(?!-)").append(kBare) + ")"),
      named(R"re((?<![\w./-])([A-Z_][A-Z_0-9]*+))re", "=",
            R"re((?![\w.]++[(\[]|[rbf]["']))re" + std::string(kBare)),
      named(R"re([?&;]([\w-]++))re", "=", R"re(([^\s&;#'"]++))re"),
      named(R"re(["']([A-Za-z][\w-]*+))re", ": ", R"re(([^\s'"{]*[\d-][^\s'"]*+)["'])re"),
      // With no quotes it may be code, as in `token=next_token`, but seldom with such a value.
      named(kSettingName, "=",
            R"re((?=[^\s,()\[]{6})(?![\w.]++[(\[])([\w.]*[\d@!-][^\s'",;)]*+))re")};
  static const Pattern kAnyQuoted(
      R"re((?:(?<![\w-])([\w-]++)["']?\]?\s*+[=:]\s*+)?["']([\w+/=-]{20,}+)["'])re");
  // The reason for a recompile has two values for one name.
  static const Pattern kChange(
      R"re((?<![\w.\[\]'])([\w.\[\]']++): [^;]{0,100}? became [\w ]*+'([^']*+))re");
  static const Pattern kFormer(
      R"re((?<![\w.\[\]'])([\w.\[\]']++): the Python value b?'([^']*+))re");
  for (const Pattern& pattern : kNamed) find_by_name(pattern, text, found);
  for (const Pattern* pattern : {&kChange, &kFormer}) find_by_name(*pattern, text, found);
  static const Pattern kList = named(kName, R"re(\s*+=\s*+\[)re", R"re((["'][^\]]*+))re");
  kList.for_each_match(text, [&](std::string_view name, std::string_view items) {
    if (secrecy_of(name) == Secrecy::sure) found.push_back(items);
  });
  // Within a string it is no code: `connect("user=me password=x")`.
  static const Pattern kString(R"re(()(?|"([^"]*+)"|'([^']*+)'))re");
  static const Pattern kInString =
      named(kSettingName, "=", R"re(([^\s;&,'"\\{}()\[]++)(?![(\[]))re");
  kString.for_each_match(text, [&](std::string_view /*name*/, std::string_view string) {
    find_by_name(kInString, string, found);
  });
  kAnyQuoted.for_each_match(text, [&](std::string_view name, std::string_view value) {
    if (is_random_key(name, value)) found.push_back(value);
  });
  find_by_form(text, found);
}

void find_in_command(std::string_view command, Found& found) {
  static const Pattern kSetting =
      named(kSettingName, "=", R"re((?![\w.]++[(\[]))re" + std::string(kBare));
  // An override as `WANDB.API_KEY x`, and a line of YAML that a program prints.
  static const Pattern kPair = named(R"re((?<!\S)([A-Z][A-Z_.]*[_.][A-Z]++))re", " ",
                                     R"re((?=[a-zA-Z_-]*[\d]|[a-z]++$)([^\s'"-]\S*+))re");
  static const Pattern kYaml = named(R"re(^\s*+([\w.-]++))re", ": ", R"re(([^\s'"]++)\s*+$)re");
  find_in_text(command, found);
  for (const Pattern* pattern : {&kSetting, &kPair, &kYaml}) find_by_name(*pattern, command, found);
}

/// Where the words are known, a value is whole even if it has spaces or quotes.
Found find_in_word(std::string_view before, std::string_view word) {
  static const Pattern kSetting(R"(^[-+]{0,2}(?:[\w.-]++=)??([\w.-]++)=(.*))");
  static const Pattern kWantsValue("^(?:-[^=]*|[A-Z][A-Z_.]*[_.][A-Z]+)$");
  static const Pattern kScriptFlag("^-[a-z]*c$");
  Found found;
  const bool follows_flag = kWantsValue.is_in(before);
  if ((follows_flag && !word.starts_with("--") && is_secret(secrecy_of(before), word)) ||
      is_random_key(before, word))
    found.push_back(word);
  // After `sh -c` the word is a whole command.
  if (!kScriptFlag.is_in(before)) find_by_name(kSetting, word, found);
  find_in_command(word, found);
  return found;
}

class KnownSecrets {
 public:
  KnownSecrets() {
    for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) learn("", *entry);
  }

  void learn(std::string_view before, std::string_view word) {
    // These would match by chance, as the password `training` would.
    static const Pattern kCommon("^(?:.{0,7}|[a-z]{0,10}|[a-z]+(?:_[a-z]+)+)$");
    constexpr size_t kMost = 1000;
    const std::lock_guard lock(mutex_);
    for (const std::string_view value : find_in_word(before, word)) {
      if (!kCommon.is_in(value) && values_.size() < kMost) values_.emplace(value);
    }
  }

  void find(std::string_view text, Found& found) {
    const std::shared_lock lock(mutex_);
    const auto is_in_word = [&](size_t at) {
      return at < text.size() && (std::isalnum(static_cast<unsigned char>(text[at])) != 0);
    };
    for (const std::string& value : values_) {
      for (size_t at = text.find(value); at != std::string::npos; at = text.find(value, at + 1)) {
        if (!is_in_word(at - 1) || !is_in_word(at + value.size()))
          found.push_back(text.substr(at, value.size()));
      }
    }
  }

 private:
  std::shared_mutex mutex_;
  std::set<std::string, std::less<>> values_;
};

KnownSecrets& known_secrets() {
  static KnownSecrets known;
  return known;
}

std::string without(Found found, std::string_view text) {
  std::ranges::sort(found, {}, &std::string_view::data);
  std::string rest;
  size_t at = 0;
  for (const std::string_view secret : found) {
    const auto start = static_cast<size_t>(secret.data() - text.data());
    if (start > at || rest.empty()) rest.append(text.substr(at, start - at)).append("***");
    at = std::max(at, start + secret.size());
  }
  return rest.append(text.substr(at));
}

std::string masked_plain(std::string_view text) {
  Found found;
  find_in_text(text, found);
  known_secrets().find(text, found);
  return without(std::move(found), text);
}

/// String by string, so that no mask takes a quote or half of an escape.
std::string masked_json(std::string_view json) {
  static const Pattern kMember(R"re((?:"([\w.-]*+)"\s*+:\s*+)?("(?:[^"\\]++|\\.)*+"))re");
  std::string rest;
  size_t at = 0;
  kMember.for_each_match(json, [&](std::string_view name, std::string_view quoted) {
    const std::string value = parse_json(quoted);
    const bool is_named = secrecy_of(name) == Secrecy::sure && is_secret(Secrecy::sure, value);
    const std::string shown = is_named ? "***" : masked_plain(value);
    if (shown == value) return;
    const auto start = static_cast<size_t>(quoted.data() - json.data());
    rest.append(json.substr(at, start - at)).append(dump_json(shown));
    at = start + quoted.size();
  });
  return rest.append(json.substr(at));
}

}  // namespace

std::string masked(std::string_view text) {
  // Most distinct texts of a trace are shapes.
  if (text.find_first_not_of("[],0123456789") == std::string::npos) return std::string(text);
  // Masked, two files could become one.
  static const Pattern kPath(R"(^/(?:[^\s?'"]*+$|[^?'"]*\.(?:py|jl)$))");
  if (kPath.is_in(text)) return std::string(text);
  const bool is_json = text.starts_with('{') && nlohmann::json::accept(text);
  return is_json ? masked_json(text) : masked_plain(text);
}

std::string masked_command(std::string_view command) {
  static const Pattern kLongWord(
      R"re((?:(?<!\S)([\w-]++)[ =])?(?<![^\s=])([\w+/-]{20,}+={0,2})(?!\S))re");
  Found found;
  find_in_command(command, found);
  kLongWord.for_each_match(command, [&](std::string_view name, std::string_view value) {
    if (is_random_key(name, value)) found.push_back(value);
  });
  known_secrets().find(command, found);
  return without(std::move(found), command);
}

std::vector<std::string> masked_words(std::span<const std::string> words) {
  std::vector<std::string> shown;
  std::string_view before;
  for (const std::string& word : words) {
    Found found = find_in_word(before, word);
    known_secrets().find(word, found);
    shown.push_back(without(std::move(found), word));
    before = word;
  }
  return shown;
}

void learn_secrets(std::span<const std::string> words) {
  std::string_view before;
  for (const std::string& word : words) {
    known_secrets().learn(before, word);
    before = word;
  }
}

}  // namespace gapscope::inline trace
