#include "analyzers/report/serving.h"

#include <algorithm>
#include <functional>
#include <vector>

#include "analyzers/ledger/awaited_work.h"
#include "analyzers/ledger/ledger_lane.h"
#include "analyzers/ledger/sample_weights.h"
#include "analyzers/timeline/nearby_samples.h"
#include "base/numbers.h"
#include "frameworks/libraries/frame_signs.h"

namespace gapscope::analyzers {
namespace {

/// Their latencies, divided as the samples of their own threads are.
RequestTime time_of_requests(const Rank& rank, std::span<const ServedRequest> requests) {
  const Timeline& timeline = rank.timeline;
  const SampleWeights weights = nominal_weights(timeline, rank.steps.process);
  AwaitedWork awaited(timeline, rank.steps.thread);
  Amounts sampled{};
  double for_gil = 0;
  double all = 0;
  int64_t latencies_ns = 0;
  for (const ServedRequest& request : requests) {
    latencies_ns += request.at.duration_ns();
    awaited.turn_to(request.thread);
    for (const Sample& sample :
         samples_in(timeline.samples(request.thread), request.at.start_ns, request.at.end_ns)) {
      const double weight = sample.blocked ? weights.blocked_ns : weights.running_ns;
      const bool awaits_gil = frameworks::awaits_gil(timeline.trace(), sample);
      sampled[index_of(awaits_gil ? Category::wait
                                  : category_of(awaited.behind(sample).activity))] += weight;
      for_gil += awaits_gil ? weight : 0;
      all += weight;
    }
  }
  RequestTime time;
  if (all > 0) {
    for (const Category category : all_values<Category>())
      time.ledger[category] = static_cast<int64_t>(static_cast<double>(latencies_ns) *
                                                   sampled[index_of(category)] / all);
    time.gil_ns = std::min(time.ledger[Category::wait], scaled(latencies_ns, for_gil / all));
  }
  const std::vector<Category> ranked = time.ledger.ranked();
  time.ledger[ranked.empty() ? Category::unattributed : ranked.front()] +=
      latencies_ns - time.ledger.total_ns();
  return time;
}

}  // namespace

Requests requests_of(const Rank& rank) {
  std::vector<ServedRequest> requests = rank.steps.requests;
  std::erase_if(requests, [&](const ServedRequest& request) {
    return !rank.steps.steady.holds(request.at.end_ns - 1);
  });
  if (requests.empty()) return {};
  Requests served{.all = time_of_requests(rank, requests)};
  std::vector<Interval> running;
  for (const ServedRequest& request : requests) {
    served.latencies.add(request.at.duration_ns());
    running.push_back(request.at);
  }
  served.most_at_once = most_at_once(running);
  std::ranges::stable_sort(requests, std::greater(),
                           [](const ServedRequest& request) { return request.at.duration_ns(); });
  served.slowest = time_of_requests(rank, std::span(requests).first((requests.size() + 19) / 20));
  return served;
}

Generation generation_of(const Rank& rank) {
  Generation generation;
  for (const Sequence& sequence : rank.steps.sequences) {
    if (rank.steps.run.holds(sequence.prefill.end_ns - 1))
      generation.first_token.add(rank.with_device_work(sequence.prefill).duration_ns());
    for (const Interval token : sequence.tokens) {
      if (rank.steps.steady.holds(token.end_ns - 1))
        generation.later_tokens.add(rank.with_device_work(token).duration_ns());
    }
  }
  return generation;
}

}  // namespace gapscope::analyzers
