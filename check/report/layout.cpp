#include "check/report/layout.h"

#include <fmt/format.h>

#include "base/numbers.h"
#include "base/quantities.h"
#include "check/report/peaks.h"
#include "render/document/palette.h"
#include "render/phrases/phrases.h"

namespace gapscope::check {
namespace {

using Style = render::Column::Style;

render::LocationNamer namer_for(const Verdict& verdict) {
  std::set<std::string> files;
  for (const LineGrowth& line : verdict.lines) files.insert(line.place.file);
  for (const CountChange& count : verdict.counts) files.insert(count.place.file);
  if (verdict.unfinished) files.insert(verdict.unfinished->place.file);
  return render::LocationNamer(std::move(files));
}

std::string_view subject_of(const Verdict& verdict) {
  if (verdict.scope == Scope::after_start_up) return "the time after start-up";
  if (verdict.measure == Measure::step) return "the step's time";
  return verdict.measure == Measure::run ? "the steady state's time" : "the whole run's time";
}

std::string signed_percent(double share) {
  const int digits = std::abs(share) < 0.0995 ? 1 : 0;
  return fmt::format("{:+.{}f}%", 100 * share, digits);
}

QuantityPair amounts_of(const CountChange& count) {
  return (count.counter == Counter::bytes_copied ? byte_sizes : amounts)(count.base, count.head);
}

std::string title_of(const CountChange& count) {
  return spoken(count.counter) + (count.is_of_other_loops ? " in the other loops" : "");
}

std::string slowdown_phrase(const Verdict& verdict) {
  if (!verdict.slowdown) return "";
  const Estimate& slowdown = *verdict.slowdown;
  const std::string range =
      std::isfinite(slowdown.high) && verdict.head_ns.size() >= kLeastRounds
          ? fmt::format(" ({} to {})", signed_percent(slowdown.low), signed_percent(slowdown.high))
          : "";
  return fmt::format("{} changed by {}{}", subject_of(verdict), signed_percent(slowdown.expected),
                     range);
}

std::string unfinished_phrase(const Verdict& verdict) {
  const UnfinishedHead& run = *verdict.unfinished;
  std::string phrase =
      fmt::format("the head had not ended by the time limit, and by then {} had changed by {}.",
                  subject_of(verdict), signed_percent(verdict.slowdown->expected));
  if (run.base_steps > 0) {
    phrase += run.steps == 0 ? " No steps were found in it."
                             : fmt::format(" It had made {}, and the base ends after {}.",
                                           counted(std::llround(run.steps), "step"),
                                           with_commas(std::llround(run.base_steps)));
  }
  if (run.keeps_pace)
    return phrase + " They are not slower; if it is meant to make more, raise --time-limit.";
  return run.place.known()
             ? fmt::format("{} It was last seen at {}.", phrase, namer_for(verdict)(run.place))
             : phrase;
}

std::string cause_phrase(const Verdict& verdict) {
  if (verdict.head_ns.size() < 2) return " There were too few runs to find the line.";
  const LineGrowth* cause = verdict.cause();
  if (cause == nullptr) return " No line stands out from the noise.";
  const std::string growth = duration(cause->head_ns - cause->base_ns);
  if (cause->place.known()) {
    return fmt::format(" The largest growth is in {} at {} (+{}).", spoken(cause->category),
                       namer_for(verdict)(cause->place), growth);
  }
  if (cause->category == analyzers::Category::unattributed) {
    return fmt::format(" The growth lies in {}, or in code that was not recorded.",
                       verdict.scope == Scope::after_start_up ? "shutting down" : "start-up");
  }
  return fmt::format(" The largest growth is in {} (+{}), at no known line.",
                     spoken(cause->category), growth);
}

std::string phase_phrase(const Verdict& verdict) {
  if (!verdict.phase) return "";
  const auto [base, head] = durations(static_cast<double>(verdict.phase->base_ns),
                                      static_cast<double>(verdict.phase->head_ns));
  return fmt::format(" The phase that grew most is {}, from {} to {} in a run.",
                     verdict.phase->name, base, head);
}

render::Section sides(const CheckResult& result) {
  const Verdict& verdict = result.verdict;
  render::Section section{"",
                          {{},
                           {verdict.measure == Measure::step ? "step" : "time", Style::number},
                           {"runs", Style::number}}};
  const auto add = [&](const char* side, const std::vector<int64_t>& times_ns,
                       const std::string& time, const std::string& command) {
    const bool is_compared = result.method != Method::counts_only || verdict.slowdown;
    const int64_t runs = is_compared ? std::ssize(times_ns) : 0;
    section.rows.push_back(
        {.cells = {side, runs == 0 ? "-" : time, with_commas(runs)}, .quote = command});
  };
  const auto [base, head] = durations(verdict.typical.base_ns, verdict.typical.head_ns);
  add("base", verdict.base_ns, base, result.base_command);
  add("head", verdict.head_ns, (verdict.unfinished ? "over " : "") + head, result.head_command);
  return section;
}

render::Section lines(const Verdict& verdict) {
  render::Section section{"Lines that grew",
                          {{"change", Style::number},
                           {"line", Style::code},
                           {"base", Style::number},
                           {"head", Style::number},
                           {"mostly"}}};
  const render::LocationNamer name = namer_for(verdict);
  for (const LineGrowth& line : verdict.lines) {
    if (!line.is_certain) continue;
    const auto [base, head] =
        durations(static_cast<double>(line.base_ns), static_cast<double>(line.head_ns));
    section.rows.push_back({.cells = {"+" + duration(line.head_ns - line.base_ns),
                                      line.place.known() ? name(line.place) : "(no line)",
                                      line.base_ns == 0 ? "-" : base, head, spoken(line.category)},
                            .quote = line.place.source});
  }
  return section;
}

const char* change_of(const CountChange& count) {
  if (count.is_beyond_margin) return count.has_grown() ? "more" : "fewer";
  const auto [base, head] = amounts_of(count);
  return base == head ? "none" : "within noise";
}

render::Section counts(const CheckResult& result) {
  render::Section section{
      result.counts_are_for_a_step ? "Counts, for each step" : "Counts",
      {{}, {"base", Style::number}, {"head", Style::number}, {"change"}, {"line", Style::code}}};
  const render::LocationNamer name = namer_for(result.verdict);
  for (const CountChange& count : result.verdict.counts) {
    if (count.base == 0 && count.head == 0) continue;
    const auto [base, head] = amounts_of(count);
    section.rows.push_back(
        {.cells = {title_of(count), base, head, change_of(count), name(count.place)},
         .quote = count.place.source});
  }
  return section;
}

render::Section method(const CheckResult& result) {
  render::Section section{.warnings = result.notes};
  const Verdict& verdict = result.verdict;
  if (verdict.scope == Scope::after_start_up) {
    section.paragraphs.emplace_back(
        "The time after start-up is that of all the run's loops, and of what follows them.");
  }
  if (verdict.unfinished || verdict.is_of_counting_runs) {
    section.paragraphs.push_back(fmt::format(
        "This is from one run of each side, and is beyond their noise. The threshold is "
        "{:.6g}%, and the check took {}.",
        100 * result.rules.threshold, duration(result.elapsed_ns)));
    return section;
  }
  if (result.method == Method::counts_only || verdict.baseline_is_outdated) return section;
  const char* how = "against those of a stored baseline, allowing for the machine's drift";
  if (result.method == Method::taking_turns) how = "in which the sides took short turns";
  if (result.method == Method::one_at_a_time) how = "of one side after the other, in random order";
  section.paragraphs.push_back(fmt::format(
      "{} {}, in {}. The threshold is {:.6g}%, and the range a {} interval over processes.",
      counted(std::ssize(result.verdict.head_ns),
              result.method == Method::stored_baseline ? "run" : "round"),
      how, duration(result.elapsed_ns), 100 * result.rules.threshold, percent(kCheckConfidence)));
  return section;
}

/// Empty unless the time or the counts are a regression.
std::string regression_phrase(const CheckResult& result) {
  const Verdict& verdict = result.verdict;
  if (verdict.unfinished) return "Regression: " + unfinished_phrase(verdict);
  if (verdict.time_answer == Answer::regression) {
    return fmt::format("Regression: {}.{}{}", slowdown_phrase(verdict), cause_phrase(verdict),
                       phase_phrase(verdict));
  }
  const auto grown = std::ranges::find_if(verdict.counts, &CountChange::has_grown);
  if (!result.rules.fail_on_counts || grown == verdict.counts.end()) return "";
  return fmt::format("Regression in counts: {}.", count_phrase(result, *grown));
}

/// For a clause that begins with a word of ours.
std::string as_next_sentence(std::string clause) {
  if (clause.empty()) return "";
  clause[0] = static_cast<char>(std::toupper(clause[0]));
  return " " + clause + ".";
}

}  // namespace

std::string count_phrase(const CheckResult& result, const CountChange& count) {
  const std::string place = namer_for(result.verdict)(count.place);
  const auto [base, head] = amounts_of(count);
  return fmt::format("{} went from {} to {}{}{}", title_of(count), base, head,
                     result.counts_are_for_a_step ? " a step" : "",
                     place.empty() ? "" : ", most at " + place);
}

std::string verdict_phrase(const CheckResult& result) {
  const Verdict& verdict = result.verdict;
  const std::string time = slowdown_phrase(verdict);
  const std::string memory = memory_phrase(result.memory);
  if (const std::string regression = regression_phrase(result); !regression.empty())
    return regression + as_next_sentence(memory);
  if (result.memory.answer == Answer::regression)
    return fmt::format("Regression in memory: {}.{}", memory, as_next_sentence(time));
  if (verdict.answer == Answer::no_regression) {
    const bool has_counted = result.rules.fail_on_counts && verdict.has_counted();
    if (time.empty() && !has_counted) return fmt::format("No regression: {}.", memory);
    return fmt::format("No regression: {}.{}", time.empty() ? "no count has grown" : time,
                       as_next_sentence(memory));
  }
  if (result.why_inconclusive.empty() && !memory.empty())
    return fmt::format("Inconclusive: {}.{}", memory, as_next_sentence(time));
  return fmt::format("Inconclusive{}{}. {}{}", time.empty() ? "" : ": ", time,
                     result.why_inconclusive, as_next_sentence(memory));
}

render::Document lay_out(const CheckResult& result) {
  return {"gapscope check",
          verdict_phrase(result),
          {sides(result), lines(result.verdict), counts(result), peaks_section(result),
           holders_section(result.memory), method(result)}};
}

}  // namespace gapscope::check
