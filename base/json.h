// nlohmann's parser and printer, compiled once: each costs seconds in every file that calls it.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

namespace gapscope::inline base {

/// A discarded value if the text is malformed. `keep` is called as by nlohmann::json::parse.
nlohmann::json parse_json(std::string_view text,
                          const nlohmann::json::parser_callback_t& keep = {});

/// On one line, with invalid UTF-8 replaced.
std::string dump_json(const nlohmann::json& value);

}  // namespace gapscope::inline base
