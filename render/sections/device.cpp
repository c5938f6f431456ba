// Why the GPU is idle, and its kernels and copies.

#include <fmt/format.h>

#include "base/numbers.h"
#include "base/quantities.h"
#include "render/json/described.h"
#include "render/sections/costs.h"
#include "render/sections/sections.h"

namespace gapscope::render {
namespace {

using Style = Column::Style;

constexpr size_t kMostDeviceRows = 5;
constexpr size_t kMostCopyRows = 8;

std::string count_per_step(const ReportContext& context, const analyzers::EventSum& events) {
  return rounded(ratio(events.count, context.report.step_count()));
}

Section idle_table(const ReportContext& context) {
  const analyzers::DeviceUse& device = context.report.device;
  const int64_t starved_ns = device.starved.ledger.total_ns();
  if (ratio(device.idle_ns, device.steady_ns) < 0.05) return {};
  Section section = lines_table(context, "While the GPU is idle", device.starved, kMostDeviceRows);
  std::string sentence = fmt::format("It has nothing queued for {} of the time",
                                     percent(ratio(starved_ns, device.steady_ns)));
  if (ratio(starved_ns, device.steady_ns) >= kLeastShare) {
    sentence +=
        fmt::format(", while the host's time goes to {}", main_categories(device.starved.ledger));
  }
  section.paragraphs = {fmt::format("{}. For {} it is idle with work queued.", sentence,
                                    percent(ratio(device.idle_ns - starved_ns, device.steady_ns)))};
  return section;
}

Section kernels_table(const ReportContext& context) {
  Section section{"Kernels, on the critical path or not",
                  {{"", Style::number},
                   {"kernel", Style::code},
                   {"class"},
                   {"per step", Style::number},
                   {"each", Style::number}}};
  for (const auto* entry :
       costliest_first(context.report.device.kernels, &analyzers::EventSum::duration_ns)) {
    const auto& [kernel, events] = *entry;
    if (section.rows.size() == kMostDeviceRows) break;
    section.rows.push_back(
        {{context.share(events.duration_ns), kernel.first,
          kernel.second == Role::none ? "" : spoken(kernel.second), count_per_step(context, events),
          duration(events.duration_ns / events.count)}});
  }
  return section;
}

Section copies_table(const ReportContext& context) {
  Section section{"Copies",
                  {{"", Style::number},
                   {"direction"},
                   {"host memory"},
                   {"per step", Style::number},
                   {"mean size", Style::number},
                   {"each", Style::number},
                   {"bandwidth", Style::number}}};
  for (const auto* entry :
       costliest_first(context.report.device.copies, &analyzers::EventSum::duration_ns)) {
    const auto& [group, events] = *entry;
    if (section.rows.size() == kMostCopyRows) break;
    const bool sized = events.bytes != kUnknown;
    const bool timed = sized && events.duration_ns > 0;
    section.rows.push_back(
        {{context.share(events.duration_ns), spoken(group.direction),
          group.host_memory == HostMemory::unknown ? "" : spoken(group.host_memory),
          count_per_step(context, events), sized ? byte_size(events.bytes / events.count) : "",
          duration(events.duration_ns / events.count),
          timed ? byte_size(scaled(events.bytes, ratio(1'000'000'000, events.duration_ns))) + "/s"
                : ""}});
  }
  return section;
}

std::vector<Section> device_tables(const ReportContext& context) {
  return {idle_table(context), kernels_table(context), copies_table(context)};
}

Json use_json(const analyzers::DeviceUse& use) {
  if (use.steady_ns == 0) return {};
  Json kernels = Json::array();
  for (const auto* entry : costliest_first(use.kernels, &analyzers::EventSum::duration_ns)) {
    const auto& [name, role] = entry->first;
    kernels.push_back(
        joined({{"name", name}, {"class", role == Role::none ? Json() : json_of(role)}},
               json_of(entry->second)));
  }
  Json copies = Json::array();
  for (const auto* entry : costliest_first(use.copies, &analyzers::EventSum::duration_ns)) {
    const auto& [group, events] = *entry;
    copies.push_back(
        joined(joined(json_of(group), {{"bytes", known(events.bytes)}}), json_of(events)));
  }
  return {{"idle_ns", use.idle_ns},
          {"starved", joined(cost_json(use.starved.ledger), {{"lines", lines_json(use.starved)}})},
          {"kernels", kernels},
          {"copies", copies}};
}

Json device_json(const ReportContext& context) {
  Json totals = json_of(context.report.totals);
  for (const auto& [direction, events] : context.report.totals.copies)
    totals["memcpy"][key_text(direction)]["bytes"] = known(events.bytes);
  return {{"device", use_json(context.report.device)}, {"totals", totals}};
}

}  // namespace

const ReportSection kDeviceSection{device_tables, device_json};

}  // namespace gapscope::render
