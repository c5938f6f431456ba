#include "tryout/report/output.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <filesystem>

#include "base/quantities.h"
#include "base/shell_word.h"
#include "base/strings.h"
#include "render/document/document.h"
#include "render/json/values.h"
#include "trace/secrets/secrets.h"

namespace gapscope::tryout {
namespace {

using render::Json;
using Style = render::Column::Style;

std::string short_name(const analyzers::SourceLocation& place) {
  if (!place.known()) return "";
  return fmt::format("{}:{}", std::filesystem::path(place.file).filename().string(), place.line);
}

std::string sentence(std::string clause) {
  // Not a file's name, or an option's.
  if (!clause.empty() && !contains_any(clause.substr(0, clause.find(' ')), {".", "_", "=", "`"}))
    clause[0] = static_cast<char>(std::toupper(clause[0]));
  return clause + ".";
}

/// 0 if it costs nothing, or never pays.
int64_t steps_to_pay(const TryResult& result, const Trial& trial) {
  if (trial.one_time_ns == 0 || !trial.saving || trial.saving->low <= 0) return 0;
  return std::llround(std::ceil(static_cast<double>(trial.one_time_ns) /
                                (trial.saving->expected * result.step_ns)));
}

std::string one_time_phrase(const TryResult& result, const Trial& trial) {
  const int64_t steps = steps_to_pay(result, trial);
  if (steps == 0 || !result.loop.known()) return "";
  const bool is_too_short = result.steps_in_run > 0 && result.steps_in_run < steps;
  return fmt::format(
      "It costs {} once, and pays after {}{}.", duration(trial.one_time_ns), counted(steps, "step"),
      is_too_short ? fmt::format(": this run has only {}, and would take longer with it",
                                 with_commas(result.steps_in_run))
                   : "");
}

/// A sentence for each peak that has clearly changed.
std::vector<std::string> peak_sentences(const Trial& trial) {
  std::vector<std::string> sentences;
  for (const auto& [peak, where] : {std::pair(trial.gpu, "on the GPU"), {trial.ram, "in RAM"}}) {
    if (!peak || peak->change_bytes == 0) continue;
    const auto [before, after] =
        byte_sizes(static_cast<double>(peak->unpatched_bytes),
                   static_cast<double>(peak->unpatched_bytes + peak->change_bytes));
    sentences.push_back(fmt::format("The peak {} {} from {} to {}.", where,
                                    peak->change_bytes > 0 ? "rises" : "falls", before, after));
  }
  return sentences;
}

render::Row row_of(const TryResult& result, const Trial& trial) {
  render::Row row{.cells = {spoken(trial.fate), masked(trial.title), short_name(trial.place),
                            trial.saving ? gain_phrase(*trial.saving) : ""}};
  std::vector<std::string> sentences;
  if (!trial.reason.empty()) sentences.push_back(sentence(trial.reason));
  if (trial.fate >= Fate::on_request) {
    for (const std::string& each : {sentence(trial.results), one_time_phrase(result, trial)}) {
      if (!each.empty()) sentences.push_back(each);
    }
    sentences.insert(sentences.end(), trial.notes.begin(), trial.notes.end());
  }
  std::ranges::copy(peak_sentences(trial), std::back_inserter(sentences));
  if (!sentences.empty()) row.notes = {masked(fmt::format("{}", fmt::join(sentences, " ")))};
  return row;
}

std::string headline_of(const TryResult& result) {
  const std::string_view cut_short = result.was_interrupted   ? "Interrupted. "
                                     : result.ran_out_of_time ? "The time ran out. "
                                                              : "";
  if (!result.best) {
    const bool has_ended = cut_short.empty();
    return fmt::format("{}{}", cut_short,
                       result.trials.empty() && has_ended
                           ? "No patch: none of gapscope's remedies fits this program."
                           : "No patch: no change was shown to be both safe and faster.");
  }
  const Estimate& saving = *result.best->saving;
  const auto [before, after] = durations(result.step_ns, result.step_ns * (1 - saving.expected));
  std::string headline =
      fmt::format("{}Measured: {}. {} takes {} instead of {}.", cut_short, gain_phrase(saving),
                  result.loop.known() ? "A step" : "The run", after, before);
  for (const std::string& each : peak_sentences(*result.best)) headline += " " + each;
  return headline;
}

bool has_part_above_whole(const TryResult& result) {
  return std::ranges::any_of(result.trials, [&](const Trial& trial) {
    return trial.fate == Fate::kept && trial.saving &&
           trial.saving->expected > result.best->saving->expected;
  });
}

/// Says what the peaks are of, if any is spoken of.
std::string peaks_paragraph(const TryResult& result) {
  constexpr std::string_view kScope =
      "Peaks are of the main process, with its start-up and without its workers.";
  if (const auto& best = result.best; best && best->ram && peak_sentences(*best).empty()) {
    return fmt::format(
        "The patch makes no clear change to the peak of {} in RAM{}. {}",
        byte_size(best->ram->unpatched_bytes),
        best->gpu ? fmt::format(", or of {} on the GPU", byte_size(best->gpu->unpatched_bytes))
                  : "",
        kScope);
  }
  const auto has_changed = [](const Trial& trial) { return !peak_sentences(trial).empty(); };
  const bool is_spoken_of =
      std::ranges::any_of(result.trials, has_changed) || (result.best && has_changed(*result.best));
  return std::string(is_spoken_of ? kScope : "");
}

render::Section closing_of(const TryResult& result) {
  render::Section section;
  const auto kept = std::ranges::count(result.trials, Fate::kept, &Trial::fate);
  if (kept > 1) {
    section.paragraphs.push_back(
        fmt::format("Together: {}. {} {}", gain_phrase(*result.best->saving),
                    masked(sentence(result.best->results)), one_time_phrase(result, *result.best)));
    if (has_part_above_whole(result)) {
      section.paragraphs.emplace_back(
          "A change alone shows more than that only because it was timed in other rounds. Side by "
          "side, each change that was added gained on those before it.");
    }
  }
  if (std::string peaks = peaks_paragraph(result); !peaks.empty())
    section.paragraphs.push_back(std::move(peaks));
  if (result.steps_timed > 0) {
    section.paragraphs.push_back(fmt::format(
        "A step is one round of the loop at {}, and each trial timed {} of them. Ranges are 95% "
        "intervals.",
        short_name(result.loop), with_commas(result.steps_timed)));
  }
  if (std::ranges::count(result.trials, Fate::on_request, &Trial::fate) > 0)
    section.paragraphs.emplace_back("--lower-precision admits the changes that are on request.");
  if (result.ran_out_of_time) section.paragraphs.emplace_back("--time-limit gives it longer.");
  if (result.trials.empty() && !result.was_interrupted && !result.ran_out_of_time) {
    section.paragraphs.emplace_back(
        "`gapscope run` may name a fix that only a person can write, and --patch tries it.");
  }
  if (result.best)
    section.paragraphs.push_back("Apply it: git apply " + shell_word(result.patch_file));
  return section;
}

render::Document document_of(const TryResult& result) {
  render::Section table{.columns = {{}, {"change"}, {"at", Style::code}, {"measured alone"}}};
  std::vector<Trial> trials = result.trials;
  std::ranges::stable_sort(trials, std::greater(), &Trial::fate);
  for (const Trial& trial : trials) table.rows.push_back(row_of(result, trial));
  return {"gapscope try", headline_of(result), {table, closing_of(result)}};
}

Json saving_fields(const std::optional<Estimate>& saving) {
  const auto level = [&](double Estimate::*which) {
    return saving ? Json(std::round(1e4 * ((*saving).*which)) / 1e4) : Json();
  };
  return {{"saving", level(&Estimate::expected)},
          {"saving_low", level(&Estimate::low)},
          {"saving_high", level(&Estimate::high)}};
}

Json peak_field(const std::optional<PeakEffect>& peak, int64_t PeakEffect::*which) {
  return peak ? Json((*peak).*which) : Json();
}

Json measured_fields(const TryResult& result, const Trial& trial) {
  const int64_t steps = steps_to_pay(result, trial);
  return render::joined(
      saving_fields(trial.saving),
      {{"rounds", trial.rounds},
       {"one_time_ns", trial.one_time_ns},
       {"pays_after_steps", steps > 0 ? Json(steps) : Json()},
       {"unpatched_ram_bytes", peak_field(trial.ram, &PeakEffect::unpatched_bytes)},
       {"ram_change_bytes", peak_field(trial.ram, &PeakEffect::change_bytes)},
       {"unpatched_gpu_bytes", peak_field(trial.gpu, &PeakEffect::unpatched_bytes)},
       {"gpu_change_bytes", peak_field(trial.gpu, &PeakEffect::change_bytes)},
       {"results", render::known(masked(trial.results))},
       {"difference", trial.difference ? Json(*trial.difference) : Json()}});
}

Json json_of(const TryResult& result, const Trial& trial) {
  analyzers::SourceLocation place = trial.place;
  place.source = masked(place.source);
  Json json = {{"remedy", masked(trial.title)},
               {"verdict", name_of(trial.fate)},
               {"reason", render::known(masked(trial.reason))},
               {"predicted", trial.predicted ? Json(*trial.predicted) : Json()}};
  json =
      render::joined(render::joined(json, measured_fields(result, trial)), render::json_of(place));
  return render::joined(json,
                        {{"notes", trial.notes}, {"diff", render::known(masked(trial.patch))}});
}

std::string to_json(const TryResult& result) {
  Json trials = Json::array();
  for (const Trial& trial : result.trials) trials.push_back(json_of(result, trial));
  analyzers::SourceLocation loop = result.loop;
  loop.source = masked(loop.source);
  const Json head = {{"schema", 1}, {"summary", headline_of(result)}, {"command", result.command}};
  return render::printed(render::joined(
      render::joined(head,
                     measured_fields(result, result.best.value_or(Trial{.saving = Estimate{}}))),
      {{"patch", result.best ? Json(result.patch_file) : Json()},
       {"trials", trials},
       {"loop", loop.known() ? render::json_of(loop) : Json()},
       {"step_ns", result.step_ns > 0 ? Json(std::llround(result.step_ns)) : Json()},
       {"steps_timed", result.steps_timed},
       {"steps_in_run", result.steps_in_run > 0 ? Json(result.steps_in_run) : Json()},
       {"write_layer", result.layer},
       {"interrupted", result.was_interrupted},
       {"ran_out_of_time", result.ran_out_of_time},
       {"took_ns", result.took_ns}}));
}

}  // namespace

std::string gain_phrase(const Estimate& saving) {
  if (saving.expected < -0.25) return fmt::format("{:.1f}x slower", 1 - saving.expected);
  const int digits = std::abs(saving.expected) < 0.095 || saving.expected > 0.98 ? 1 : 0;
  if (saving.high < 0) return fmt::format("{:.{}f}% slower", -100 * saving.expected, digits);
  return fmt::format("saves {1:.{0}f}% ({2:.{0}f} to {3:.{0}f}%)", digits, 100 * saving.expected,
                     100 * std::max(saving.low, -1.0), 100 * saving.high);
}

std::string render(const TryResult& result, render::Format format, bool colour) {
  if (format == render::Format::json) return to_json(result);
  return render::render(document_of(result), format, colour);
}

}  // namespace gapscope::tryout
