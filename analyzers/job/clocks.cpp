#include "analyzers/job/clocks.h"

#include <queue>

#include "analyzers/job/clock_fit.h"
#include "base/disjoint_sets.h"

namespace gapscope::analyzers {
namespace {

/// So that ranks which fit no other do not take quadratic time.
constexpr int kMostAttempts = 16;

std::vector<Collective> of_group(const CollectiveLog& log, const std::string& group) {
  const auto position = std::ranges::find(log.groups, group) - log.groups.begin();
  std::vector<Collective> found;
  std::ranges::copy_if(log.collectives, std::back_inserter(found),
                       [&](const Collective& each) { return each.group == position; });
  std::ranges::stable_sort(found, {}, [](const Collective& each) { return each.at.end_ns; });
  return found;
}

/// Spreads a clock from rank to rank, always through the group with the most collectives.
class Aligner {
 public:
  explicit Aligner(std::span<RankSummary> ranks)
      : ranks_(ranks), same_file_(ranks.size()), states_(ranks.size()) {
    std::map<int64_t, uint32_t> first_of_file;
    for (uint32_t rank = 0; rank < ranks.size(); ++rank) {
      for (const int64_t file : ranks[rank].log.files)
        same_file_.join(first_of_file.try_emplace(file, rank).first->second, rank);
      for (const std::string& group : ranks[rank].log.groups) unaligned_[group].push_back(rank);
    }
    for (uint32_t rank = 0; rank < ranks.size(); ++rank)
      states_[same_file_.leader_of(rank)].sharers.push_back(rank);
  }

  std::vector<size_t> run() {
    std::vector<size_t> origins;
    for (uint32_t rank = 0; rank < ranks_.size(); ++rank) {
      if (!states_[rank].origin) set_clock(rank, {}, rank);
      while (!bridges_.empty()) {
        const auto [count, negated_rank, group] = bridges_.top();
        bridges_.pop();
        cross(static_cast<uint32_t>(-negated_rank), group);
      }
      origins.push_back(states_[rank].origin.value_or(rank));
    }
    return origins;
  }

 private:
  struct State {
    std::optional<size_t> origin;
    Clock clock;
    int attempts = 0;
    std::vector<uint32_t> sharers;
  };

  void set_clock(uint32_t of, const Clock& clock, size_t origin) {
    for (const uint32_t rank : states_[same_file_.leader_of(of)].sharers) {
      states_[rank].origin = origin;
      states_[rank].clock = clock;
      RankSummary& summary = ranks_[rank];
      summary.communication.clock_offset_ns =
          clock.offset_at(std::midpoint(summary.steady.start_ns, summary.steady.end_ns));
      summary.communication.clock_margin_ns = clock.margin_ns;
      CollectiveLog& log = summary.log;
      std::vector<int64_t> counts(log.groups.size());
      for (Collective& collective : log.collectives) {
        collective.at = clock.in_job_time(collective.at);
        ++counts[collective.group];
      }
      for (ExposedTime& exposed : log.exposed_times) exposed.at = clock.in_job_time(exposed.at);
      for (SiteTime& time : log.site_times) time.at = clock.in_job_time(time.at);
      for (size_t group = 0; group < counts.size(); ++group)
        bridges_.emplace(counts[group], -int64_t{rank}, log.groups[group]);
    }
  }

  void cross(uint32_t from, const std::string& group) {
    std::vector<uint32_t>& members = unaligned_[group];
    std::erase_if(members, [&](uint32_t rank) {
      return states_[rank].origin || states_[rank].attempts >= kMostAttempts;
    });
    if (members.empty()) return;
    const RankSummary& known = ranks_[from];
    const State& known_state = states_[from];
    const std::vector<Collective> reference = of_group(known.log, group);
    for (const uint32_t rank : members) {
      const RankSummary& other = ranks_[rank];
      // One number twice is two jobs, or two attempts at one.
      if (states_[rank].origin || (other.rank != kUnknown && other.rank == known.rank)) continue;
      ++states_[rank].attempts;
      std::optional<Clock> clock =
          fit_clock(reference, of_group(other.log, group),
                    {.of_reference = known_state.clock,
                     .shares_host = !other.host.empty() && other.host == known.host,
                     .is_one_group =
                         !group.empty() || (known.log.has_only_world && other.log.has_only_world)});
      if (!clock) continue;
      clock->margin_ns += known_state.clock.margin_ns;
      set_clock(rank, *clock, known_state.origin.value_or(from));
    }
  }

  std::span<RankSummary> ranks_;
  DisjointSets same_file_;
  std::vector<State> states_;
  std::map<std::string, std::vector<uint32_t>> unaligned_;  // by group
  /// Groups of aligned ranks: the most collectives first, and of those the lowest rank.
  std::priority_queue<std::tuple<int64_t, int64_t, std::string>> bridges_;
};

}  // namespace

std::vector<size_t> align_clocks(std::span<RankSummary> ranks) { return Aligner(ranks).run(); }

}  // namespace gapscope::analyzers
