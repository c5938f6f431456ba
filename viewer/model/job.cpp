#include "viewer/model/job.h"

#include <fmt/format.h>
#include <malloc.h>

#include "analyzers/analyze.h"
#include "analyzers/job/job.h"
#include "analyzers/job/trials.h"
#include "analyzers/segments/segments.h"
#include "base/quantities.h"
#include "base/text.h"
#include "formats/job_files.h"
#include "formats/load.h"
#include "frameworks/devices/kernel_names.h"
#include "viewer/model/bands.h"

namespace gapscope::viewer {
namespace {

namespace fs = std::filesystem;

constexpr size_t kLongestNameBytes = 200;

std::vector<std::unique_ptr<TracedRank>> trace_ranks(const analyzers::Timeline& timeline,
                                                     Trace& trace) {
  std::vector<std::unique_ptr<TracedRank>> ranks;
  for (analyzers::Steps& steps : analyzers::find_ranks(timeline))
    ranks.push_back(std::make_unique<TracedRank>(timeline, std::move(steps)));
  // Nothing later needs them, and the rows take their place in memory.
  trace.tensor_edges = std::vector<TensorEdge>();
  malloc_trim(0);
  return ranks;
}

void shift_times(Trace& trace, int64_t by_ns) {
  const auto shift = [&](int64_t& ns) {
    ns = std::clamp(ns + by_ns, 1 - kTimeLimitNs, kTimeLimitNs - 1);
  };
  for (Event& event : trace.events) shift(event.start_ns);
  for (Sample& sample : trace.samples) shift(sample.time_ns);
  for (ThreadClock& clock : trace.thread_clocks) shift(clock.time_ns);
  for (Window& window : trace.windows) {
    shift(window.start_ns);
    shift(window.end_ns);
  }
  for (MemoryLog& log : trace.memory) {
    shift(log.peak_ns);
    if (log.failure) shift(log.failure->time_ns);
    for (MemoryReading& reading : log.readings) {
      shift(reading.start_ns);
      shift(reading.end_ns);
    }
  }
  for (const ProcessId id : trace.processes.ids()) {
    if (trace.processes[id].end_ns == 0) continue;
    shift(trace.processes[id].start_ns);
    shift(trace.processes[id].end_ns);
  }
}

/// The files of one process at different times are one rank, and so are a file's trials.
std::vector<RankSteps> steps_of_ranks(Job& job) {
  std::vector<TracedRank*> traced;
  std::map<const TracedRank*, const Process*> stands_for;
  for (const auto& part : job.parts) {
    const auto process_at = [&](size_t i) {
      return &part->trace.processes[part->ranks[i]->rank.steps.process];
    };
    std::vector<analyzers::RankInTime> processes;
    for (const auto& each : part->ranks)
      processes.push_back({process_at(processes.size())->rank, each->rank.steady});
    const std::vector<size_t> firsts = analyzers::first_trials(processes);
    for (size_t i = 0; i < firsts.size(); ++i)
      stands_for[traced.emplace_back(part->ranks[i].get())] = process_at(firsts[i]);
  }
  std::ranges::stable_sort(traced, {}, [&](const TracedRank* each) {
    return std::tuple(stands_for[each]->rank, stands_for[each]->pid, each->rank.steady.start_ns);
  });
  std::vector<RankSteps> ranks;
  int64_t last_end_ns = INT64_MAX;
  for (TracedRank* each : traced) {
    RankSteps own = steps_of(each->rank, each->over_time.lane);
    own.pid = stands_for[each]->pid;
    if (each->rank.steady.start_ns >= last_end_ns && own.rank == ranks.back().rank &&
        own.pid == ranks.back().pid) {
      std::ranges::copy(own.steps, std::back_inserter(ranks.back().steps));
    } else {
      ranks.push_back(std::move(own));
    }
    last_end_ns = each->rank.steady.end_ns;
    each->overview_rank = ranks.size() - 1;
  }
  return ranks;
}

void finish(Job& job) {
  job.overview = overview_of(job.report, steps_of_ranks(job));
  job.bands = bands_of(job);
  for (const auto& part : job.parts) {
    for (const ProcessId process : part->trace.processes.ids()) {
      const Interval lifetime = part->timeline.lifetime(process);
      if (lifetime != Interval{}) job.extent.cover(lifetime);
    }
    if (const size_t hidden = part->rows.events_too_deep(); hidden > 0) {
      job.overview.warnings.push_back(fmt::format("{} nested more than {} deep cannot be drawn",
                                                  counted(static_cast<int64_t>(hidden), "event"),
                                                  Rows::kMostRowsInStack));
    }
  }
  if (job.extent == kNoInterval) job.extent = {};
}

/// Lays the files out on one clock, so that the ranks of a collective stand above each other.
Job job_from(analyzers::Report report, std::vector<Trace> traces, const LoadProgress& progress) {
  Job job{.report = std::move(report)};
  malloc_trim(0);  // or what the analysis has freed would count on top of what follows
  progress("Laying out the tracks", -1);
  for (size_t file = 0; file < traces.size(); ++file) {
    const std::optional<int64_t> offset_ns = job.report.job.file_offsets_ns[file];
    if (!offset_ns) continue;
    for (Trace& part : analyzers::longest_segments(std::move(traces[file]), job.report)) {
      if (*offset_ns != 0) shift_times(part, *offset_ns);
      job.parts.push_back(std::make_unique<Part>(std::move(part)));
    }
    malloc_trim(0);
  }
  finish(job);
  return job;
}

}  // namespace

Part::Part(Trace loaded)
    : trace(std::move(loaded)),
      timeline(trace),
      ranks(trace_ranks(timeline, trace)),
      rows(timeline) {
  for (size_t id = 0; id < trace.labels.id_limit(); ++id) {
    const auto label = static_cast<LabelId>(id);
    const std::string name = trace.labels[label].kind == EventKind::kernel
                                 ? frameworks::readable_kernel_name(trace.name(label))
                                 : std::string(trace.name(label));
    names.push_back(printable(name.substr(0, kLongestNameBytes)));
  }
  for (const Event& event : trace.events) {
    const EventKind kind = trace.kind(event);
    if (kind != EventKind::compile && kind != EventKind::gc) continue;
    const Activity activity = kind == EventKind::gc ? Activity::gc : Activity::compile;
    overriding_[{event.track, activity}].push_back({event.start_ns, event.end_ns()});
  }
  for (auto& [key, stretches] : overriding_) stretches = union_of(std::move(stretches));
  for (const MemoryLog& log : trace.memory)
    memory.emplace_back(trace, log, timeline.lifetime(log.process));
}

Activity Part::activity_of(const Sample& sample) const {
  for (const Activity activity : {Activity::gc, Activity::compile}) {
    const auto found = overriding_.find({sample.track, activity});
    if (found != overriding_.end() &&
        covered_ns(found->second, {sample.time_ns, sample.time_ns + 1}) > 0)
      return activity;
  }
  return sample.activity;
}

const TracedRank* Part::rank_of(ProcessId process) const {
  for (const auto& traced : ranks) {
    if (traced->rank.steps.process == process) return traced.get();
  }
  return nullptr;
}

analyzers::Ledger Job::ledger_during(size_t rank, Interval range) const {
  analyzers::Ledger ledger;
  for (const auto& part : parts) {
    for (const auto& traced : part->ranks) {
      if (traced->overview_rank == rank) ledger += traced->over_time.lane.during(range);
    }
  }
  return ledger;
}

Job load_job(const std::vector<fs::path>& paths, const LoadProgress& progress) {
  std::vector<Trace> traces;
  analyzers::JobMerge summaries;
  std::vector<std::string> warnings = formats::JobFiles(paths).add_each([&](const fs::path& file) {
    const std::string task = "Reading " + file.filename().string();
    progress(task, 0);
    Trace trace = formats::load_trace(file, [&](double share) { progress(task, share); });
    progress("Analysing", -1);
    summaries.add(analyzers::summarize(trace), file);
    traces.push_back(std::move(trace));
  });
  return job_from(std::move(summaries).finish(std::move(warnings)), std::move(traces), progress);
}

Job job_of(Trace trace) {
  analyzers::Report report = analyzers::analyze(trace);
  std::vector<Trace> traces;
  traces.push_back(std::move(trace));
  return job_from(std::move(report), std::move(traces), [](const std::string&, double) {});
}

}  // namespace gapscope::viewer
