#include "base/json.h"

namespace gapscope::inline base {

nlohmann::json parse_json(std::string_view text, const nlohmann::json::parser_callback_t& keep) {
  return nlohmann::json::parse(text, keep, /*allow_exceptions=*/false);
}

std::string dump_json(const nlohmann::json& value) {
  return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace gapscope::inline base
