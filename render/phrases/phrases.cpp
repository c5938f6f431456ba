#include "render/phrases/phrases.h"

#include <fmt/format.h>
#include <cctype>

#include "analyzers/results/ranks.h"
#include "base/numbers.h"
#include "base/quantities.h"

namespace gapscope::render {
namespace {

/// With fewer, a share is uncertain by over 30 points.
constexpr int64_t kLeastSamples = 10;

std::string_view bound_by(analyzers::Category category,
                          const analyzers::TimeBy<Activity>& activities, int64_t category_ns) {
  switch (category) {
    case analyzers::Category::compute: return "Compute-bound";
    case analyzers::Category::fusion_gap: return "Fusion-bound";
    case analyzers::Category::transfer: return "Transfer-bound";
    case analyzers::Category::communication: return "Communication-bound";
    case analyzers::Category::framework_overhead: return "Overhead-bound";
    case analyzers::Category::compile: return "Compile-bound";
    case analyzers::Category::user_code:
      return 2 * activities[Activity::data_loading] > category_ns
                 ? "Input-bound"
                 : "Bound by the program's own code";
    case analyzers::Category::gc: return "Bound by garbage collection";
    case analyzers::Category::wait: return "Mostly waiting";
    case analyzers::Category::profiler: return "Distorted by the profiler";
    case analyzers::Category::unattributed: break;
  }
  return "The trace cannot tell";
}

/// The finding on a late rank, if it is the first and a large one.
const analyzers::Finding* decisive_lateness(const analyzers::Report& report) {
  const std::vector<analyzers::Finding>& ranked = report.findings.ranked;
  const bool is_decisive =
      !ranked.empty() && ranked.front().kind == analyzers::FindingKind::late_rank &&
      ranked.front().saved_ns.expected > 0.15 * static_cast<double>(report.steady_ns);
  return is_decisive ? &ranked.front() : nullptr;
}

/// ", 4 evaluations, 6 checkpoints"
std::string interludes_phrase(const analyzers::Report& report) {
  std::string phrase;
  for (const auto& [name, noun] : {std::pair(analyzers::kRolloutPhase, "rollout"),
                                   {analyzers::kEvalPhase, "evaluation"},
                                   {analyzers::kCheckpointPhase, "checkpoint"},
                                   {analyzers::kPrefillPhase, "prefill"}}) {
    const auto phase = report.phases.find(std::string(name));
    if (phase == report.phases.end() || ratio(phase->second.total_ns(), report.run_ns()) < 0.005)
      continue;
    const int64_t count = phase->second.count / std::ssize(report.ranks);
    // One that is in most steps is a part of them.
    if (count > 0 && 2 * count < report.steps().all_steady()) phrase += ", " + counted(count, noun);
  }
  return phrase;
}

/// Empty unless compiling takes much of the run, and not just of the steps.
std::string compiling_phrase(const analyzers::Report& report) {
  constexpr double kMuch = 0.4;
  constexpr auto kCompile = analyzers::Category::compile;
  const auto phase = report.phases.find(std::string(analyzers::kCompilePhase));
  const int64_t compiling_ns = phase != report.phases.end() ? phase->second.total_ns() : 0;
  if (ratio(compiling_ns, report.run_ns()) < kMuch ||
      2 * report.steady.ledger[kCompile] > compiling_ns)
    return "";
  return fmt::format("Compiling takes {} of the run.",
                     percent(ratio(compiling_ns, report.run_ns())));
}

std::string steady_verdict(const analyzers::Report& report) {
  const analyzers::Ledger& ledger = report.steady.ledger;
  const std::vector<analyzers::Category> ranked = ledger.ranked();
  if (ranked.empty()) return "Nothing was recorded.";
  if (2 * report.capture.sampled_ns > report.steady_ns && report.capture.samples < kLeastSamples) {
    return fmt::format("Too short to tell: the shares below rest on {}; record a longer run.",
                       counted(report.capture.samples, "sample"));
  }
  const auto share_of = [&](analyzers::Category category) {
    return fmt::format("{} {}", percent(ratio(ledger[category], report.steady_ns)),
                       spoken(category));
  };
  const analyzers::Category top = ranked.front();
  std::string phrase =
      fmt::format("{}: {}", bound_by(top, report.steady.activities, ledger[top]), share_of(top));
  if (ratio(ledger[top], report.steady_ns) < 0.5) {
    phrase = fmt::format("No single cause: {} and {}", share_of(top), share_of(ranked[1]));
  } else if (ranked.size() > 1 && ratio(ledger[ranked[1]], report.steady_ns) > 0.25) {
    phrase += fmt::format(", but also {}", share_of(ranked[1]));
  }
  // A starved device is the more useful thing to say, even where it also has much to do.
  const int64_t loading_ns = report.device.starved.activities[Activity::data_loading];
  if (ratio(loading_ns, report.steady_ns) > 0.25 && ranked.size() > 1 &&
      ratio(ledger[analyzers::Category::user_code], report.steady_ns) < 0.9) {
    phrase = fmt::format(
        "Input-bound: {} data loading, beside {}",
        percent(ratio(report.steady.activities[Activity::data_loading], report.steady_ns)),
        share_of(top == analyzers::Category::user_code ? ranked[1] : top));
  }
  if (const analyzers::Finding* late = decisive_lateness(report)) {
    phrase = fmt::format(
        "Held up by {}: {} waiting for a late rank",
        late->ranks.size() == report.ranks.size() ? "each rank in turn"
                                                  : analyzers::ranks_phrase(late->ranks),
        percent(ratio(analyzers::communication_of(report).waiting_ns, report.steady_ns)));
  }
  if (report.device.steady_ns > 0) {
    phrase += fmt::format("; the GPU is idle {} of the time",
                          percent(ratio(report.device.idle_ns, report.device.steady_ns)));
  }
  return phrase + ".";
}

}  // namespace

LocationNamer::LocationNamer(const analyzers::Report& report) {
  for (const auto& [place, ledger] : report.steady.lines) files_.insert(place.file);
  for (const auto& [place, ledger] : report.device.starved.lines) files_.insert(place.file);
  for (const analyzers::Finding& finding : report.findings.ranked) {
    files_.insert(finding.place.file);
    if (finding.fix_at) files_.insert(finding.fix_at->file);
    for (const analyzers::SourceLocation& place : finding.other_places) files_.insert(place.file);
  }
  for (const analyzers::DeviceMemory& device : report.memory.devices) {
    for (const analyzers::MemoryShare& share : device.at_peak) files_.insert(share.place.file);
    for (const analyzers::MemoryGrowth& growth : device.growth) files_.insert(growth.place.file);
  }
  for (const analyzers::Wait& wait : report.waits)
    files_.insert({wait.place.file, wait.launched_at.file});
  for (const auto& [key, function] : report.compiles.functions) files_.insert(key.second.file);
  for (const auto& [key, count] : report.compiles.graph_breaks) files_.insert(key.first.file);
}

std::string LocationNamer::operator()(const analyzers::SourceLocation& place) const {
  if (!place.known()) return "";
  const std::string_view path = place.file;
  size_t slash = path.rfind('/');
  const auto is_ambiguous = [&](std::string_view tail) {
    return tail.starts_with("/__") || std::ranges::any_of(files_, [&](const std::string& other) {
             return other != path && other.ends_with(tail);
           });
  };
  while (slash != std::string_view::npos && slash > 0 && is_ambiguous(path.substr(slash))) {
    slash = path.rfind('/', slash - 1);
  }
  const std::string_view shown = path.substr(slash + 1);
  return place.line > 0 ? fmt::format("{}:{}", shown, place.line) : std::string(shown);
}

bool shows_phases(const analyzers::Report& report) {
  int64_t named_ns = 0;
  for (const auto& [name, phase] : report.phases) {
    if (ratio(phase.total_ns(), report.run_ns()) > 0.995) return false;
    if (name != analyzers::kSetupPhase && name != analyzers::kOtherPhase)
      named_ns += phase.total_ns();
  }
  return ratio(named_ns, report.run_ns()) >= 0.05;
}

std::string steps_phrase(const analyzers::Report& report) {
  const analyzers::StepStats& steps = report.steps();
  const auto ranks = std::ssize(report.ranks);
  std::string phrase = ranks > 1 ? fmt::format("{} ranks, ", ranks) : "";
  if (steps.source == analyzers::StepSource::whole_run) {
    phrase += fmt::format("{} steps were found, so all {} count as one",
                          ranks > 1 ? "in which no" : "No", duration(steps.median_ns));
  } else {
    const std::string_view about = ranks > 1 ? "about " : "About ";
    phrase += fmt::format(
        "{}{}, {}{}", steps.estimated ? about : "",
        counted(steps.all_steady() + (shows_phases(report) ? steps.warm_up : 0), steps.unit),
        duration(steps.median_ns), steps.count > 1 ? " each" : "");
    // A median hides the rare slow steps that the ledger counts.
    int64_t stepping_ns = report.steady_ns;
    for (const analyzers::RankSummary& rank : report.ranks) stepping_ns -= rank.steps.apart_ns;
    const int64_t mean_ns = stepping_ns / report.step_count();
    if (steps.count > 1 && report.requests.most_at_once <= 1 &&
        ratio(std::abs(mean_ns - steps.median_ns), steps.median_ns) > 0.1) {
      phrase += fmt::format(" at the median and {} on average", duration(mean_ns));
    }
    if (steps.batches > 1) phrase += fmt::format(" ({} batches)", steps.batches);
  }
  if (shows_phases(report)) {
    if (std::isdigit(phrase.front()) == 0)
      phrase.front() = static_cast<char>(std::tolower(phrase.front()));
    const int64_t paused_ns = report.capture.paused_ns;
    return fmt::format("{}{}{}: {}{}.", duration(report.run_ns() / ranks),
                       report.capture.source == "gapscope" ? " after the imports" : "",
                       paused_ns > 0 ? fmt::format(", without {} paused", duration(paused_ns)) : "",
                       phrase, interludes_phrase(report));
  }
  std::vector<std::string> left_out;
  if (ratio(report.startup_ns, report.steady_ns) > 0.005) {
    left_out.push_back("start-up " + duration(report.startup_ns / ranks));
  }
  if (report.capture.paused_ns > 0)
    left_out.push_back(duration(report.capture.paused_ns) + " paused");
  if (ratio(report.trailing_ns, report.steady_ns) > 0.05) {
    left_out.push_back("the last " + duration(report.trailing_ns / ranks));
  }
  if (!left_out.empty()) phrase += fmt::format(" ({} left out)", fmt::join(left_out, " and "));
  return phrase + ".";
}

std::string verdict_phrase(const analyzers::Report& report) {
  std::string verdict = steady_verdict(report);
  if (report.trend.first_ns > 0)
    verdict += fmt::format(" The steps grow {:.1f}x slower.", report.trend.factor());
  const std::string compiling = compiling_phrase(report);
  if (compiling.empty()) return verdict;
  verdict.front() = static_cast<char>(std::tolower(verdict.front()));
  return fmt::format("{} After that, {}", compiling, verdict);
}

std::string speed_phrase(const analyzers::Report& report) {
  return report.steady_ns > 0 ? fmt::format("{} {}", steps_phrase(report), verdict_phrase(report))
                              : verdict_phrase(report);
}

std::string main_categories(const analyzers::Ledger& cost) {
  std::vector<std::string> parts;
  for (const analyzers::Category category : cost.ranked()) {
    const double part = ratio(cost[category], cost.total_ns());
    if (parts.size() == 2 || part < 0.1) break;
    const std::string name =
        category == analyzers::Category::framework_overhead ? "overhead" : spoken(category);
    parts.push_back(part >= 0.9 ? name : fmt::format("{} {}", percent(part), name));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace gapscope::render
