#include "analyzers/memory/growth.h"

#include <algorithm>
#include <cmath>

#include "base/numbers.h"

namespace gapscope::analyzers {
namespace {

constexpr size_t kLeastReadings = 6;
constexpr int64_t kLeastSteps = 6;
constexpr int64_t kLeastGrowthBytes = 1 << 20;
/// The widest spacing of the collector's samples of small blocks.
constexpr double kSampleBytes = 512 << 10;

int64_t least_of(const MemoryReading& reading) { return reading.least_bytes; }

}  // namespace

SteadyReadings::SteadyReadings(const MemoryLog& log, const RankSummary& rank, bool has_pauses)
    : steady_end_ns_(rank.steady.end_ns) {
  const Interval steady = rank.steady;
  const auto first = std::ranges::find_if(
      log.readings, [&](const MemoryReading& each) { return each.start_ns >= steady.start_ns; });
  const auto end = std::find_if(first, log.readings.end(), [&](const MemoryReading& each) {
    return each.end_ns > steady.end_ns;
  });
  readings_ = {first, end};
  const bool has_steps = rank.steps.source != StepSource::whole_run;
  if (readings_.size() < kLeastReadings ||
      (has_steps ? rank.steps.count < kLeastSteps : steady.duration_ns() < kSecondNs))
    return;
  // What a step allocates for itself must have had the time to go.
  const int64_t step_ns = has_steps ? rank.steps.median_ns : steady.duration_ns() / 10;
  size_t last = readings_.size() - 2;
  while (last > 0 && readings_.back().end_ns - readings_[last].start_ns < step_ns * 3 / 2) --last;
  if (last + 2 < kLeastReadings) return;
  last_ = last;
  const int64_t between_ns = readings_[last].start_ns - readings_.front().start_ns;
  const auto count = static_cast<double>(rank.steps.all_steady());
  if (!has_steps) {
    steps_ = 1;
  } else if (has_pauses) {
    steps_ = std::max(1.0, ratio(between_ns, step_ns));
  } else {
    // Time alone would mislead where one step is far longer than the others.
    const double most_outside = 3 + 4 * count / static_cast<double>(readings_.size());
    steps_ = count -
             std::min({ratio(steady.duration_ns() - between_ns, step_ns), most_outside, count / 2});
  }
}

std::vector<int64_t> SteadyReadings::envelope_of(const Floor& floor) const {
  std::vector<int64_t> envelope(readings_.size());
  int64_t least = INT64_MAX;
  for (size_t i = readings_.size(); i-- > 0;)
    envelope[i] = least = std::min(least, floor(readings_[i]));
  return envelope;
}

int64_t SteadyReadings::rise_of(const Floor& floor) const {
  if (!are_enough()) return 0;
  const std::vector<int64_t> envelope = envelope_of(floor);
  return envelope[last_] - envelope.front();
}

bool SteadyReadings::keeps_rising(const Floor& floor) const {
  if (!are_enough()) return false;
  const std::vector<int64_t> envelope = envelope_of(floor);
  const int64_t rise = envelope[last_] - envelope.front();
  const auto share = [&](size_t from, size_t to) {
    return ratio(envelope[to] - envelope[from], rise);
  };
  int rising_quarters = 0;
  for (size_t quarter = 0; quarter < 4; ++quarter)
    rising_quarters += share(last_ * quarter / 4, last_ * (quarter + 1) / 4) >= 0.02 ? 1 : 0;
  if (rising_quarters < 3 || share(last_ * 2 / 3, last_) < 0.15) return false;

  // It may rise once in an epoch, so it has levelled off only after a pause longer than the others.
  int64_t risen_ns = readings_.front().start_ns;
  int64_t longest_pause_ns = 0;
  for (size_t i = 1, risen = 0; i <= last_; ++i) {
    if (share(risen, i) < 0.01) continue;
    longest_pause_ns = std::max(longest_pause_ns, readings_[i].start_ns - risen_ns);
    risen_ns = readings_[i].start_ns;
    risen = i;
  }
  const int64_t all_ns = steady_end_ns_ - readings_.front().start_ns;
  const int64_t unseen_ns = readings_.back().end_ns - readings_[last_].start_ns;
  return steady_end_ns_ - unseen_ns - risen_ns <= std::max(2 * longest_pause_ns, all_ns / 10);
}

MemoryGrowth SteadyReadings::growth_by(int64_t bytes) const {
  const int64_t between_ns = readings_[last_].start_ns - readings_.front().start_ns;
  return {.bytes_per_step = scaled(bytes, 1 / steps_),
          .bytes_per_s = scaled(bytes, ratio(kSecondNs, std::max(kMillisecondNs, between_ns))),
          .bytes = bytes};
}

std::vector<MemoryGrowth> growth_of_tensors(const MemoryLog& log, const SteadyReadings& steady) {
  // The total is exact, and so keeps the noise of sampled lines from passing for growth.
  const int64_t total_bytes = steady.rise_of(least_of);
  if (total_bytes < kLeastGrowthBytes) return {};
  std::vector<std::pair<size_t, int64_t>> lines;
  int64_t named_bytes = 0;
  for (size_t line = 1; line < log.lines.size(); ++line) {
    const auto floor = [&](const MemoryReading& reading) { return reading.floor_of(line); };
    const int64_t bytes = steady.rise_of(floor);
    if (bytes < total_bytes / 20 || bytes > 2 * total_bytes || !steady.keeps_rising(floor))
      continue;
    lines.emplace_back(line, bytes);
    named_bytes += bytes;
  }
  double correction = 1;
  if (steady.keeps_rising(least_of)) {
    const double noise_bytes = 3 * std::sqrt(static_cast<double>(total_bytes) * kSampleBytes);
    if (named_bytes > 0 && std::abs(static_cast<double>(total_bytes - named_bytes)) < noise_bytes) {
      correction = ratio(total_bytes, named_bytes);
    } else if (2 * named_bytes < total_bytes) {
      lines.emplace_back(0, total_bytes - named_bytes);
    }
  } else if (named_bytes < kLeastGrowthBytes) {
    return {};
  }
  std::vector<MemoryGrowth> growth;
  for (const auto& [line, bytes] : lines) {
    growth.push_back(steady.growth_by(scaled(bytes, correction)));
    growth.back().place = location_of(log.lines[line]);
  }
  std::ranges::stable_sort(growth, std::greater(), &MemoryGrowth::bytes);
  return growth;
}

std::optional<MemoryGrowth> growth_outside_tensors(const SteadyReadings& steady,
                                                   int64_t tensor_bytes, int64_t least_bytes) {
  // A buffer whose pages are being filled takes more RAM, and no more address space.
  const auto writable = [](const MemoryReading& reading) { return reading.reserved_bytes; };
  if (!steady.keeps_rising(least_of) || !steady.keeps_rising(writable)) return {};
  const int64_t bytes = std::min(steady.rise_of(least_of), steady.rise_of(writable)) - tensor_bytes;
  // The two are not read at the same moments, and malloc wastes some room between tensors.
  if (bytes < std::max(least_bytes, tensor_bytes / 2)) return {};
  MemoryGrowth growth = steady.growth_by(bytes);
  growth.outside_tensors = true;
  return growth;
}

SourceLocation location_of(const MemoryLine& line) {
  return {line.file, line.line, line.function, line.source};
}

}  // namespace gapscope::analyzers
