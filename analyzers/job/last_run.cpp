#include "analyzers/job/last_run.h"

#include <sys/stat.h>

#include <fmt/format.h>
#include <set>
#include <utility>

#include "analyzers/segments/report_sum.h"
#include "base/numbers.h"

namespace gapscope::analyzers {
namespace {

/// A later time is a date. An earlier one counts from a host's boot or from the trace's start.
constexpr int64_t kYear2001Ns = 1'000'000'000 * kSecondNs;
/// How far apart the wall clocks of a job's hosts may be. Their collectives then align them.
constexpr int64_t kMostSkewNs = 60 * kSecondNs;
constexpr size_t kMostNamedFiles = 3;

bool overlap(Interval a, Interval b, int64_t slack_ns = 0) {
  return a == b || (a.start_ns < b.end_ns + slack_ns && b.start_ns < a.end_ns + slack_ns);
}

/// With the trace's distance from the epoch, if it gives one.
Interval steady_time_of(const Report& summary) {
  Interval all = kNoInterval;
  for (const RankSummary& rank : summary.ranks) {
    const int64_t base_ns = rank.communication.clock_offset_ns;
    all.cover({rank.steady.start_ns + base_ns, rank.steady.end_ns + base_ns});
  }
  return all;
}

/// The files that one process, or one host's launcher, wrote.
struct Series {
  std::vector<FileSummary*> files;
  Interval steady = kNoInterval;
  /// By the wall clock: when its steps ended, or else when its last file was written.
  int64_t date_ns = 0;

  [[nodiscard]] const Report& summary() const { return files.front()->report; }
  [[nodiscard]] const RankSummary& lead() const { return summary().ranks.front(); }
  [[nodiscard]] bool is_numbered() const { return lead().rank != kUnknown; }
  [[nodiscard]] bool is_dated() const { return steady.start_ns > kYear2001Ns; }
  [[nodiscard]] bool is_of_a_job() const { return is_numbered() || has_collectives(summary()); }
  [[nodiscard]] Interval by_wall_clock() const {
    return {date_ns - steady.duration_ns() - summary().trailing_ns, date_ns};
  }

  void add(FileSummary& file) {
    files.push_back(&file);
    steady.cover(steady_time_of(file.report));
    struct stat status {};
    if (is_dated()) {
      date_ns = steady.end_ns;
    } else if (stat(file.path.c_str(), &status) == 0) {
      const int64_t seconds =
          std::clamp<int64_t>(status.st_mtim.tv_sec, 0, kTimeLimitNs / kSecondNs);
      date_ns = std::max(date_ns, seconds * kSecondNs + status.st_mtim.tv_nsec);
    }
  }
};

/// Hosts without a name may give their ranks one pid, so there only equal times prove it.
bool repeats(const Report& later, const Report& earlier) {
  const RankSummary& rank = later.ranks.front();
  const bool is_identified =
      rank.rank != kUnknown || (!rank.host.empty() && rank.pid != 0) || !has_collectives(later);
  return is_identified ? overlap(steady_time_of(later), steady_time_of(earlier))
                       : steady_time_of(later) == steady_time_of(earlier);
}

/// Which of two files with the same times is kept: an export has no samples, and a copy may be cut.
auto fullness_of(const FileSummary& file) {
  return std::tuple(file.report.capture.samples, file.report.capture.complete);
}

std::vector<Series> series_in(std::vector<FileSummary>& files, std::vector<std::string>& warnings) {
  std::map<std::tuple<int64_t, int64_t, std::string, int64_t, std::string>,
           std::vector<FileSummary*>>
      by_process;
  for (FileSummary& file : files) {
    const RankSummary& rank = file.report.ranks.front();
    auto& known = by_process[{rank.rank, rank.pid, rank.host, rank.communication.clock_offset_ns,
                              file.report.capture.source}];
    const auto same = std::ranges::find_if(
        known, [&](const FileSummary* other) { return repeats(file.report, other->report); });
    if (same == known.end()) {
      known.push_back(&file);
      continue;
    }
    const FileSummary* skipped =
        fullness_of(file) >= fullness_of(**same) ? std::exchange(*same, &file) : &file;
    warnings.push_back(fmt::format("skipped: {} holds the same process at the same times as {}",
                                   skipped->path.string(), (*same)->path.string()));
  }
  std::vector<Series> all;
  for (const auto& [process, own] : by_process) {
    for (FileSummary* file : own) {
      // XLA's files have no pid.
      const bool continues =
          file != own.front() && file->report.ranks.front().pid != 0 &&
          std::ranges::none_of(all.back().files, [&](const FileSummary* other) {
            return overlap(steady_time_of(other->report), steady_time_of(file->report));
          });
      (continues ? all.back() : all.emplace_back()).add(*file);
    }
  }
  return all;
}

/// Nothing if their clocks cannot be compared.
std::optional<bool> ran_together(const Series& a, const Series& b) {
  const bool is_one_host = a.lead().host == b.lead().host;
  if (a.is_dated() != b.is_dated() || (!a.is_dated() && !is_one_host)) {
    // A job's files may have been fetched one by one, so their times count only as a last resort.
    if (a.is_of_a_job() || b.is_of_a_job()) return {};
    return overlap(a.by_wall_clock(), b.by_wall_clock(), kSecondNs);
  }
  const bool may_be_skewed = (!is_one_host || a.lead().host.empty()) &&
                             has_collectives(a.summary()) && has_collectives(b.summary());
  const int64_t skew_ns = is_one_host ? kSecondNs : kMostSkewNs;
  return overlap(a.steady, b.steady, may_be_skewed ? skew_ns : 0);
}

/// Gathers the series that belong with the latest one, which is offered first.
class LastRun {
 public:
  void offer(const Series& series) {
    if (!kept.empty() && !belongs(series)) return earlier.push_back(&series);
    kept.push_back(&series);
    for (const RankSummary& rank : series.summary().ranks) numbers_.insert(rank.rank);
  }

  /// A rank that wrote nothing in the last run has a number that is free, and an old file.
  void drop_stale_ranks() {
    const auto ran_with = [](const Series* series, std::span<const Series* const> others) {
      return std::ranges::any_of(others, [&](const Series* other) {
        return other != series && ran_together(*series, *other).value_or(false);
      });
    };
    std::vector<const Series*> stale;
    for (const Series* series : std::span(kept).subspan(1)) {
      if (ran_with(series, earlier) && !ran_together(*series, *kept.front()).value_or(true))
        stale.push_back(series);
    }
    for (const Series* series : stale) {
      std::erase(kept, series);
      earlier.push_back(series);
    }
  }

  std::vector<const Series*> kept;
  std::vector<const Series*> earlier;

 private:
  [[nodiscard]] bool belongs(const Series& series) const {
    const Report& summary = series.summary();
    const Report& latest = kept.front()->summary();
    // Numbers tell more than clocks, which may differ by any amount among a job's hosts.
    if (series.is_numbered() && kept.front()->is_numbered()) {
      const auto [smaller, larger] = std::minmax(summary.job.world_size, latest.job.world_size);
      const auto is_taken = [&](const RankSummary& rank) { return numbers_.contains(rank.rank); };
      return (smaller == kUnknown || smaller == larger) &&
             std::ranges::none_of(summary.ranks, is_taken);
    }
    if (summary.capture.source != latest.capture.source) return false;
    bool was_compared = false;
    for (const Series* other : kept) {
      const std::optional<bool> together = ran_together(series, *other);
      if (together.value_or(false)) return true;
      was_compared = was_compared || together.has_value();
    }
    return !was_compared;
  }

  std::set<int64_t> numbers_;
};

std::string names_of(std::span<const Series* const> all) {
  std::vector<std::string> names;
  for (const Series* series : all) {
    for (const FileSummary* file : series->files) names.push_back(file->path.string());
  }
  std::ranges::sort(names);
  const size_t named = std::min(names.size(), kMostNamedFiles);
  return fmt::format("{}{}", fmt::join(std::span(names).first(named), ", "),
                     names.size() > named ? fmt::format(" and {} more", names.size() - named) : "");
}

}  // namespace

bool has_collectives(const Report& summary) {
  return std::ranges::any_of(summary.ranks,
                             [](const RankSummary& rank) { return !rank.log.collectives.empty(); });
}

std::vector<std::string> keep_last_run(std::vector<FileSummary>& files) {
  std::vector<std::string> warnings;
  if (files.size() < 2) return warnings;
  std::vector<Series> all = series_in(files, warnings);
  std::ranges::sort(all, std::greater(), [](const Series& series) {
    return std::tuple(series.date_ns, series.steady.end_ns, series.files.front());
  });
  LastRun run;
  for (const Series& series : all) run.offer(series);
  run.drop_stale_ranks();
  if (!run.earlier.empty()) {
    warnings.push_back(fmt::format(
        "the files are of separate runs, not the ranks of one job: this is the last run ({}), "
        "without {}; name a run's files to see it, or set two against each other with `gapscope "
        "diff`",
        names_of(run.kept), names_of(run.earlier)));
  }
  if (run.kept.size() > 1 && std::ranges::none_of(run.kept, &Series::is_of_a_job)) {
    warnings.emplace_back(
        "the files are taken for the ranks of one job, but have no rank numbers and no "
        "collectives; if they are of separate runs, name only one");
  }

  std::set<FileSummary*> kept;  // in the order in which they were given
  for (const Series* series : run.kept) {
    kept.insert(series->files.begin(), series->files.end());
    // Or each file would bring devices of its own.
    for (FileSummary* file : std::span(series->files).subspan(1))
      append(series->files.front()->report.totals, std::exchange(file->report.totals, {}));
  }
  std::vector<FileSummary> of_run;
  of_run.reserve(kept.size());
  for (FileSummary* file : kept) of_run.push_back(std::move(*file));
  files = std::move(of_run);
  return warnings;
}

}  // namespace gapscope::analyzers
