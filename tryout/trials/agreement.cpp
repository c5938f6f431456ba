#include "tryout/trials/agreement.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <vector>

#include "base/quantities.h"
#include "base/vocabulary.h"

namespace gapscope::tryout {
namespace {

/// From the best evidence to the weakest.
GAPSCOPE_VOCABULARY(SeriesKind, losses, parameters, returned, variables, printed, samples, options);

constexpr int64_t kFirstSteps = 3;
constexpr double kExactTolerance = 1e-7;
constexpr double kLeastJump = 1e-3;
constexpr double kSteepestGrowth = 30;
constexpr double kTimesOwnDifference = 10;
/// Adam moves a weight whose gradient is all rounding as far as any other.
constexpr double kUpdatesTolerance = 0.1;
/// A printed number has four digits or more.
constexpr double kPrintedTolerance = 2e-3;
constexpr double kUselessOwnDifference = 0.01;

struct Comparison {
  std::string series;
  SeriesKind kind{};
  int64_t step = 0;
  double difference = 0;
  /// The most by which the unpatched runs have differed so far.
  double own = 0;
  double nudged = 0;
  /// An input, or a value that never changes, says nothing of the steps.
  bool is_evidence = false;
};

std::vector<double> sketch_in(const nlohmann::json& entry) { return entry.at("sketch"); }

double distance(const std::vector<double>& a, const std::vector<double>& b) {
  double squares = 0;
  for (size_t i = 0; i < std::max(a.size(), b.size()); ++i)
    squares += std::pow((i < a.size() ? a[i] : 0) - (i < b.size() ? b[i] : 0), 2);
  return std::sqrt(squares);
}

class Comparer {
 public:
  /// Returns why they differ in more than their values, if they do.
  std::string add(const std::string& name, const nlohmann::json& base, const nlohmann::json& again,
                  const nlohmann::json& patched, const nlohmann::json& nudged) {
    const auto kind = from_name<SeriesKind>(base.at("kind").get<std::string>());
    if (again.is_null() || again.at("count") != base.at("count")) return "";
    if (base.value("plain", false) && base.at("entries") != again.at("entries")) return "";
    const int64_t count = patched.is_null() ? 0 : patched.at("count").get<int64_t>();
    if (patched.is_null() || count != base.at("count"))
      return on_other_count(name, kind, base, count);
    const std::array entries{&base.at("entries"), &again.at("entries"), &patched.at("entries")};
    if (entries[0]->size() != entries[1]->size() || entries[0]->size() != entries[2]->size())
      return "";
    Comparison each{name, kind};
    double lengths = 0;
    for (size_t i = 0; i < entries[0]->size(); ++i) {
      const auto entry = [&](size_t run) -> const nlohmann::json& { return entries[run]->at(i); };
      if (entry(0).at("size") != entry(1).at("size")) break;
      if (entry(0).at("size") != entry(2).at("size")) {
        if (kind == SeriesKind::returned || kind == SeriesKind::losses) reshaped = name;
        break;
      }
      const std::vector<double> sketch = sketch_in(entry(0));
      const double length = distance(sketch, {});
      // A loss that has fallen to nearly nothing keeps the errors of the numbers it came from.
      const double scale =
          std::max({length, (lengths += length) / static_cast<double>(i + 1), 1e-30});
      each.step = entry(0).at("step");
      each.difference = distance(sketch, sketch_in(entry(2))) / scale;
      each.own = std::max(each.own, distance(sketch, sketch_in(entry(1))) / scale);
      if (!nudged.is_null() && i < nudged.at("entries").size())
        each.nudged =
            std::max(each.nudged, distance(sketch, sketch_in(nudged.at("entries")[i])) / scale);
      each.is_evidence = kind != SeriesKind::variables
                             ? kind != SeriesKind::options
                             : !base.at("is_input") && sketch != sketch_in(entries[0]->at(0));
      if (each.own > kUselessOwnDifference) break;
      comparisons.push_back(each);
    }
    return "";
  }

  std::vector<Comparison> comparisons;
  std::string reshaped;
  /// Those that the patch has removed or thinned.
  std::vector<std::string> lost;

 private:
  std::string on_other_count(const std::string& name, SeriesKind kind, const nlohmann::json& base,
                             int64_t count) {
    if (kind == SeriesKind::printed && count == 0) return name + " are gone";
    if (kind == SeriesKind::printed || kind == SeriesKind::returned) lost.push_back(name);
    // A patch may batch its data or its parameters in another way.
    const bool must_match =
        kind == SeriesKind::losses ||
        (count > 0 && (kind == SeriesKind::samples || kind == SeriesKind::parameters));
    return must_match ? fmt::format("{} number {}, and {} with no patch", name, with_commas(count),
                                    with_commas(base.at("count")))
                      : "";
  }
};

std::string amount(double difference) {
  return difference >= 0.001 ? percent(difference) : fmt::format("{:.0e}", difference);
}

std::string evidence_phrase(const std::set<SeriesKind>& kinds) {
  constexpr std::array kWords = {"losses",    "updates",         "returned values",
                                 "variables", "printed numbers", "samples"};
  std::vector<std::string_view> words;
  for (const SeriesKind kind : kinds) {
    const bool is_lesser = kind == SeriesKind::variables || kind == SeriesKind::printed;
    if (!is_lesser || words.empty()) words.emplace_back(kWords[static_cast<size_t>(kind)]);
  }
  const std::string_view last = words.back();
  words.pop_back();
  return words.empty() ? std::string(last) : fmt::format("{} and {}", fmt::join(words, ", "), last);
}

double tolerance_of(const Comparison& each, double rounding, bool is_early, double so_far) {
  double tolerance =
      is_early ? rounding : std::max({kLeastJump, 2 * rounding, kSteepestGrowth * so_far});
  if (each.kind == SeriesKind::samples) tolerance = std::max(rounding, kSteepestGrowth * so_far);
  if (each.kind == SeriesKind::parameters) tolerance = std::max(tolerance, kUpdatesTolerance);
  if (each.kind == SeriesKind::printed) tolerance = std::max(tolerance, kPrintedTolerance);
  return each.kind == SeriesKind::options ? kExactTolerance : tolerance;
}

Agreement judge(std::vector<Comparison> comparisons, double rounding, const Expectation& expected) {
  std::ranges::stable_sort(comparisons, {},
                           [](const Comparison& c) { return std::pair(c.step, c.kind); });
  Agreement agreement{Agreement::Kind::same};
  std::set<SeriesKind> evidence;
  double early = 0;
  double before_this_step = 0;
  int64_t step = 0;
  for (const Comparison& each : comparisons) {
    if (std::exchange(step, each.step) != each.step) before_this_step = agreement.difference;
    const bool is_early = each.step <= kFirstSteps;
    const double tolerance = expected.is_exact
                                 ? kExactTolerance
                                 : tolerance_of(each, rounding, is_early, before_this_step);
    if (each.difference >
            std::max(tolerance, kTimesOwnDifference * std::max(each.own, each.nudged)) &&
        agreement.kind == Agreement::Kind::same) {
      agreement.kind = Agreement::Kind::different;
      agreement.phrase =
          fmt::format("{} differ by {} at step {}", each.series, amount(each.difference),
                      with_commas(std::max<int64_t>(1, step)));
    }
    if (each.is_evidence && (each.kind != SeriesKind::samples || expected.samples_are_evidence))
      evidence.insert(each.kind);
    if (each.kind == SeriesKind::parameters) continue;
    agreement.difference = std::max(agreement.difference, each.difference);
    agreement.has_drifted |= each.difference > std::max({kPrintedTolerance, 2 * rounding,
                                                         kTimesOwnDifference * each.own});
    agreement.nudged_difference = std::max(agreement.nudged_difference, each.nudged);
    if (each.step <= 1) early = agreement.difference;
  }
  if (agreement.kind == Agreement::Kind::different) return agreement;
  // When rounding begins to grow is a matter of chance, so only how far it gets is compared.
  const bool is_like_rounding =
      agreement.difference <= kSteepestGrowth * agreement.nudged_difference;
  agreement.has_drifted &= !is_like_rounding;
  if (evidence.empty()) {
    return {.phrase =
                "there was nothing to compare: no loss, returned value or variable came out "
                "alike in two unpatched runs"};
  }
  const std::string what = evidence_phrase(evidence);
  agreement.phrase =
      agreement.difference == 0 ? fmt::format("the {} are the same", what)
      : agreement.difference < kLeastJump
          ? fmt::format("the {} agree to {}", what, amount(agreement.difference))
      : is_like_rounding
          ? fmt::format(
                "the {} agree to {} at first, and then drift as a rounding error does with no "
                "patch",
                what, amount(early))
          : fmt::format("the {} agree to {} at first, and drift apart to {} by step {}", what,
                        amount(early), amount(agreement.difference), with_commas(step));
  return agreement;
}

}  // namespace

Agreement agreement_of(const nlohmann::json& unpatched, const nlohmann::json& unpatched_again,
                       const nlohmann::json& patched, const Expectation& expected) {
  if (patched.at("steps") != unpatched.at("steps")) {
    return {Agreement::Kind::different, 1,
            fmt::format("it makes {} where the unpatched program makes {}",
                        counted(patched.at("steps"), "step"), with_commas(unpatched.at("steps")))};
  }
  Comparer comparer;
  for (const auto& [name, series] : unpatched.at("series").items()) {
    const auto its = [&, key = name](const nlohmann::json& run) {
      return run.at("series").value(key, nlohmann::json());
    };
    const std::string fault =
        comparer.add(name, series, its(unpatched_again), its(patched),
                     expected.nudged != nullptr ? its(*expected.nudged) : nlohmann::json());
    if (!fault.empty()) return {Agreement::Kind::different, 1, fault};
  }
  // With less padding, a model's outputs are shorter and its losses the same.
  if (!comparer.reshaped.empty() &&
      std::ranges::count(comparer.comparisons, SeriesKind::losses, &Comparison::kind) == 0)
    return {Agreement::Kind::different, 1, comparer.reshaped + " have another shape"};
  Agreement agreement = judge(std::move(comparer.comparisons), unpatched.at("rounding"), expected);
  agreement.lost = std::move(comparer.lost);
  return agreement;
}

}  // namespace gapscope::tryout
