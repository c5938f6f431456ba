// Data that is uploaded or cast at every step, although once would do.

#include <fmt/format.h>

#include "analyzers/findings/shared/compiling.h"
#include "analyzers/findings/shared/copies.h"
#include "analyzers/findings/shared/finder.h"
#include "base/numbers.h"
#include "base/quantities.h"
#include "trace/model/attributes.h"

namespace gapscope::analyzers {
namespace {

constexpr Estimate kConvertedOnce{0.9, 1, 1};
/// Of an upload that also casts from float64. Fresh data still has to be copied.
constexpr Estimate kCastOnce{0.55, 0.75, 0.95};
constexpr std::string_view kRecurringAdvice =
    "Put the whole data set on the device once and index it there, if it fits and nothing "
    "writes to it.";
constexpr std::string_view kFreshAdvice =
    "Make or store the data in the type that it is used in, if there is memory for that.";
constexpr std::string_view kFloat64Advice =
    "Store the data as float32, the type that it is used in here, if nothing else needs its "
    "precision.";

struct Conversions {
  double bytes = 0;
  double repeated_bytes = 0;
  double steps = 1;
  OperationIndices operations;
  /// It is the same data, not just data of the wrong type.
  bool is_same = true;
  Estimate share = kConvertedOnce;
  std::string_view advice;
};

bool narrows_float64(const FindingContext& context, const LineKey& line_key) {
  return std::ranges::any_of(context.ops, [&](const Operation& op) {
    return op.line_key == line_key && op.signature->known() && op.signature->largest().is_float64 &&
           !op.signature->output().is_float64;
  });
}

/// Uploads that name the host object which they come from. Slow ones are recorded outside the
/// windows too, and are left out there.
void add_uploads(const FindingContext& context, std::map<LineKey, Conversions>& found) {
  const auto windows = context.rank.timeline.windows(context.rank.steps.process);
  const Interval range = context.what_if.range();
  const double steps =
      context.what_if.steps() * ratio(covered_ns(windows, range), range.duration_ns());
  std::map<DetailId, std::optional<int64_t>> sources;
  std::map<LineKey, std::map<int64_t, std::vector<int64_t>>> uploads;
  for (const EventIndex index :
       context.host_events([](const Label& label) { return label.role == Role::conversion; })) {
    const DetailId detail = context.rank.timeline[index].detail;
    const int64_t bytes = context.trace.details[detail].bytes;
    if (bytes <= 0 || overlapping(windows, context.rank.timeline.interval(index)).empty()) continue;
    const auto [entry, is_new] = sources.try_emplace(detail);
    if (is_new) entry->second = integer_attribute(context.trace, detail, "source");
    if (const auto source = entry->second)
      uploads[context.line_key(index)][*source].push_back(bytes);
  }
  for (const auto& [line_key, by_source] : uploads) {
    Conversions& there = found[line_key];
    there.steps = steps;
    double constant_bytes = 0;
    for (const auto& [source, sizes] : by_source) {
      const double bytes = std::accumulate(sizes.begin(), sizes.end(), 0.0);
      there.bytes += bytes;
      there.repeated_bytes += sizes.size() > 2 ? bytes : 0;
      constant_bytes += static_cast<double>(sizes.size()) > std::max(2.0, steps / 2) ? bytes : 0;
    }
    if (constant_bytes > there.repeated_bytes / 2) continue;
    there.is_same = false;
    there.advice = kRecurringAdvice;
    if (there.repeated_bytes < there.bytes / 2 && narrows_float64(context, line_key)) {
      there.repeated_bytes = there.bytes;
      there.share = kCastOnce;
      there.advice = kFloat64Advice;
    }
  }
}

/// Casts of a tensor that nothing writes to, or on the host of an array that comes in from Python.
void add_casts(const FindingContext& context, std::map<LineKey, Conversions>& found) {
  const OperationIndices casts = context.select([](const Operation& op) {
    return op.type == OperatorClass::cast && !op.inputs.empty() && op.phase == Phase::forward;
  });
  std::map<int32_t, std::set<uint32_t>> steps_of_tensor;
  for (const OperationIndex index : casts)
    steps_of_tensor[context.ops[index].inputs.front().tensor].insert(context.ops[index].step);
  for (const OperationIndex index : casts) {
    const Operation& op = context.ops[index];
    const Input& input = op.inputs.front();
    const size_t steps = steps_of_tensor[input.tensor].size();
    const bool recurs = steps > 1;
    // The batches of a data set recur too, in each epoch.
    const bool is_same = recurs && 2 * static_cast<double>(steps) > context.operations.steps;
    const bool is_taken_in =
        (input.producer != kNoOperation &&
         context.ops[input.producer].type == OperatorClass::intake) ||
        (input.is_old && op.signature->output().bytes != op.signature->inputs.front().bytes);
    Conversions& there = found[op.line_key];
    there.bytes += input.bytes;
    there.steps = context.operations.steps;
    if (!recurs && (op.on_device() || !is_taken_in)) continue;
    there.repeated_bytes += input.bytes;
    there.operations.push_back(index);
    there.is_same = there.is_same && is_same;
    // Fresh data cannot be converted before the loop.
    if (!is_same && there.advice.empty())
      there.advice = op.on_device() ? kRecurringAdvice : kFreshAdvice;
  }
}

void find_repeated_conversions(FindingContext& context) {
  std::map<LineKey, Conversions> found;
  add_uploads(context, found);
  add_casts(context, found);
  std::erase_if(found, [](const auto& entry) { return entry.second.repeated_bytes == 0; });
  if (found.empty()) return;
  const std::vector<Copies> copies = copies_by_line(
      context, [](const Detail& copy) { return copy.direction == CopyDirection::HtoD; });
  for (const auto& [line_key, there] : found) {
    const Estimate share = there.share * (there.repeated_bytes / there.bytes);
    const auto uploads = std::ranges::find(copies, line_key, &Copies::line_key);
    const int64_t host_ns = context.host_ledger({line_key})[Category::transfer];
    std::vector<OperationSaving> savings(context.ops.size());
    int64_t device_ns = 0;
    for (const OperationIndex index : there.operations) {
      const Operation& op = context.ops[index];
      const int64_t kernel_ns = op.on_device() ? op.kernel_ns : 0;
      savings[index] = {kConvertedOnce, kConvertedOnce * static_cast<double>(kernel_ns),
                        kConvertedOnce};
      device_ns += scaled(kernel_ns, context.what_if.steps() / context.operations.steps);
    }
    if (uploads != copies.end()) device_ns = std::max(device_ns, uploads->device_ns);
    if (!context.could_matter(host_ns + device_ns)) continue;
    Candidate candidate{
        .kind = FindingKind::repeated_conversion,
        .category = Category::transfer,
        .line_keys = {line_key},
        .summary = fmt::format(
            "{}{} of input are cast or copied at every step", there.is_same ? "The same " : "",
            byte_size(std::llround(there.repeated_bytes / std::max(there.steps, 1e-3)))),
        .evidence = {fmt::format("That takes {}.",
                                 context.time_per_step(std::max(host_ns, device_ns)))},
        .advice = std::string(there.advice),
        .fix = together({context.reducing_at({line_key}, {Category::transfer}, share),
                         fix_from_savings(context, savings)}),
        .explains = there.operations};
    candidate.fix.spares_caches = there.repeated_bytes >= kCacheSweepingBytes * there.steps;
    if (uploads == copies.end()) {
      context.propose(std::move(candidate));
    } else {
      candidate.fix = together({candidate.fix, reducing_copies(context, *uploads, share, share)});
      propose_on(context, *uploads, std::move(candidate));
    }
  }
}

}  // namespace

template <>
Finder finder<FindingKind::repeated_conversion>() {
  return {.find = find_repeated_conversions,
          .turn = 50,
          .advice = "Convert it once before the loop, if nothing writes to it between steps."};
}

}  // namespace gapscope::analyzers
