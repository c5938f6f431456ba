#include "render/layout.h"

#include <fmt/format.h>

#include "analyzers/results/warnings.h"
#include "base/numbers.h"
#include "base/quantities.h"
#include "render/compile_sections.h"
#include "render/finding_sections.h"
#include "render/job_sections.h"
#include "render/palette.h"
#include "render/phrases.h"
#include "render/slow_step_section.h"

namespace gapscope::render {
namespace {

using Style = Column::Style;

constexpr size_t kMostRows = 8;
constexpr size_t kMostDeviceRows = 5;
constexpr double kLeastShare = 0.01;

std::string layer_name(Activity activity) {
  switch (activity) {
    case Activity::framework_python: return "its Python";
    case Activity::framework_unsplit: return "layer unknown";
    case Activity::launch: return "launches";
    case Activity::user_python: return "Python";
    case Activity::user_native: return "compiled code";
    case Activity::lock: return "locks and other threads";
    case Activity::io: return "I/O";
    case Activity::blocked: return "sleep, locks or I/O";
    case Activity::device_gap: return "device idle with work queued";
    case Activity::unknown: return "on the host";
    default: return spoken(activity);
  }
}

class Layout {
 public:
  explicit Layout(const analyzers::Report& report) : report_(report), name_(report) {}

  [[nodiscard]] Section ledger() const {
    Section section{
        "", {{}, {"", Style::bar}, {"share", Style::number}, {"a step", Style::number}, {}}};
    section.bar_whole_ns = report_.steady_ns;
    for (const analyzers::Category category : report_.steady.ledger.ranked()) {
      const int64_t ns = report_.steady.ledger[category];
      if (ratio(ns, report_.steady_ns) < 0.001) break;
      Row& row = section.rows.emplace_back(
          Row{{spoken(category), "", share(ns), per_step(ns), main_activity_of(category)}});
      row.bar[category] = ns;
    }
    return section;
  }

  [[nodiscard]] Section overhead_layers() const {
    if (ratio(report_.steady.ledger[analyzers::Category::framework_overhead], report_.steady_ns) <
        0.05)
      return {};
    std::vector<std::string> layers;
    for (const Activity layer : activities_of(analyzers::Category::framework_overhead)) {
      layers.push_back(
          fmt::format("{} {}", layer_name(layer), share(report_.steady.activities[layer])));
    }
    return {.heading = "Framework overhead by layer",
            .paragraphs = {fmt::format("{}", fmt::join(layers, ", "))}};
  }

  [[nodiscard]] Section step_times() const {
    return {.heading = "Step time", .chart_ns = report_.steps().trend_ns};
  }

  [[nodiscard]] Section lines() const { return lines_of("By line", report_.steady, kMostRows); }

  [[nodiscard]] Section operators() const {
    Section section =
        cost_table(report_.coverage() < 0.99 ? "By operator (estimated from the recorded windows)"
                                             : "By operator",
                   "operator or range");
    section.columns.insert(section.columns.begin() + 3, {"per step", Style::number});
    for (const auto* entry :
         costliest_first(report_.steady.operators, &analyzers::Ledger::total_ns)) {
      const auto& [name, cost] = *entry;
      if (name.empty() || !worth_a_row(section, cost.total_ns(), kMostRows)) continue;
      const auto calls = report_.calls_per_step.find(name);
      const std::string count =
          calls == report_.calls_per_step.end()
              ? ""
              : rounded(calls->second / static_cast<double>(report_.ranks.size()));
      section.rows.push_back(
          {{share(cost.total_ns()), "", name, count, main_categories(cost)}, cost});
    }
    return section;
  }

  [[nodiscard]] Section compiles() const { return compiles_section(report_, name_); }

  [[nodiscard]] Section graph_breaks() const {
    return graph_breaks_section(report_.compiles, name_);
  }

  [[nodiscard]] Section waits() const {
    Section section{"Blocking calls",
                    {{"longest", Style::number},
                     {"call", Style::code},
                     {"line", Style::code},
                     {"calls", Style::number},
                     {"in all", Style::number}}};
    std::vector<analyzers::Wait> leaders;
    std::ranges::copy_if(report_.waits, std::back_inserter(leaders), &analyzers::Wait::leads_group);
    std::ranges::stable_sort(leaders, std::greater(),
                             [](const analyzers::Wait& w) { return w.group.duration_ns; });
    // Of those that do not matter, one is shown, which clears the rest as well.
    const auto mattering = std::ranges::count_if(leaders, [&](const analyzers::Wait& w) {
      return ratio(w.group.duration_ns, report_.steady_ns) >= kLeastShare;
    });
    leaders.resize(std::min({leaders.size(), kMostDeviceRows, static_cast<size_t>(mattering) + 1}));
    for (const analyzers::Wait& wait : leaders) {
      const std::string call = wait.outer_operator.empty()
                                   ? wait.name
                                   : fmt::format("{} in {}", wait.name, wait.outer_operator);
      section.rows.push_back(
          {.cells = {duration(wait.host_ns), call, name_(wait.place), with_commas(wait.group.count),
                     duration(wait.group.duration_ns)},
           .quote = wait.place.source,
           .notes = {explanation_of(wait)}});
    }
    if (std::ranges::none_of(leaders, &analyzers::SourceLocation::known, &analyzers::Wait::place))
      drop_column(section, 2);
    return section;
  }

  [[nodiscard]] Section idle_device() const {
    const analyzers::DeviceUse& device = report_.device;
    const int64_t starved_ns = device.starved.ledger.total_ns();
    if (ratio(device.idle_ns, device.steady_ns) < 0.05) return {};
    Section section = lines_of("While the GPU is idle", device.starved, kMostDeviceRows);
    std::string sentence =
        fmt::format("It has nothing queued for {} of the time", share(starved_ns));
    if (ratio(starved_ns, device.steady_ns) >= kLeastShare) {
      sentence +=
          fmt::format(", while the host's time goes to {}", main_categories(device.starved.ledger));
    }
    section.paragraphs = {fmt::format("{}. For {} it is idle with work queued.", sentence,
                                      share(device.idle_ns - starved_ns))};
    return section;
  }

  [[nodiscard]] Section kernels() const {
    Section section{"Kernels, on the critical path or not",
                    {{"", Style::number},
                     {"kernel", Style::code},
                     {"class"},
                     {"per step", Style::number},
                     {"each", Style::number}}};
    for (const auto* entry :
         costliest_first(report_.device.kernels, &analyzers::EventSum::duration_ns)) {
      const auto& [kernel, events] = *entry;
      if (section.rows.size() == kMostDeviceRows) break;
      section.rows.push_back({{share(events.duration_ns), kernel.first,
                               kernel.second == Role::none ? "" : spoken(kernel.second),
                               calls_of(events), duration(events.duration_ns / events.count)}});
    }
    return section;
  }

  [[nodiscard]] Section copies() const {
    Section section{"Copies",
                    {{"", Style::number},
                     {"direction"},
                     {"host memory"},
                     {"per step", Style::number},
                     {"mean size", Style::number},
                     {"each", Style::number},
                     {"bandwidth", Style::number}}};
    for (const auto* entry :
         costliest_first(report_.device.copies, &analyzers::EventSum::duration_ns)) {
      const auto& [group, events] = *entry;
      if (section.rows.size() == kMostRows) break;
      const bool sized = events.bytes != kUnknown;
      const bool timed = sized && events.duration_ns > 0;
      section.rows.push_back(
          {{share(events.duration_ns), spoken(group.direction),
            group.host_memory == HostMemory::unknown ? "" : spoken(group.host_memory),
            calls_of(events), sized ? byte_size(events.bytes / events.count) : "",
            duration(events.duration_ns / events.count),
            timed ? byte_size(scaled(events.bytes, ratio(1'000'000'000, events.duration_ns))) + "/s"
                  : ""}});
    }
    return section;
  }

  [[nodiscard]] Section capture() const {
    const analyzers::CaptureSummary& capture = report_.capture;
    std::vector<std::string> sentences;
    if (capture.samples > 0) {
      // The 95% margin of a share near one half, over the part that samples divided.
      const double margin = 100 * ratio(capture.sampled_ns, report_.steady_ns) /
                            std::sqrt(static_cast<double>(capture.samples));
      sentences.push_back(fmt::format("Shares are estimated from {}, to within {}.",
                                      counted(capture.samples, "sample"),
                                      counted(std::lround(std::ceil(margin)), "point")));
    }
    if (report_.coverage() < 0.99) {
      sentences.push_back(
          fmt::format("Operators were recorded for {} of the time (--full records all).",
                      percent(report_.coverage())));
    }
    if (capture.source == "gapscope" && report_.steady_ns > 0) {
      sentences.push_back(
          fmt::format("Profiler cost {}; {} dropped.",
                      share(report_.steady.ledger[analyzers::Category::profiler]),
                      capture.dropped > 0 ? counted(capture.dropped, "record") : "nothing"));
    }
    Section section;
    if (!sentences.empty()) section.paragraphs = {fmt::format("{}", fmt::join(sentences, " "))};
    for (const std::string& warning : analyzers::warnings_of(report_))
      section.warnings.push_back(warning + ".");
    return section;
  }

 private:
  [[nodiscard]] std::string share(int64_t ns) const {
    return percent(ratio(ns, report_.steady_ns));
  }
  [[nodiscard]] std::string per_step(int64_t ns) const {
    return duration(ns / report_.step_count());
  }
  [[nodiscard]] std::string calls_of(const analyzers::EventSum& events) const {
    return rounded(ratio(events.count, report_.step_count()));
  }

  [[nodiscard]] bool worth_a_row(const Section& section, int64_t ns, size_t most_rows) const {
    return section.rows.size() < most_rows && ratio(ns, report_.steady_ns) >= kLeastShare;
  }

  static void drop_column(Section& section, ptrdiff_t column) {
    section.columns.erase(section.columns.begin() + column);
    for (Row& row : section.rows) row.cells.erase(row.cells.begin() + column);
  }

  [[nodiscard]] std::vector<Activity> activities_of(analyzers::Category category) const {
    std::vector<Activity> found = report_.steady.activities.ranked();
    std::erase_if(found,
                  [&](Activity activity) { return analyzers::category_of(activity) != category; });
    return found;
  }

  /// The activity that is nearly all of a category, if its name says more than the category's.
  [[nodiscard]] std::string main_activity_of(analyzers::Category category) const {
    const Activity main = activities_of(category).front();
    const bool dominates =
        ratio(report_.steady.activities[main], report_.steady.ledger[category]) > 0.9;
    const bool says_more =
        category == analyzers::Category::user_code || category == analyzers::Category::wait ||
        category == analyzers::Category::transfer || category == analyzers::Category::unattributed;
    return dominates && says_more ? layer_name(main) : "";
  }

  [[nodiscard]] Section cost_table(std::string heading, std::string subject) const {
    return {.heading = std::move(heading),
            .columns = {{"", Style::number},
                        {"", Style::bar},
                        {std::move(subject), Style::code},
                        {"of which"}},
            .bar_whole_ns = report_.steady_ns};
  }

  [[nodiscard]] Section lines_of(std::string heading, const analyzers::Breakdown& breakdown,
                                 size_t most_rows) const {
    Section section = cost_table(std::move(heading), "line");
    bool any_known = false;
    for (const auto* entry : costliest_first(breakdown.lines, &analyzers::Ledger::total_ns)) {
      const auto& [place, cost] = *entry;
      if (!worth_a_row(section, cost.total_ns(), most_rows)) break;
      any_known = any_known || place.known();
      // Without the line's text, the function's name is the next best thing to know it by.
      const bool names_function = place.known() && place.source.empty();
      const std::string shown =
          names_function ? fmt::format("{} {}", name_(place), place.function) : name_(place);
      section.rows.push_back(
          {{share(cost.total_ns()), "", place.known() ? shown : "(no line)", main_categories(cost)},
           cost,
           place.source});
    }
    if (!any_known) section.rows.clear();
    return section;
  }

  [[nodiscard]] std::string explanation_of(const analyzers::Wait& wait) const {
    std::vector<std::string> sentences;
    if (ratio(wait.group.duration_ns, report_.steady_ns) < kLeastShare)
      sentences.emplace_back("Too short to matter.");
    if (wait.has_copy) {
      const bool is_innocent = ratio(wait.waited.total_ns(), wait.host_ns) > 0.5;
      sentences.push_back(fmt::format(
          "{} is {}{} and takes {}.", is_innocent ? "The copy is not to blame: it" : "Its copy",
          wait.own_bytes != kUnknown ? byte_size(wait.own_bytes) + " " : "", spoken(wait.direction),
          duration(wait.copy_ns)));
    }
    sentences.push_back(fmt::format("The call waits for {}.", waited_for_phrase(wait, name_)));
    return fmt::format("{}", fmt::join(sentences, " "));
  }

  const analyzers::Report& report_;
  LocationNamer name_;
};

}  // namespace

Document lay_out(const analyzers::Report& report, std::string_view trace_name) {
  const Layout layout(report);
  const LocationNamer name(report);
  return {fmt::format("gapscope report on {}", trace_name),
          report.steady_ns > 0 ? fmt::format("{} {}", steps_phrase(report), verdict_phrase(report))
                               : verdict_phrase(report),
          {layout.ledger(), findings_section(report, name), predictions_section(report),
           cleared_section(report, name), slow_steps_section(report, name),
           communication_section(report), ranks_section(report), layout.overhead_layers(),
           layout.step_times(), layout.lines(), layout.operators(), layout.compiles(),
           layout.graph_breaks(), layout.waits(), layout.idle_device(), layout.kernels(),
           layout.copies(), layout.capture()}};
}

}  // namespace gapscope::render
