#include "trace/secrets/parameters.h"

#include <fmt/format.h>

#include <vector>

#include "trace/secrets/names.h"
#include "trace/secrets/pattern.h"

namespace gapscope::inline trace {
namespace {

/// Up to the next comma that is in no string and no brackets.
constexpr std::string_view kArgument =
    R"re((?(DEFINE)(?<part>"[^"]*+"|'[^']*+'|[(\[{](?:(?&part)|,)*+[)\]}]|[^,"'()\[\]{}]++)))re";

struct Call {
  std::string_view function;
  Pattern pattern;
  Secrecy secrecy;
};

Pattern call_with_string_at(std::string_view function, size_t position) {
  return Pattern(
      fmt::format(R"re(\b({})\((?:(?&part)*+,){{{}}}\s*+[rbf]{{0,2}}(?|"([^"]*+)|'([^']*+)){})re",
                  function, position, kArgument));
}

std::vector<Call> calls_with_secrets(const std::string& text) {
  static const Pattern kDefinition(
      std::string(R"re(\b(?|class\s++(\w++)|def\s++(\w++)\(((?:(?&part)|,)*+)))re")
          .append(kArgument));
  static const Pattern kParameter(
      std::string(R"re(\G\s*+(\w*+)()(?&part)*+,?)re").append(kArgument));
  constexpr size_t kMostParameters = 32;
  std::vector<Call> calls;
  std::string_view latest_class;
  kDefinition.for_each_match(text, [&](std::string_view name, std::string_view parameters) {
    if (parameters.data() == nullptr) latest_class = name;
    if (name == "__init__" && !latest_class.empty()) name = latest_class;
    size_t position = 0;
    kParameter.for_each_match(parameters, [&](std::string_view parameter, std::string_view) {
      // A bare `token` is as often a tokenizer's.
      if (secrecy_of(parameter) == Secrecy::sure && position < kMostParameters) {
        calls.push_back({name, call_with_string_at(name, position),
                         parameter == "token" ? Secrecy::in_doubt : Secrecy::sure});
      }
      if (parameter != "self" && parameter != "cls") ++position;
    });
  });
  return calls;
}

}  // namespace

void mask_positional_secrets(std::span<std::string> lines) {
  const std::string text = fmt::format("{}", fmt::join(lines, "\n"));
  for (const Call& call : calls_with_secrets(text)) {
    for (std::string& line : lines) {
      if (line.find(call.function) == std::string::npos) continue;
      std::string shown;
      size_t at = 0;
      call.pattern.for_each_match(line, [&](std::string_view /*function*/, std::string_view value) {
        if (!is_secret(call.secrecy, value)) return;
        const auto start = static_cast<size_t>(value.data() - line.data());
        shown.append(line, at, start - at).append("***");
        at = start + value.size();
      });
      if (at > 0) line = shown.append(line, at);
    }
  }
}

}  // namespace gapscope::inline trace
