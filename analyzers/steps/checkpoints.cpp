#include "analyzers/steps/checkpoints.h"

#include <set>

#include "analyzers/timeline/nearby_samples.h"

namespace gapscope::analyzers {
namespace {

/// The stack up to the line that asks for the checkpoint which `stack` is writing.
StackId saving_call(const Trace& trace, StackId stack, StackSigns& signs) {
  StackId call{};
  for (StackId at = stack; is_set(at); at = trace.stacks[at].caller) {
    const SignSet top = signs.of_top(at);
    const bool is_users = trace.frames[trace.stacks[at].frame].owner == Owner::user;
    if (top.has(Sign::writes_state)) call = is_users ? at : trace.stacks[at].caller;
    if (top.has(Sign::named_saving) && is_set(call)) call = trace.stacks[at].caller;
  }
  return call;
}

}  // namespace

std::vector<Interval> find_checkpoints(const Timeline& timeline, TrackId thread,
                                       StackSigns& signs) {
  const Trace& trace = timeline.trace();
  const std::span<const Sample> samples = timeline.samples(thread);
  std::set<StackId> calls;
  for (const Sample& sample : samples) {
    // Compilers and loaders have caches of their own.
    if (signs.has(sample, Sign::writes_state) && sample.activity != Activity::compile &&
        sample.activity != Activity::data_loading)
      calls.insert(saving_call(trace, sample.stack, signs));
  }
  if (calls.empty()) return {};
  std::vector<Interval> saving;
  for (size_t i = 0; i < samples.size(); ++i) {
    const SignSet all = signs.of(samples[i].stack);
    if (!all.has(Sign::writes_state) && !all.has(Sign::named_saving)) continue;
    if (all.has(Sign::forward) || all.has(Sign::backward)) continue;
    StackId at = samples[i].stack;
    while (is_set(at) && !calls.contains(at)) at = trace.stacks[at].caller;
    if (is_set(at)) saving.push_back(time_around(samples, i));
  }
  return union_of(std::move(saving));
}

}  // namespace gapscope::analyzers
