#include "viewer/model/memory_row.h"

#include <fmt/format.h>

#include <numeric>

#include "base/quantities.h"
#include "base/text.h"

namespace gapscope::viewer {
namespace {

constexpr size_t kMostOwnersInCaption = 3;

std::string name_of_log(const Trace& trace, const MemoryLog& log) {
  const auto logs_on_device = std::ranges::count_if(trace.memory, [&](const MemoryLog& other) {
    return other.process == log.process && other.device == log.device;
  });
  std::string name = "Memory, " + log.device.substr(0, 100);
  if (logs_on_device > 1) name += ", " + log.framework.substr(0, 100);
  return printable(name);
}

}  // namespace

MemoryRow::MemoryRow(const Trace& trace, const MemoryLog& log, Interval lifetime)
    : log_(&log), name_(name_of_log(trace, log)) {
  for (MemoryStretch stretch : without_gaps(log, lifetime.end_ns)) {
    stretch.at = stretch.at.within(lifetime);
    if (stretch.at.end_ns < stretch.at.start_ns) continue;
    highest_bytes_ = std::max({highest_bytes_, stretch.most_bytes, stretch.outer_bytes});
    stretches_.push_back(stretch);
  }
}

std::span<const MemoryStretch> MemoryRow::within(Interval range) const {
  // One of a single moment counts as a nanosecond.
  const auto first = std::ranges::partition_point(stretches_, [&](const MemoryStretch& stretch) {
    return stretch.at.start_ns < range.start_ns && stretch.at.end_ns <= range.start_ns;
  });
  return {first, std::partition_point(first, stretches_.end(), [&](const MemoryStretch& stretch) {
            return stretch.at.start_ns < range.end_ns;
          })};
}

std::string MemoryRow::line_text(size_t line) const {
  const MemoryLine& place = log_->lines[line];
  if (place.file.empty()) return "an unknown line";
  return fmt::format("{}:{}", printable(place.file.substr(place.file.rfind('/') + 1)), place.line);
}

void MemoryRow::add_owners_at_peak(std::vector<std::string>& lines) const {
  std::vector<int64_t> bytes(log_->lines.size());
  for (const MemoryOwner& owner : log_->owners) bytes[owner.line] += owner.peak_bytes;
  std::vector<size_t> order(bytes.size() - 1);
  std::iota(order.begin(), order.end(), 1);
  std::ranges::stable_sort(order, std::greater(), [&](size_t line) { return bytes[line]; });
  order.resize(std::min(order.size(), kMostOwnersInCaption));
  for (const size_t line : order) {
    if (bytes[line] > 0)
      lines.push_back(fmt::format("    {} from {}", byte_size(bytes[line]), line_text(line)));
  }
}

std::optional<MemoryRow::Caption> MemoryRow::caption_of(Interval range) const {
  const std::span<const MemoryStretch> found = within(range);
  if (found.empty()) return {};
  MemoryStretch all = found.front();
  for (const MemoryStretch& stretch : found) {
    all.at.cover(stretch.at);
    all.least_bytes = std::min(all.least_bytes, stretch.least_bytes);
    all.most_bytes = std::max(all.most_bytes, stretch.most_bytes);
    all.outer_bytes = std::max(all.outer_bytes, stretch.outer_bytes);
  }
  const auto holds = [&](int64_t ns) { return ns >= all.at.start_ns && ns <= all.at.end_ns; };
  const bool is_process = log_->device == kWholeProcess;
  const std::string least = byte_size(all.least_bytes);
  const std::string most = byte_size(all.most_bytes);
  Caption caption{fmt::format("{}: {}", name_, least == most ? most : least + " to " + most), {}};
  std::vector<std::string>& lines = caption.lines;
  lines.push_back(fmt::format("{}, over {}", is_process ? "All in RAM" : "In tensors",
                              duration(all.at.duration_ns())));
  if (all.outer_bytes > 0)
    lines.push_back((is_process ? "With its workers: " : "Reserved: ") +
                    byte_size(all.outer_bytes));
  if (log_->limit_bytes > 0)
    lines.push_back(
        fmt::format("Limit of the {}: {}", spoken(log_->limit), byte_size(log_->limit_bytes)));
  if (holds(log_->peak_ns) && all.most_bytes >= log_->peak_bytes) {
    lines.emplace_back("The peak is here");
    add_owners_at_peak(lines);
  }
  if (const std::optional<MemoryFailure>& failure = log_->failure;
      failure && holds(failure->time_ns)) {
    lines.push_back("Memory ran out here, at " + line_text(failure->line));
  }
  return caption;
}

}  // namespace gapscope::viewer
