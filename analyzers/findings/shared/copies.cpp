#include "analyzers/findings/shared/copies.h"

#include <memory>

#include "base/numbers.h"

namespace gapscope::analyzers {
namespace {

/// A synchronization this soon after a copy's call belongs to it.
constexpr int64_t kCompletionNs = 50 * kMicrosecondNs;
/// What the framework spends around a copy's call, at a guess, to tell whether copies could matter.
constexpr int64_t kAroundCopyNs = 20 * kMicrosecondNs;

EventIndex completion_of(const Timeline& timeline, EventIndex call) {
  const int64_t end_ns = timeline[call].end_ns();
  for (const EventIndex next :
       timeline.starting_in(timeline[call].track, {end_ns, end_ns + kCompletionNs})) {
    const Label& label = timeline.label(next);
    if (label.role == Role::synchronize &&
        timeline.call_site(next).site == timeline.call_site(call).site)
      return next;
    if (label.kind == EventKind::op || label.role != Role::none) break;
  }
  return kNoEvent;
}

}  // namespace

std::vector<Copies> copies_by_line(const FindingContext& context,
                                   const std::function<bool(const Detail&)>& wanted) {
  if (context.what_if.replay() == nullptr) return {};
  const Timeline& timeline = context.rank.timeline;
  std::map<std::pair<LineKey, CopyDirection>, Copies> groups;
  for (const WorkIndex index : context.what_if.replay()->work()) {
    const Work& work = context.rank.graph[index];
    const Detail& detail = context.trace.details[timeline[work.event].detail];
    const bool crosses =
        detail.direction == CopyDirection::HtoD || detail.direction == CopyDirection::DtoH;
    if (!crosses || work.launch == kNoEvent ||
        timeline.label(work.launch).role != Role::copy_call || detail.bytes == kUnknown ||
        context.explained_copies.contains(index) || !wanted(detail)) {
      continue;
    }
    const LineKey line_key = context.line_key(work.launch);
    Copies& copies =
        groups.try_emplace({line_key, detail.direction}, Copies{line_key, detail.direction})
            .first->second;
    copies.work.insert(index);
    copies.bytes += std::min(detail.bytes, int64_t{1} << 40U);
    copies.device_ns += work.at.duration_ns();
    for (const EventIndex call : {work.launch, completion_of(timeline, work.launch)}) {
      if (call != kNoEvent && copies.calls.insert(call).second)
        copies.host_ns += timeline[call].duration_ns;
    }
  }
  std::vector<Copies> found;
  for (auto& [key, copies] : groups) {
    if (context.could_matter(copies.device_ns + copies.host_ns +
                             std::ssize(copies.work) * kAroundCopyNs))
      found.push_back(std::move(copies));
  }
  return found;
}

Fix reducing_copies(const FindingContext& context, const Copies& copies, Estimate on_device,
                    Estimate on_host) {
  // Of the overhead at the line, the copies have the share that they have of its work.
  const auto all_there =
      std::ranges::count_if(context.what_if.replay()->work(), [&](WorkIndex work) {
        return context.line_key(context.rank.graph[work].launch) == copies.line_key;
      });
  const Estimate overhead = on_host * ratio(std::ssize(copies.work), all_there);
  Fix fix =
      together({context.reducing_at({copies.line_key}, {Category::transfer}, on_device),
                context.reducing_at({copies.line_key}, {Category::framework_overhead}, overhead)});
  const auto shared = std::make_shared<const Copies>(copies);
  fix.work = [shared, on_device](WorkIndex work) {
    return shared->work.contains(work) ? WorkSaving{on_device, on_device} : WorkSaving{};
  };
  fix.unblocks = [shared](EventIndex call) { return shared->calls.contains(call); };
  return fix;
}

void propose_on(FindingContext& context, const Copies& copies, Candidate candidate) {
  candidate.line_keys = {copies.line_key};
  if (!context.propose(std::move(candidate))) return;
  context.explained_copies.insert(copies.work.begin(), copies.work.end());
  for (OperationIndex index = 0; index < context.ops.size(); ++index) {
    const std::vector<WorkIndex>& work = context.ops[index].work;
    if (!work.empty() && copies.work.contains(work.front())) context.explained[index] = true;
  }
}

}  // namespace gapscope::analyzers
