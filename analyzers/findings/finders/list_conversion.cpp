// Python lists that become tensors, or the reverse, one number at a time.

#include <fmt/format.h>

#include "analyzers/findings/shared/finder.h"
#include "base/numbers.h"

namespace gapscope::analyzers {

namespace {

/// Less than this for each operator is the conversion of a number or two.
constexpr double kLeastListNs = 10'000;

/// The type that the operator's tensor has; empty for an uncommon one.
std::string dtype_of(const Trace& trace, const Operation& op) {
  const std::string_view dtypes = trace.strings[trace.details[op.detail].dtypes];
  for (const char* name : {"float32", "float64", "float16", "bfloat16", "int64", "int32", "int16",
                           "int8", "uint8", "bool"}) {
    if (dtypes.starts_with(fmt::format("[\"{}\"", name))) return name;
  }
  return "";
}

/// The operators at the line tell which way the numbers go, and what type they have come to have.
/// Empty where the advice of the kind serves.
std::string advice_at(const FindingContext& context, const LineKey& line_key) {
  std::set<std::string> dtypes;
  bool reads = false;
  for (const Operation& op : context.ops) {
    if (op.line_key != line_key) continue;
    if (op.type == OperatorClass::intake) dtypes.insert(dtype_of(context.trace, op));
    reads = reads || op.type == OperatorClass::read;
  }
  if (dtypes.empty() && reads)
    return context.advice(FindingKind::list_conversion, Situation::only_reads);
  if (dtypes.size() != 1 || dtypes.begin()->empty()) return "";
  return fmt::format(
      fmt::runtime(context.advice(FindingKind::list_conversion, Situation::known_type)),
      *dtypes.begin());
}

void find_list_conversions(FindingContext& context) {
  // Casts and uploads are events. What is left of a line's conversions walks Python objects.
  std::map<LineKey, int64_t> in_events_ns;
  for (const EventIndex event :
       context.host_events([](const Label& label) { return label.role == Role::conversion; })) {
    in_events_ns[context.line_key(event)] += context.rank.timeline[event].duration_ns;
  }
  const Interval range = context.what_if.range();
  const double coverage =
      ratio(covered_ns(context.rank.timeline.windows(context.rank.steps.process), range),
            range.duration_ns());
  std::map<LineKey, size_t> operators;
  for (const Operation& op : context.ops) ++operators[op.line_key];
  for (const auto& [line_key, count] : operators) {
    const int64_t converting_ns = context.host_time({line_key})[Activity::conversion];
    const double calls = context.operations.per_step(count) * context.what_if.steps();
    if (coverage == 0 || !context.could_matter(converting_ns) ||
        static_cast<double>(converting_ns) < kLeastListNs * calls)
      continue;
    const double by_element = 1 - ratio(in_events_ns[line_key], converting_ns) / coverage;
    if (by_element < 0.5) continue;
    context.propose(
        {.kind = FindingKind::list_conversion,
         .category = Category::transfer,
         .summary = "A Python list is converted one number at a time",
         .evidence = {fmt::format("That takes {}, outside any operator.",
                                  context.time_per_step(scaled(converting_ns, by_element)))},
         .advice = advice_at(context, line_key),
         .fix = context.reducing_at({line_key}, {Category::transfer},
                                    Estimate{0.8, 0.96, 1} * by_element)});
  }
}

}  // namespace

template <>
Finder finder<FindingKind::list_conversion>() {
  return {.find = find_list_conversions,
          .turn = 60,
          .advice = "Keep the data in one array, of the type that it has now."};
}

}  // namespace gapscope::analyzers
