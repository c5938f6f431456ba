#include "analyzers/steps/generation.h"

#include <algorithm>
#include <map>
#include <utility>

#include "analyzers/steps/passes.h"
#include "base/numbers.h"
#include "base/strings.h"
#include "frameworks/libraries/frame_signs.h"
#include "trace/model/shapes.h"

namespace gapscope::analyzers {
namespace {

constexpr size_t kLeastTokens = 3;

/// The length of the shortest tensor of tokens, as a mask is as long as the whole text; else 0.
int64_t tokens_given(const Trace& trace, DetailId detail) {
  int64_t shortest = 0;
  for (const TensorShape& shape : input_shapes_of(trace, detail)) {
    if (!contains(shape.dtype, "int") || shape.sizes.size() != 2) continue;
    shortest = shortest == 0 ? shape.sizes[1] : std::min(shortest, shape.sizes[1]);
  }
  return shortest;
}

struct ModelCall {
  Interval at;
  int64_t tokens = 0;
  /// The start of an encoder's call since the one before this, or of this one.
  int64_t prepared_ns = 0;
  FrameId site{};
  DetailId detail{};
};

/// Of the module that is most often given tokens.
std::vector<ModelCall> model_calls(const Timeline& timeline, TrackId thread) {
  const std::vector<EventIndex> passes =
      timeline.scopes(thread, {Role::inference_pass, Role::training_pass});
  FlatMap<DetailId, int64_t> tokens;
  std::map<LabelId, std::pair<int64_t, int64_t>> counts;  // with tokens, and all
  for (const EventIndex pass : passes) {
    const auto [entry, is_new] = tokens.try_emplace(timeline[pass].detail);
    if (is_new) entry.value() = tokens_given(timeline.trace(), entry->first);
    auto& [with_tokens, all] = counts[timeline[pass].label];
    with_tokens += entry->second > 0 ? 1 : 0;
    ++all;
  }
  const auto model =
      std::ranges::max_element(counts, {}, [](const auto& row) { return row.second; });
  std::vector<ModelCall> calls;
  int64_t prepared_ns = INT64_MAX;
  for (const EventIndex pass : passes) {
    const Event& event = timeline[pass];
    if (event.label == model->first) {
      calls.push_back({timeline.interval(pass), tokens[event.detail],
                       std::min(event.start_ns, prepared_ns), timeline.call_site(pass).site,
                       event.detail});
      prepared_ns = INT64_MAX;
    } else if (2 * counts[event.label].second <= model->second.second) {
      prepared_ns = std::min(prepared_ns, event.start_ns);
    }
  }
  return calls;
}

/// `has_grown` tells that the text has been getting longer, and so may have met its window's end.
bool decodes(const ModelCall& before, const ModelCall& call, bool has_grown, int64_t longest) {
  if (call.prepared_ns < call.at.start_ns || before.tokens == 0) return false;
  if (call.tokens == 1) return !has_grown;
  return call.tokens == before.tokens + 1 ||
         (has_grown && call.tokens == longest && before.tokens == longest);
}

/// The last token ends as long after its call as the others do.
void close_sequence(Sequence& sequence, std::span<const ModelCall> calls, int64_t next_ns) {
  std::vector<int64_t> choosing_ns;
  for (size_t i = 1; i < calls.size(); ++i) {
    choosing_ns.push_back(calls[i].at.start_ns - calls[i - 1].at.end_ns);
    sequence.tokens.push_back({calls[i].at.start_ns, i + 1 < calls.size() ? calls[i + 1].at.start_ns
                                                                          : calls[i].at.end_ns});
  }
  sequence.prefill = {calls.front().prepared_ns, calls[1].at.start_ns};
  sequence.tokens.back().end_ns =
      std::min(next_ns, sequence.tokens.back().end_ns + median(choosing_ns));
}

}  // namespace

std::vector<Sequence> find_sequences(const Timeline& timeline, TrackId thread) {
  const std::vector<ModelCall> calls = model_calls(timeline, thread);
  int64_t longest = 0;
  for (const ModelCall& call : calls) longest = std::max(longest, call.tokens);
  std::vector<Sequence> sequences;
  size_t decoding = 0;
  size_t most = 0;
  int encoded = 0;
  bool has_prompt = false;
  for (size_t first = 0, end = 1; first < calls.size(); first = end++) {
    bool has_grown = false;
    for (; end < calls.size() && decodes(calls[end - 1], calls[end], has_grown, longest); ++end)
      has_grown = calls[end].tokens > 1;
    if (end - first < 2) continue;
    close_sequence(sequences.emplace_back(), std::span(calls).subspan(first, end - first),
                   end < calls.size() ? calls[end].prepared_ns : INT64_MAX);
    sequences.back().site = calls[first].site;
    if (has_grown)
      sequences.back().recomputed_texts =
          input_shapes_of(timeline.trace(), calls[end - 1].detail).front().size(0);
    decoding += end - first - 1;
    most = std::max(most, end - first - 1);
    // Calls that all have one index in each row may as well be those of a recommender.
    encoded += calls[first].prepared_ns < calls[first].at.start_ns ? 1 : 0;
    const bool is_named =
        frameworks::signs_of(timeline.trace(), timeline.trace().frames[calls[first].site])
            .has(frameworks::Sign::generates);
    has_prompt = has_prompt || has_grown || calls[first].tokens > 1 || encoded >= 2 || is_named;
  }
  if (!has_prompt || most < kLeastTokens || 2 * decoding <= calls.size()) sequences.clear();
  return sequences;
}

std::optional<Steps> token_steps(const Timeline& timeline, ProcessId process) {
  Steps best{.process = process, .source = StepSource::token, .unit = "token"};
  for (const TrackId thread : timeline.threads(process)) {
    // Then it trains, and its steps are not tokens.
    if (!timeline.scopes(thread, {Role::backward}).empty()) continue;
    std::vector<Sequence> sequences = find_sequences(timeline, thread);
    std::vector<Interval> steps;
    for (const Sequence& sequence : sequences) {
      for (const Interval token : sequence.tokens)
        steps.push_back({steps.empty() ? token.start_ns : steps.back().end_ns, token.end_ns});
    }
    if (steps.size() <= best.known.size()) continue;
    best.thread = thread;
    best.known = std::move(steps);
    best.sequences = std::move(sequences);
  }
  if (best.known.empty()) return {};
  best.steady = {best.known.front().start_ns, best.known.back().end_ns};
  best.count = std::ssize(best.known);
  return best;
}

}  // namespace gapscope::analyzers
