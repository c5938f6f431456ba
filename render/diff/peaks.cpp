#include "render/diff/peaks.h"

#include <fmt/format.h>

#include "base/quantities.h"
#include "render/diff/line_history.h"
#include "render/phrases/phrases.h"

namespace gapscope::render {
namespace {

using analyzers::HolderChange;
using analyzers::PeakChange;

constexpr size_t kMostHolderRows = 6;

/// Null if none that both sides have changed to speak of.
const PeakChange* most_changed_peak(const analyzers::Diff& diff) {
  const PeakChange* most = nullptr;
  for (const PeakChange& peak : diff.peaks) {
    if (peak.has_both_sides() && !peak.is_negligible() &&
        (most == nullptr || std::abs(peak.delta_bytes()) > std::abs(most->delta_bytes())))
      most = &peak;
  }
  return most;
}

std::vector<Column> byte_change_columns(Column subject) {
  return {{"change", Column::Style::number},
          std::move(subject),
          {"before", Column::Style::number},
          {"after", Column::Style::number}};
}

QuantityPair bytes_before_and_after(int64_t before_bytes, int64_t after_bytes) {
  if (before_bytes == 0 || after_bytes == 0) {
    return {before_bytes == 0 ? "-" : byte_size(before_bytes),
            after_bytes == 0 ? "-" : byte_size(after_bytes)};
  }
  // Three digits tell these apart, or else their difference does not matter.
  if (200 * std::abs(after_bytes - before_bytes) < std::max(before_bytes, after_bytes))
    return {byte_size(before_bytes), byte_size(after_bytes)};
  return byte_sizes(static_cast<double>(before_bytes), static_cast<double>(after_bytes));
}

Row byte_change_row(std::string subject, int64_t before_bytes, int64_t after_bytes) {
  const auto [before, after] = bytes_before_and_after(before_bytes, after_bytes);
  return {{signed_byte_size(after_bytes - before_bytes), std::move(subject), before, after}};
}

/// The largest changes either way, in the order of `peak.lines`.
std::vector<const HolderChange*> holders_to_show(const PeakChange& peak) {
  std::vector<const HolderChange*> shown;
  for (const HolderChange& line : peak.lines) {
    if (line.place().known() && 50 * std::abs(line.delta_bytes()) >= std::abs(peak.delta_bytes()))
      shown.push_back(&line);
  }
  std::ranges::stable_sort(shown, std::greater(),
                           [](const HolderChange* line) { return std::abs(line->delta_bytes()); });
  shown.resize(std::min(shown.size(), kMostHolderRows));
  std::ranges::sort(shown);
  return shown;
}

}  // namespace

std::string signed_byte_size(int64_t bytes) {
  return bytes == 0 ? "0" : (bytes > 0 ? "+" : "") + byte_size(bytes);
}

std::string peak_change_phrase(const analyzers::Diff& diff) {
  const PeakChange* peak = most_changed_peak(diff);
  if (peak == nullptr) return "";
  const auto [before, after] =
      byte_sizes(static_cast<double>(*peak->before_bytes), static_cast<double>(*peak->after_bytes));
  return fmt::format(" The {} of memory on {} went from {} to {}.",
                     peak->is_exact ? "peak" : "sampled peak", peak->device, before, after);
}

Section peak_changes_by_device(const analyzers::Diff& diff) {
  if (diff.peaks.empty()) return {};
  const auto is_on = [&](std::optional<int64_t> PeakChange::*side) {
    return std::ranges::any_of(diff.peaks,
                               [&](const PeakChange& peak) { return (peak.*side).has_value(); });
  };
  const bool has_before = is_on(&PeakChange::before_bytes);
  if (!has_before || !is_on(&PeakChange::after_bytes)) {
    return {.warnings = {fmt::format(
                "the trace {} has no record of its tensors' memory, so peaks are not compared.",
                has_before ? "after" : "before")}};
  }
  Section section{"Peak of memory, over the whole run", byte_change_columns({"device"})};
  bool are_exact = true;
  for (const PeakChange& peak : diff.peaks) {
    if (peak.is_negligible()) continue;
    are_exact = are_exact && peak.is_exact;
    Row& row = section.rows.emplace_back(
        byte_change_row(peak.device, peak.before_bytes.value_or(0), peak.after_bytes.value_or(0)));
    if (peak.has_both_sides()) continue;
    row.cells.front() = "";
    row.notes = {fmt::format("The trace {} has no record of this device.",
                             peak.before_bytes ? "after" : "before")};
  }
  if (!are_exact) {
    section.paragraphs.emplace_back(
        "Memory was looked at only now and then, so a brief peak may be missing on either side.");
  }
  if (!section.rows.empty() && diff.before.source != diff.after.source)
    section.paragraphs.emplace_back("The two profilers may have seen different parts of the run.");
  return section;
}

Section peak_changes_by_line(const analyzers::Diff& diff) {
  const PeakChange* peak = most_changed_peak(diff);
  if (peak == nullptr) return {};
  const std::vector<const HolderChange*> shown = holders_to_show(*peak);
  // Against a side that knows no lines, each of the other's would seem new.
  const auto has_lines = [&](int64_t HolderChange::*side) {
    return std::ranges::any_of(peak->lines, [&](const HolderChange& line) {
      return line.place().known() && line.*side > 0;
    });
  };
  if (shown.empty() || !has_lines(&HolderChange::before_bytes) ||
      !has_lines(&HolderChange::after_bytes))
    return {};
  std::set<std::string> files;
  for (const HolderChange* line : shown) files.insert(line->place().file);
  const LocationNamer name(std::move(files));
  Section section{fmt::format("Alive at the peak on {}, by line", peak->device),
                  byte_change_columns({"line", Column::Style::code})};
  section.columns.push_back({"mostly"});
  HolderChange rest{.before_bytes = *peak->before_bytes, .after_bytes = *peak->after_bytes};
  for (const HolderChange* line : shown) {
    Row& row = section.rows.emplace_back(
        byte_change_row(name(line->place()), line->before_bytes, line->after_bytes));
    row.cells.push_back(line->use == MemoryUse::other ? "" : spoken(line->use));
    row.quote = line->place().source;
    row.notes = line_history(line->place_before, line->place_after);
    rest.before_bytes = std::max<int64_t>(0, rest.before_bytes - line->before_bytes);
    rest.after_bytes = std::max<int64_t>(0, rest.after_bytes - line->after_bytes);
  }
  if (rest.before_bytes != 0 || rest.after_bytes != 0) {
    section.rows.emplace_back(byte_change_row("(the rest)", rest.before_bytes, rest.after_bytes))
        .cells.resize(section.columns.size());
  }
  return section;
}

}  // namespace gapscope::render
