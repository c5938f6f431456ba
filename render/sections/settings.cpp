// How the program has set its framework up.
#include "render/json/described.h"
#include "render/sections/sections.h"

namespace gapscope::render {
namespace {

std::vector<Section> settings_tables(const ReportContext& context) {
  Section section{
      .heading = "Settings", .columns = {{}, {}, {"", Column::Style::code}}, .is_detail = true};
  for (const analyzers::FrameworkSetting& setting : context.report.settings)
    section.rows.push_back({{setting.name, setting.value, context.name(setting.place)}});
  return {section};
}

Json settings_json(const ReportContext& context) {
  return {{"settings", json_of(context.report.settings)}};
}

}  // namespace

const ReportSection kSettingsSection{settings_tables, settings_json};

}  // namespace gapscope::render
