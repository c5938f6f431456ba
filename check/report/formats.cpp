#include "check/report/formats.h"

#include <cmath>

#include "check/report/junit.h"
#include "check/report/layout.h"
#include "check/report/peaks.h"
#include "render/json/values.h"

namespace gapscope::check {
namespace {

render::Json json_of(const LineGrowth& line) {
  return render::joined(render::json_of(line.place), {{"category", name_of(line.category)},
                                                      {"base_ns", line.base_ns},
                                                      {"head_ns", line.head_ns},
                                                      {"certain", line.is_certain}});
}

render::Json json_of(const UnfinishedHead& run) {
  return render::joined(render::json_of(run.place),
                        {{"steps", run.steps}, {"base_steps", run.base_steps}});
}

render::Json json_of(const PhaseGrowth& phase) {
  return {{"name", phase.name}, {"base_ns", phase.base_ns}, {"head_ns", phase.head_ns}};
}

std::string to_json(const CheckResult& result) {
  const Verdict& verdict = result.verdict;
  render::Json lines = render::Json::array();
  for (const LineGrowth& line : verdict.lines) lines.push_back(json_of(line));
  render::Json counts = render::Json::object();
  render::Json other_counts = render::Json::object();
  for (const CountChange& count : verdict.counts) {
    (count.is_of_other_loops ? other_counts : counts)[std::string(name_of(count.counter))] =
        render::joined(
            {{"base", count.base}, {"head", count.head}, {"changed", count.is_beyond_margin}},
            render::json_of(count.place));
  }
  const auto slowdown = [&](double Estimate::*level) {
    return verdict.slowdown ? render::Json((*verdict.slowdown).*level) : render::Json();
  };
  const auto side = [&](const std::string& command, const std::vector<int64_t>& times_ns,
                        double typical_ns) -> render::Json {
    return {
        {"command", command},
        {"times_ns", times_ns},
        {"typical_ns", typical_ns > 0 ? render::Json(std::llround(typical_ns)) : render::Json()}};
  };
  return render::printed(
      {{"schema", 1},
       {"verdict", name_of(verdict.answer)},
       {"summary", verdict_phrase(result)},
       {"measure", name_of(verdict.measure)},
       {"scope",
        verdict.measure == Measure::wall ? render::Json() : render::Json(name_of(verdict.scope))},
       {"method", name_of(result.method)},
       {"threshold", result.rules.threshold},
       {"slowdown", slowdown(&Estimate::expected)},
       {"slowdown_low", slowdown(&Estimate::low)},
       {"slowdown_high", slowdown(&Estimate::high)},
       {"cause", verdict.cause() != nullptr ? json_of(*verdict.cause()) : render::Json()},
       {"phase", verdict.phase ? json_of(*verdict.phase) : render::Json()},
       {"lines", lines},
       {"counts", counts},
       {"other_counts", other_counts},
       {"memory", memory_json(result)},
       {"unfinished", verdict.unfinished ? json_of(*verdict.unfinished) : render::Json()},
       {"base", side(result.base_command, verdict.base_ns, verdict.typical.base_ns)},
       {"head", side(result.head_command, verdict.head_ns, verdict.typical.head_ns)},
       {"elapsed_ns", result.elapsed_ns},
       {"notes", result.notes}});
}

}  // namespace

std::string render(const CheckResult& result, CheckFormat format, bool colour) {
  switch (format) {
    case CheckFormat::json: return to_json(result);
    case CheckFormat::junit: return to_junit(result);
    case CheckFormat::markdown: return to_markdown(lay_out(result));
    case CheckFormat::text: break;
  }
  return to_text(lay_out(result), colour);
}

}  // namespace gapscope::check
