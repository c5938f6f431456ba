// A summary as JSON. Later releases must read it, so fields and the values of vocabularies go by
// name, and a field that is missing has its default.

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "analyzers/segments/stored_stall.h"
#include "analyzers/segments/thinned_summary.h"
#include "base/error.h"
#include "base/json.h"
#include "trace/model/left_out.h"

namespace gapscope::analyzers {
namespace {

using nlohmann::json;

/// Any other map is stored as a list of pairs.
template <typename Value>
concept MapByName = std::is_same_v<typename Value::key_type, std::string>;

template <typename Value>
json stored(const Value& value) {
  json out = json::object();
  if constexpr (Described<Value>) {
    for_each_field<Value>([&]<typename... Marks>(const char* key, auto member, Marks...) {
      if constexpr (!kIsAmong<NotStored, Marks...>) out[key] = stored(value.*member);
    });
  } else if constexpr (Vocabulary<Value>) {
    out = name_of(value);
  } else if constexpr (kIsA<Value, TimeBy>) {
    for (const auto each : value.ranked()) out[std::string(name_of(each))] = value[each];
  } else if constexpr (std::is_same_v<Value, std::optional<Estimate>>) {
    out = value ? json::array({value->low, value->expected, value->high}) : json();
  } else if constexpr (kIsA<Value, std::optional>) {
    out = value ? stored(*value) : json();
  } else if constexpr (kIsA<Value, std::pair>) {
    out = json::array({stored(value.first), stored(value.second)});
  } else if constexpr (MapByName<Value>) {
    for (const auto& [name, row] : value) out[name] = stored(row);
  } else if constexpr (kIsA<Value, std::vector> || kIsA<Value, std::map>) {
    out = json::array();
    for (const auto& element : value) out.push_back(stored(element));
  } else {
    out = value;
  }
  return out;
}

/// `value` has its default. Throws json::exception if `in` has another shape.
template <typename Value>
void load(const json& in, Value& value) {
  if constexpr (Described<Value>) {
    const auto& object = in.get_ref<const json::object_t&>();
    for_each_field<Value>([&]<typename... Marks>(const char* key, auto member, Marks...) {
      if constexpr (!kIsAmong<NotStored, Marks...>) {
        if (const auto found = object.find(key); found != object.end())
          load(found->second, value.*member);
      }
    });
  } else if constexpr (Vocabulary<Value>) {
    value = from_name<Value>(in.get_ref<const std::string&>());
  } else if constexpr (kIsA<Value, TimeBy>) {
    using Enum = typename decltype(value.ranked())::value_type;
    for (const auto& entry : in.items())
      value[from_name<Enum>(entry.key())] += entry.value().get<int64_t>();
  } else if constexpr (std::is_same_v<Value, std::optional<Estimate>>) {
    if (!in.is_null()) value = Estimate{in.at(0), in.at(1), in.at(2)};
  } else if constexpr (kIsA<Value, std::optional>) {
    if (!in.is_null()) load(in, value.emplace());
  } else if constexpr (kIsA<Value, std::pair>) {
    load(in.at(0), value.first);
    load(in.at(1), value.second);
  } else if constexpr (MapByName<Value>) {
    for (const auto& [name, row] : in.get_ref<const json::object_t&>()) load(row, value[name]);
  } else if constexpr (kIsA<Value, std::map>) {
    for (const json& element : in.get_ref<const json::array_t&>()) {
      std::pair<typename Value::key_type, typename Value::mapped_type> row{};
      load(element, row);
      value.insert(std::move(row));
    }
  } else if constexpr (kIsA<Value, std::vector>) {
    for (const json& element : in.get_ref<const json::array_t&>())
      load(element, value.emplace_back());
  } else {
    in.get_to(value);
  }
}

/// Numbers must be small enough to be added up, and none is negative but kUnknown.
bool check_value(int depth, json::parse_event_t /*event*/, const json& value) {
  constexpr int kDeepest = 32;
  constexpr auto kLimit = static_cast<double>(kTimeLimitNs) / 16;
  if (depth > kDeepest ||
      (value.is_number() && !(value.get<double>() >= -1 && value.get<double>() < kLimit)))
    throw InputError("a stored value is out of range");
  return true;
}

/// Nothing if it is missing or damaged.
template <typename Value>
std::optional<Value> load_metadata(const Trace& trace, std::string_view key) {
  const auto text = trace.metadata.find(std::string(key));
  if (text == trace.metadata.end()) return {};
  try {
    Value value;
    load(parse_json(text->second, check_value), value);
    return value;
  } catch (const json::exception&) {
    return {};
  } catch (const InputError&) {
    return {};
  }
}

/// A summary of 0.1.0 knows only its steady state, and not what that was spent on.
void fill_in_whole_run(Report& report) {
  if (!report.phases.empty() || report.steady_ns == 0) return;
  report.phases[std::string(kOtherPhase)].ledger = report.steady.ledger;
  report.calls.nodes = {{.self_ns = report.steady_ns}};
}

bool adds_up(const ReportSum& sum) {
  return sum.report.steady.ledger.total_ns() == sum.report.steady_ns;
}

}  // namespace

std::string stored_form(const ThinnedSummary& summary) { return dump_json(stored(summary)); }

std::string stored_form(const std::vector<StalledProcess>& processes) {
  return dump_json(stored(processes));
}

std::vector<StalledProcess> stalled_processes_of(const Trace& trace) {
  return load_metadata<std::vector<StalledProcess>>(trace, kStallKey)
      .value_or(std::vector<StalledProcess>());
}

std::optional<ThinnedSummary> stored_summary_of(const Trace& trace) {
  auto summary = load_metadata<ThinnedSummary>(trace, kThinnedSummaryKey);
  if (!summary) return {};
  std::vector<ReportSum>& sums = summary->segments.sums;
  std::erase_if(sums, [](const ReportSum& sum) { return sum.empty(); });
  fill_in_whole_run(summary->since_last_step.report);
  for (ReportSum& sum : sums) fill_in_whole_run(sum.report);
  if (adds_up(summary->since_last_step) && std::ranges::all_of(sums, adds_up)) return summary;
  return {};
}

}  // namespace gapscope::analyzers
