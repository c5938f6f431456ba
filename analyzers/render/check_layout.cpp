#include "analyzers/render/check_layout.h"

#include "analyzers/numbers.h"
#include "analyzers/render/palette.h"
#include "analyzers/render/phrases.h"
#include "analyzers/render/quantities.h"
#include "analyzers/render/sentence.h"

namespace gapscope {
namespace {

using Style = Column::Style;

PlaceNamer namer_for(const Verdict& verdict) {
  std::set<std::string> files;
  for (const LineGrowth& line : verdict.lines) files.insert(line.place.file);
  for (const CountChange& count : verdict.counts) files.insert(count.place.file);
  return PlaceNamer(std::move(files));
}

std::string_view subject_of(Measure measure) {
  if (measure == Measure::step) return "the step";
  return measure == Measure::run ? "the steady state" : "the whole run";
}

std::string signed_percent(double share) {
  const int digits = std::abs(share) < 0.0995 ? 1 : 0;
  return sentence("{:+.{}f}%", 100 * share, digits);
}

std::string amount_of(Counter counter, double amount) {
  if (counter == Counter::bytes_copied) return byte_size(std::llround(amount));
  return amount < 1000 ? sentence("{:.4g}", amount) : with_commas(std::llround(amount));
}

std::string slowdown_phrase(const Verdict& verdict) {
  if (!verdict.slowdown) return "";
  const Estimate& slowdown = *verdict.slowdown;
  const std::string range =
      std::isfinite(slowdown.high) && verdict.head_ns.size() >= kLeastRounds
          ? sentence(" ({} to {})", signed_percent(slowdown.low), signed_percent(slowdown.high))
          : "";
  return sentence("{}'s time changed by {}{}", subject_of(verdict.measure),
                  signed_percent(slowdown.expected), range);
}

std::string cause_phrase(const Verdict& verdict) {
  const LineGrowth* cause = verdict.cause();
  if (cause == nullptr) return " No line stands out from the noise.";
  const std::string growth = duration(cause->head_ns - cause->base_ns);
  if (cause->place.known()) {
    return sentence(" The largest growth is in {} at {} (+{}).", spoken(cause->category),
                    namer_for(verdict)(cause->place), growth);
  }
  if (cause->category == Category::unattributed)
    return " The growth lies in start-up, or in code that was not recorded.";
  return sentence(" The largest growth is in {} (+{}), at no known line.", spoken(cause->category),
                  growth);
}

Section sides(const CheckResult& result) {
  const Verdict& verdict = result.verdict;
  Section section{"",
                  {{},
                   {verdict.measure == Measure::step ? "step" : "time", Style::number},
                   {"runs", Style::number}}};
  const auto add = [&](const char* side, const std::vector<int64_t>& times_ns,
                       const std::string& command) {
    const int64_t runs = result.method == Method::counts_only ? 0 : std::ssize(times_ns);
    const int64_t total_ns = std::accumulate(times_ns.begin(), times_ns.end(), int64_t{0});
    section.rows.push_back(
        {.cells = {side, runs == 0 ? "-" : duration(total_ns / runs), with_commas(runs)},
         .quote = command});
  };
  add("base", verdict.base_ns, result.base_command);
  add("head", verdict.head_ns, result.head_command);
  return section;
}

Section lines(const Verdict& verdict) {
  Section section{"Lines that grew",
                  {{"change", Style::number},
                   {"line", Style::code},
                   {"base", Style::number},
                   {"head", Style::number},
                   {"mostly"}}};
  const PlaceNamer name = namer_for(verdict);
  for (const LineGrowth& line : verdict.lines) {
    if (!line.is_certain) continue;
    section.rows.push_back({.cells = {"+" + duration(line.head_ns - line.base_ns),
                                      line.place.known() ? name(line.place) : "(no line)",
                                      line.base_ns == 0 ? "-" : duration(line.base_ns),
                                      duration(line.head_ns), spoken(line.category)},
                            .quote = line.place.source});
  }
  return section;
}

Section counts(const Verdict& verdict) {
  Section section{
      verdict.measure == Measure::wall ? "Counts" : "Counts, for each step",
      {{}, {"base", Style::number}, {"head", Style::number}, {"change"}, {"line", Style::code}}};
  const PlaceNamer name = namer_for(verdict);
  for (const CountChange& count : verdict.counts) {
    if (count.base == 0 && count.head == 0) continue;
    const char* change = count.has_grown() ? "more" : "fewer";
    section.rows.push_back({.cells = {spoken(count.counter), amount_of(count.counter, count.base),
                                      amount_of(count.counter, count.head),
                                      count.is_beyond_margin ? change : "none", name(count.place)},
                            .quote = count.place.source});
  }
  return section;
}

Section method(const CheckResult& result) {
  Section section{.warnings = result.notes};
  if (result.method == Method::counts_only) return section;
  const char* how = "against those of a stored baseline, allowing for the machine's drift";
  if (result.method == Method::taking_turns) how = "in which the sides took short turns";
  if (result.method == Method::one_at_a_time) how = "of one side after the other, in random order";
  section.paragraphs.push_back(
      sentence("{} {}, in {}. The threshold is {}, and the range a {} interval over processes.",
               counted(std::ssize(result.verdict.head_ns),
                       result.method == Method::stored_baseline ? "run" : "round"),
               how, duration(result.elapsed_ns), percent(result.rules.threshold),
               percent(kCheckConfidence)));
  return section;
}

}  // namespace

std::string count_phrase(const CheckResult& result, const CountChange& count) {
  const std::string place = namer_for(result.verdict)(count.place);
  return sentence("{} went from {} to {}{}{}", spoken(count.counter),
                  amount_of(count.counter, count.base), amount_of(count.counter, count.head),
                  result.verdict.measure == Measure::wall ? "" : " a step",
                  place.empty() ? "" : ", most at " + place);
}

std::string verdict_phrase(const CheckResult& result) {
  const Verdict& verdict = result.verdict;
  const std::string time = slowdown_phrase(verdict);
  if (verdict.time_answer == Answer::regression)
    return sentence("Regression: {}.{}", time, cause_phrase(verdict));
  if (verdict.answer == Answer::regression) {
    return sentence(
        "Regression in counts: {}.",
        count_phrase(result, *std::ranges::find_if(verdict.counts, &CountChange::has_grown)));
  }
  if (verdict.answer == Answer::no_regression)
    return time.empty() ? "No regression: no count has grown."
                        : sentence("No regression: {}.", time);
  return sentence("Inconclusive{}{}. {}", time.empty() ? "" : ": ", time, result.obstacle);
}

Document lay_out(const CheckResult& result) {
  return {"gapscope check",
          verdict_phrase(result),
          {sides(result), lines(result.verdict), counts(result.verdict), method(result)}};
}

}  // namespace gapscope
