// How near the kernels come to the hardware's peak.
#include "render/sections/efficiency.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "render/json/described.h"
#include "render/sections/sections.h"

namespace gapscope::render {
namespace {

using analyzers::KernelTotals;
using Style = Column::Style;

constexpr size_t kMostEfficiencyRows = 6;
constexpr size_t kMostRooflinePoints = 40;
constexpr double kLeastEfficiencyShare = 0.02;
/// Kernels that take less of the step are not what it waits for.
constexpr double kKernelsMatter = 0.3;
constexpr double kWellExamined = 0.9;
constexpr double kNearThePeak = 0.7;

double quotient(double part, double whole) { return whole > 0 ? part / whole : 0; }
double flops_per_s_of(const KernelTotals& totals) {
  return 1e18 * quotient(totals.gigaflops, totals.examined_ns);
}
double bytes_per_s_of(const KernelTotals& totals) {
  return 1e18 * quotient(totals.gigabytes, totals.examined_ns);
}
bool is_examined(const KernelTotals& totals) {
  return totals.examined_ns > 0 && totals.examined_ns >= kWellExamined * totals.ns;
}

/// Over the steps' whole time; 0 unless nearly all products are counted.
double steps_flops_per_s(const analyzers::Efficiency& efficiency) {
  return is_examined(efficiency.products)
             ? 1e18 * quotient(efficiency.products.gigaflops, efficiency.steps_ns)
             : 0;
}

std::string bound_of(const KernelTotals& totals) {
  if (totals.least_ns <= 0) return "";
  return totals.arithmetic_ns > totals.memory_ns ? "arithmetic" : "memory";
}

std::string rate_phrase(const KernelTotals& totals) {
  if (totals.examined_ns <= 0) return "";
  return totals.gigaflops > 0 && bound_of(totals) != "memory"
             ? flop_rate(flops_per_s_of(totals))
             : byte_size(std::llround(std::min(1e18, bytes_per_s_of(totals)))) + "/s";
}

std::string name_with_shapes(const std::pair<std::string, std::string>& key) {
  return key.second.empty() || key.second == key.first ? key.first : key.first + " " + key.second;
}

auto costliest_operators(const analyzers::Efficiency& efficiency) {
  return costliest_first(efficiency.operators,
                         [](const analyzers::OperatorEfficiency& row) { return row.totals.ns; });
}

std::string unexamined_phrase(const analyzers::Report& report) {
  const analyzers::Efficiency& efficiency = report.efficiency;
  const double share = 1 - quotient(efficiency.kernels.examined_ns, efficiency.kernels.ns);
  if (efficiency.kernels.ns <= 0 || share <= 1 - kWellExamined) return "";
  const bool has_none = efficiency.kernels.examined_ns == 0;
  return fmt::format("For {} of the kernels' time there are no shapes, and so no FLOPs. {}",
                     has_none ? "all" : percent(share),
                     has_none && report.capture.source == "kineto"
                         ? "Record with record_shapes=True, and without CUDA graphs."
                     : has_none && report.capture.source != "gapscope"
                         ? "gapscope run records them."
                         : "Kernels in a CUDA graph, generated or custom ones, and loops of "
                           "unknown length have none.");
}

std::string products_phrase(const analyzers::Efficiency& efficiency) {
  if (efficiency.products.gigaflops <= 0) return "";
  const std::string rate = flop_rate(flops_per_s_of(efficiency.products));
  const double peak = 1e9 * efficiency.peak.gigaflops_per_s;
  if (peak <= 0) return fmt::format("Products run at {}; {}.", rate, efficiency.peak.source);
  std::string phrase = fmt::format("Products run at {}, where the peak in {} is {} ({}).", rate,
                                   efficiency.peak.dtype, flop_rate(peak), efficiency.peak.source);
  if (const double all = steps_flops_per_s(efficiency); all > 0)
    phrase += fmt::format(" Whole steps reach {}{} of it (MFU).",
                          efficiency.extrapolated_steps > 0 ? "about " : "", percent(all / peak));
  return phrase;
}

Section efficiency_table(std::string heading, std::string subject) {
  return {std::move(heading),
          {{"", Style::number},
           {std::move(subject), Style::code},
           {"rate", Style::number},
           {"bound by", Style::text},
           {"of that limit", Style::number}}};
}

void add_efficiency_row(const analyzers::Efficiency& efficiency, std::string name,
                        const KernelTotals& totals, Section& section) {
  // The sampled steps may have been slower than most.
  const double share = std::min(1.0, quotient(totals.ns, efficiency.steps_ns));
  if (section.rows.size() == kMostEfficiencyRows || share < kLeastEfficiencyShare) return;
  section.rows.push_back(
      {{percent(share), std::move(name), rate_phrase(totals), bound_of(totals),
        totals.least_ns > 0 ? percent(quotient(totals.least_ns, totals.examined_ns)) : ""}});
}

RooflinePlot roofline_of(const analyzers::Efficiency& efficiency) {
  RooflinePlot plot{1e9 * efficiency.peak.gigaflops_per_s, 1e9 * efficiency.peak.gigabytes_per_s};
  for (const auto* entry : costliest_operators(efficiency)) {
    const KernelTotals& totals = entry->second.totals;
    if (plot.points.size() < kMostRooflinePoints && totals.gigaflops > 0 && totals.gigabytes > 0 &&
        totals.examined_ns > 0) {
      plot.points.push_back({name_with_shapes(entry->first), totals.gigaflops / totals.gigabytes,
                             flops_per_s_of(totals), quotient(totals.ns, efficiency.steps_ns)});
    }
  }
  return plot;
}

Section modules_efficiency_table(const analyzers::Efficiency& efficiency) {
  Section section = efficiency_table("Efficiency by module", "module");
  section.is_detail = true;
  for (const auto* entry : costliest_first(efficiency.modules, &KernelTotals::ns)) {
    const auto& [model, name] = entry->first;
    add_efficiency_row(efficiency, name.empty() ? model : fmt::format("{}.{}", model, name),
                       entry->second, section);
  }
  return section;
}

std::vector<Section> efficiency_tables(const ReportContext& context) {
  const analyzers::Efficiency& efficiency = context.report.efficiency;
  if (efficiency.kernels.ns <= 0) return {};
  Section section = efficiency_table("Efficiency of a step's kernels", "operator");
  section.is_detail = quotient(efficiency.kernels.ns, efficiency.steps_ns) < kKernelsMatter;
  const bool has_rates = efficiency.kernels.examined_ns > 0;
  if (!has_rates)
    section.columns = {section.columns[0], section.columns[1], {"line", Column::Style::code}};
  for (const auto* entry : costliest_operators(efficiency)) {
    const analyzers::OperatorEfficiency& row = entry->second;
    const size_t rows = section.rows.size();
    add_efficiency_row(efficiency, name_with_shapes(entry->first), row.totals, section);
    if (has_rates || section.rows.size() == rows) continue;
    section.rows.back().cells.resize(2);
    section.rows.back().cells.push_back(row.place.empty() ? "" : context.name(row.place.front()));
  }
  for (std::string phrase : {products_phrase(efficiency), unexamined_phrase(context.report)}) {
    if (!phrase.empty()) section.paragraphs.push_back(std::move(phrase));
  }
  section.roofline = roofline_of(efficiency);
  return {section, modules_efficiency_table(efficiency)};
}

Json positive(double value) { return value > 0 ? Json(value) : Json(); }

Json totals_json(const analyzers::Efficiency& efficiency, const KernelTotals& totals) {
  const bool has_work = totals.examined_ns > 0;
  return {{"share", quotient(totals.ns, efficiency.steps_ns)},
          {"calls_per_step", quotient(totals.calls, efficiency.steps)},
          {"examined", quotient(totals.examined_ns, totals.ns)},
          {"flops_per_step",
           has_work ? Json(1e9 * quotient(totals.gigaflops, efficiency.steps)) : Json()},
          {"bytes_per_step", positive(1e9 * quotient(totals.gigabytes, efficiency.steps))},
          {"flops_per_s", positive(flops_per_s_of(totals))},
          {"bytes_per_s", positive(bytes_per_s_of(totals))},
          {"share_of_peak", positive(quotient(totals.arithmetic_ns, totals.examined_ns))},
          {"bound", known(bound_of(totals))},
          {"share_of_limit", positive(quotient(totals.least_ns, totals.examined_ns))}};
}

Json efficiency_json(const ReportContext& context) {
  const analyzers::Efficiency& efficiency = context.report.efficiency;
  if (efficiency.kernels.ns <= 0) return {{"efficiency", nullptr}};
  Json operators = Json::array();
  for (const auto* entry : costliest_operators(efficiency)) {
    const analyzers::OperatorEfficiency& row = entry->second;
    operators.push_back(
        joined(joined({{"name", entry->first.first},
                       {"shapes", known(row.shapes)},
                       {"kernel", known(row.kernel)}},
                      json_of(row.place.empty() ? analyzers::SourceLocation{} : row.place.front())),
               totals_json(efficiency, row.totals)));
  }
  Json modules = Json::array();
  for (const auto* entry : costliest_first(efficiency.modules, &KernelTotals::ns))
    modules.push_back(joined({{"model", entry->first.first}, {"name", entry->first.second}},
                             totals_json(efficiency, entry->second)));
  const double flops_per_s = steps_flops_per_s(efficiency);
  const double peak = 1e9 * efficiency.peak.gigaflops_per_s;
  return {{"efficiency",
           {{"flops_per_s", positive(flops_per_s)},
            {"flops_per_step",
             positive(flops_per_s * quotient(efficiency.steps_ns, efficiency.steps) / 1e9)},
            {"estimated", efficiency.extrapolated_steps > 0},
            {"mfu", positive(quotient(flops_per_s, peak))},
            {"peak_flops_per_s", positive(peak)},
            {"peak_bytes_per_s", positive(1e9 * efficiency.peak.gigabytes_per_s)},
            {"peak_dtype", known(efficiency.peak.dtype)},
            {"peak_source", efficiency.peak.source},
            {"kernels", totals_json(efficiency, efficiency.kernels)},
            {"products", totals_json(efficiency, efficiency.products)},
            {"operators", operators},
            {"modules", modules}}}};
}

}  // namespace

const ReportSection kEfficiencySection{efficiency_tables, efficiency_json};

std::string kernels_verdict(const analyzers::Report& report) {
  const analyzers::Efficiency& efficiency = report.efficiency;
  const KernelTotals& kernels = efficiency.kernels;
  if (!is_examined(kernels) || efficiency.operators.empty()) {
    return "No finding, but busy kernels need not be efficient, and these could not be examined "
           "for want of shapes.";
  }
  if (efficiency.peak.gigaflops_per_s <= 0) {
    return fmt::format("No finding, but the kernels could not be held against a peak: {}.",
                       efficiency.peak.source);
  }
  const double of_peak = quotient(kernels.arithmetic_ns, kernels.ns);
  if (of_peak >= kNearThePeak && efficiency.extrapolated_steps > 0) {
    return fmt::format(
        "No finding, and the kernels run at {} of the peak, but only a part of a step was "
        "recorded; --full records all.",
        percent(of_peak));
  }
  if (of_peak >= kNearThePeak && report.capture.source != "gapscope") {
    return fmt::format(
        "No finding, and the kernels run at {} of the peak. But padding and unused gradients show "
        "only under gapscope run.",
        percent(of_peak));
  }
  if (of_peak >= kNearThePeak) {
    return fmt::format(
        "Nothing to gain in {}: the kernels run at {} of its peak, and no needless work was found. "
        "Not examined: {}results that are computed and then thrown away, and whether less "
        "precision, a smaller model or another algorithm would do.",
        efficiency.peak.dtype, percent(of_peak),
        report.device.steady_ns > 0 ? "masks on the device, " : "");
  }
  const auto* slackest =
      std::ranges::max(costliest_operators(efficiency), {}, [](const auto* entry) {
        return entry->second.totals.ns - entry->second.totals.arithmetic_ns;
      });
  const KernelTotals& totals = slackest->second.totals;
  const bool waits_for_memory =
      bound_of(totals) == "memory" && quotient(totals.least_ns, totals.ns) >= kNearThePeak;
  return fmt::format(
      "No finding, although the kernels reach only {} of the peak. Most is lost in {}, which {}.",
      percent(of_peak), name_with_shapes(slackest->first),
      waits_for_memory
          ? "is bound by memory: only fewer or smaller numbers, or more work on each, would help"
          : "is slower than the hardware allows, for no cause of a known kind");
}

}  // namespace gapscope::render
