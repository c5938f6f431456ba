#include "recorder/retention/thinner.h"

#include <malloc.h>

#include "trace/model/left_out.h"
#include "trace/spool/host.h"

namespace gapscope::recorder {
namespace {

// A summary is due after so much time or so many rows. If no step has ended, both double.
constexpr int64_t kUsualWaitNs = 10 * kSecondNs;
constexpr size_t kUsualRows = 250'000;
constexpr int64_t kLongestWaitNs = 8 * kUsualWaitNs;
constexpr size_t kMostRows = 8 * kUsualRows;

/// How late a row may come, and how far back the analysis of a moment may look.
struct Margins {
  int64_t after_ns;
  int64_t before_ns;
};
constexpr Margins kHostMargins{600 * kMillisecondNs, 100 * kMillisecondNs};
constexpr Margins kDeviceMargins{2500 * kMillisecondNs, kSecondNs};
constexpr int64_t kClockMarginNs = 2 * kSecondNs;
constexpr int kBoundsKept = 16;

Margins margins_of(const Trace& trace) {
  const auto is_stream = [&](TrackId id) { return trace.tracks[id].kind == TrackKind::stream; };
  return std::ranges::any_of(trace.tracks.ids(), is_stream) ? kDeviceMargins : kHostMargins;
}

void swap_rows(Trace& a, Trace& b) {
  a.events.swap(b.events);
  a.samples.swap(b.samples);
  a.thread_clocks.swap(b.thread_clocks);
  a.windows.swap(b.windows);
  a.syncs.swap(b.syncs);
}

template <typename Row, typename Predicate>
void move_if(std::vector<Row>& from, std::vector<Row>& to, const Predicate& moves) {
  std::ranges::copy_if(from, std::back_inserter(to), moves);
  std::erase_if(from, moves);
}

}  // namespace

Thinner::Thinner(const Trace& trace, int64_t since_ns)
    : since_ns_(since_ns),
      summarizer_(analyzers::stored_summary_of(trace).value_or(
          analyzers::ThinnedSummary{.until_ns = since_ns})),
      rows_due_(kUsualRows),
      wait_ns_(kUsualWaitNs) {}

void Thinner::take(Trace& trace, int64_t first_position, std::vector<bool>& stays) {
  const auto last_stored_call = [&](const Event& event) -> int64_t& {
    return last_stored_calls_[trace.tracks[event.track].process];
  };
  for (const Event& event : trace.events) {
    if (trace.kind(event) == EventKind::api && event.end_ns() <= since_ns_)
      last_stored_call(event) = std::max(last_stored_call(event), event.correlation);
  }
  for (size_t i = 0; i < stays.size(); ++i) {
    const Event& event = trace.events[i];
    if (!stays[i] || event.end_ns() <= since_ns_) continue;
    // The stored steps need all of their work on the device.
    if (runs_on_device(trace.kind(event)) && event.correlation != 0 &&
        event.correlation <= last_stored_call(event))
      continue;
    stays[i] = false;
    held_.events.push_back(event);
    positions_.push_back(first_position + static_cast<int64_t>(i));
  }
  std::ranges::copy(trace.tensor_edges, std::back_inserter(held_.tensor_edges));
  const auto is_later = [&](const auto& row) { return row.time_ns > since_ns_; };
  move_if(trace.samples, held_.samples, is_later);
  move_if(trace.thread_clocks, held_.thread_clocks, is_later);
  move_if(trace.syncs, held_.syncs,
          [&](const Sync& sync) { return sync.correlation > last_stored_calls_[sync.process]; });
  for (Window& window : trace.windows) {
    if (window.end_ns <= since_ns_) continue;
    held_.windows.push_back({window.process, std::max(window.start_ns, since_ns_), window.end_ns});
    window.end_ns = since_ns_;
  }
  std::erase_if(trace.windows, [](const Window& w) { return w.end_ns <= w.start_ns; });
}

void Thinner::summarise(Trace& trace, std::span<const Interval> pauses, int64_t read_until_ns,
                        bool is_last_call) {
  const Margins margins = margins_of(trace);
  const int64_t known_until_ns = read_until_ns - (is_last_call ? 0 : margins.after_ns);
  const int64_t from_ns = summarised_until_ns();
  if (known_until_ns <= from_ns ||
      (!is_last_call && known_until_ns - from_ns < wait_ns_ && held_rows() < rows_due_))
    return;
  using enum analyzers::Summarizer::Urgency;
  const bool has_waited = known_until_ns - from_ns >= kLongestWaitNs || held_rows() >= kMostRows;
  const analyzers::Summarizer::Urgency urgency = has_waited ? cannot_wait : can_wait;

  const auto held_at = [&](int64_t position) {
    const auto found = std::ranges::lower_bound(positions_, position);
    return found != positions_.end() && *found == position ? found - positions_.begin() : kUnknown;
  };
  for (const TensorEdge& edge : held_.tensor_edges) {
    if (const int64_t consumer = held_at(edge.consumer); consumer != kUnknown)
      trace.tensor_edges.push_back({held_at(edge.producer), consumer, edge.argument, edge.tensor});
  }
  // What came before is in the trace itself, and is to the summary as a pause is.
  std::vector<Interval> left_out(pauses.begin(), pauses.end());
  left_out.push_back({0, since_ns_});
  swap_rows(trace, held_);
  summarizer_.advance(trace, union_of(std::move(left_out)), known_until_ns,
                      is_last_call ? last_call : urgency);
  swap_rows(trace, held_);
  trace.tensor_edges = std::vector<TensorEdge>();

  const bool got_on = summarised_until_ns() > from_ns;
  let_go(trace, summarised_until_ns() - margins.before_ns);
  wait_ns_ = got_on ? kUsualWaitNs : std::min(2 * wait_ns_, kLongestWaitNs);
  rows_due_ = held_rows() + std::max(kUsualRows, held_rows() / (got_on ? 2 : 1));
  store_summary(trace);
  malloc_trim(0);
}

void Thinner::store_summary(Trace& trace) const {
  trace.metadata[kThinnedSinceKey] = std::to_string(since_ns_);
  trace.metadata[kThinnedSummaryKey] = analyzers::stored_form(summarizer_.summary());
}

void Thinner::let_go(const Trace& trace, int64_t before_ns) {
  std::map<TrackId, int> bounds_kept;
  std::map<ProcessId, int64_t> last_old_calls;
  size_t first_kept = held_.events.size();
  for (size_t i = held_.events.size(); i-- > 0;) {
    const Event event = held_.events[i];
    const Label& label = trace.labels[event.label];
    const ProcessId process = trace.tracks[event.track].process;
    const bool is_bound = (label.role == Role::step_mark || label.role == Role::optimizer_step) &&
                          trace.processes[process].end == ProcessEnd::running;
    if (event.end_ns() >= before_ns || (is_bound && ++bounds_kept[event.track] <= kBoundsKept)) {
      held_.events[--first_kept] = event;
      positions_[first_kept] = positions_[i];
    } else if (label.kind == EventKind::api) {
      last_old_calls[process] = std::max(last_old_calls[process], event.correlation);
    }
  }
  const auto gone = static_cast<ptrdiff_t>(first_kept);
  held_.events.erase(held_.events.begin(), held_.events.begin() + gone);
  positions_.erase(positions_.begin(), positions_.begin() + gone);
  std::erase_if(held_.tensor_edges, [&](const TensorEdge& edge) {
    return !std::ranges::binary_search(positions_, edge.consumer);
  });
  std::erase_if(held_.samples, [&](const Sample& sample) { return sample.time_ns < before_ns; });
  std::erase_if(held_.thread_clocks, [&](const ThreadClock& clock) {
    return clock.time_ns < before_ns - kClockMarginNs;
  });
  std::erase_if(held_.windows, [&](const Window& window) { return window.end_ns <= before_ns; });
  for (Window& window : held_.windows) window.start_ns = std::max(window.start_ns, before_ns);
  std::erase_if(held_.syncs,
                [&](const Sync& sync) { return sync.correlation <= last_old_calls[sync.process]; });
}

}  // namespace gapscope::recorder
