// One run, ready to be drawn: its traces with their analysis. Nothing in it changes once it is
// built, so any thread may read it.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>

#include "analyzers/ledger/ledger_over_time.h"
#include "viewer/model/memory_row.h"
#include "viewer/model/phase_row.h"
#include "viewer/model/rows.h"
#include "viewer/overview/overview.h"

namespace gapscope::viewer {

struct TracedRank {
  TracedRank(const analyzers::Timeline& timeline, analyzers::Steps steps)
      : rank(timeline, std::move(steps)),
        over_time(analyzers::ledger_over_time(rank)),
        phases(analyzers::lay_out_phases(rank)) {}

  analyzers::Rank rank;
  analyzers::LedgerOverTime over_time;
  PhaseRow phases;
  size_t overview_rank = 0;
};

/// One file of the job.
struct Part {
  explicit Part(Trace loaded);
  Part(const Part&) = delete;  // its members point at each other
  Part& operator=(const Part&) = delete;

  /// Null for a process that is no rank.
  [[nodiscard]] const TracedRank* rank_of(ProcessId process) const;
  [[nodiscard]] const std::string& name_of(LabelId label) const { return names[index_of(label)]; }

  /// Within a compile or a collection the ledger charges that, whatever the sample saw.
  [[nodiscard]] Activity activity_of(const Sample& sample) const;

  Trace trace;
  analyzers::Timeline timeline;
  std::vector<std::unique_ptr<TracedRank>> ranks;
  Rows rows;
  std::vector<MemoryRow> memory;
  /// For each label, a short line that is safe to show.
  std::vector<std::string> names;

 private:
  /// Sorted and disjoint.
  std::map<std::pair<TrackId, Activity>, std::vector<Interval>> overriding_;
};

/// A horizontal stripe of the timeline.
struct Band {
  enum class Kind { heading, phases, ledger, events, memory };

  Kind kind{};
  std::string name;
  size_t part = 0;
  ProcessId process{};
  TrackId track{};
  Rows::Stack stack;
  bool shows_samples = false;
  /// It keeps its place where it has nothing, since its idleness says something.
  bool is_always_shown = false;
  Rows::Layer layer = Rows::Layer::events;
  size_t memory_row = 0;  // in `Part::memory`
};

struct Job {
  std::vector<std::unique_ptr<Part>> parts;
  analyzers::Report report;
  Overview overview;
  /// Ranks first, each as a heading, its phases, its ledger, and its tracks.
  std::vector<Band> bands;
  Interval extent = kNoInterval;

  [[nodiscard]] bool is_sampled() const {
    return std::ranges::any_of(parts,
                               [](const auto& part) { return !part->trace.samples.empty(); });
  }
  /// Of one of `overview.ranks`.
  [[nodiscard]] analyzers::Ledger ledger_during(size_t rank, Interval range) const;
};

/// Told what is being done, and what share of it is done; below 0 where that is unknown.
using LoadProgress = std::function<void(const std::string& task, double share)>;

/// Several files, or the files of a folder, are the ranks of one job. Throws InputError.
Job load_job(const std::vector<std::filesystem::path>& paths, const LoadProgress& progress);

Job job_of(Trace trace);

}  // namespace gapscope::viewer
