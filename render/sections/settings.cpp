// How the program has set its framework up.
#include "base/strings.h"
#include "render/json/described.h"
#include "render/sections/sections.h"

namespace gapscope::render {
namespace {

std::vector<Section> settings_tables(const ReportContext& context) {
  Section section{
      .heading = "Settings", .columns = {{}, {}, {"", Column::Style::code}}, .is_detail = true};
  for (const analyzers::FrameworkSetting& setting : context.report.settings) {
    // A phrase would be cut short in a cell.
    const bool is_phrase = contains(setting.value, " ");
    Row& row = section.rows.emplace_back(
        Row{{setting.name, is_phrase ? "" : setting.value, context.name(setting.place)}});
    if (is_phrase) row.notes = {setting.value};
  }
  return {section};
}

Json settings_json(const ReportContext& context) {
  return {{"settings", json_of(context.report.settings)}};
}

}  // namespace

const ReportSection kSettingsSection{settings_tables, settings_json};

}  // namespace gapscope::render
