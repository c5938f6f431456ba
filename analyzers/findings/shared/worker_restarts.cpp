#include "analyzers/findings/shared/worker_restarts.h"

#include "analyzers/findings/shared/loaders.h"
#include "analyzers/ledger/sample_weights.h"
#include "base/numbers.h"
#include "frameworks/libraries/frame_signs.h"

namespace gapscope::analyzers {
namespace {

/// By then the program has written to all pages that a step writes to.
constexpr size_t kMostStepsAfterFork = 3;

struct BatchRequest {
  EventIndex event = kNoEvent;
  Interval at;
  LineKey line_key;
  bool begins_epoch = false;
  /// Like the one that begins an epoch, it is for a new worker's first batch.
  bool awaits_new_worker = false;
  bool ends_workers = false;
};

/// Of the whole run, in order.
std::vector<BatchRequest> requests_among(const FindingContext& context,
                                         std::vector<Interval> lives) {
  const Timeline& timeline = context.rank.timeline;
  std::vector<BatchRequest> requests;
  for (const EventIndex event : timeline.outermost(context.rank.steps.thread, Role::data_loading))
    requests.push_back({event, timeline.interval(event), context.line_key(event)});
  const auto first_to_end_after = [&](int64_t ns) {
    return std::ranges::upper_bound(requests, ns, {},
                                    [](const BatchRequest& each) { return each.at.end_ns; });
  };
  for (const Interval life : lives) {
    const auto last = first_to_end_after(life.end_ns);
    if (last != requests.end() && last->at.start_ns < life.end_ns) last->ends_workers = true;
  }
  std::ranges::sort(lives, {}, &Interval::start_ns);
  int64_t fellows_end_ns = INT64_MIN;
  for (const Interval life : lives) {
    auto request = first_to_end_after(life.start_ns);
    if (request == requests.end() || request->at.start_ns >= life.end_ns) continue;
    const bool follows_fellow = life.start_ns < fellows_end_ns && request != requests.begin() &&
                                std::prev(request)->awaits_new_worker &&
                                std::prev(request)->line_key == request->line_key;
    fellows_end_ns = life.end_ns;
    if (!request->awaits_new_worker && !follows_fellow) request->begins_epoch = true;
    // The workers take turns.
    while (request != requests.end() && request->awaits_new_worker && !request->ends_workers)
      ++request;
    if (request != requests.end() && request->at.start_ns < life.end_ns && !request->ends_workers)
      request->awaits_new_worker = true;
  }
  return requests;
}

/// What the workers spend on making batches, and not on starting.
int64_t making_batches_ns(const FindingContext& context) {
  const Trace& trace = context.trace;
  double ns = 0;
  for (const ProcessId worker : workers_of(context)) {
    const double weight_ns = nominal_weights(context.rank.timeline, worker).running_ns;
    for (const TrackId thread : context.rank.timeline.threads(worker)) {
      for (const Sample& sample : context.rank.timeline.samples(thread)) {
        if (sample.activity == Activity::data_loading &&
            context.what_if.range().holds(sample.time_ns) &&
            frameworks::makes_batch(trace, sample.stack))
          ns += weight_ns;
      }
    }
  }
  return std::llround(ns);
}

struct MeanTime {
  int64_t total_ns = 0;
  int64_t count = 0;

  void add(int64_t ns) {
    total_ns += ns;
    ++count;
  }
  [[nodiscard]] int64_t mean_ns() const { return count > 0 ? total_ns / count : 0; }
  [[nodiscard]] int64_t beyond_ns(int64_t each_ns) const {
    return std::max<int64_t>(0, total_ns - count * each_ns);
  }
};

struct LoopOverLoader {
  int64_t epochs_in_run = 0;
  std::vector<EventIndex> requests;
  MeanTime first;
  MeanTime next;  // the first batches of the other workers
  MeanTime last;
  MeanTime ordinary;
  /// The time from each request to the next, epoch by epoch.
  std::vector<std::vector<int64_t>> steps_ns;

  [[nodiscard]] int64_t slower_steps_ns() const {
    MeanTime early;
    MeanTime late;
    for (const std::vector<int64_t>& epoch : steps_ns) {
      const size_t count = std::min(kMostStepsAfterFork, epoch.size() / 2);
      for (size_t step = 0; step < epoch.size(); ++step)
        (step < count ? early : late).add(epoch[step]);
    }
    return early.beyond_ns(late.mean_ns());
  }
};

std::map<LineKey, LoopOverLoader> loops_of_requests(std::span<const BatchRequest> requests,
                                                    Interval range) {
  std::map<LineKey, LoopOverLoader> loops;
  for (size_t index = 0; index < requests.size(); ++index) {
    const BatchRequest& request = requests[index];
    LoopOverLoader& loop = loops[request.line_key];
    loop.epochs_in_run += request.begins_epoch ? 1 : 0;
    if (!range.holds(request.at.start_ns)) continue;
    loop.requests.push_back(request.event);
    const int64_t ns = request.at.within(range).duration_ns();
    if (request.begins_epoch) {
      loop.first.add(ns);
      loop.steps_ns.emplace_back();
    } else if (request.ends_workers) {
      loop.last.add(ns);
    } else {
      (request.awaits_new_worker ? loop.next : loop.ordinary).add(ns);
    }
    if (loop.steps_ns.empty() || request.ends_workers || index + 1 == requests.size()) continue;
    const BatchRequest& following = requests[index + 1];
    if (following.line_key == request.line_key && !following.begins_epoch)
      loop.steps_ns.back().push_back(following.at.start_ns - request.at.end_ns);
  }
  return loops;
}

}  // namespace

std::optional<WorkerRestarts> worker_restarts(const FindingContext& context, int64_t loading_ns) {
  std::vector<Interval> lives;
  for (const ProcessId worker : workers_of(context))
    lives.push_back(context.rank.timeline.lifetime(worker));
  if (lives.size() < 2) return {};
  std::map<LineKey, LoopOverLoader> loops =
      loops_of_requests(requests_among(context, std::move(lives)), context.what_if.range());
  MeanTime ordinary;
  MeanTime all;
  int64_t starts = 0;
  for (const auto& [line_key, loop] : loops) {
    ordinary.total_ns += loop.ordinary.total_ns;
    ordinary.count += loop.ordinary.count;
    all.total_ns +=
        loop.first.total_ns + loop.next.total_ns + loop.last.total_ns + loop.ordinary.total_ns;
    all.count += loop.first.count + loop.next.count + loop.ordinary.count;
    starts += loop.first.count;
  }
  std::erase_if(loops, [](const auto& entry) {
    return entry.second.epochs_in_run < 2 || entry.second.first.count == 0;
  });
  if (loops.empty()) return {};
  const int64_t batch_ns = making_batches_ns(context) / all.count;
  WorkerRestarts restarts;
  std::multimap<int64_t, std::vector<EventIndex>, std::greater<>> by_cost;
  for (auto& [line_key, loop] : loops) {
    const int64_t usual_ns = (loop.ordinary.count > 0 ? loop.ordinary : ordinary).mean_ns();
    // Workers that are kept are told to resume, and nothing is made ahead of that.
    const int64_t first_batches_ns =
        loop.first.beyond_ns(batch_ns + 2 * usual_ns) + loop.next.beyond_ns(usual_ns);
    restarts.count += loop.first.count;
    restarts.first_batches_ns += first_batches_ns;
    restarts.ending_ns += loop.last.total_ns;
    restarts.slower_steps_ns += loop.slower_steps_ns();
    by_cost.emplace(first_batches_ns + loop.last.total_ns, std::move(loop.requests));
  }
  // Loading outside any request is the making of iterators, which starts the workers.
  restarts.starting_ns =
      scaled(std::max<int64_t>(0, loading_ns - all.total_ns), ratio(restarts.count, starts));
  for (auto& [ns, requests] : by_cost) restarts.loops.push_back(std::move(requests));
  return restarts;
}

}  // namespace gapscope::analyzers
