// Calls that make the host wait for the device, which then starves; and those that only seem to.

#include <fmt/format.h>

#include "analyzers/findings/shared/finder.h"
#include "analyzers/results/report.h"
#include "base/numbers.h"
#include "base/quantities.h"

namespace gapscope::analyzers {
namespace {

/// A wait of this share of the time is what other profilers would show first.
constexpr double kSuspiciousShare = 0.1;
/// Any wait leaves the device idle for the few launches after it, which is not worth a change.
constexpr double kLeastSyncSaving = 0.05;
constexpr size_t kMostSyncGroups = 6;

constexpr std::string_view kUploadAdvice =
    "It uploads a value. Make that on the device, or upload it once if it does not change. "
    "Otherwise pin it, drop the wait for the upload alone, and do not write to the source until "
    "the copy has ended.";

struct SyncGroup {
  LineKey line_key;
  /// All that synchronize there, whether they found anything to wait for or not.
  std::set<EventIndex> calls;
  int64_t blocked = 0;
  int64_t blocked_ns = 0;
  EventIndex longest = kNoEvent;
  /// It hides in a copy or an operator, where the user may not know of it.
  bool is_hidden = false;
  /// Of the copies that the blocked calls make.
  std::set<CopyDirection> copies;
};

std::vector<SyncGroup> groups_of_waits(const FindingContext& context) {
  const Rank& rank = context.rank;
  std::map<LineKey, SyncGroup> groups;
  for (const BlockingCall& blocked : rank.blocking) {
    const Event& call = rank.timeline[blocked.call];
    if (blocked.queue_was_full || !context.what_if.range().holds(call.start_ns) ||
        rank.lane.thread_at(call.start_ns) != call.track ||
        context.explained_copies.contains(blocked.own_copy)) {
      continue;
    }
    const LineKey line_key = context.line_key(blocked.call);
    SyncGroup& group = groups.try_emplace(line_key, SyncGroup{line_key}).first->second;
    group.calls.insert(blocked.call);
    const bool copies = blocked.own_copy != kNoWork;
    const int64_t waited_ns =
        call.duration_ns - (copies ? rank.graph[blocked.own_copy].at.duration_ns() : 0);
    if (waited_ns < 50 * kMicrosecondNs) continue;
    if (copies) {
      const Event& copy = rank.timeline[rank.graph[blocked.own_copy].event];
      group.copies.insert(context.trace.details[copy.detail].direction);
    }
    ++group.blocked;
    group.blocked_ns += waited_ns;
    if (group.longest == kNoEvent || call.duration_ns > rank.timeline[group.longest].duration_ns) {
      group.longest = blocked.call;
      const LabelId outer = rank.timeline.call_site(blocked.call).outer_operator;
      group.is_hidden = copies || context.trace.labels[outer].kind == EventKind::op;
    }
  }
  std::erase_if(groups,
                [&](const auto& entry) { return !context.could_matter(entry.second.blocked_ns); });
  for (const EventIndex call :
       context.host_events([](const Label& label) { return label.role == Role::synchronize; })) {
    const auto group = groups.find(context.line_key(call));
    if (group != groups.end()) group->second.calls.insert(call);
  }
  std::vector<SyncGroup> found;
  found.reserve(groups.size());
  for (auto& [line_key, group] : groups) found.push_back(std::move(group));
  std::ranges::stable_sort(found, std::greater(), &SyncGroup::blocked_ns);
  found.resize(std::min(found.size(), kMostSyncGroups));
  return found;
}

Fix removing(const SyncGroup& group) {
  return {.unblocks = [calls = group.calls](EventIndex call) { return calls.contains(call); },
          .is_timed = true};
}

std::string name_of(const FindingContext& context, const SyncGroup& group) {
  const LabelId outer = context.rank.timeline.call_site(group.longest).outer_operator;
  return std::string(context.trace.name(context.trace.labels[outer].kind == EventKind::op
                                            ? outer
                                            : context.rank.timeline[group.longest].label));
}

/// Empty where a value is read, for which the advice of the kind serves.
std::string advice_on(const FindingContext& context, std::span<const SyncGroup> groups) {
  std::set<CopyDirection> directions;
  for (const SyncGroup& group : groups) directions.insert(group.copies.begin(), group.copies.end());
  if (directions.contains(CopyDirection::DtoH)) return "";
  if (directions.contains(CopyDirection::HtoD))
    return context.advice(FindingKind::hidden_sync, Situation::upload, kUploadAdvice);
  if (std::ranges::any_of(groups, &SyncGroup::is_hidden)) return "";
  return "Drop this synchronization, unless the host or another stream goes on to use memory that "
         "the queued work still reads or writes.";
}

Candidate candidate_for(const FindingContext& context, std::span<const SyncGroup> groups) {
  Candidate candidate{.kind = FindingKind::hidden_sync, .category = Category::framework_overhead};
  std::vector<Fix> fixes;
  int64_t blocked = 0;
  int64_t blocked_ns = 0;
  for (const SyncGroup& group : groups) {
    candidate.line_keys.insert(group.line_key);
    fixes.push_back(removing(group));
    blocked += group.blocked;
    blocked_ns += group.blocked_ns;
  }
  candidate.fix = together(std::move(fixes));
  candidate.advice = advice_on(context, groups);
  candidate.summary =
      fmt::format("{}{} waits for the GPU, which then has nothing queued",
                  name_of(context, groups.front()), groups.size() > 1 ? ", like others," : "");
  candidate.evidence = {
      fmt::format("Calls that block: {} a step, for {}. Without them, the host would "
                  "prepare the next kernels while these run.",
                  rounded(static_cast<double>(blocked) / context.what_if.steps()),
                  context.time_per_step(blocked_ns))};
  return candidate;
}

void clear_suspect(FindingContext& context, const SyncGroup& group) {
  const Estimate saving = context.what_if.saving(removing(group));
  const double share = ratio(group.blocked_ns, context.what_if.range_ns());
  if (share < kSuspiciousShare || saving.expected > share / 4) return;
  ClearedSuspect suspect{context.place(group.line_key),
                         fmt::format("{} blocks for {}", name_of(context, group),
                                     context.time_per_step(group.blocked_ns))};
  const auto wait = std::ranges::find_if(context.waits, [&](const Wait& w) {
    return w.place == suspect.place &&
           w.host_ns == context.rank.timeline[group.longest].duration_ns;
  });
  if (wait != context.waits.end()) {
    if (suspect.place.known() && wait->launched_at == suspect.place) return;  // misleads nobody
    if (wait->own_ns > wait->host_ns / 2) return;  // its own copy is to blame
    suspect.counted_at = wait->launched_at;
    if (wait->has_copy && wait->own_bytes != kUnknown && wait->copy_ns < wait->host_ns / 10) {
      suspect.summary += fmt::format(", but its copy is {} and takes {}",
                                     byte_size(wait->own_bytes), duration(wait->copy_ns));
    }
  }
  suspect.summary += context.what_if.replay() != nullptr
                         ? fmt::format(". Not waiting would save {}.", percent(saving.expected))
                         : ".";
  context.findings.cleared.push_back(std::move(suspect));
}

void find_hidden_syncs(FindingContext& context) {
  const bool has_gpu = context.what_if.replay() != nullptr;
  std::vector<SyncGroup> suspects;
  for (SyncGroup& group : groups_of_waits(context)) {
    // One or two open synchronizations a step are meant, as for a timer.
    const bool is_frequent = static_cast<double>(group.blocked) > 2.5 * context.what_if.steps();
    if (has_gpu && (group.is_hidden || is_frequent)) {
      suspects.push_back(std::move(group));
    } else {
      clear_suspect(context, group);
    }
  }
  if (suspects.empty()) return;
  // Where one wait takes over from another, only removing them all helps.
  double alone = 0;
  for (const SyncGroup& group : suspects) alone += context.what_if.saving(removing(group)).expected;
  Candidate all = candidate_for(context, suspects);
  if (context.what_if.saving(all.fix).expected > std::max(1.3 * alone, kLeastSyncSaving) &&
      context.propose(std::move(all)))
    return;
  for (const SyncGroup& group : suspects) {
    const bool starves = context.what_if.saving(removing(group)).expected >= kLeastSyncSaving;
    if (!starves || !context.propose(candidate_for(context, {&group, 1})))
      clear_suspect(context, group);
  }
}

}  // namespace

template <>
Finder finder<FindingKind::hidden_sync>() {
  return {.find = find_hidden_syncs,
          .turn = 120,
          .advice =
              "If the next work does not depend on the value, keep it on the device, and read it "
              "once in many steps."};
}

}  // namespace gapscope::analyzers
