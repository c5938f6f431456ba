#include "analyzers/what_if/host_work.h"

#include <utility>

#include "analyzers/ledger/awaited_work.h"
#include "analyzers/ledger/host_segments.h"
#include "analyzers/ledger/sample_weights.h"
#include "base/numbers.h"

namespace gapscope::analyzers {
namespace {

CallSpacing spacing_of(int64_t ns) {
  if (ns < 500 * kMicrosecondNs) return CallSpacing::brief;
  return ns < 10 * kMillisecondNs ? CallSpacing::ordinary : CallSpacing::stalled;
}

}  // namespace

class HostWork::Builder {
 public:
  Builder(const Rank& rank, std::span<const BetweenCalls> stretches, HostWork& out)
      : timeline_(&rank.timeline), stretches_(stretches), idle_(rank.steps.idle), out_(&out) {
    if (rank.steps.is_service())
      serving_weights_ = nominal_weights(rank.timeline, rank.steps.process);
    std::map<TrackId, std::vector<Part>> by_thread;
    std::vector<HostSpan> spans;
    for (uint32_t index = 0; index < stretches.size(); ++index) {
      spans.clear();
      rank.lane.split(stretches[index].at, spans);
      for (const HostSpan& span : spans) by_thread[span.thread].push_back({span.at, index});
    }
    for (const auto& [thread, parts] : by_thread) {
      if (is_set(thread)) add_thread(thread, parts);
    }
    finish();
  }

 private:
  struct Part {
    Interval at;
    uint32_t stretch;
  };
  struct Stratum {
    std::vector<uint32_t> pieces;
    Blend sampled;
    /// Of the stretches, each counted once.
    int64_t length_ns = 0;
    int64_t stretches = 0;
    uint32_t last_stretch = UINT32_MAX;
  };

  void add_thread(TrackId thread, std::span<const Part> parts) {
    const Interval range{parts.front().at.start_ns, parts.back().at.end_ns};
    weights_ =
        serving_weights_.usable() ? serving_weights_ : sample_weights(*timeline_, thread, range);
    if (!awaited_) awaited_.emplace(*timeline_, thread);
    awaited_->turn_to(thread);
    samples_ = weights_.usable() ? timeline_->samples(thread) : std::span<const Sample>();
    for_each_host_segment(*timeline_, thread, range, [&](const HostSegment& segment) {
      while (!parts.empty() && parts.front().at.end_ns <= segment.at.start_ns)
        parts = parts.subspan(1);
      for (const Part& part : parts) {
        if (part.at.start_ns >= segment.at.end_ns) break;
        const Interval at = part.at.within(segment.at);
        // A replay leaves the profiler's time out, and a service's idle time is to go likewise.
        const bool is_idle = !overlapping(idle_, at).empty();
        add(is_idle ? HostSegment{at, HostSegment::Basis::exact, {Activity::profiler}} : segment,
            {at, part.stretch});
      }
    });
  }

  void add(const HostSegment& segment, const Part& part) {
    const size_t first_piece = out_->pieces_.size();
    const bool is_sampled = segment.basis != HostSegment::Basis::exact && weights_.usable();
    const int64_t beyond_ns = std::max<int64_t>(0, part.at.duration_ns() - segment.overhead_ns);
    HostCause cause{segment.cause, spacing_of(stretches_[part.stretch].at.duration_ns())};
    add_piece(part.stretch, cause, part.at.duration_ns() - beyond_ns);
    cause.activity = segment.beyond;
    add_piece(part.stretch, cause, beyond_ns);
    if (!is_sampled) return;

    const BetweenCalls& stretch = stretches_[part.stretch];
    Stratum& stratum =
        strata_[{timeline_->call_site(stretch.from).site, timeline_->call_site(stretch.to).site}];
    for (size_t piece = first_piece; piece < out_->pieces_.size(); ++piece)
      stratum.pieces.push_back(static_cast<uint32_t>(piece));
    if (std::exchange(stratum.last_stretch, part.stretch) != part.stretch) {
      stratum.length_ns += stretch.at.duration_ns();
      ++stratum.stretches;
    }
    for (; !samples_.empty() && samples_.front().time_ns < part.at.end_ns;
         samples_ = samples_.subspan(1)) {
      if (samples_.front().time_ns >= part.at.start_ns)
        add_sample(awaited_->behind(samples_.front()), stratum);
    }
  }

  void add_piece(uint32_t stretch, const HostCause& cause, int64_t ns) {
    if (ns <= 0) return;
    const auto [entry, is_new] =
        plain_blends_.try_emplace(cause, static_cast<uint32_t>(out_->blends_.size()));
    if (is_new) out_->blends_.push_back({{cause, 1}});
    out_->pieces_.push_back({stretch, entry->second, ns});
  }

  void add_sample(const Sample& sample, Stratum& stratum) const {
    const FrameId site = timeline_->trace().stacks[sample.stack].user_frame;
    const double weight_ns = sample.blocked ? weights_.blocked_ns : weights_.running_ns;
    const double cost_ns = std::clamp<double>(sample.cost_ns, 0, weight_ns);
    if (weight_ns <= 0) return;
    stratum.sampled.push_back({{{sample.activity, site}}, weight_ns - cost_ns});
    stratum.sampled.push_back({{{Activity::profiler, site}}, cost_ns});
  }

  /// A stratum that no sample fell into keeps what its events suggest.
  void finish() {
    for (auto& [sites, stratum] : strata_) {
      if (stratum.sampled.empty()) continue;
      double total_weight = 0;
      for (const auto& [cause, weight] : stratum.sampled) total_weight += weight;
      for (auto& [cause, weight] : stratum.sampled) {
        weight /= total_weight;
        // Samples show what a long way consists of, so it need not be a stall.
        const bool is_brief =
            spacing_of(stratum.length_ns / stratum.stretches) == CallSpacing::brief;
        cause.spacing = is_brief ? CallSpacing::brief : CallSpacing::ordinary;
      }
      for (const uint32_t piece : stratum.pieces)
        out_->pieces_[piece].blend = static_cast<uint32_t>(out_->blends_.size());
      out_->blends_.push_back(std::move(stratum.sampled));
    }
  }

  const Timeline* timeline_;
  std::span<const BetweenCalls> stretches_;
  std::span<const Interval> idle_;
  HostWork* out_;
  SampleWeights serving_weights_;
  SampleWeights weights_;
  std::optional<AwaitedWork> awaited_;
  std::span<const Sample> samples_;  // shrinks from the front as time passes
  FlatMap<HostCause, uint32_t> plain_blends_;
  std::map<std::pair<FrameId, FrameId>, Stratum> strata_;
};

HostWork::HostWork(const Rank& rank, std::span<const BetweenCalls> stretches)
    : stretch_count_(stretches.size()) {
  const Builder builder(rank, stretches, *this);
}

std::vector<std::pair<HostCause, int64_t>> HostWork::totals() const {
  std::vector<int64_t> blend_ns(blends_.size());
  for (const Piece& piece : pieces_) blend_ns[piece.blend] += piece.ns;
  std::vector<std::pair<HostCause, int64_t>> totals;
  for (size_t blend = 0; blend < blends_.size(); ++blend) {
    for (const auto& [cause, weight] : blends_[blend])
      totals.emplace_back(cause, scaled(blend_ns[blend], weight));
  }
  return totals;
}

HostWork HostWork::with_hidden_cost(double share) const {
  HostWork changed = *this;
  for (Blend& blend : changed.blends_) {
    double hidden = 0;
    for (auto& [cause, weight] : blend) {
      if (category_of(cause.activity) != Category::framework_overhead) continue;
      hidden += share * weight;
      weight *= 1 - share;
    }
    if (hidden > 0) blend.push_back({{{Activity::profiler}}, hidden});
  }
  return changed;
}

std::vector<Estimate> HostWork::saved_ns(const Fix& fix, bool without_profiler) const {
  std::vector<Estimate> shares(blends_.size());
  for (size_t blend = 0; blend < blends_.size(); ++blend) {
    for (const auto& [cause, weight] : blends_[blend]) {
      if (cause.activity == Activity::profiler) {
        shares[blend] += Estimate::exactly(without_profiler ? weight : 0);
      } else if (fix.host) {
        shares[blend] += fix.host(cause) * weight;
      }
    }
  }
  std::vector<Estimate> saved(stretch_count_);
  for (const Piece& piece : pieces_)
    saved[piece.stretch] += shares[piece.blend] * static_cast<double>(piece.ns);
  return saved;
}

}  // namespace gapscope::analyzers
