#include "check/report/peaks.h"

#include <fmt/format.h>

#include "base/numbers.h"
#include "base/quantities.h"
#include "render/diff/peaks.h"
#include "render/phrases/phrases.h"

namespace gapscope::check {
namespace {

render::LocationNamer namer_for_holders(const PeakComparison& peak) {
  std::set<std::string> files;
  for (const analyzers::HolderChange& line : peak.lines) files.insert(line.place().file);
  return render::LocationNamer(std::move(files));
}

int64_t growth_bytes_of(const PeakComparison& peak) {
  return peak.highest_head_bytes() - peak.highest_base_bytes();
}

/// "+12%", or empty if that would round to nothing or the base has no peak.
std::string growth_share_of(const PeakComparison& peak) {
  const double share = ratio(growth_bytes_of(peak), peak.highest_base_bytes());
  return std::abs(share) < 0.001 ? "" : (share > 0 ? "+" : "") + percent(share);
}

QuantityPair sizes_of(const PeakComparison& peak) {
  if (growth_share_of(peak).empty())
    return {byte_size(peak.highest_base_bytes()), byte_size(peak.highest_head_bytes())};
  return byte_sizes(static_cast<double>(peak.highest_base_bytes()),
                    static_cast<double>(peak.highest_head_bytes()));
}

std::string peak_phrase(const PeakComparison& peak) {
  const auto [base, head] = sizes_of(peak);
  const std::string share = growth_share_of(peak);
  return fmt::format(
      "the {} of memory on {} {}{}", peak.is_exact ? "peak" : "sampled peak", peak.device,
      base == head ? "stayed at " + head : fmt::format("went from {} to {}", base, head),
      share.empty() ? "" : " (" + share + ")");
}

render::Json holder_json(const analyzers::HolderChange& line) {
  return render::joined(render::json_of(line.place()), {{"use", name_of(line.use)},
                                                        {"base_bytes", line.before_bytes},
                                                        {"head_bytes", line.after_bytes}});
}

render::Json answer_json(std::optional<Answer> answer) {
  return answer ? render::Json(name_of(*answer)) : render::Json();
}

}  // namespace

std::string memory_phrase(const MemoryVerdict& memory) {
  if (!memory.answer) return "";
  const PeakComparison* peak = memory.deciding();
  if (peak == nullptr) return memory.why_inconclusive;
  std::string phrase = peak_phrase(*peak);
  if (memory.answer == Answer::inconclusive) return phrase + ", but " + memory.why_inconclusive;
  if (memory.answer == Answer::no_regression || peak->lines.empty()) return phrase;
  const analyzers::HolderChange& line = peak->lines.front();
  return fmt::format(
      "{}, most at {} ({})", phrase,
      line.place().known() ? namer_for_holders(*peak)(line.place()) : "no known line",
      render::signed_byte_size(line.delta_bytes()));
}

render::Section peaks_section(const CheckResult& result) {
  constexpr auto kNumber = render::Column::Style::number;
  render::Section section{"Peak of memory, in the highest run",
                          {{}, {"base", kNumber}, {"head", kNumber}, {"change", kNumber}}};
  const std::vector<PeakComparison>& peaks = result.memory.peaks;
  for (const PeakComparison& peak : peaks) {
    const auto [base, head] = sizes_of(peak);
    const std::string share = growth_share_of(peak);
    const std::string change =
        base == head ? "none" : render::signed_byte_size(growth_bytes_of(peak));
    section.rows.push_back({{peak.device, base, head, share.empty() ? change : share}});
  }
  if (!std::ranges::all_of(peaks, &PeakComparison::is_exact)) {
    section.paragraphs.emplace_back(
        "Memory was looked at only now and then, so a brief peak may be missing on either side.");
  }
  if (!result.rules.memory_threshold || peaks.empty()) return section;
  section.paragraphs.push_back(
      fmt::format("The threshold for memory is {:.6g}%.{}", 100 * *result.rules.memory_threshold,
                  result.method == Method::counts_only
                      ? " Other hardware may need other scratch space for the same work."
                      : ""));
  return section;
}

render::Section holders_section(const MemoryVerdict& memory) {
  if (memory.answer != Answer::regression) return {};
  constexpr auto kNumber = render::Column::Style::number;
  const PeakComparison& peak = *memory.deciding();
  render::Section section{fmt::format("Lines that hold more at the peak on {}", peak.device),
                          {{"change", kNumber},
                           {"line", render::Column::Style::code},
                           {"base", kNumber},
                           {"head", kNumber},
                           {"mostly"}}};
  const render::LocationNamer name = namer_for_holders(peak);
  for (const analyzers::HolderChange& line : peak.lines) {
    section.rows.push_back({.cells = {render::signed_byte_size(line.delta_bytes()),
                                      line.place().known() ? name(line.place()) : "(no line)",
                                      line.before_bytes == 0 ? "-" : byte_size(line.before_bytes),
                                      byte_size(line.after_bytes),
                                      line.use == MemoryUse::other ? "" : spoken(line.use)},
                            .quote = line.place().source});
  }
  return section;
}

render::Json memory_json(const CheckResult& result) {
  render::Json peaks = render::Json::array();
  for (const PeakComparison& peak : result.memory.peaks) {
    render::Json lines = render::Json::array();
    for (const analyzers::HolderChange& line : peak.lines) lines.push_back(holder_json(line));
    peaks.push_back({{"device", peak.device},
                     {"verdict", answer_json(peak.answer)},
                     {"base_bytes", peak.highest_base_bytes()},
                     {"head_bytes", peak.highest_head_bytes()},
                     {"base_runs_bytes", peak.base_bytes},
                     {"head_runs_bytes", peak.head_bytes},
                     {"exact", peak.is_exact},
                     {"lines", lines}});
  }
  const std::optional<double> threshold = result.rules.memory_threshold;
  return {{"verdict", answer_json(result.memory.answer)},
          {"threshold", threshold ? render::Json(*threshold) : render::Json()},
          {"peaks", peaks}};
}

}  // namespace gapscope::check
