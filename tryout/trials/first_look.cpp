#include "tryout/trials/first_look.h"

#include <fmt/format.h>

#include <map>

#include "analyzers/analyze.h"
#include "analyzers/diff/run_coverage.h"
#include "base/error.h"
#include "base/numbers.h"
#include "experiment/recorded_run.h"
#include "formats/load.h"
#include "recorder/machine/allowance.h"
#include "render/sections/findings.h"
#include "trace/spool/host.h"

namespace gapscope::tryout {
namespace {

using analyzers::Category;
using nlohmann::json;

/// After the first operator.
constexpr int64_t kShortestLookNs = 7 * kSecondNs;
constexpr int64_t kEnoughSteps = 8;
constexpr double kLongestLook = 0.12;
constexpr double kMostWaiting = 0.1;

/// The loops of a program's set-up have ended, and those of its steps go on.
bool has_enough_steps(const std::filesystem::path& trace) {
  try {
    const analyzers::Report report = analyzers::analyze(formats::load_trace(trace));
    return report.steps().source != analyzers::StepSource::whole_run &&
           report.steps().count >= kEnoughSteps && report.steady_ns > report.trailing_ns &&
           ratio(report.steady_ns, kShortestLookNs) > 0.4;
  } catch (const InputError&) {
    return false;
  }
}

/// Of the thread that spends the most time under the user's code.
std::map<StackId, int64_t> time_by_stack(const Trace& trace, const analyzers::RankSummary& rank) {
  std::map<TrackId, std::vector<const Sample*>> by_thread;
  for (const Sample& sample : trace.samples) {
    if (trace.processes[trace.tracks[sample.track].process].pid == rank.pid &&
        rank.steady.holds(sample.time_ns))
      by_thread[sample.track].push_back(&sample);
  }
  std::map<StackId, int64_t> busiest;
  int64_t most_ns = 0;
  for (auto& [thread, samples] : by_thread) {
    std::ranges::sort(samples, {}, &Sample::time_ns);
    std::map<StackId, int64_t> own;
    int64_t users_ns = 0;
    for (size_t i = 1; i < samples.size(); ++i) {
      const int64_t ns = samples[i]->time_ns - samples[i - 1]->time_ns;
      own[samples[i]->stack] += ns;
      users_ns += is_set(trace.stacks[samples[i]->stack].user_frame) ? ns : 0;
    }
    if (users_ns > most_ns) std::tie(busiest, most_ns) = std::pair(std::move(own), users_ns);
  }
  return busiest;
}

json stacks_json(const Trace& trace, const analyzers::RankSummary& rank) {
  const std::map<StackId, int64_t> times_ns = time_by_stack(trace, rank);
  int64_t whole_ns = 0;
  for (const auto& [stack, ns] : times_ns) whole_ns += ns;
  json stacks = json::array();
  for (const auto& [stack, ns] : times_ns) {
    std::vector<json> frames;
    for (StackId at = stack; is_set(at); at = trace.stacks[at].caller) {
      const Frame& frame = trace.frames[trace.stacks[at].frame];
      frames.push_back({{"file", trace.strings[frame.file]},
                        {"line", frame.line},
                        {"function", trace.strings[frame.function]},
                        {"owner", name_of(frame.owner)}});
    }
    std::ranges::reverse(frames);
    stacks.push_back({{"share", ratio(ns, whole_ns)}, {"frames", frames}});
  }
  return stacks;
}

json profile_json(const Trace& trace, const analyzers::Report& report) {
  json findings = json::array();
  for (const analyzers::Finding& finding : report.findings.ranked) {
    json lines = json::array();
    std::vector<analyzers::SourceLocation> places = finding.other_places;
    if (finding.place.known()) places.push_back(finding.place);
    for (const auto& place : places) lines.push_back(json::array({place.file, place.line}));
    findings.push_back({{"kind", name_of(finding.kind)},
                        {"saving", render::saving_of(report, finding.saved_ns).expected},
                        {"lines", lines}});
  }
  json ledger;
  for (const Category category : all_values<Category>())
    ledger[name_of(category)] = ratio(report.steady.ledger[category], report.steady_ns);
  return {{"findings", findings},
          {"ledger", ledger},
          {"stacks", stacks_json(trace, report.ranks.front())}};
}

/// Until it has ended, or has made enough steps.
void watch(const Workplace& place, experiment::RecordedRun& run, FirstLook& look) {
  const int64_t spare_bytes = recorder::spare_memory_bytes();
  int64_t next_look_ns = INT64_MAX;
  while (!run.child().wait_for(50 * kMillisecondNs)) {
    if (const std::string lack = lack_of_room(place.scratch); !lack.empty())
      throw InputError(fmt::format("the program cannot be tried: {}; make room for it", lack));
    look.memory_bytes = std::max(look.memory_bytes, spare_bytes - recorder::spare_memory_bytes());
    const int64_t used_ns = run.child().used_ns();
    if (next_look_ns == INT64_MAX && run.progress() > 0) next_look_ns = used_ns + kShortestLookNs;
    if (spool::now_ns() > place.after_share(kLongestLook)) return;
    if (used_ns < next_look_ns) continue;
    if (has_enough_steps(place.scratch / "first.db")) return;
    next_look_ns = scaled(used_ns, 1.4);
  }
  look.has_ended = true;
  if (const process::Outcome outcome = run.child().finish(); !outcome.succeeded()) {
    throw InputError(fmt::format("the program fails with no patch: {}; mend it, and try again",
                                 failure_of(outcome)));
  }
}

}  // namespace

FirstLook take_first_look(const Workplace& place) {
  process::WriteLayer layer;
  const auto in_layer = [&](process::Command command, const std::filesystem::path& spools) {
    return process::within(layer = place.new_layer(spools), std::move(command));
  };
  FirstLook look;
  experiment::RecordedRun run(place.quiet_command(), place.collector, place.scratch / "first.db",
                              in_layer);
  watch(place, run, look);
  const experiment::FinishedRun finished = run.finish();
  process::discard(layer);
  const analyzers::Report report = analyzers::analyze(finished.trace);
  look.profile = profile_json(finished.trace, report);
  look.wall_ns = finished.wall_ns;
  const int64_t waiting_ns = report.steady.activities[Activity::sleep] +
                             report.steady.activities[Activity::io] +
                             analyzers::phase_ns(report, analyzers::kIdlePhase);
  look.must_run_alone = report.device.steady_ns > 0 || report.ranks.size() > 1 ||
                        ratio(waiting_ns, report.steady_ns) > kMostWaiting;
  return look;
}

}  // namespace gapscope::tryout
