#include "check/formats.h"

#include <boost/property_tree/xml_parser.hpp>
#include <sstream>

#include "base/text.h"
#include "check/layout.h"
#include "render/json/values.h"

namespace gapscope::check {
namespace {

using Xml = boost::property_tree::ptree;

render::Json json_of(const analyzers::LineGrowth& line) {
  return render::joined(render::json_of(line.place), {{"category", name_of(line.category)},
                                                      {"base_ns", line.base_ns},
                                                      {"head_ns", line.head_ns},
                                                      {"certain", line.is_certain}});
}

render::Json json_of(const analyzers::Shortfall& run) {
  return render::joined(render::json_of(run.place),
                        {{"steps", run.steps}, {"base_steps", run.base_steps}});
}

std::string to_json(const analyzers::CheckResult& result) {
  const analyzers::Verdict& verdict = result.verdict;
  render::Json lines = render::Json::array();
  for (const analyzers::LineGrowth& line : verdict.lines) lines.push_back(json_of(line));
  render::Json counts = render::Json::object();
  render::Json other_counts = render::Json::object();
  for (const analyzers::CountChange& count : verdict.counts) {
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
       {"scope", verdict.measure == analyzers::Measure::wall
                     ? render::Json()
                     : render::Json(name_of(verdict.scope))},
       {"method", name_of(result.method)},
       {"threshold", result.rules.threshold},
       {"slowdown", slowdown(&Estimate::expected)},
       {"slowdown_low", slowdown(&Estimate::low)},
       {"slowdown_high", slowdown(&Estimate::high)},
       {"cause", verdict.cause() != nullptr ? json_of(*verdict.cause()) : render::Json()},
       {"lines", lines},
       {"counts", counts},
       {"other_counts", other_counts},
       {"unfinished", verdict.unfinished ? json_of(*verdict.unfinished) : render::Json()},
       {"base", side(result.base_command, verdict.base_ns, verdict.typical.base_ns)},
       {"head", side(result.head_command, verdict.head_ns, verdict.typical.head_ns)},
       {"elapsed_ns", result.elapsed_ns},
       {"notes", result.notes}});
}

/// XML has no way to write U+FFFE and U+FFFF, which `printable` lets pass.
std::string fit_for_xml(std::string text) {
  for (const std::string_view forbidden : {"\xEF\xBF\xBE", "\xEF\xBF\xBF"}) {
    for (size_t at = 0; (at = text.find(forbidden, at)) != std::string::npos;)
      text.replace(at, forbidden.size(), "\xEF\xBF\xBD");
  }
  return text;
}

/// One test for the time, and one for each count.
std::string to_junit(const analyzers::CheckResult& result) {
  const analyzers::Verdict& verdict = result.verdict;
  Xml root;
  Xml& suite = root.add("testsuites.testsuite", "");
  std::map<std::string, int> totals = {
      {"tests", 0}, {"failures", 0}, {"errors", 0}, {"skipped", 0}};
  const auto add_test = [&](std::string_view name, analyzers::Answer answer,
                            const std::string& message) {
    Xml& test = suite.add("testcase", "");
    test.put("<xmlattr>.classname", "gapscope.check");
    test.put("<xmlattr>.name", std::string(name));
    ++totals["tests"];
    if (answer == analyzers::Answer::no_regression) return;
    const bool fails = answer == analyzers::Answer::regression;
    ++totals[fails ? "failures" : "skipped"];
    test.add(fails ? "failure" : "skipped", "").put("<xmlattr>.message", printable(message));
  };
  add_test("time", verdict.time_answer, verdict_phrase(result));
  for (const analyzers::CountChange& count : verdict.counts) {
    if (!result.rules.fail_on_counts) break;
    add_test((count.is_of_other_loops ? "other_" : "") + std::string(name_of(count.counter)),
             count.has_grown() ? analyzers::Answer::regression : analyzers::Answer::no_regression,
             count_phrase(result, count));
  }
  suite.put("<xmlattr>.name", "gapscope check");
  suite.put("<xmlattr>.time", std::round(static_cast<double>(result.elapsed_ns) / 1e6) / 1000);
  for (const auto& [name, total] : totals) suite.put("<xmlattr>." + name, total);
  suite.put("system-out", to_text(lay_out(result), false));
  std::ostringstream out;
  write_xml(out, root, boost::property_tree::xml_writer_make_settings<std::string>(' ', 2));
  return fit_for_xml(out.str());
}

}  // namespace

std::string render(const analyzers::CheckResult& result, CheckFormat format, bool colour) {
  switch (format) {
    case CheckFormat::json: return to_json(result);
    case CheckFormat::junit: return to_junit(result);
    case CheckFormat::markdown: return to_markdown(lay_out(result));
    case CheckFormat::text: break;
  }
  return to_text(lay_out(result), colour);
}

}  // namespace gapscope::check
