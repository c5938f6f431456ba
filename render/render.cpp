#include "render/render.h"

#include <algorithm>

#include "render/diff/diff.h"
#include "render/report/report.h"

namespace gapscope::render {

std::string render(const Document& document, Format format, bool colour) {
  if (format == Format::markdown) return to_markdown(document);
  return format == Format::html ? to_html(document) : to_text(document, colour);
}

std::string render(const analyzers::Report& report, Format format, std::string_view trace_name,
                   bool colour, bool details) {
  if (format == Format::json) return to_json(report);
  Document document = lay_out(report, trace_name);
  if (format == Format::text && !details) {
    const bool has_more = std::ranges::any_of(document.sections, [](const Section& section) {
      return section.is_detail && !(section.rows.empty() && section.paragraphs.empty());
    });
    std::erase_if(document.sections, [](const Section& section) { return section.is_detail; });
    if (has_more)
      document.sections.push_back(
          {.paragraphs = {"For operators and more: gapscope report --details"}});
  }
  return render(document, format, colour);
}

std::string render(const analyzers::Diff& diff, Format format, std::string_view before_name,
                   std::string_view after_name, bool colour) {
  return format == Format::json ? to_json(diff, before_name, after_name)
                                : render(lay_out(diff, before_name, after_name), format, colour);
}

}  // namespace gapscope::render
