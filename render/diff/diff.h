// A diff for people, and as JSON. People get the largest changes either way in each table and then
// one row for the rest, so that every table adds up to the whole difference. JSON has every row.
#pragma once

#include <string>
#include <string_view>

#include "analyzers/diff/diff.h"
#include "render/document/document.h"

namespace gapscope::render {

/// "A step went from 4.10 ms to 1.20 ms: ..."
std::string verdict_phrase(const analyzers::Diff& diff);

Document lay_out(const analyzers::Diff& diff, std::string_view before_name,
                 std::string_view after_name);

/// The fields are a public contract, described in docs/diff.md: add to them, rename nothing.
std::string to_json(const analyzers::Diff& diff, std::string_view before_name,
                    std::string_view after_name);

}  // namespace gapscope::render
