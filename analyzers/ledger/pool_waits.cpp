// A callback in the pool may be the graph's own, or a pipeline's that works ahead and that nobody
// waits for. Only the first kind lets the graph go on when it ends. So each call is walked back
// from its end, and a callback counts if it ends where what leads up to the call's end begins.
#include "analyzers/ledger/pool_waits.h"

#include <ranges>

#include "analyzers/ledger/pool.h"
#include "analyzers/timeline/nearby_samples.h"

namespace gapscope::analyzers {
namespace {

/// A pool that has not been seen to run for this long tells nothing.
constexpr int64_t kPoolReachNs = 50 * kMillisecondNs;

/// Times that lie between two waits for the pool. Outside windows, only samples show them.
std::vector<int64_t> edges_of_calls(const Timeline& timeline, TrackId thread) {
  std::vector<int64_t> edges_ns = {INT64_MIN};
  for (const EventIndex event : timeline.events(thread)) {
    if (timeline.label(event).role != Role::compiled_call) continue;
    edges_ns.insert(edges_ns.end(), {timeline[event].start_ns, timeline[event].end_ns()});
  }
  for (const Sample& sample : timeline.samples(thread)) {
    if (!awaits_pool(sample)) edges_ns.push_back(sample.time_ns);
  }
  std::ranges::sort(edges_ns);
  return edges_ns;
}

/// By callback: the looks at which it held a graph up, less those at which the graph ran or waited
/// for something else. One whose balance is negative seems to hold it up only by chance.
using Balances = std::map<StackId, int64_t>;

class CallWalk {
 public:
  CallWalk(const Pool& pool, const Balances& known, Balances& tally, Interval call)
      : pool_(&pool),
        known_(&known),
        tally_(&tally),
        start_ns_(call.start_ns),
        linked_ns_(call.end_ns) {}

  [[nodiscard]] int64_t start_ns() const { return start_ns_; }

  /// Takes the call's samples, the latest first.
  void explain(Sample& wait) {
    const int64_t time_ns = wait.time_ns;
    const bool is_linked = linked_ns_ - time_ns <= kLongestLookNs;
    const bool awaits_batch = pool_->awaits_batch_at(time_ns);
    const bool runs = !awaits_batch && pool_->runs_at(time_ns);
    const std::vector<const PoolStall*> blocked = pool_->blocked_callbacks_at(time_ns);
    if (holdup_ != nullptr && !holdup_->at.holds(time_ns)) holdup_ = nullptr;
    if (holdup_ == nullptr && is_linked && !runs) holdup_ = ending_here(blocked);
    const Sample* callback = is_linked ? pool_->generator_at(time_ns) : nullptr;
    if (holdup_ != nullptr) callback = &holdup_->sample;
    if (awaits_batch) {
      wait.activity = Activity::data_loading;
      if (callback != nullptr) wait.stack = callback->stack;
    } else if (callback != nullptr && !runs) {
      take_over(*callback, wait);
      ++(*tally_)[callback->stack];
    } else if (runs || pool_->is_queued_at(time_ns)) {
      take_nearest_work(wait);
      count_against(blocked);
    } else if (blocked.empty()) {
      take_nearest_work(wait);
      return;
    } else {
      wait.activity = Activity::unknown;
      count_against(blocked);
      return;
    }
    if (is_linked) linked_ns_ = time_ns;
  }

 private:
  /// Of several, the longest. One that works ahead counts only if the graph awaits its batch.
  [[nodiscard]] const PoolStall* ending_here(std::span<const PoolStall* const> blocked) const {
    const PoolStall* best = nullptr;
    for (const PoolStall* stall : blocked) {
      if (stall->at.end_ns > linked_ns_ + kSampleReachNs + kOneMomentNs) continue;
      const auto balance = known_->find(stall->sample.stack);
      const bool works_ahead =
          stall->at.start_ns < start_ns_ || (balance != known_->end() && balance->second < 0);
      if (works_ahead && !pool_->awaits_batch_at(stall->at.end_ns - kOneMomentNs)) continue;
      if (best == nullptr || stall->at.start_ns < best->at.start_ns) best = stall;
    }
    return best;
  }

  void count_against(std::span<const PoolStall* const> blocked) {
    for (const PoolStall* stall : blocked) --(*tally_)[stall->sample.stack];
  }

  static void take_over(const Sample& other, Sample& wait) {
    wait.activity = other.activity;
    if (is_set(other.stack)) wait.stack = other.stack;
  }

  void take_nearest_work(Sample& wait) const {
    const Sample* work = pool_->nearest_work(wait.time_ns);
    if (work == nullptr) return;
    if (std::abs(work->time_ns - wait.time_ns) <= kPoolReachNs) {
      take_over(*work, wait);
    } else {
      wait.activity = Activity::unknown;
    }
  }

  const Pool* pool_;
  const Balances* known_;
  Balances* tally_;
  int64_t start_ns_;
  int64_t linked_ns_;  // from here to the call's end, something always held the graph up
  const PoolStall* holdup_ = nullptr;
};

}  // namespace

std::vector<Sample> explained_pool_waits(const Timeline& timeline, TrackId thread) {
  std::vector<Sample> waits;
  std::ranges::copy_if(timeline.samples(thread), std::back_inserter(waits), awaits_pool);
  if (waits.empty()) return waits;
  const Pool pool(timeline, thread);
  const std::vector<int64_t> edges_ns = edges_of_calls(timeline, thread);
  const auto explain = [&](std::vector<Sample>& samples, const Balances& known) {
    Balances tally;
    std::optional<CallWalk> call;
    for (Sample& wait : std::views::reverse(samples)) {
      if (!call || wait.time_ns < call->start_ns()) {
        const int64_t start_ns = *std::prev(std::ranges::upper_bound(edges_ns, wait.time_ns));
        call.emplace(pool, known, tally, Interval{start_ns, wait.time_ns});
      }
      call->explain(wait);
    }
    return tally;
  };
  std::vector<Sample> trial = waits;
  explain(waits, explain(trial, {}));
  return waits;
}

}  // namespace gapscope::analyzers
