#include "tryout/trials/planner.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/wait.h>

#include "base/error.h"
#include "base/strings.h"

namespace gapscope::tryout {
namespace {

analyzers::SourceLocation location_from(const nlohmann::json& place) {
  if (place.is_null()) return {};
  return {place.at("file"), place.at("line"), place.at("function"), place.at("source")};
}

Remedy remedy_from(const nlohmann::json& stored) {
  const nlohmann::json& predicted = stored.at("predicted");
  return {.title = stored.at("title"),
          .place = location_from(stored.at("place")),
          .keeps = from_name<Keeps>(stored.at("keeps").get<std::string>()),
          .refusal = stored.at("refusal"),
          .note = stored.at("note"),
          .draws = stored.at("draws"),
          .changes_loader = stored.at("changes_loader"),
          .group = stored.at("group"),
          .is_fallback = stored.at("is_fallback"),
          .predicted = predicted.is_null() ? std::nullopt : std::optional(predicted.get<double>())};
}

}  // namespace

Planner::Planner(const Workplace& place, const std::vector<std::filesystem::path>& patches)
    : place_(place) {
  write_json(place.scratch / "request.json",
             {{"patches", patches}, {"has_layer", place.layer != process::LayerKind::none}});
  run({"patches"});
}

void Planner::run(const std::vector<std::string>& arguments) const {
  constexpr int kRefusal = 2;
  // -E keeps the user's PYTHONPATH from it, which may hold modules with any name.
  process::Command command{
      {place_.python, "-E", "-B", place_.python_folder / "plan.py", place_.scratch}};
  command.words.insert(command.words.end(), arguments.begin(), arguments.end());
  command.time_limit = std::chrono::minutes(2);
  const process::Outcome outcome = process::run_captured(command);
  if (outcome.succeeded()) return;
  if (WIFEXITED(outcome.wait_status) && WEXITSTATUS(outcome.wait_status) == kRefusal)
    throw InputError(fmt::format("{}", fmt::join(process::last_lines(outcome.errors, 1), "")));
  if (contains(outcome.errors, "No module named 'libcst'")) {
    throw InputError(
        fmt::format("try edits source with LibCST, which it does not take from PYTHONPATH; run `{} "
                    "-m pip install libcst`",
                    place_.python));
  }
  throw InputError(fmt::format("gapscope's planner failed: {}; please report that, with: {}",
                               failure_of(outcome),
                               fmt::join(process::last_lines(outcome.errors, 4), " ")));
}

std::filesystem::path Planner::prepare_survey(const nlohmann::json& profile) const {
  write_json(place_.scratch / "profile.json", profile);
  run({"survey"});
  return place_.scratch / "survey";
}

Plan Planner::plan(const nlohmann::json& survey) const {
  write_json(place_.scratch / "survey.json", survey);
  run({"remedies"});
  const nlohmann::json stored = read_json(place_.scratch / "plan.json");
  Plan plan{.loop = location_from(stored.at("loop")),
            .first = stored.at("first"),
            .last = stored.at("last"),
            .last_checked = stored.at("last_checked"),
            .steps_in_run = stored.at("steps_in_run"),
            .goes_by_clock = stored.at("goes_by_clock")};
  for (const nlohmann::json& remedy : stored.at("remedies"))
    plan.remedies.push_back(remedy_from(remedy));
  return plan;
}

std::filesystem::path Planner::variant(std::span<const size_t> remedies) const {
  const std::string name = fmt::format("{}", fmt::join(remedies, "+"));
  std::filesystem::path folder = place_.scratch / "variants" / (name.empty() ? "unpatched" : name);
  if (!exists(folder)) run({"combine", name});
  return folder;
}

}  // namespace gapscope::tryout
