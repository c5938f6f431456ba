#include "base/json_text.h"

#include <rapidjson/writer.h>

namespace gapscope::inline base {
namespace {

/// RapidJSON's output stream, which fixes the spelling.
struct Appender {
  using Ch = char;
  void Put(char c) const { json += c; }
  void Flush() const {}
  std::string& json;
};

}  // namespace

void append_quoted(std::string& json, std::string_view text) {
  Appender appender{json};
  rapidjson::Writer<Appender>(appender).String(text.empty() ? "" : text.data(),
                                               static_cast<rapidjson::SizeType>(text.size()));
}

}  // namespace gapscope::inline base
