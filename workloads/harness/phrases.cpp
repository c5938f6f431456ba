#include "workloads/harness/phrases.h"

#include <fmt/format.h>

#include "base/numbers.h"
#include "base/quantities.h"
#include "render/document/palette.h"

namespace gapscope::workloads {
namespace {

/// A profile of a few seconds cannot vouch for less.
constexpr double kLeastShareNamed = 0.03;

/// Near 100%, a tenth of a point is a large factor.
constexpr double kNearlyAll = 0.9895;

/// Rounded as it is printed.
double points_of(double share) {
  return share > kNearlyAll ? std::min(99.9, std::round(1000 * share) / 10)
                            : std::round(100 * std::max(share, -1e12));
}

std::string cause_name(analyzers::Category category) {
  switch (category) {
    case analyzers::Category::framework_overhead: return "overhead";
    case analyzers::Category::fusion_gap: return "fusion";
    case analyzers::Category::transfer: return "transfers";
    case analyzers::Category::compile: return "compiling";
    case analyzers::Category::gc: return "garbage collection";
    case analyzers::Category::wait: return "waiting";
    default: return spoken(category);
  }
}

std::string factor_text(double factor) {
  if (factor >= 9.95) return with_commas(std::llround(std::min(factor, 1e15)));
  int decimals = factor < 1.995 ? 2 : 1;
  // "1.00x faster" would say nothing.
  while (factor != 1 && decimals < 6 && std::abs(factor - 1) < std::pow(10, -decimals) / 2)
    ++decimals;
  return fmt::format("{:.{}f}", factor, decimals);
}

/// "72% of the gain is overhead, 21% fusion, 7% transfers"; empty if that is not known.
std::string causes_phrase(const Comparison& comparison, std::string_view of_what) {
  if (!comparison.change || comparison.change->delta_ns() == 0) return {};
  const analyzers::Ledger drivers = comparison.change->drivers();
  const auto share = [&](int64_t ns) { return ratio(ns, drivers.total_ns()); };
  std::string phrase;
  for (const analyzers::Category category : drivers.ranked()) {
    if (share(drivers[category]) < kLeastShareNamed) break;
    const std::string points = fmt::format("{:.0f}%", 100 * share(drivers[category]));
    phrase +=
        phrase.empty() ? fmt::format("{} of the {} is ", points, of_what) : ", " + points + " ";
    phrase += cause_name(category);
  }
  const int64_t sign = comparison.change->delta_ns() < 0 ? 1 : -1;
  analyzers::Ledger against;
  for (const analyzers::Category category : all_values<analyzers::Category>())
    against[category] = std::max<int64_t>(0, sign * comparison.change->delta_ns(category));
  if (share(against.total_ns()) >= 3 * kLeastShareNamed) {
    phrase += fmt::format("; {} of that is offset, most of all by {}",
                          percent(share(against.total_ns())), cause_name(against.ranked().front()));
  }
  return phrase;
}

}  // namespace

std::string step_time(double ns) {
  return ns < 9.95 ? fmt::format("{:.2g} ns", ns) : duration(std::llround(std::min(ns, 1e18)));
}

std::string times(double factor) { return factor_text(factor) + "x"; }

std::string saving_error(const Estimate& predicted, const Estimate& measured) {
  return fmt::format("{:+.10g}",
                     points_of(predicted.expected) - points_of(measured.expected) + 0.0);
}

std::string saving_range(const Estimate& saving) {
  const auto points = [](double share) {
    return share > kNearlyAll ? fmt::format("{:.1f}", points_of(share))
                              : with_commas(std::llround(points_of(share)));
  };
  return fmt::format("{}% ({} to {}%)", points(saving.expected), points(saving.low),
                     points(saving.high));
}

std::string largest_part(const analyzers::Ledger& ledger) {
  if (ledger.total_ns() == 0) return {};
  const analyzers::Category top = ledger.ranked().front();
  return fmt::format("{} {}", percent(ratio(ledger[top], ledger.total_ns())), cause_name(top));
}

std::string listed(const Variables& versions) {
  Words parts;
  for (const auto& [name, version] : versions) parts.push_back(fmt::format("{} {}", name, version));
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string comparison_phrase(const Comparison& comparison) {
  const std::string& before = comparison.before->variant.name;
  const std::string& after = comparison.after->variant.name;
  if (!comparison.refusal.empty())
    return fmt::format("{} and {} are not compared: {}.", before, after, comparison.refusal);
  const Estimate& speedup = comparison.speedup;
  if (!comparison.is_clear()) {
    return fmt::format("{} is not clearly faster or slower than {}: it runs at {} to {} its speed.",
                       after, before, factor_text(speedup.low), times(speedup.high));
  }
  const bool gains = speedup.expected > 1;
  const Estimate factor =
      gains ? speedup : Estimate{1 / speedup.high, 1 / speedup.expected, 1 / speedup.low};
  const std::string causes = causes_phrase(comparison, gains ? "gain" : "loss");
  return fmt::format("{} is {} {} than {} ({} to {}){}{}.", after, times(factor.expected),
                     gains ? "faster" : "slower", before, factor_text(factor.low),
                     times(factor.high), causes.empty() ? "" : ": ", causes);
}

}  // namespace gapscope::workloads
