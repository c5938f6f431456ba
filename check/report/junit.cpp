#include "check/report/junit.h"

#include <fmt/format.h>
#include <cmath>
#include <map>
#include <string_view>
#include <utility>

#include "base/text.h"
#include "check/report/layout.h"
#include "check/report/peaks.h"

namespace gapscope::check {
namespace {

std::string escaped(std::string text) {
  // XML has no way to write U+FFFE and U+FFFF, which `printable` lets pass.
  constexpr std::pair<std::string_view, std::string_view> kReplacements[] = {
      {"&", "&amp;"},  {"<", "&lt;"},        {">", "&gt;"},       {"\"", "&quot;"},
      {"'", "&apos;"}, {"\uFFFE", "\uFFFD"}, {"\uFFFF", "\uFFFD"}};
  for (const auto& [from, to] : kReplacements) {
    for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
      text.replace(at, from.size(), to);
  }
  return text;
}

std::string test_case(std::string_view name, Answer answer, const std::string& message) {
  const std::string tag =
      fmt::format(R"(    <testcase classname="gapscope.check" name="{}")", name);
  if (answer == Answer::no_regression) return tag + "/>\n";
  return fmt::format("{}>\n      <{} message=\"{}\"/>\n    </testcase>\n", tag,
                     answer == Answer::regression ? "failure" : "skipped",
                     escaped(printable(message)));
}

}  // namespace

std::string to_junit(const CheckResult& result) {
  std::string cases;
  int tests = 0;
  std::map<Answer, int> totals;
  const auto add_test = [&](std::string_view name, Answer answer, const std::string& message) {
    cases += test_case(name, answer, message);
    ++tests;
    ++totals[answer];
  };
  add_test("time", result.verdict.time_answer, verdict_phrase(result));
  for (const CountChange& count : result.verdict.counts) {
    if (!result.rules.fail_on_counts) break;
    add_test((count.is_of_other_loops ? "other_" : "") + std::string(name_of(count.counter)),
             count.has_grown() ? Answer::regression : Answer::no_regression,
             count_phrase(result, count));
  }
  if (result.memory.answer) add_test("memory", *result.memory.answer, memory_phrase(result.memory));
  return fmt::format(
      R"(<?xml version="1.0" encoding="utf-8"?>
<testsuites>
  <testsuite name="gapscope check" time="{:.17g}" errors="0" failures="{}" skipped="{}" tests="{}">
{}    <system-out>{}</system-out>
  </testsuite>
</testsuites>
)",
      std::round(static_cast<double>(result.elapsed_ns) / 1e6) / 1000, totals[Answer::regression],
      totals[Answer::inconclusive], tests, cases, escaped(to_text(lay_out(result), false)));
}

}  // namespace gapscope::check
