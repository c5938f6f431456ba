#include "render/diff/diff.h"

#include <fmt/format.h>

#include "base/numbers.h"
#include "base/quantities.h"
#include "render/diff/line_history.h"
#include "render/diff/peaks.h"
#include "render/phrases/phrases.h"

namespace gapscope::render {
namespace {

using Style = Column::Style;

constexpr size_t kMostDiffRows = 8;

std::string signed_duration(int64_t ns) {
  return ns == 0 ? "0" : (ns > 0 ? "+" : "") + duration(ns);
}

std::string duration_or_dash(int64_t ns) { return ns == 0 ? "-" : duration(ns); }

QuantityPair before_and_after(int64_t before_ns, int64_t after_ns) {
  auto [before, after] = durations(static_cast<double>(before_ns), static_cast<double>(after_ns));
  return {before_ns == 0 ? "-" : std::move(before), after_ns == 0 ? "-" : std::move(after)};
}

/// Marks a difference that noise could have made.
std::string change_cell(const analyzers::Change& change) {
  const bool is_doubtful = change.is_within_noise() && change.delta_ns() != 0;
  return (is_doubtful ? "~" : "") + signed_duration(change.delta_ns());
}

LocationNamer namer_for(const analyzers::Diff& diff) {
  std::set<std::string> files;
  for (const analyzers::LineChange& line : diff.lines) files.insert(line.place().file);
  return LocationNamer(std::move(files));
}

std::string_view subject_of(const analyzers::Diff& diff) {
  if (diff.basis == analyzers::DiffBasis::step) return "step";
  return diff.scope == analyzers::DiffScope::whole_run ? "whole run" : "run";
}

std::string size_phrase(const analyzers::Diff& diff) {
  const analyzers::Change& whole = diff.whole;
  const int64_t before_ns = whole.before.total_ns();
  const int64_t after_ns = whole.after.total_ns();
  const std::string_view subject = subject_of(diff);
  if (whole.delta_ns() == 0)
    return fmt::format("No difference: the {} takes {} in both.", subject, duration(before_ns));
  const auto [before, after] = before_and_after(before_ns, after_ns);
  if (whole.is_within_noise()) {
    return fmt::format(
        "No clear difference: the step went from {} to {}, and {} is within the noise of ±{}.",
        before, after, signed_duration(whole.delta_ns()), duration(whole.margin_ns));
  }
  const bool is_faster = after_ns < before_ns;
  const auto [shorter_ns, longer_ns] = std::minmax(before_ns, after_ns);
  const double factor = ratio(longer_ns, shorter_ns);
  if (factor >= 10) {
    return fmt::format("The {} went from {} to {}: {}x {}.", subject, before, after,
                       rounded(factor), is_faster ? "faster" : "slower");
  }
  return fmt::format(
      "The {} went from {} to {}: {} {}{}.", subject, before, after,
      percent(ratio(longer_ns - shorter_ns, before_ns)), is_faster ? "shorter" : "longer",
      factor >= 1.5 ? fmt::format(", {}x {}", rounded(factor), is_faster ? "faster" : "slower")
                    : "");
}

/// ", above all at train.py:12", if one line has a fair part of the category's change.
std::string line_phrase(const analyzers::Diff& diff, analyzers::Category category) {
  const int64_t delta_ns = diff.whole.delta_ns(category);
  const auto moved_ns = [&](const analyzers::LineChange& line) {
    return (delta_ns < 0 ? -1 : 1) * line.delta_ns(category);
  };
  const auto line = std::ranges::max_element(diff.lines, {}, moved_ns);
  const bool stands_out = line != diff.lines.end() && line->place().known() &&
                          ratio(moved_ns(*line), std::abs(delta_ns)) >= 0.15;
  return stands_out ? ", above all at " + namer_for(diff)(line->place()) : "";
}

std::string cause_phrase(const analyzers::Diff& diff) {
  if (diff.whole.delta_ns() == 0 || diff.whole.is_within_noise()) return "";
  const bool has_other_cause = diff.cause && diff.cause != diff.categories.front().category;
  const bool is_crowded = diff.crowding_share() > 0.25 || has_other_cause;
  const std::string load = is_crowded ? fmt::format(
                                            " Waiting for a CPU, which may be the machine's load "
                                            "and not the program, makes {}.",
                                            signed_duration(diff.crowding_ns))
                                      : "";
  if (!diff.cause) return load + " No category changed by more than its noise.";
  const std::string size = signed_duration(diff.whole.delta_ns(*diff.cause));
  if (diff.cause == analyzers::Category::unattributed)
    return fmt::format("{} The traces cannot tell the cause of the largest part ({}).", load, size);
  return fmt::format("{} {} largest change is in {} ({}){}.", load,
                     is_crowded ? "Apart from that, the" : "The", spoken(*diff.cause), size,
                     line_phrase(diff, *diff.cause));
}

/// A larger batch makes fewer and longer steps, and cannot be told from a slowdown in a shorter
/// run.
std::string all_steps_phrase(const analyzers::Diff& diff) {
  const analyzers::DiffSide& before = diff.before;
  const analyzers::DiffSide& after = diff.after;
  const auto [fewer, more] = std::minmax(before.steps.count, after.steps.count);
  if (diff.basis != analyzers::DiffBasis::step || diff.whole.delta_ns() == 0 ||
      diff.whole.is_within_noise() || ratio(more, fewer) < 1.3 ||
      (after.steps.count > before.steps.count) == (diff.whole.delta_ns() > 0))
    return "";
  const auto [before_time, after_time] = before_and_after(before.steady_ns, after.steady_ns);
  return fmt::format(
      " But there are {} before and {} after, and together they went from {} to {}: "
      "if both runs did the same work, as with another batch size, compare with --per run.",
      counted(before.steps.count, "step"), with_commas(after.steps.count), before_time, after_time);
}

/// The mean step has a share of what lies between the steps, which a report's step has not.
std::string between_steps_phrase(const analyzers::Diff& diff) {
  const int64_t delta_ns = diff.whole.delta_ns();
  const int64_t apart_ns = diff.after.apart_ns - diff.before.apart_ns;
  if (diff.basis != analyzers::DiffBasis::step || delta_ns == 0 || diff.whole.is_within_noise() ||
      4 * (delta_ns < 0 ? -apart_ns : apart_ns) < std::abs(delta_ns))
    return "";
  return fmt::format(" Work between the steps, such as evaluations, makes {} of that.",
                     signed_duration(apart_ns));
}

/// Phases are of the whole run, so only its difference can be laid on one.
std::string leading_phase_phrase(const analyzers::Diff& diff) {
  if (diff.scope != analyzers::DiffScope::whole_run || diff.whole.delta_ns() == 0) return "";
  const int64_t sign = diff.whole.delta_ns() < 0 ? -1 : 1;
  const auto moved_ns = [&](const analyzers::PhaseChange& phase) {
    return phase.name == analyzers::kIdlePhase ? 0 : sign * phase.delta_ns();
  };
  const auto phase = std::ranges::max_element(diff.phases, {}, moved_ns);
  if (phase == diff.phases.end() || moved_ns(*phase) <= 0) return "";
  return fmt::format(" Of the phases, {} changed most that way ({}).", phase->name,
                     signed_duration(phase->delta_ns()));
}

/// "12 ms → 9 ms", for a phase that recurs on both sides.
std::string each_time_cell(const analyzers::PhaseChange& phase) {
  if (std::min(phase.count_before, phase.count_after) < 2 || phase.name == analyzers::kOtherPhase)
    return "";
  const auto [before, after] =
      before_and_after(scaled(phase.before.total_ns(), 1 / phase.count_before),
                       scaled(phase.after.total_ns(), 1 / phase.count_after));
  return fmt::format("{} → {}", before, after);
}

class DiffLayout {
 public:
  explicit DiffLayout(const analyzers::Diff& diff) : diff_(&diff), name_(namer_for(diff)) {
    const auto widen = [&](const auto& changes) {
      for (const analyzers::Change& change : changes)
        widest_ns_ = std::max(widest_ns_, std::abs(change.delta_ns()));
    };
    widen(diff.categories);
    widen(diff.lines);
    widen(diff.operators);
    const int64_t longer_ns = std::max(diff.whole.before.total_ns(), diff.whole.after.total_ns());
    // Mere noise must not fill the bars.
    widest_ns_ = std::max({widest_ns_, 4 * diff.whole.margin_ns, longer_ns / 20});
    least_ns_ = std::max<int64_t>(1, widest_ns_ / 50);
  }

  [[nodiscard]] Section sides(std::string_view before_name, std::string_view after_name) const {
    const analyzers::Change& whole = diff_->whole;
    Section section{
        "",
        {{},
         {"", Style::bar},
         {diff_->basis == analyzers::DiffBasis::step ? "mean step" : "run", Style::number},
         {"steps", Style::number},
         {"start-up", Style::number},
         {"trace", Style::code}}};
    section.bar_whole_ns = std::max(whole.before.total_ns(), whole.after.total_ns());
    const auto add = [&](const char* label, const analyzers::DiffSide& side,
                         const analyzers::Ledger& ledger, const std::string& time,
                         std::string_view trace) {
      const std::string margin = side.margin_ns > 0 ? " ±" + duration(side.margin_ns) : "";
      const std::string steps =
          side.steps.source == analyzers::StepSource::whole_run
              ? "none"
              : (side.steps.estimated ? "about " : "") + with_commas(side.steps.count);
      section.rows.push_back(
          {{label, "", time + margin, steps, duration_or_dash(side.startup_ns), std::string(trace)},
           ledger});
    };
    const auto [before, after] = before_and_after(whole.before.total_ns(), whole.after.total_ns());
    add("before", diff_->before, whole.before, before, before_name);
    add("after", diff_->after, whole.after, after, after_name);
    return section;
  }

  [[nodiscard]] Section phases() const {
    if (diff_->phases.size() < 2) return {};
    Section section = table("By phase, over the whole run", {"phase"});
    section.columns.push_back({"each time", Style::number});
    analyzers::Change run;
    section.bar_whole_ns = 0;
    for (const analyzers::PhaseChange& phase : diff_->phases) {
      run.before += phase.before;
      run.after += phase.after;
      section.bar_whole_ns = std::max(section.bar_whole_ns, std::abs(phase.delta_ns()));
    }
    const int64_t longer_ns = std::max(run.before.total_ns(), run.after.total_ns());
    section.bar_whole_ns = std::max(section.bar_whole_ns, longer_ns / 20);
    add_rows(section, diff_->phases, kMostDiffRows, std::max<int64_t>(1, section.bar_whole_ns / 50),
             [&](const analyzers::PhaseChange& phase) {
               Row row = row_of(phase, phase.name);
               row.cells.push_back(each_time_cell(phase));
               return row;
             });
    return section;
  }

  [[nodiscard]] Section categories() const {
    Section section = table("By category", {"category"});
    add_rows(section, diff_->categories, kValueCount<analyzers::Category>, least_ns_,
             [&](const analyzers::CategoryChange& change) {
               return row_of(change, spoken(change.category));
             });
    return section;
  }

  [[nodiscard]] Section lines() const {
    const auto is_known = [](const analyzers::LineChange& line) { return line.place().known(); };
    if (std::ranges::none_of(diff_->lines, is_known)) return {};
    Section section = table("By line", {"line", Style::code});
    section.columns.push_back({"mostly"});
    add_rows(section, diff_->lines, kMostDiffRows, least_ns_,
             [&](const analyzers::LineChange& line) {
               Row row = row_of(line, is_known(line) ? name_(line.place()) : "(no line)");
               row.cells.push_back(spoken(line.drivers().ranked().front()));
               row.quote = line.place().source;
               row.notes = line_history(line.place_before, line.place_after);
               return row;
             });
    return section;
  }

  [[nodiscard]] Section operators() const {
    const auto is_named = [](const analyzers::OperatorChange& change) {
      return !change.name.empty();
    };
    if (std::ranges::none_of(diff_->operators, is_named) || !diff_->compares_operators) return {};
    Section section = table("By operator", {"operator or range", Style::code});
    section.columns.push_back({"calls", Style::number});
    add_rows(section, diff_->operators, kMostDiffRows, least_ns_,
             [&](const analyzers::OperatorChange& change) {
               Row row = row_of(change, is_named(change) ? change.name : "(outside any)");
               const auto calls = [](std::optional<double> count, const analyzers::Ledger& time) {
                 return count ? rounded(*count) : (time.total_ns() == 0 ? "0" : "?");
               };
               row.cells.push_back(change.calls_before || change.calls_after
                                       ? fmt::format("{} → {}",
                                                     calls(change.calls_before, change.before),
                                                     calls(change.calls_after, change.after))
                                       : "");
               return row;
             });
    return section;
  }

  [[nodiscard]] Section kernels() const {
    Section section{"Kernels by class, on the critical path or not",
                    {{"change", Style::number},
                     {"class"},
                     {"before", Style::number},
                     {"after", Style::number},
                     {"kernels", Style::number}}};
    for (const analyzers::KernelChange& change : diff_->kernels) {
      const int64_t delta_ns = change.after.duration_ns - change.before.duration_ns;
      if (std::abs(delta_ns) < least_ns_) continue;
      const auto [before, after] =
          before_and_after(change.before.duration_ns, change.after.duration_ns);
      section.rows.push_back(
          {{signed_duration(delta_ns),
            change.kernel_class == Role::none ? "unknown" : spoken(change.kernel_class), before,
            after,
            fmt::format("{} → {}", rounded(change.before.count), rounded(change.after.count))}});
    }
    return section;
  }

  [[nodiscard]] Section noise() const {
    Section section;
    section.paragraphs = {
        diff_->whole.margin_ns == kUnknown
            ? "How much of this is noise cannot be told without several steps on each side."
            : fmt::format(
                  "The difference is {} ±{} (95%); ~ marks a part that is within its own margin. "
                  "Margins hold the noise inside each run, not that between runs: repeat both "
                  "before trusting a small difference.",
                  signed_duration(diff_->whole.delta_ns()), duration(diff_->whole.margin_ns))};
    for (const std::string& warning : diff_->warnings) section.warnings.push_back(warning + ".");
    return section;
  }

 private:
  [[nodiscard]] Section table(std::string heading, Column subject) const {
    return {.heading = std::move(heading),
            .columns = {{"change", Style::number},
                        {"", Style::bar},
                        std::move(subject),
                        {"before", Style::number},
                        {"after", Style::number}},
            .bar_whole_ns = widest_ns_};
  }

  /// The bar is as long as the change, and is divided among the categories that made it.
  static Row row_of(const analyzers::Change& change, std::string subject) {
    const analyzers::Ledger drivers = change.drivers();
    const double shrinking = ratio(std::abs(change.delta_ns()), drivers.total_ns());
    const auto [before, after] =
        before_and_after(change.before.total_ns(), change.after.total_ns());
    Row row{{change_cell(change), "", std::move(subject), before, after}};
    for (const analyzers::Category category : drivers.ranked())
      row.bar[category] = scaled(drivers[category], shrinking);
    return row;
  }

  /// The largest changes either way, then one row for the rest, so that the table adds up.
  template <typename Part, typename RowOf>
  static void add_rows(Section& section, const std::vector<Part>& parts, size_t most_rows,
                       int64_t least_ns, const RowOf& row_of_part) {
    std::vector<const Part*> shown;
    for (const Part& part : parts) {
      if (std::abs(part.delta_ns()) >= least_ns) shown.push_back(&part);
    }
    std::ranges::stable_sort(shown, std::greater(),
                             [](const Part* part) { return std::abs(part->delta_ns()); });
    shown.resize(std::min(shown.size(), most_rows));
    if (shown.empty()) return;
    std::ranges::sort(shown);
    for (const Part* part : shown) section.rows.push_back(row_of_part(*part));
    analyzers::Change rest;
    for (const Part& part : parts) {
      if (std::ranges::binary_search(shown, &part)) continue;
      rest.before += part.before;
      rest.after += part.after;
    }
    if (rest.before.total_ns() + rest.after.total_ns() == 0) return;
    section.rows.emplace_back(row_of(rest, "(the rest)")).cells.resize(section.columns.size());
  }

  const analyzers::Diff* diff_;
  LocationNamer name_;
  int64_t widest_ns_ = 0;
  int64_t least_ns_ = 0;
};

}  // namespace

std::string verdict_phrase(const analyzers::Diff& diff) {
  const std::string why = diff.why_not_steps.empty()
                              ? ""
                              : fmt::format(" Runs are compared, since {}.", diff.why_not_steps);
  return size_phrase(diff) + why + between_steps_phrase(diff) + all_steps_phrase(diff) +
         cause_phrase(diff) + leading_phase_phrase(diff) + peak_change_phrase(diff);
}

Document lay_out(const analyzers::Diff& diff, std::string_view before_name,
                 std::string_view after_name) {
  const DiffLayout layout(diff);
  const auto file_name = [](std::string_view path) { return path.substr(path.rfind('/') + 1); };
  if (file_name(before_name) != file_name(after_name) && !before_name.ends_with('/') &&
      !after_name.ends_with('/')) {
    before_name = file_name(before_name);
    after_name = file_name(after_name);
  }
  return {fmt::format("gapscope diff from {} to {}", before_name, after_name),
          verdict_phrase(diff),
          {layout.sides(before_name, after_name), layout.categories(), layout.lines(),
           layout.operators(), layout.kernels(), layout.phases(), peak_changes_by_device(diff),
           peak_changes_by_line(diff), layout.noise()}};
}

}  // namespace gapscope::render
