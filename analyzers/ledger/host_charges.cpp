#include "analyzers/ledger/host_charges.h"

#include <bit>
#include <map>
#include <optional>
#include <utility>

#include "analyzers/ledger/awaited_work.h"
#include "analyzers/ledger/executor_waits.h"
#include "analyzers/ledger/host_segments.h"
#include "analyzers/ledger/sample_weights.h"
#include "base/numbers.h"

namespace gapscope::analyzers {
namespace {

using Basis = HostSegment::Basis;

constexpr size_t kLaunchPool = 0;

/// Like segments. Their own lengths must not tell them apart: taking a sample lengthens the
/// segment that it falls into, so the short ones would never have any.
struct StratumKey {
  Basis basis{};
  LabelId innermost{};
  Cause guess;
  Activity guess_beyond{};
  uint32_t in_window = 0;
  uint32_t part = 0;
  bool operator==(const StratumKey&) const = default;
};

using Mixture = std::map<std::pair<Activity, FrameId>, double>;

struct Stratum {
  StratumKey key;
  int64_t total_ns = 0;
  int64_t beyond_ns = 0;
  int64_t segments = 0;
  Mixture sampled;

  /// Strata of one pool borrow each other's samples. Mean length matters most: a long stretch of an
  /// operator's own time is nearly all kernel, a short one nearly all overhead.
  [[nodiscard]] auto pool() const {
    const auto length_class =
        (std::bit_width(static_cast<uint64_t>(total_ns / segments) >> 10U) + 1) / 2;
    return std::tuple(key.in_window, key.basis, key.guess.activity, key.guess_beyond, length_class);
  }
};

double weight_of(const Mixture& mixture) {
  double weight_ns = 0;
  for (const auto& [what, part_ns] : mixture) weight_ns += part_ns;
  return weight_ns;
}

/// Adds `other`, scaled to weigh `weight_ns`.
void blend(Mixture& mixture, const Mixture& other, double weight_ns) {
  const double others_ns = weight_of(other);
  for (const auto& [what, part_ns] : other) {
    if (part_ns > 0 && weight_ns > 0) mixture[what] += weight_ns * part_ns / others_ns;
  }
}

class HostCharger {
 public:
  HostCharger(const Timeline& timeline, TrackId thread, SampleWeights weights,
              std::span<Charges> parts, ChargeObserver* observer)
      : timeline_(&timeline),
        trace_(&timeline.trace()),
        parts_(parts),
        observer_(observer),
        weights_(weights),
        awaited_(timeline, thread),
        launches_ns_(parts.size()) {}

  void add_thread(TrackId thread, std::span<const PartSpan> spans) {
    spans_ = spans;
    windows_ = timeline_->windows(trace_->tracks[thread].process);
    samples_ = weights_.usable() ? timeline_->samples(thread) : std::span<const Sample>();
    awaited_.turn_to(thread);
    executor_waits_.emplace(*timeline_, thread);
    for_each_host_segment(*timeline_, thread, {spans.front().at.start_ns, spans.back().at.end_ns},
                          [&](const HostSegment& segment) { add(segment); });
  }

  void finish() {
    for (part_ = 0; part_ < parts_.size(); ++part_) charge_launches();
    std::map<decltype(strata_.front().pool()), Mixture> pools;
    for (const Stratum& stratum : strata_) {
      for (const auto& [what, weight_ns] : stratum.sampled)
        pools[stratum.pool()][{what.first, {}}] += weight_ns;
    }
    for (Stratum& stratum : strata_) {
      part_ = stratum.key.part;
      const auto pool = pools.find(stratum.pool());
      if (pool == pools.end()) {
        charge_by_guess(stratum);
      } else if (stratum.key.basis == Basis::in_operator) {
        // One or two samples would make an operator all kernel or all overhead.
        Mixture prior = pool->second;
        const double beyond = ratio(stratum.beyond_ns, stratum.total_ns);
        blend(prior,
              {{{stratum.key.guess.activity, {}}, 1 - beyond},
               {{stratum.key.guess_beyond, {}}, beyond}},
              weights_.running_ns);
        blend(stratum.sampled, prior, 2 * weights_.running_ns);
        divide(stratum, stratum.sampled.empty() ? prior : stratum.sampled);
      } else {
        divide(stratum, stratum.sampled.empty() ? pool->second : stratum.sampled);
      }
    }
  }

 private:
  void add(const HostSegment& segment) {
    while (!spans_.empty() && spans_.front().at.end_ns <= segment.at.start_ns)
      spans_ = spans_.subspan(1);
    for (const PartSpan& span : spans_) {
      if (span.at.start_ns >= segment.at.end_ns) break;
      part_ = span.part;
      add_across_windows(segment, span.at.within(segment.at));
    }
  }

  void add_across_windows(const HostSegment& segment, Interval part) {
    while (!part.empty()) {
      while (!windows_.empty() && windows_.front().end_ns <= part.start_ns)
        windows_ = windows_.subspan(1);
      const Interval window = windows_.empty() ? Interval{INT64_MAX, INT64_MAX} : windows_.front();
      const bool inside = window.holds(part.start_ns) || !trace_->capture.windowed;
      const int64_t edge_ns = window.holds(part.start_ns) ? window.end_ns : window.start_ns;
      const Interval piece{part.start_ns, std::min(part.end_ns, edge_ns)};
      add_piece(segment, piece, inside);
      part.start_ns = piece.end_ns;
    }
  }

  void add_piece(const HostSegment& segment, Interval piece, bool in_window) {
    const Cause& cause = segment.cause;
    const int64_t beyond_ns = std::max<int64_t>(0, piece.duration_ns() - segment.overhead_ns);
    if (segment.basis == Basis::exact) {
      if (cause.activity == Activity::launch && weights_.usable()) {
        hold_launch(cause, piece, beyond_ns, in_window);
      } else {
        charge(cause, piece.duration_ns() - beyond_ns, in_window);
        tell_known(cause, piece.duration_ns() - beyond_ns);
      }
      charge({segment.beyond, cause.site, cause.outer_operator}, beyond_ns, in_window);
      tell_known({segment.beyond, cause.site, cause.outer_operator}, beyond_ns);
      return;
    }
    const StratumKey key =
        in_window ? StratumKey{segment.basis, segment.innermost, cause, segment.beyond, 1, part_}
                  : StratumKey{.part = part_};
    const auto [entry, is_new] = indexes_.try_emplace(key, strata_.size());
    if (is_new) strata_.push_back({key});
    Stratum& stratum = strata_[entry->second];
    stratum.total_ns += piece.duration_ns();
    stratum.beyond_ns += beyond_ns;
    ++stratum.segments;
    for (const Sample& sample : take_samples(piece))
      add_sample(awaited_.behind(sample), cause.site, stratum);
    if (observer_ == nullptr) return;
    if (weights_.usable() || !in_window) return observer_->pooled(piece, pool_number(stratum));
    tell_known(cause, piece.duration_ns() - beyond_ns);
    tell_known({segment.beyond, cause.site, cause.outer_operator}, beyond_ns);
  }

  void tell_known(const Cause& cause, int64_t ns) {
    if (observer_ != nullptr && ns > 0) observer_->known(cause, ns);
  }

  [[nodiscard]] size_t pool_number(const Stratum& stratum) const {
    return kLaunchPool + 1 + static_cast<size_t>(&stratum - strata_.data());
  }

  std::span<const Sample> take_samples(Interval piece) {
    while (!samples_.empty() && samples_.front().time_ns < piece.start_ns)
      samples_ = samples_.subspan(1);
    size_t count = 0;
    while (count < samples_.size() && samples_[count].time_ns < piece.end_ns) ++count;
    return std::exchange(samples_, samples_.subspan(count)).first(count);
  }

  /// Recording a call into the runtime costs time inside that call, and only samples tell how much.
  void hold_launch(const Cause& cause, Interval piece, int64_t beyond_ns, bool in_window) {
    launches_ns_[part_][in_window ? 1 : 0][cause] += piece.duration_ns() - beyond_ns;
    if (observer_ != nullptr)
      observer_->pooled({piece.start_ns, piece.end_ns - beyond_ns}, kLaunchPool);
    for (const Sample& sample : take_samples({piece.start_ns, piece.end_ns - beyond_ns})) {
      ++launch_samples_;
      recording_samples_ += sample.activity == Activity::profiler ? 1 : 0;
    }
  }

  void charge_launches() {
    const double recording = ratio(recording_samples_, launch_samples_ + 1);
    for (const bool in_window : {false, true}) {
      for (const auto& [cause, ns] : launches_ns_[part_][in_window ? 1 : 0]) {
        const int64_t recording_ns = scaled(ns, recording);
        charge({Activity::profiler, cause.site, cause.outer_operator}, recording_ns, in_window);
        charge(cause, ns - recording_ns, in_window);
        if (observer_ == nullptr) continue;
        observer_->divided(kLaunchPool, {Activity::profiler}, recording_ns);
        observer_->divided(kLaunchPool, cause, ns - recording_ns);
      }
    }
  }

  [[nodiscard]] double handover_share(FrameId site, bool in_window) const {
    return executor_waits_ ? executor_waits_->handover_share(site, in_window) : 0;
  }

  void add_sample(const Sample& sample, FrameId nearest_site, Stratum& stratum) {
    const FrameId site =
        is_set(sample.stack) ? trace_->stacks[sample.stack].user_frame : nearest_site;
    const auto add = [&](Activity activity, double weight_ns) {
      if (weight_ns <= 0) return;
      stratum.sampled[{activity, site}] += weight_ns;
      if (observer_ == nullptr) return;
      observer_->sampled(sample.time_ns, {activity, site, stratum.key.guess.outer_operator},
                         weight_ns);
    };
    const double weight_ns = sample.blocked ? weights_.blocked_ns : weights_.running_ns;
    // The signal handler is never sampled itself, but it knows what it cost.
    const double cost_ns = std::clamp<double>(sample.cost_ns, 0, weight_ns);
    const double handover = sample.blocked && sample.activity == Activity::kernel
                                ? handover_share(site, stratum.key.in_window != 0)
                                : 0;
    add(sample.activity, (1 - handover) * (weight_ns - cost_ns));
    add(Activity::launch, handover * (weight_ns - cost_ns));
    add(Activity::profiler, cost_ns);
    add(Activity::unknown, weights_.unseen_ns);
    if (std::exchange(last_sample_ns_, sample.time_ns) != sample.time_ns) ++parts_[part_].samples;
  }

  /// Rounds the running total, so that the parts add up exactly.
  void divide(const Stratum& stratum, const Mixture& mixture) {
    const double total_weight = weight_of(mixture);
    double weight_so_far = 0;
    int64_t given_ns = 0;
    for (const auto& [what, weight] : mixture) {
      weight_so_far += weight;
      const bool is_last = &what == &mixture.rbegin()->first;
      const int64_t due_ns =
          is_last
              ? stratum.total_ns
              : std::min(stratum.total_ns, scaled(stratum.total_ns, weight_so_far / total_weight));
      charge(stratum, what.first, is_set(what.second) ? what.second : stratum.key.guess.site,
             due_ns - given_ns);
      given_ns = due_ns;
    }
    parts_[part_].sampled_ns += stratum.total_ns;
  }

  void charge_by_guess(const Stratum& stratum) {
    const StratumKey& key = stratum.key;
    charge(stratum, key.guess.activity, key.guess.site, stratum.total_ns - stratum.beyond_ns);
    // The line of the next operator says nothing about a long gap before it.
    const bool is_gap = key.basis == Basis::between;
    charge(stratum, key.guess_beyond, is_gap ? FrameId{} : key.guess.site, stratum.beyond_ns);
    if (key.guess.activity != Activity::framework_unsplit) return;
    if (is_gap) parts_[part_].guessed_ns += stratum.total_ns - stratum.beyond_ns;
    if (key.guess_beyond != Activity::unknown) parts_[part_].guessed_ns += stratum.beyond_ns;
  }

  void charge(const Stratum& stratum, Activity activity, FrameId site, int64_t amount_ns) {
    charge({activity, site, stratum.key.guess.outer_operator}, amount_ns,
           stratum.key.in_window != 0);
    if (observer_ == nullptr) return;
    observer_->divided(pool_number(stratum), {activity, site, stratum.key.guess.outer_operator},
                       amount_ns);
  }

  void charge(Cause cause, int64_t amount_ns, bool in_window) {
    if (!in_window) {
      cause.outer_operator = {};
      parts_[part_].outside_windows[category_of(cause.activity)] += amount_ns;
    }
    parts_[part_].add(cause, amount_ns);
  }

  const Timeline* timeline_;
  const Trace* trace_;
  std::span<Charges> parts_;
  uint32_t part_ = 0;  // that is being charged
  ChargeObserver* observer_;
  // Each of these shrinks from the front as time passes.
  std::span<const PartSpan> spans_;
  std::span<const Interval> windows_;
  SampleWeights weights_;
  std::span<const Sample> samples_;
  int64_t last_sample_ns_ = INT64_MIN;

  AwaitedWork awaited_;
  std::optional<ExecutorWaits> executor_waits_;

  FlatMap<StratumKey, size_t> indexes_;
  std::vector<Stratum> strata_;
  /// By part, outside and inside the windows.
  std::vector<std::array<FlatMap<Cause, int64_t>, 2>> launches_ns_;
  int64_t launch_samples_ = 0;
  int64_t recording_samples_ = 0;
};

void charge_thread(const Timeline& timeline, TrackId thread, std::span<const PartSpan> spans,
                   std::span<Charges> parts, ChargeObserver* observer) {
  if (spans.empty()) return;
  if (!is_set(thread)) {
    for (const PartSpan& span : spans) parts[span.part].add({}, span.at.duration_ns());
    return;
  }
  const SampleWeights weights =
      sample_weights(timeline, thread, {spans.front().at.start_ns, spans.back().at.end_ns});
  HostCharger charger(timeline, thread, weights, parts, observer);
  charger.add_thread(thread, spans);
  charger.finish();
}

}  // namespace

void charge_hosts(const Timeline& timeline, const SpansByThread& spans, bool as_one,
                  std::span<Charges> parts) {
  if (!as_one || spans.empty()) {
    for (const auto& [thread, own] : spans) charge_thread(timeline, thread, own, parts, nullptr);
    return;
  }
  const TrackId first = spans.begin()->first;
  HostCharger charger(timeline, first,
                      nominal_weights(timeline, timeline.trace().tracks[first].process), parts,
                      nullptr);
  for (const auto& [thread, own] : spans) charger.add_thread(thread, own);
  charger.finish();
}

void charge_host(const Timeline& timeline, TrackId thread, std::span<const Interval> spans,
                 Charges& charges, ChargeObserver* observer) {
  std::vector<PartSpan> parts;
  parts.reserve(spans.size());
  for (const Interval span : spans) parts.push_back({span});
  charge_thread(timeline, thread, parts, {&charges, 1}, observer);
}

}  // namespace gapscope::analyzers
