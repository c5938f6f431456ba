#include "check/verdict/memory_gate.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/numbers.h"

namespace gapscope::check {
namespace {

constexpr size_t kMostRunsForPeaks = 10;
constexpr size_t kMostHolders = 5;
/// By this factor two peaks of one program seldom differ, so that fewer runs decide.
constexpr double kBeyondPeakNoise = 1.5;

using PeakRuns = std::vector<const Timing*>;

bool has_peaks(const Timing& run) { return run.memory && !run.memory->peaks.empty(); }

/// A counting run meets cold caches, and a compiler that tunes kernels may then take more.
PeakRuns runs_with_peaks(const Measurements& side) {
  PeakRuns runs;
  for (const Timing& run : side.runs) {
    if (has_peaks(run)) runs.push_back(&run);
  }
  if (runs.empty() && has_peaks(side.counting_run.timing))
    runs.push_back(&side.counting_run.timing);
  return runs;
}

/// An empty one if the run has no tensors there.
const Peak& peak_of(const Timing& run, bool on_gpu) {
  static const Peak kNone;
  const auto found = std::ranges::find(run.memory->peaks, on_gpu, &Peak::is_on_gpu);
  return found == run.memory->peaks.end() ? kNone : *found;
}

bool has_gpu_peak(const Timing* run) { return !peak_of(*run, /*on_gpu=*/true).device.empty(); }

analyzers::PeakHolders holders_of(const Timing& run, bool on_gpu) {
  const Peak& peak = peak_of(run, on_gpu);
  analyzers::PeakHolders holders{peak.bytes, peak.shares};
  for (const auto& [place, ledger] : run.lines) holders.landmarks.insert(place);
  return holders;
}

std::vector<analyzers::HolderChange> holders_that_grew(const Timing& base, const Timing& head,
                                                       bool on_gpu) {
  if (peak_of(head, on_gpu).bytes <= peak_of(base, on_gpu).bytes) return {};
  std::vector<analyzers::HolderChange> lines =
      analyzers::holder_changes(holders_of(base, on_gpu), holders_of(head, on_gpu));
  const int64_t least_bytes = lines.front().delta_bytes() / 10;
  std::erase_if(lines, [&](const auto& line) { return line.delta_bytes() <= least_bytes; });
  lines.resize(std::min(lines.size(), kMostHolders));
  return lines;
}

/// A sampled peak may be missed in several runs in a row.
bool has_runs_to_tell(const PeakComparison& peak, bool is_gross) {
  const size_t runs = std::min(peak.base_bytes.size(), peak.head_bytes.size());
  if (peak.is_exact) return is_gross || runs >= kLeastRounds;
  return runs >= (is_gross ? 2 : 5);
}

Answer answer_to_peaks(const PeakComparison& peak, double threshold) {
  const int64_t base_bytes = peak.highest_base_bytes();
  const int64_t limit_bytes =
      base_bytes + std::max(scaled(base_bytes, threshold), analyzers::kLeastPeakChangeBytes);
  if (peak.highest_head_bytes() <= limit_bytes) return Answer::no_regression;
  std::vector<int64_t> head_bytes = peak.head_bytes;
  std::ranges::sort(head_bytes);
  // Of many runs, a few may have missed their peak.
  const int64_t low_bytes = head_bytes[head_bytes.size() > 5 ? head_bytes.size() / 5 : 0];
  const bool is_gross = low_bytes > scaled(limit_bytes, kBeyondPeakNoise);
  const bool is_higher = low_bytes > limit_bytes && has_runs_to_tell(peak, is_gross);
  return is_higher ? Answer::regression : Answer::inconclusive;
}

PeakComparison compare_peaks(const PeakRuns& base, const PeakRuns& head, bool on_gpu) {
  PeakComparison peak;
  const auto add = [&](const PeakRuns& runs, std::vector<int64_t>& bytes) -> const Timing& {
    for (const Timing* run : runs) {
      bytes.push_back(peak_of(*run, on_gpu).bytes);
      peak.is_exact = peak.is_exact && peak_of(*run, on_gpu).is_exact;
    }
    const Timing& highest =
        *runs[static_cast<size_t>(std::ranges::max_element(bytes) - bytes.begin())];
    if (const std::string& device = peak_of(highest, on_gpu).device; !device.empty())
      peak.device = device;
    return highest;
  };
  const Timing& highest_base = add(base, peak.base_bytes);
  const Timing& highest_head = add(head, peak.head_bytes);
  peak.lines = holders_that_grew(highest_base, highest_head, on_gpu);
  return peak;
}

bool is_only_in(const PeakRuns& side, const PeakRuns& other, bool MemoryPeaks::*flag) {
  const auto has_it = [&](const Timing* run) { return (*run->memory).*flag; };
  return std::ranges::any_of(side, has_it) && std::ranges::none_of(other, has_it);
}

/// Why the head's true peak may be higher than the one that was seen; else empty.
std::string why_peaks_may_be_missing(const PeakRuns& base, const PeakRuns& head) {
  if (is_only_in(head, base, &MemoryPeaks::ran_out))
    return "the head ran out of memory and the base did not, so it needs more than its peak";
  if (is_only_in(head, base, &MemoryPeaks::is_partial))
    return "the head was killed or paused its recording, so its true peak may be missing";
  return "";
}

}  // namespace

const PeakComparison* MemoryVerdict::deciding() const {
  const auto found = std::ranges::find(peaks, answer, &PeakComparison::answer);
  return found == peaks.end() ? nullptr : &*found;
}

void require_peaks(const Timing& run, std::string_view side) {
  if (!run.memory) {
    throw InputError(
        "the baseline is from a release that did not record memory; save it again with "
        "--save-baseline, or leave --memory-threshold out");
  }
  if (has_peaks(run)) return;
  throw InputError(fmt::format(
      "no memory of tensors was recorded in the {} command, so --memory-threshold has nothing to "
      "compare; it needs PyTorch or JAX",
      side));
}

void require_like_devices(const Timing& base, const Timing& head) {
  if (has_gpu_peak(&base) == has_gpu_peak(&head)) return;
  throw InputError(fmt::format(
      "only the {} has tensors on a GPU, so the peaks of memory cannot be compared; run both on "
      "the same kind of device, or leave --memory-threshold out",
      has_gpu_peak(&base) ? "base" : "head"));
}

MemoryVerdict judge_memory(const Measurements& base, const Measurements& head,
                           std::optional<double> threshold,
                           const std::optional<UnfinishedRun>& unfinished_head) {
  const PeakRuns base_runs = runs_with_peaks(base);
  PeakRuns head_runs = runs_with_peaks(head);
  const bool has_ended = !base_runs.empty() && !head_runs.empty();
  if (threshold && head_runs.empty() && unfinished_head && has_peaks(unfinished_head->timing))
    head_runs = {&unfinished_head->timing};
  MemoryVerdict verdict;
  if (!base_runs.empty() && !head_runs.empty() &&
      std::ranges::any_of(base_runs, has_gpu_peak) ==
          std::ranges::any_of(head_runs, has_gpu_peak)) {
    for (const bool on_gpu : {true, false}) {
      PeakComparison peak = compare_peaks(base_runs, head_runs, on_gpu);
      if (!peak.device.empty()) verdict.peaks.push_back(std::move(peak));
    }
  }
  if (!threshold) return verdict;

  verdict.why_inconclusive = has_ended && !verdict.peaks.empty()
                                 ? why_peaks_may_be_missing(base_runs, head_runs)
                                 : "memory is judged only by a whole run of each side";
  const bool may_pass = verdict.why_inconclusive.empty();
  for (PeakComparison& peak : verdict.peaks) {
    peak.answer = answer_to_peaks(peak, *threshold);
    if (peak.answer == Answer::no_regression && !may_pass) peak.answer = Answer::inconclusive;
  }
  const auto has = [&](Answer answer) {
    return std::ranges::count(verdict.peaks, answer, &PeakComparison::answer) > 0;
  };
  if (has(Answer::regression)) {
    if (!is_only_in(base_runs, head_runs, &MemoryPeaks::is_partial))
      return {Answer::regression, std::move(verdict.peaks)};
    for (PeakComparison& peak : verdict.peaks) {
      if (peak.answer == Answer::regression) peak.answer = Answer::inconclusive;
    }
    return {Answer::inconclusive, std::move(verdict.peaks),
            "the base was killed or paused its recording, so its true peak may be missing"};
  }
  verdict.answer =
      has(Answer::inconclusive) || !may_pass ? Answer::inconclusive : Answer::no_regression;
  if (verdict.answer == Answer::no_regression) return verdict;
  verdict.wants_more_runs = head.runs.size() < (may_pass ? kMostRunsForPeaks : kLeastRounds);
  if (!may_pass) return verdict;
  verdict.why_inconclusive = has_runs_to_tell(*verdict.deciding(), /*is_gross=*/false)
                                 ? "only some of the head's runs were beyond the threshold"
                                 : "there were too few timed runs to tell that from noise";
  return verdict;
}

Answer with_memory(Answer answer, const MemoryVerdict& memory, Pairing pairing) {
  if (!memory.answer || answer == Answer::regression) return answer;
  // Times from another machine can never pass, so they hold nothing up.
  const bool time_holds_it_up = answer == Answer::inconclusive && pairing != Pairing::other_machine;
  return time_holds_it_up && memory.answer == Answer::no_regression ? answer : *memory.answer;
}

}  // namespace gapscope::check
