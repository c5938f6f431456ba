#include "analyzers/job/trials.h"

#include <fmt/format.h>
#include <numeric>

#include "analyzers/job/rank_parts.h"
#include "base/quantities.h"

namespace gapscope::analyzers {
namespace {

constexpr size_t kMostNamedTrials = 8;

std::string trials_warning(std::span<const RankSummary> processes, size_t at_once) {
  std::vector<const RankSummary*> in_order;
  for (const RankSummary& process : processes) in_order.push_back(&process);
  std::ranges::stable_sort(in_order, {}, [](const RankSummary* p) { return p->steady.start_ns; });
  std::vector<std::string> named;
  for (const RankSummary* process : in_order) {
    if (named.size() == kMostNamedTrials) break;
    named.push_back(fmt::format("{} of {} in process {}", counted(process->steps.count, "step"),
                                duration(process->steps.median_ns), process->pid));
  }
  return fmt::format(
      "{} processes ran one after another{}, as trials or restarts do, and their steps are added "
      "up: {}{}; record one alone to see it apart",
      processes.size(), at_once > 1 ? fmt::format(", {} at a time", at_once) : "",
      fmt::join(named, ", "), processes.size() > named.size() ? ", and others" : "");
}

}  // namespace

std::vector<size_t> first_trials(std::span<const RankInTime> processes) {
  std::vector<size_t> firsts(processes.size());
  std::iota(firsts.begin(), firsts.end(), 0);
  std::vector<size_t> by_start = firsts;
  std::ranges::stable_sort(by_start, {}, [&](size_t i) { return processes[i].steady.start_ns; });
  std::vector<size_t> lasts;  // of each sequence
  for (const size_t next : by_start) {
    const auto last = std::ranges::find_if(lasts, [&](size_t i) {
      return processes[i].rank == processes[next].rank &&
             processes[i].steady.end_ns <= processes[next].steady.start_ns;
    });
    if (last == lasts.end()) {
      lasts.push_back(next);
    } else {
      firsts[next] = firsts[*last];
      *last = next;
    }
  }
  return firsts;
}

void join_trials(Report& summary) {
  std::vector<RankInTime> processes;
  processes.reserve(summary.ranks.size());
  for (const RankSummary& rank : summary.ranks) processes.push_back({rank.rank, rank.steady});
  const std::vector<size_t> firsts = first_trials(processes);
  size_t sequences = 0;
  for (size_t i = 0; i < firsts.size(); ++i) sequences += firsts[i] == i ? 1 : 0;
  if (sequences == firsts.size()) return;
  summary.capture.warnings.push_back(trials_warning(summary.ranks, sequences));
  for (size_t i = 0; i < firsts.size(); ++i) {
    summary.ranks[i].pid = summary.ranks[firsts[i]].pid;
    summary.ranks[i].host = summary.ranks[firsts[i]].host;
  }
  join_parts_of_ranks(summary);
}

}  // namespace gapscope::analyzers
