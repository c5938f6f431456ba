#include "analyzers/render/phrases.h"

#include <fmt/format.h>

#include "analyzers/numbers.h"
#include "analyzers/render/job_sections.h"
#include "analyzers/render/palette.h"
#include "analyzers/render/quantities.h"

namespace gapscope {
namespace {

/// With fewer, a share is uncertain by over 30 points.
constexpr int64_t kLeastSamples = 10;

std::string_view bound_by(Category category, const TimeBy<Activity>& activities,
                          int64_t category_ns) {
  switch (category) {
    case Category::compute: return "Compute-bound";
    case Category::fusion_gap: return "Fusion-bound";
    case Category::transfer: return "Transfer-bound";
    case Category::communication: return "Communication-bound";
    case Category::framework_overhead: return "Overhead-bound";
    case Category::compile: return "Compile-bound";
    case Category::user_code:
      return 2 * activities[Activity::data_loading] > category_ns
                 ? "Input-bound"
                 : "Bound by the program's own code";
    case Category::gc: return "Bound by garbage collection";
    case Category::wait: return "Mostly waiting";
    case Category::profiler: return "Distorted by the profiler";
    case Category::unattributed: break;
  }
  return "The trace cannot tell";
}

/// The finding on a late rank, if it is the first and a large one.
const Finding* decisive_lateness(const Report& report) {
  const std::vector<Finding>& ranked = report.findings.ranked;
  const bool is_decisive =
      !ranked.empty() && ranked.front().kind == FindingKind::late_rank &&
      ranked.front().saved_ns.expected > 0.15 * static_cast<double>(report.steady_ns);
  return is_decisive ? &ranked.front() : nullptr;
}

}  // namespace

PlaceNamer::PlaceNamer(const Report& report) {
  for (const auto& [place, ledger] : report.steady.lines) files_.insert(place.file);
  for (const auto& [place, ledger] : report.device.starved.lines) files_.insert(place.file);
  for (const Finding& finding : report.findings.ranked) {
    files_.insert(finding.place.file);
    for (const Place& place : finding.other_places) files_.insert(place.file);
  }
  for (const Wait& wait : report.waits) files_.insert({wait.place.file, wait.launched_at.file});
  for (const auto& [key, function] : report.compiles.functions) files_.insert(key.second.file);
  for (const auto& [key, count] : report.compiles.graph_breaks) files_.insert(key.first.file);
}

std::string PlaceNamer::operator()(const Place& place) const {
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

std::string steps_phrase(const Report& report) {
  const StepStats& steps = report.steps();
  const auto ranks = std::ssize(report.ranks);
  std::string phrase = ranks > 1 ? fmt::format("{} ranks, ", ranks) : "";
  if (steps.source == StepSource::whole_run) {
    phrase += fmt::format("{} steps were found, so all {} count as one",
                          ranks > 1 ? "in which no" : "No", duration(steps.median_ns));
  } else {
    const std::string_view about = ranks > 1 ? "about " : "About ";
    phrase += fmt::format("{}{}, {}{}", steps.estimated ? about : "", counted(steps.count, "step"),
                          duration(steps.median_ns), steps.count > 1 ? " each" : "");
    // A median hides the rare slow steps that the ledger counts.
    const int64_t mean_ns = report.steady_ns / report.step_count();
    if (steps.count > 1 && ratio(std::abs(mean_ns - steps.median_ns), steps.median_ns) > 0.1) {
      phrase += fmt::format(" at the median and {} on average", duration(mean_ns));
    }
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

std::string verdict_phrase(const Report& report) {
  const Ledger& ledger = report.steady.ledger;
  const std::vector<Category> ranked = ledger.ranked();
  if (ranked.empty()) return "Nothing was recorded.";
  if (2 * report.capture.sampled_ns > report.steady_ns && report.capture.samples < kLeastSamples) {
    return fmt::format("Too short to tell: the shares below rest on {}; record a longer run.",
                       counted(report.capture.samples, "sample"));
  }
  const auto share_of = [&](Category category) {
    return fmt::format("{} {}", percent(ratio(ledger[category], report.steady_ns)),
                       spoken(category));
  };
  const Category top = ranked.front();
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
      ratio(ledger[Category::user_code], report.steady_ns) < 0.9) {
    phrase = fmt::format(
        "Input-bound: {} data loading, beside {}",
        percent(ratio(report.steady.activities[Activity::data_loading], report.steady_ns)),
        share_of(top == Category::user_code ? ranked[1] : top));
  }
  if (const Finding* late = decisive_lateness(report)) {
    phrase = fmt::format(
        "Held up by {}: {} waiting for a late rank",
        late->ranks.size() == report.ranks.size() ? "each rank in turn" : ranks_phrase(late->ranks),
        percent(ratio(communication_of(report).waiting_ns, report.steady_ns)));
  }
  if (report.device.steady_ns > 0) {
    phrase += fmt::format("; the GPU is idle {} of the time",
                          percent(ratio(report.device.idle_ns, report.device.steady_ns)));
  }
  return phrase + ".";
}

std::string main_categories(const Ledger& cost) {
  std::vector<std::string> parts;
  for (const Category category : cost.ranked()) {
    const double part = ratio(cost[category], cost.total_ns());
    if (parts.size() == 2 || part < 0.1) break;
    const std::string name =
        category == Category::framework_overhead ? "overhead" : spoken(category);
    parts.push_back(part >= 0.9 ? name : fmt::format("{} {}", percent(part), name));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string waited_for_phrase(const Wait& wait, const PlaceNamer& name) {
  const int64_t unexplained_ns = wait.waited[Category::unattributed];
  std::vector<std::string> parts;
  if (wait.waited_work > 0) {
    std::string work =
        wait.waited_work == 1
            ? fmt::format("{} ({})", wait.longest_work,
                          duration(wait.waited.total_ns() - unexplained_ns))
            : fmt::format("{} earlier kernels and copies ({}), chiefly {}",
                          with_commas(wait.waited_work),
                          duration(wait.waited.total_ns() - unexplained_ns), wait.longest_work);
    if (wait.launched_at.known()) work += fmt::format(", launched at {}", name(wait.launched_at));
    parts.push_back(wait.queue_was_full ? "room in the launch queue, behind " + work : work);
  }
  if (ratio(unexplained_ns, wait.host_ns) > 0.05) {
    parts.push_back(
        fmt::format("{} in which the trace shows no work and no reason", duration(unexplained_ns)));
  }
  return parts.empty() ? "nothing else" : fmt::format("{}", fmt::join(parts, ", and "));
}

}  // namespace gapscope
