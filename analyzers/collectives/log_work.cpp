#include "analyzers/collectives/log_work.h"

#include <map>

#include "analyzers/device/critical_path.h"
#include "analyzers/ledger/host_charges.h"
#include "analyzers/ledger/ledger.h"
#include "base/numbers.h"

namespace gapscope::analyzers {
namespace {

// These bound the size of a log, however long the run.
constexpr int64_t kMostSlicesInStep = 16;
constexpr int64_t kMostSlices = 20'000;
constexpr size_t kMostSitesInSlice = 12;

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
    if (cause.activity == Activity::communication) log_->exposed_times.push_back({at, ns});
    const uint32_t site = position_of_site(cause);
    auto end = std::ranges::upper_bound(bounds_ns_.begin() + 1, bounds_ns_.end(), at.start_ns);
    for (; end != bounds_ns_.end() && end[-1] < at.end_ns; ++end) {
      const auto slice = static_cast<uint32_t>(end - bounds_ns_.begin() - 1);
      sums_ns_[{slice, site}] +=
          scaled(ns, ratio(at.within({end[-1], *end}).duration_ns(), at.duration_ns()));
    }
  }

  void finish(int64_t communication_ns) {
    finish_exposed_times(communication_ns);
    std::vector<std::vector<SiteTime>> slices(bounds_ns_.size() - 1);
    for (const auto& [key, ns] : sums_ns_)
      slices[key[0]].push_back({{bounds_ns_[key[0]], bounds_ns_[key[0] + 1]}, ns, key[1]});
    for (size_t slice = 0; slice < slices.size(); ++slice) {
      std::vector<SiteTime>& site_times = slices[slice];
      std::ranges::sort(site_times, {}, [](const SiteTime& s) { return std::pair(-s.ns, s.site); });
      if (site_times.size() > kMostSitesInSlice) site_times.resize(kMostSitesInSlice);
      // A slice that no sample fell into is still part of the logged time.
      if (site_times.empty())
        site_times.push_back({{bounds_ns_[slice], bounds_ns_[slice + 1]}, 0, position_of_site({})});
      log_->site_times.insert(log_->site_times.end(), site_times.begin(), site_times.end());
    }
  }

 private:
  uint32_t position_of_site(Cause cause) {
    const Category category = category_of(cause.activity);
    if (category == Category::gc) cause = {};  // it strikes at any line
    if (is_set(cause.site)) cause.outer_operator = {};
    const auto [entry, is_new] =
        sites_.try_emplace({static_cast<uint32_t>(category), static_cast<uint32_t>(cause.site),
                            static_cast<uint32_t>(cause.outer_operator)},
                           static_cast<uint32_t>(log_->sites.size()));
    if (is_new) {
      log_->sites.push_back({location_of(*trace_, cause.site),
                             std::string(trace_->name(cause.outer_operator)), category});
    }
    return entry->second;
  }

  /// The ledger has weighed the samples better than each alone can be.
  void finish_exposed_times(int64_t communication_ns) {
    std::vector<ExposedTime>& exposed_times = log_->exposed_times;
    std::ranges::stable_sort(exposed_times, {},
                             [](const ExposedTime& exposed) { return exposed.at.start_ns; });
    int64_t seen_ns = 0;
    for (const ExposedTime& exposed : exposed_times) seen_ns += exposed.ns;
    for (ExposedTime& exposed : exposed_times)
      exposed.ns = scaled(exposed.ns, ratio(communication_ns, seen_ns));
  }

  const Trace* trace_;
  CollectiveLog* log_;
  std::vector<int64_t> bounds_ns_;
  FlatMap<std::array<uint32_t, 3>, uint32_t> sites_;
  FlatMap<std::array<uint32_t, 2>, int64_t> sums_ns_;  // by slice and site
};

/// Tells the log when each part of a thread's intervals was spent.
class ThreadWitness : public ChargeObserver {
 public:
  ThreadWitness(std::span<const Interval> intervals, WorkLog& log)
      : intervals_(intervals), log_(&log) {}

  void known(const Cause& cause, int64_t ns) override {
    while (intervals_.size() > 1 && intervals_.front().end_ns <= now_ns_)
      intervals_ = intervals_.subspan(1);
    const int64_t start_ns = std::max(now_ns_, intervals_.front().start_ns);
    now_ns_ = start_ns + ns;
    log_->add({start_ns, now_ns_}, ns, cause);
  }
  void sampled(int64_t time_ns, const Cause& cause, double weight_ns) override {
    log_->add({time_ns, time_ns + 1}, std::llround(weight_ns), cause);
  }
  void pooled(Interval piece, size_t /*pool*/) override { now_ns_ = piece.end_ns; }
  void divided(size_t /*pool*/, const Cause& /*cause*/, int64_t /*ns*/) override {}

 private:
  std::span<const Interval> intervals_;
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
  for (const auto& [thread, spans] : by_thread(rank, on_host)) {
    std::vector<Interval> intervals(spans.size());
    std::ranges::transform(spans, intervals.begin(), &PartSpan::at);
    ThreadWitness witness(intervals, work);
    Charges charges;
    charge_host(rank.timeline, thread, intervals, charges, &witness);
  }
  work.finish(communication_ns);
}

}  // namespace gapscope::analyzers
