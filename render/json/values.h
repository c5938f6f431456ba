// Reports, diffs, checks and benchmarks all print JSON, and a reader should meet one spelling in
// all: null for what is not known, all categories in a ledger, and four keys for a line of code.
// These functions are that spelling; described.h extends it to any result type.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "analyzers/results/category.h"
#include "analyzers/results/source_location.h"

namespace gapscope::render {

using Json = nlohmann::ordered_json;

/// Null for kUnknown, or for an empty text.
Json known(int64_t value);
Json known(const std::string& text);

Json json_of(const analyzers::Ledger& ledger);
Json json_of(const analyzers::SourceLocation& place);

/// The keys of both objects, those of `first` first.
Json joined(Json first, const Json& second);

/// Puts the keys of `more` right behind `key`, which `object` has.
void insert_after(Json& object, std::string_view key, const Json& more);

/// As ASCII, so that no name can reach a terminal as a control character.
std::string printed(const Json& json);

}  // namespace gapscope::render
