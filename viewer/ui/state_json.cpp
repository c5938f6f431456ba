#include "viewer/ui/state_json.h"

#include "base/json.h"

namespace gapscope::viewer {
namespace {

using nlohmann::json;

constexpr size_t kMostCosts = 20;

json json_of(Interval range) { return json::array({range.start_ns, range.end_ns}); }

json json_of(const Side& side) {
  json state = {{"name", side.name},     {"loaded", side.job != nullptr},
                {"error", side.error},   {"shift_ns", side.shift_ns},
                {"rank", side.rank},     {"steps", side.steps().size()},
                {"step", side.step + 1}, {"folded", side.folded_bands.size()},
                {"verdict", nullptr},    {"highlighted", nullptr}};
  if (side.overview) state["verdict"] = side.overview->verdict;
  if (side.highlight) state["highlighted"] = side.highlight->count;
  if (!side.steps().empty()) state["step_ns"] = json_of(side.steps()[side.step].at);
  return state;
}

json json_of(const Job& job, const Selection& selection) {
  const Details& details = selection.details;
  json state = {
      {"name", details.name},
      {"at_ns", json_of(job.parts[selection.ref.part]->timeline.interval(selection.ref.event))},
      {"file", details.place.file},
      {"line", details.place.line},
      {"stack", details.stack},
      {"links", details.links.size()}};
  for (const Fact& fact : details.facts) state["facts"][fact.name] = fact.value;
  return state;
}

void add_choices(const Session& session, json& state) {
  const Side* side = session.active_side();
  if (session.selection) state["selection"] = json_of(*side->job, *session.selection);
  if (session.range && side != nullptr && side->job) {
    state["range"] = {{"at_ns", json_of(*session.range)}};
    const analyzers::Ledger ledger =
        side->job->ledger_during(side->rank, shifted(*session.range, side->shift_ns));
    for (const analyzers::Category category : all_values<analyzers::Category>())
      state["range"]["ledger"][std::string(name_of(category))] = ledger[category];
  }
  if (session.sampled_line) state["sampled_line"] = session.sampled_line->place.line;
  if (session.diff) state["diff"] = session.diff->headline;
  for (size_t i = 0; session.costs && i < std::min(session.costs->size(), kMostCosts); ++i) {
    const Cost& cost = (*session.costs)[i];
    state["table"].push_back(
        {{"name", cost.name}, {"count", cost.count}, {"self_ns", cost.self_ns}});
  }
}

}  // namespace

std::string state_json(const App& app, const WindowState& window) {
  const Session& session = app.ui().session;
  json state = {{"frames", window.frames},
                {"inputs", window.inputs},
                {"at_rest", window.is_at_rest},
                {"view_ns", json_of(session.camera.shown())},
                {"active", session.active},
                {"critical_path", session.shows_path},
                {"arrows", session.shows_arrows},
                {"help", app.shows_help()},
                {"tab", std::array{"selection", "table", "flame", "report",
                                   "diff"}[static_cast<size_t>(app.tab())]},
                {"sides", json::array()},
                {"table", json::array()},
                {"selection", nullptr},
                {"range", nullptr},
                {"diff", nullptr}};
  for (const auto& side : session.sides) state["sides"].push_back(json_of(*side));
  add_choices(session, state);
  for (const auto& [name, box] : app.ui().landmarks)
    state["boxes"][name] = {box.left, box.top, box.right, box.bottom};
  return dump_json(state);
}

}  // namespace gapscope::viewer
