#include "workloads/harness/layout.h"

#include <fmt/format.h>
#include <set>

#include "base/numbers.h"
#include "base/quantities.h"
#include "workloads/harness/phrases.h"
#include "workloads/harness/series_sections.h"

namespace gapscope::workloads {
namespace {

using enum render::Column::Style;

/// By this factor a profiled step may differ from a timed one before its shares are in doubt.
constexpr double kMostDistortion = 1.5;
constexpr double kMostCrowding = 0.15;
constexpr double kColdCompileNs = 1e9;

/// Arguments may have changed what the description says.
std::string heading_of(const Case& of) {
  return of.name() + (of.description.empty() || !of.arguments.empty() ? "" : ": " + of.description);
}

std::string phases_phrase(const Entry& entry) {
  std::map<std::string, double> shares;
  for (const Timing& timing : entry.timings) {
    for (const auto& [name, ns] : timing.phases_ns) shares[name] += ns / timing.step_ns;
  }
  const double step = step_ns(entry).expected / static_cast<double>(entry.timings.size());
  Words parts;
  for (const auto& [name, share] : shares) {
    if (share > 0) parts.push_back(fmt::format("{} {}", name, step_time(share * step)));
  }
  return parts.empty() ? "" : fmt::format("Of a step: {}.", fmt::join(parts, ", "));
}

class CaseLayout {
 public:
  CaseLayout(const Case& of, bool with_bars)
      : case_(&of), reference_(reference_of(of)), with_bars_(with_bars) {}

  render::Section section() && {
    section_.heading = heading_of(*case_);
    const bool has_floor = reference_ != nullptr && reference_->variant.is_floor;
    section_.columns = {{"variant"},
                        {"a step", number},
                        {"95% interval", number},
                        {has_floor ? "to floor" : "to fastest", number},
                        {"compile", number},
                        {"mostly"}};
    if (with_bars_) section_.columns.push_back({"", bar});
    section_.has_legend = with_bars_;
    for (const Entry& entry : case_->entries) {
      if (entry.is_measured()) add_row(entry);
    }
    for (const Entry& entry : case_->entries) explain(improvement_by(*case_, entry));
    for (const Entry& entry : case_->entries) explain(against_reference(*case_, entry));
    for (const Entry& entry : case_->entries) note_caveats(entry);
    note_absences();
    if (intervals_.points.size() > 1) {
      plot_.series = {intervals_};
      section_.plots = {plot_};
    }
    return std::move(section_);
  }

 private:
  void add_row(const Entry& entry) {
    const Estimate step = step_ns(entry);
    const std::optional<Comparison> distance = against_reference(*case_, entry);
    const std::optional<int64_t> compiling_ns = compile_ns(entry);
    const analyzers::Ledger ledger = step_ledger(entry).value_or(analyzers::Ledger());
    std::string factor = "1x";
    if (distance)
      factor = distance->refusal.empty() ? times(distance->speedup.expected) : "refused";
    render::Row row{.cells = {entry.variant.name, step_time(step.expected),
                              fmt::format("{} to {}", step_time(step.low), step_time(step.high)),
                              factor, compiling_ns > kMillisecondNs ? duration(*compiling_ns) : "",
                              largest_part(ledger), ""},
                    .bar = ledger};
    if (const std::string phases = phases_phrase(entry); !phases.empty()) row.notes = {phases};
    section_.rows.push_back(std::move(row));
    section_.bar_whole_ns = std::max(section_.bar_whole_ns, ledger.total_ns());
    plot_.ticks.push_back(entry.variant.name);
    intervals_.points.emplace_back(step);
  }

  /// Once for each pair.
  void explain(const std::optional<Comparison>& comparison) {
    if (!comparison || !pairs_.insert(std::minmax(comparison->before, comparison->after)).second)
      return;
    (comparison->refusal.empty() ? section_.paragraphs : section_.warnings)
        .push_back(comparison_phrase(*comparison));
  }

  void note_caveats(const Entry& entry) {
    if (!entry.is_measured()) return;
    const std::string& name = entry.variant.name;
    const Timing& first = entry.timings.front();
    const auto usual_ns = static_cast<double>(compile_ns(entry).value_or(0));
    if (first.compile_ns > 2 * usual_ns + kColdCompileNs) {
      section_.paragraphs.push_back(
          fmt::format("{} compiled for {} in its first process, before its cache was filled.", name,
                      step_time(*first.compile_ns)));
    }
    if (!entry.profile_failure.empty()) {
      section_.warnings.push_back(
          fmt::format("{} could not be profiled: {}.", name, entry.profile_failure));
    }
    if (!entry.profile || first.recorded_steps || entry.variant.is_floor) return;
    const analyzers::Report& profile = *entry.profile;
    const double distortion =
        ratio(profile.steady_ns - profile.steady.ledger[analyzers::Category::profiler],
              profile.step_count()) /
        step_ns(entry).expected;
    if (profile.steps().source == analyzers::StepSource::whole_run) {
      section_.warnings.push_back(
          fmt::format("The profile of {} has no steps, so its shares include the set-up; call "
                      "gapscope.step() in its loop.",
                      name));
    } else if (distortion > kMostDistortion || distortion < 1 / kMostDistortion) {
      section_.warnings.push_back(
          fmt::format("In its profile a step of {} took {} as long, so its shares may be off.",
                      name, times(distortion)));
    }
  }

  void note_absences() {
    std::map<std::string, Words> by_note;
    for (const Entry& entry : case_->entries) {
      const std::string& name = entry.variant.name;
      if (!entry.skipped.empty()) by_note["skipped: " + entry.skipped].push_back(name);
      if (!entry.failure.empty()) {
        const std::string said = entry.last_output.empty() ? "" : ": " + entry.last_output.back();
        by_note["failed: " + entry.failure + said].push_back(name);
      }
      if (!entry.is_measured()) continue;
      const Timing& first = entry.timings.front();
      if (first.recorded_steps) by_note[recording_note(*first.recorded_steps)].push_back(name);
      if (entry.profile &&
          ratio(entry.profile->capture.run_queue_ns, entry.profile->steady_ns) > kMostCrowding) {
        by_note
            ["waited for a CPU while being profiled; if other work was running, the times are off "
             "too"]
                .push_back(name);
      }
      if (first.values.empty() && section_.rows.size() > 1)
        by_note["printed no values, so nothing shows that the work is the same"].push_back(name);
    }
    for (const auto& [note, names] : by_note) {
      section_.warnings.push_back(
          fmt::format("{} {}{}", fmt::join(names, ", "), note, note.ends_with('.') ? "" : "."));
    }
  }

  static std::string recording_note(analyzers::StepSource source) {
    std::string note = "printed no step times, so these come from recordings, less their cost";
    if (source == analyzers::StepSource::whole_run)
      return note + "; with no steps, the whole run is one";
    if (source == analyzers::StepSource::token) return note + "; a step is one token";
    if (source == analyzers::StepSource::request)
      return note + "; a step is one request, and idle time is left out";
    if (source != analyzers::StepSource::period) return note;
    return note +
           "; steps were inferred from what recurs, so call gapscope.step() to be sure of them";
  }

  const Case* case_;
  const Entry* reference_;
  bool with_bars_;
  render::Section section_;
  render::Plot plot_{.title = "Step time, with its 95% interval"};
  render::Plot::Series intervals_;
  std::set<std::pair<const Entry*, const Entry*>> pairs_;
};

render::Section predictions_of(const Results& results) {
  render::Section section{
      .heading = "Savings, as predicted from the slower run's profile and as measured",
      .columns = {{"workload"},
                  {"variant"},
                  {"predicted", number},
                  {"measured", number},
                  {"error", number}}};
  for (const Case& each : results.cases) {
    for (const Entry& entry : each.entries) {
      const std::optional<Comparison> comparison = improvement_by(each, entry);
      if (!comparison || !comparison->predicted_saving) continue;
      const Estimate& predicted = *comparison->predicted_saving;
      const Estimate measured = comparison->saving();
      section.rows.push_back(
          {.cells = {each.name(), entry.variant.name,
                     predicted.high > 0 ? saving_range(predicted) : "nothing",
                     saving_range(measured), saving_error(predicted, measured)}});
    }
  }
  return section;
}

std::string headline_of(const Results& results) {
  int64_t measured = 0;
  int64_t skipped = 0;
  int64_t failed = 0;
  for (const Case& each : results.cases) {
    for (const Entry& entry : each.entries)
      ++(entry.is_measured() ? measured : entry.skipped.empty() ? failed : skipped);
  }
  std::string headline =
      measured == 0
          ? "Nothing was measured"
          : fmt::format("{} on {}, each timed in {} fresh processes", counted(measured, "variant"),
                        results.settings.device == "cpu" ? "the CPU" : "a GPU",
                        results.settings.processes);
  if (skipped > 0) headline += fmt::format("; {} skipped", skipped);
  if (failed > 0) headline += fmt::format("; {} failed", failed);
  return headline + ".";
}

render::Section setting_of(const Results& results) {
  Variables versions = {{"gapscope", GAPSCOPE_VERSION}};
  for (const Case& each : results.cases) {
    for (const Entry& entry : each.entries) {
      if (entry.is_measured()) versions.merge(Variables(entry.timings.front().versions));
    }
  }
  return {.heading = "Measured on",
          .paragraphs = {fmt::format("{}, at {}.", results.machine.summary(), results.time),
                         listed(versions) + ".",
                         "Compile times are medians, so torch.compile's has its cache on disk "
                         "filled. JAX keeps none by default."}};
}

}  // namespace

render::Document lay_out(const Results& results, const std::vector<Trend>& trends, bool with_bars) {
  render::Document document{"gapscope bench", headline_of(results)};
  const std::span cases = results.cases;
  size_t first_of_workload = 0;
  for (size_t i = 0; i < cases.size(); ++i) {
    render::Section& section =
        document.sections.emplace_back(CaseLayout(cases[i], with_bars).section());
    for (const Trend& trend : trends) {
      if (trend.runs.size() > 1 && trend.is_of(cases[i], results))
        section.plots.push_back(plot_of(trend));
    }
    if (i + 1 < cases.size() && cases[i + 1].workload == cases[i].workload) continue;
    if (cases[i].is_swept) {
      document.sections.push_back(
          sweep_section(cases.subspan(first_of_workload, i + 1 - first_of_workload)));
    }
    first_of_workload = i + 1;
  }
  document.sections.push_back(predictions_of(results));
  document.sections.push_back(setting_of(results));
  return document;
}

render::Document lay_out(const std::vector<Trend>& trends) {
  render::Document document{"gapscope bench --trend", "Step times over the latest runs."};
  for (const Trend& trend : trends) document.sections.push_back(trend_section(trend));
  return document;
}

render::Document lay_out(const std::vector<Case>& planned) {
  render::Document document{"gapscope bench --list", "The workloads and their variants."};
  for (const Case& each : planned) {
    render::Section& section = document.sections.emplace_back();
    section.heading = heading_of(each);
    section.columns = {{}, {}};
    for (const Entry& entry : each.entries) {
      const Variant& variant = entry.variant;
      const std::string role = variant.improves.empty() ? "" : "improves " + variant.improves;
      render::Row& row = section.rows.emplace_back();
      row.cells = {variant.name, variant.is_floor ? "the floor" : role};
      if (!entry.skipped.empty()) row.notes = {fmt::format("Skipped: {}.", entry.skipped)};
    }
  }
  return document;
}

}  // namespace gapscope::workloads
