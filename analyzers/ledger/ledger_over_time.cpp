#include "analyzers/ledger/ledger_over_time.h"

#include "analyzers/device/critical_path.h"
#include "analyzers/ledger/host_charges.h"
#include "analyzers/operations/savings.h"

namespace gapscope::analyzers {
namespace {

/// So many samples speak for the time around them, so that a rare stall shows where it happened.
constexpr size_t kSamplesPerGroup = 4;

/// Turns causes into blends, in which a kernel is part compute and part fusion gap.
class Blender {
 public:
  explicit Blender(const Rank& rank) : gaps_(gaps_of(rank)), rank_(&rank) {}

  void add_on_host(const Cause& cause, double ns, Amounts& amounts_ns) const {
    const double gap = host_gap(cause);
    amounts_ns[index_of(category_of(cause.activity))] += ns * (1 - gap);
    amounts_ns[index_of(Category::fusion_gap)] += ns * gap;
  }

  BlendId on_host(const Cause& cause) { return with_gap(cause.activity, host_gap(cause)); }

  BlendId on_device(const PathSegment& segment) {
    if (segment.activity != Activity::kernel) return with_gap(segment.activity, 0);
    double gap = gaps_.of_duration(segment.work).expected;
    if (!has_gpu_) {
      const CallSite launch = rank_->timeline.call_site(rank_->graph[segment.work].launch);
      gap += (1 - gap) * host_gap({Activity::kernel, launch.site, launch.outer_operator});
    }
    return with_gap(Activity::kernel, gap);
  }

  Blends blends;

 private:
  static OperationSavings gaps_of(const Rank& rank) {
    const Operations operations(rank);
    return fusion_gaps(rank, operations, find_chains(rank, operations));
  }

  [[nodiscard]] double host_gap(const Cause& cause) const {
    return cause.activity == Activity::kernel ? gaps_.of_host_kernels(cause).expected : 0;
  }

  BlendId with_gap(Activity activity, double gap) {
    if (gap <= 0) return pure(category_of(activity));
    const auto [entry, is_new] = kernel_blends_.try_emplace(gap);
    if (is_new) {
      Amounts shares{};
      shares[index_of(Category::compute)] = 1 - gap;
      shares[index_of(Category::fusion_gap)] = gap;
      entry->second = blends.add(shares);
    }
    return entry->second;
  }

  OperationSavings gaps_;
  const Rank* rank_;
  bool has_gpu_ = rank_->timeline.has_gpu(rank_->steps.process);
  std::map<double, BlendId> kernel_blends_;
};

/// Collects the pieces of one thread's part of the path.
class ThreadObserver : public ChargeObserver {
 public:
  ThreadObserver(Blender& blender, Pieces& pieces) : blender_(&blender), pieces_(&pieces) {}

  void known(const Cause& cause, int64_t ns) override {
    pieces_->append(ns, blender_->on_host(cause));
  }

  void sampled(int64_t time_ns, const Cause& cause, double weight_ns) override {
    if (samples_.empty() || samples_.back().time_ns != time_ns) samples_.push_back({time_ns});
    blender_->add_on_host(cause, weight_ns, samples_.back().weights_ns);
  }

  void pooled(Interval piece, size_t number) override {
    Pool& pool = pool_at(number);
    if (samples_.size() < kSamplesPerGroup) pieces_->append(piece.duration_ns(), pool.blend);
    for (size_t first = 0; first + kSamplesPerGroup <= samples_.size(); first += kSamplesPerGroup) {
      const bool is_last = first + 2 * kSamplesPerGroup > samples_.size();
      const size_t end = is_last ? samples_.size() : first + kSamplesPerGroup;
      const int64_t end_ns =
          is_last ? piece.end_ns
                  : std::clamp(std::midpoint(samples_[end - 1].time_ns, samples_[end].time_ns),
                               piece.start_ns, piece.end_ns);
      add_group(std::span(samples_).subspan(first, end - first), end_ns - piece.start_ns, pool);
      piece.start_ns = end_ns;
    }
    samples_.clear();
  }

  void divided(size_t number, const Cause& cause, int64_t ns) override {
    blender_->add_on_host(cause, static_cast<double>(ns), pool_at(number).all_ns);
  }

  /// A pool's short pieces share what its long ones have left.
  void finish() {
    for (const Pool& pool : pools_) {
      Amounts left_ns{};
      for (size_t i = 0; i < left_ns.size(); ++i)
        left_ns[i] = std::max(0.0, pool.all_ns[i] - pool.placed_ns[i]);
      blender_->blends.set(pool.blend, pool.all_ns);
      blender_->blends.set(pool.blend, left_ns);
    }
  }

 private:
  struct WeighedSample {
    int64_t time_ns = 0;
    Amounts weights_ns{};
  };
  struct Pool {
    BlendId blend{};
    Amounts all_ns{};
    Amounts placed_ns{};
  };

  Pool& pool_at(size_t number) {
    while (pools_.size() <= number) pools_.push_back({blender_->blends.add({})});
    return pools_[number];
  }

  void add_group(std::span<const WeighedSample> samples, int64_t duration_ns, Pool& pool) {
    Amounts weights_ns{};
    for (const WeighedSample& sample : samples) {
      for (size_t i = 0; i < weights_ns.size(); ++i) weights_ns[i] += sample.weights_ns[i];
    }
    const BlendId blend = blender_->blends.add(weights_ns);
    pieces_->append(duration_ns, blend);
    for (size_t i = 0; i < weights_ns.size(); ++i)
      pool.placed_ns[i] += blender_->blends[blend][i] * static_cast<double>(duration_ns);
  }

  Blender* blender_;
  Pieces* pieces_;
  std::vector<WeighedSample> samples_;
  std::vector<Pool> pools_;
};

/// A stretch of the path: a thread's, whose pieces are still to be found, or else one blend.
struct Leg {
  int64_t duration_ns = 0;
  TrackId thread{};
  BlendId blend = pure(Category::unattributed);
};

void prepend(std::vector<Interval>& reversed, Interval stretch) {
  if (!reversed.empty() && reversed.back().start_ns == stretch.end_ns) {
    reversed.back().start_ns = stretch.start_ns;
  } else {
    reversed.push_back(stretch);
  }
}

}  // namespace

LedgerOverTime ledger_over_time(const Rank& rank) {
  const Timeline& timeline = rank.timeline;
  Blender blender(rank);
  std::map<TrackId, std::vector<Interval>> path;
  std::deque<Leg> legs;
  std::vector<HostSpan> spans;
  walk_steady_path(rank, [&](const PathSegment& segment) {
    if (segment.work != kNoWork) {
      prepend(path[timeline[rank.graph[segment.work].event].track], segment.at);
      return legs.push_front({segment.at.duration_ns(), {}, blender.on_device(segment)});
    }
    spans.clear();
    rank.lane.split(segment.at, spans);
    std::ranges::reverse(spans);
    for (const HostSpan& span : spans) {
      if (is_set(span.thread)) prepend(path[span.thread], span.at);
      legs.push_front({span.at.duration_ns(), span.thread});
    }
  });

  std::map<TrackId, Pieces> of_threads;
  for (auto& [track, stretches] : path) {
    std::ranges::reverse(stretches);
    stretches.shrink_to_fit();
    if (timeline.trace().tracks[track].kind != TrackKind::thread) continue;
    ThreadObserver observer(blender, of_threads[track]);
    Charges charges;
    charge_host(timeline, track, stretches, charges, &observer);
    observer.finish();
  }

  // Each list shrinks as the lane grows, so that the pieces are never held twice.
  Pieces pieces;
  for (; !legs.empty(); legs.pop_front()) {
    const Leg& leg = legs.front();
    is_set(leg.thread) ? of_threads[leg.thread].move_to(pieces, leg.duration_ns)
                       : pieces.append(leg.duration_ns, leg.blend);
  }
  return {{rank.steady.start_ns, std::move(pieces), std::move(blender.blends)}, std::move(path)};
}

}  // namespace gapscope::analyzers
