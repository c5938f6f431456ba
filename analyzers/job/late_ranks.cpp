#include "analyzers/job/late_ranks.h"

#include <fmt/format.h>

#include "analyzers/collectives/log_sums.h"
#include "analyzers/findings/findings.h"
#include "analyzers/job/lateness.h"
#include "analyzers/results/ranks.h"
#include "base/quantities.h"

namespace gapscope::analyzers {
namespace {

/// Ranks of any job take turns at being a little late.
constexpr double kLeastSavingInTurns = 0.1;
/// Beyond this share of waiting for a CPU, the turns are the scheduler's.
constexpr double kCrowded = 0.05;
constexpr double kNearlyAllTime = 0.7;
constexpr size_t kLongestChain = 16;

/// The ranks that one task makes late, or those for which no single task does.
struct Suspects {
  std::optional<Task> task;
  std::vector<uint32_t> ranks;  // the latest first
  /// Each waits for the others about as long as they wait for it.
  bool take_turns = false;
};

class Search {
 public:
  Search(std::span<const RankMatches> matches, const Report& report)
      : report_(report), matches_(matches), lateness_(explain_lateness(report.ranks, matches)) {
    for (uint32_t rank = 0; rank < matches.size(); ++rank) {
      uint32_t root = rank;
      for (size_t link = 0; link < kLongestChain; ++link)
        root = lateness_[root].upstream.value_or(root);
      roots_.push_back(root);
      logged_ns_.push_back(covered_ns(matches[rank].logged, {INT64_MIN, INT64_MAX}));
      int64_t& waiting_ns = waiting_ns_.emplace_back();
      for (const Delay& delay : matches[rank].delays) waiting_ns += delay.exposed_ns;
    }
  }

  [[nodiscard]] std::vector<Suspects> suspects() const {
    std::map<std::optional<Task>, std::vector<uint32_t>> by_task;
    for (uint32_t rank = 0; rank < lateness_.size(); ++rank) {
      const Excess* cause = lateness_[rank].main_cause();
      if (lateness_[rank].waited_ns == 0 || lateness_[rank].upstream ||
          (cause != nullptr && cause->category == Category::profiler)) {
        continue;
      }
      by_task[cause != nullptr ? std::optional(cause->task) : std::nullopt].push_back(rank);
    }
    const auto is_mostly_waiting = [&](uint32_t rank) {
      return lateness_[rank].waited_ns < 2 * waiting_ns_[rank];
    };
    const bool is_crowded = ratio(report_.capture.run_queue_ns, report_.steady_ns) > kCrowded;
    std::vector<Suspects> all;
    for (auto& [task, ranks] : by_task) {
      const bool take_turns = std::ranges::all_of(ranks, is_mostly_waiting);
      if (take_turns && (!task || ranks.size() < 2 || is_crowded)) continue;
      if (!take_turns) std::erase_if(ranks, is_mostly_waiting);
      std::ranges::stable_sort(ranks, std::greater(),
                               [&](uint32_t rank) { return lateness_[rank].waited_ns; });
      all.push_back({task, ranks, take_turns});
    }
    return all;
  }

  [[nodiscard]] std::optional<Finding> finding_on(const Suspects& suspects) const {
    const double longest_wait = longest_wait_for(suspects);
    const double saving = std::min(longest_wait, least_slack(suspects));
    if (saving < (suspects.take_turns ? kLeastSavingInTurns : kLeastSaving)) return {};
    // A rank that is not here may be just as late.
    const double sure = !report_.job.missing_ranks.empty()      ? 0
                        : suspects.take_turns || !suspects.task ? 0.5
                                                                : 0.8;
    Finding finding{.kind = FindingKind::late_rank,
                    .category = Category::communication,
                    .advice = general_advice(FindingKind::late_rank),
                    .saved_ns = Estimate{sure * saving, saving, std::min(1.0, 1.1 * saving)} *
                                static_cast<double>(report_.steady_ns)};
    for (const uint32_t rank : suspects.ranks) finding.ranks.push_back(number(rank));
    std::ranges::sort(finding.ranks);
    describe(suspects, longest_wait, finding);
    return finding;
  }

 private:
  [[nodiscard]] int64_t number(uint32_t rank) const {
    return report_.number_of(report_.ranks[rank]);
  }

  /// A share of a rank's time, as a part of its mean step.
  [[nodiscard]] std::string a_step(double share, uint32_t rank) const {
    const RankSummary& own = report_.ranks[rank];
    return duration(scaled(own.ledger.total_ns() / std::max<int64_t>(1, own.steps.count), share)) +
           (own.steps.source != StepSource::whole_run ? " a step" : "");
  }

  /// Where the suspects' files end early, nobody can be seen to wait for them.
  [[nodiscard]] int64_t time_beside(const Suspects& suspects, size_t rank) const {
    Interval seen = kNoInterval;
    for (const uint32_t suspect : suspects.ranks) {
      for (const Interval part : matches_[suspect].logged) seen.cover(part);
    }
    const int64_t shared_ns = covered_ns(matches_[rank].logged, seen);
    const bool is_partial = shared_ns > 0 && ratio(shared_ns, logged_ns_[rank]) < kNearlyAllTime;
    return is_partial ? shared_ns : logged_ns_[rank];
  }

  /// The largest share of its time that any rank waits for the suspects' task, even through others.
  [[nodiscard]] double longest_wait_for(const Suspects& suspects) const {
    std::vector<double> blame(lateness_.size());
    for (const uint32_t rank : suspects.ranks) {
      const Excess* cause = lateness_[rank].main_cause();
      blame[rank] =
          cause != nullptr ? std::min(1.0, ratio(cause->ns, lateness_[rank].examined_ns)) : 1;
    }
    double longest = 0;
    for (size_t rank = 0; rank < matches_.size(); ++rank) {
      int64_t waited_ns = 0;
      for (const Delay& delay : matches_[rank].delays)
        waited_ns += scaled(delay.exposed_ns, blame[roots_[delay.late_rank]]);
      longest = std::max(longest, ratio(waited_ns, time_beside(suspects, rank)));
    }
    return longest;
  }

  [[nodiscard]] double share_on(const Task& task, uint32_t rank) const {
    const CollectiveLog& log = report_.ranks[rank].log;
    std::vector<bool> belongs;
    belongs.reserve(log.sites.size());
    for (const CodeSite& each : log.sites)
      belongs.push_back(each.category != Category::communication && Task::of(each) == task);
    int64_t total_ns = 0;
    for (const SiteTime& time : log.site_times) total_ns += belongs[time.site] ? time.ns : 0;
    return ratio(total_ns, logged_ns_[rank]);
  }

  /// Were the task as quick on each rank as on the quickest, the job would gain no more than the
  /// rank with the least to spare: its waiting, and what it then saves on the task.
  [[nodiscard]] double least_slack(const Suspects& suspects) const {
    double least = 1;
    double quickest = 1;
    for (uint32_t rank = 0; rank < matches_.size(); ++rank) {
      if (matches_[rank].matched == 0) continue;
      if (!suspects.task && std::ranges::count(suspects.ranks, rank) > 0) continue;
      const double on_task = suspects.task ? share_on(*suspects.task, rank) : 0;
      quickest = std::min(quickest, on_task);
      least = std::min(least, ratio(waiting_ns_[rank], time_beside(suspects, rank)) + on_task);
    }
    return least - quickest;
  }

  void describe(const Suspects& suspects, double longest_wait, Finding& finding) const {
    const uint32_t rank = suspects.ranks.front();
    const Lateness& lateness = lateness_[rank];
    const std::string wait = a_step(longest_wait, lateness.waiter);
    std::string who = ranks_phrase(finding.ranks);
    who.front() = 'R';
    const bool is_one = finding.ranks.size() == 1;
    finding.summary =
        suspects.take_turns
            ? fmt::format("{} take turns at being late, and each waits up to {}", who, wait)
            : fmt::format("{} {} late: the others wait {} for {}", who, is_one ? "is" : "are", wait,
                          is_one ? "it" : "them");
    if (const Excess* cause = lateness.main_cause()) {
      finding.place = cause->task.place;
      finding.evidence = {evidence_of(*cause, rank, suspects.take_turns)};
    } else if (2 * lateness.head_start_ns > lateness.examined_ns) {
      finding.evidence = {fmt::format(
          "It began the recorded steps {} after rank {}, so the cause lies before them; record "
          "more steps.",
          duration(lateness.head_start_ns), number(lateness.waiter))};
    } else {
      finding.evidence = {
          "No single line explains most of it, as with a slower device or host, or more data."};
      for (const Excess& excess : lateness.excesses) {
        if (excess.task.place.known() && 10 * excess.ns > lateness.examined_ns)
          finding.other_places.push_back(excess.task.place);
      }
    }
    if (!report_.job.missing_ranks.empty())
      finding.evidence.emplace_back("A rank that is missing here may be as late, or later.");
  }

  [[nodiscard]] std::string evidence_of(const Excess& cause, uint32_t rank, bool take_turns) const {
    const Task& task = cause.task;
    const std::string what =
        task.category == Category::unattributed ? "on something that the trace cannot name"
        : task.category
            ? "on " + spoken(cause.category)
            : fmt::format("{} ({})",
                          task.place.known() ? "at this line" : "in " + task.outer_operator,
                          spoken(cause.category));
    if (take_turns) return fmt::format("The late one has spent that much longer {}.", what);
    const uint32_t waiter = lateness_[rank].waiter;
    const double of_waiter = share_on(task, waiter);
    return fmt::format("Rank {} spends {} {}, and rank {} {}.", number(rank),
                       a_step(share_on(task, rank), rank), what, number(waiter),
                       of_waiter > 0 ? a_step(of_waiter, waiter) : "none");
  }

  const Report& report_;
  std::span<const RankMatches> matches_;
  // Each by rank.
  std::vector<Lateness> lateness_;
  std::vector<uint32_t> roots_;  // where its chain of waiting begins
  std::vector<int64_t> logged_ns_;
  std::vector<int64_t> waiting_ns_;
};

/// A rank's own finding at that line knows the remedy, but not that all ranks gain from it.
void absorb_same_line(Finding& late, Findings& findings) {
  const auto same = std::ranges::find(findings.ranked, late.place, &Finding::place);
  if (!late.place.known() || same == findings.ranked.end() ||
      same->saved_ns.expected > late.saved_ns.expected) {
    return;
  }
  late.advice = same->advice + " " + late.advice;
  if (findings.all_fixes_ns) *findings.all_fixes_ns += same->saved_ns * -1;
  findings.ranked.erase(same);
}

}  // namespace

void find_late_ranks(std::span<const RankMatches> matches, Report& report) {
  const Search search(matches, report);
  Findings late;
  Estimate all_ns;
  for (const Suspects& suspects : search.suspects()) {
    std::optional<Finding> finding = search.finding_on(suspects);
    if (!finding) continue;
    absorb_same_line(*finding, report.findings);
    all_ns += finding->saved_ns;
    late.ranked.push_back(std::move(*finding));
  }
  late.all_fixes_ns = all_ns;
  if (!late.ranked.empty()) report.findings += late;
}

}  // namespace gapscope::analyzers
