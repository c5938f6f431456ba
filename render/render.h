// Results become output in two steps, so that nothing is written once for each format:
//
//   Report --report/, sections/--> Document --document/--> text, Markdown, HTML
//   Diff   --diff/--------------->
//
// JSON is a contract and holds everything, so it is made from the results themselves (json/).
#pragma once

#include <string>

#include "analyzers/diff/diff.h"
#include "analyzers/results/report.h"

namespace gapscope::render {

GAPSCOPE_VOCABULARY(Format, text, json, markdown, html);

struct Document;

/// `colour` applies to text only. A document has no JSON.
std::string render(const Document& document, Format format, bool colour = false);
/// Text leaves some sections out unless `details` are wanted.
std::string render(const analyzers::Report& report, Format format, std::string_view trace_name,
                   bool colour = false, bool details = false);
std::string render(const analyzers::Diff& diff, Format format, std::string_view before_name,
                   std::string_view after_name, bool colour = false);

}  // namespace gapscope::render
