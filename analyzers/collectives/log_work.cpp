#include "analyzers/collectives/log_work.h"

#include <map>

#include "analyzers/device/critical_path.h"
#include "analyzers/ledger/host_charges.h"
#include "analyzers/ledger/ledger.h"
#include "base/numbers.h"

namespace gapscope::analyzers {
namespace {

// These bound the stints of a log, however long the run.
constexpr int64_t kMostSlicesInStep = 16;
constexpr int64_t kMostSlices = 20'000;
constexpr size_t kMostStintsInSlice = 12;

/// The bounds of slices that make up the steady state, cut where collectives start and end.
std::vector<int64_t> slice_bounds(const Rank& rank, std::span<const Collective> collectives) {
  std::vector<int64_t> edges_ns;
  for (const Collective& each : collectives)
    edges_ns.insert(edges_ns.end(), {each.at.start_ns, each.at.end_ns});
  std::ranges::sort(edges_ns);
  const bool has_steps = rank.steps.source != StepSource::whole_run;
  const int64_t slices = has_steps ? kMostSlicesInStep * rank.steps.count : kMostSlices;
  const int64_t shortest_ns = 1 + rank.steady.duration_ns() / std::min(slices, kMostSlices);
  std::vector<int64_t> bounds_ns = {rank.steady.start_ns};
  for (const int64_t edge_ns : edges_ns) {
    if (edge_ns >= bounds_ns.back() + shortest_ns && edge_ns < rank.steady.end_ns)
      bounds_ns.push_back(edge_ns);
  }
  bounds_ns.push_back(rank.steady.end_ns);
  return bounds_ns;
}

class WorkLog {
 public:
  WorkLog(const Rank& rank, CollectiveLog& log)
      : trace_(&rank.timeline.trace()),
        log_(&log),
        bounds_ns_(slice_bounds(rank, log.collectives)) {}

  void add(Interval at, int64_t ns, const Cause& cause) {
    if (at.empty() || ns <= 0) return;
    if (cause.activity == Activity::communication) log_->stalls.push_back({at, ns});
    const uint32_t occupation = occupation_of(cause);
    auto end = std::ranges::upper_bound(bounds_ns_.begin() + 1, bounds_ns_.end(), at.start_ns);
    for (; end != bounds_ns_.end() && end[-1] < at.end_ns; ++end) {
      const auto slice = static_cast<uint32_t>(end - bounds_ns_.begin() - 1);
      sums_ns_[{slice, occupation}] +=
          scaled(ns, ratio(at.within({end[-1], *end}).duration_ns(), at.duration_ns()));
    }
  }

  void finish(int64_t communication_ns) {
    finish_stalls(communication_ns);
    std::vector<std::vector<Stint>> slices(bounds_ns_.size() - 1);
    for (const auto& [key, ns] : sums_ns_)
      slices[key[0]].push_back({{bounds_ns_[key[0]], bounds_ns_[key[0] + 1]}, ns, key[1]});
    for (size_t slice = 0; slice < slices.size(); ++slice) {
      std::vector<Stint>& stints = slices[slice];
      std::ranges::sort(stints, {}, [](const Stint& s) { return std::pair(-s.ns, s.occupation); });
      if (stints.size() > kMostStintsInSlice) stints.resize(kMostStintsInSlice);
      // A slice that no sample fell into is still part of the logged time.
      if (stints.empty())
        stints.push_back({{bounds_ns_[slice], bounds_ns_[slice + 1]}, 0, occupation_of({})});
      log_->stints.insert(log_->stints.end(), stints.begin(), stints.end());
    }
  }

 private:
  uint32_t occupation_of(Cause cause) {
    const Category category = category_of(cause.activity);
    if (category == Category::gc) cause = {};  // it strikes at any line
    if (is_set(cause.site)) cause.outer_operator = {};
    const auto [entry, is_new] = occupations_.try_emplace(
        {static_cast<uint32_t>(category), static_cast<uint32_t>(cause.site),
         static_cast<uint32_t>(cause.outer_operator)},
        static_cast<uint32_t>(log_->occupations.size()));
    if (is_new) {
      log_->occupations.push_back({location_of(*trace_, cause.site),
                                   std::string(trace_->name(cause.outer_operator)), category});
    }
    return entry->second;
  }

  /// The ledger has weighed the samples better than each alone can be.
  void finish_stalls(int64_t communication_ns) {
    std::vector<Stall>& stalls = log_->stalls;
    std::ranges::stable_sort(stalls, {}, [](const Stall& stall) { return stall.at.start_ns; });
    int64_t seen_ns = 0;
    for (const Stall& stall : stalls) seen_ns += stall.ns;
    for (Stall& stall : stalls) stall.ns = scaled(stall.ns, ratio(communication_ns, seen_ns));
  }

  const Trace* trace_;
  CollectiveLog* log_;
  std::vector<int64_t> bounds_ns_;
  FlatMap<std::array<uint32_t, 3>, uint32_t> occupations_;
  FlatMap<std::array<uint32_t, 2>, int64_t> sums_ns_;  // by slice and occupation
};

/// Tells the log when each part of a thread's stretches was spent.
class ThreadWitness : public HostWitness {
 public:
  ThreadWitness(std::span<const Interval> stretches, WorkLog& log)
      : stretches_(stretches), log_(&log) {}

  void known(const Cause& cause, int64_t ns) override {
    while (stretches_.size() > 1 && stretches_.front().end_ns <= now_ns_)
      stretches_ = stretches_.subspan(1);
    const int64_t start_ns = std::max(now_ns_, stretches_.front().start_ns);
    now_ns_ = start_ns + ns;
    log_->add({start_ns, now_ns_}, ns, cause);
  }
  void sampled(int64_t time_ns, const Cause& cause, double weight_ns) override {
    log_->add({time_ns, time_ns + 1}, std::llround(weight_ns), cause);
  }
  void pooled(Interval piece, size_t /*pool*/) override { now_ns_ = piece.end_ns; }
  void divided(size_t /*pool*/, const Cause& /*cause*/, int64_t /*ns*/) override {}

 private:
  std::span<const Interval> stretches_;
  WorkLog* log_;
  int64_t now_ns_ = INT64_MIN;
};

}  // namespace

void log_work(const Rank& rank, int64_t communication_ns, CollectiveLog& log) {
  WorkLog work(rank, log);
  std::vector<Interval> on_host;
  walk_steady_path(rank, [&](const PathSegment& segment) {
    if (segment.work == kNoWork) return on_host.push_back(segment.at);
    work.add(segment.at, segment.at.duration_ns(), cause_of(rank, segment));
  });
  std::ranges::reverse(on_host);
  for (const auto& [thread, stretches] : by_thread(rank, on_host)) {
    ThreadWitness witness(stretches, work);
    Charges charges;
    charge_host(rank.timeline, thread, stretches, charges, &witness);
  }
  work.finish(communication_ns);
}

}  // namespace gapscope::analyzers
