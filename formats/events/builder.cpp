#include "formats/events/builder.h"

#include <algorithm>

#include "base/json_text.h"
#include "base/text.h"
#include "frameworks/frameworks.h"
#include "trace/secrets/secrets.h"

namespace gapscope::formats {
namespace {

bool is_control(char c) { return static_cast<unsigned char>(c) < 0x20; }

}  // namespace

void Attributes::start_member(std::string_view key) {
  members_ += members_.empty() ? '{' : ',';
  append_quoted(members_, key);
  members_ += ':';
}

Attributes& Attributes::text(std::string_view key, std::string_view value) {
  if (value.empty()) return *this;
  start_member(key);
  append_quoted(members_, value);
  return *this;
}

Attributes& Attributes::count(std::string_view key, int64_t value) {
  if (value == 0) return *this;
  start_member(key);
  members_ += std::to_string(value);
  return *this;
}

Attributes& Attributes::numbers(std::string_view key, std::string_view value) {
  if (value.size() < 3 || value.front() != '[' || value.back() != ']') return *this;
  size_t digits = 0;
  for (size_t at = 1; at < value.size(); ++at) {
    const bool ends_number = value[at] == ',' || at + 1 == value.size();
    const bool is_digit = value[at] >= '0' && value[at] <= '9';
    const bool after_leading_zero = digits == 1 && value[at - 1] == '0';
    if (ends_number ? digits == 0 : !is_digit || after_leading_zero) return *this;
    digits = ends_number ? 0 : digits + 1;
  }
  start_member(key);
  members_ += value;
  return *this;
}

StringId TraceBuilder::string(std::string_view bytes) {
  if (bytes.empty()) return {};
  if (const auto found = checked_.find(bytes); found != checked_.end()) return found->second;
  const std::string valid = valid_utf8(bytes);
  const StringId id = trace.strings.intern(masked(valid));
  if (valid != bytes) {
    trace.capture.warn("names held bytes that are not UTF-8, which were replaced");
    return id;
  }
  if (std::ranges::any_of(bytes, is_control)) {
    trace.capture.warn("names hold control characters, which are shown escaped");
  }
  if (trace.strings[id] == bytes) checked_.emplace(trace.strings[id], id);
  return id;
}

LabelId TraceBuilder::label(EventKind kind, std::string_view name) {
  const StringId id = string(name);
  const Label key{kind, Role::none, id};
  if (const auto found = labels_.find(key); found != labels_.end()) return found->second;
  return labels_[key] = frameworks::label_in(trace, kind, trace.strings[id]);
}

int64_t TraceBuilder::bytes(std::optional<int64_t> recorded) {
  constexpr int64_t kLargestCopyBytes = int64_t{1} << 44U;
  return recorded && *recorded >= 0 && *recorded < kLargestCopyBytes ? *recorded : kUnknown;
}

int64_t TraceBuilder::correlation(std::optional<int64_t> recorded) {
  // Ids stay as recorded, so that users can find them in the source file. Runtimes count in 32
  // bits, which leaves this number free to stand for their 0.
  constexpr int64_t kRecordedZero = int64_t{1} << 32U;
  if (!recorded || *recorded < 0) return 0;
  return *recorded == 0 ? kRecordedZero : *recorded;
}

int64_t TraceBuilder::sequence(std::optional<int64_t> recorded) {
  return recorded && *recorded >= 0 && *recorded < kTimeLimitNs ? *recorded + 1 : 0;
}

bool TraceBuilder::add(Event event) {
  if (event.duration_ns < 0) {
    trace.capture.warn("events had a negative duration, which was taken as zero");
    event.duration_ns = 0;
  }
  if (event.start_ns <= -kTimeLimitNs || event.start_ns >= kTimeLimitNs ||
      event.duration_ns >= kTimeLimitNs || event.end_ns() >= kTimeLimitNs) {
    drop("events with a time out of range were left out");
    return false;
  }
  trace.events.push_back(event);
  return true;
}

void TraceBuilder::drop(const std::string& warning, int64_t count) {
  if (count == 0) return;
  trace.capture.warn(warning, count);
  trace.capture.dropped += count;
}

void TraceBuilder::mark_cut_short() {
  trace.capture.complete = false;
  trace.capture.warnings["the file is cut short; the events before the cut were read"] = 1;
}

void TraceBuilder::drop_zero_timestamps() {
  // Profilers write 0 for a time that they failed to collect. It is a true time only in a trace
  // whose clock starts there.
  constexpr int64_t kFarFromZeroNs = int64_t{1000} * 1'000'000'000;
  int64_t first_ns = kTimeLimitNs;
  int64_t last_ns = 0;
  int64_t first_on_host_ns = kTimeLimitNs;
  for (const Event& event : trace.events) {
    if (!runs_on_device(trace.kind(event))) {
      first_on_host_ns = std::min(first_on_host_ns, event.start_ns);
    }
    if (event.start_ns == 0) continue;
    first_ns = std::min(first_ns, event.start_ns);
    last_ns = std::max(last_ns, event.start_ns);
  }
  const bool all_start_late = last_ns > 0 && first_ns > std::max(kFarFromZeroNs, last_ns / 2);
  const bool host_starts_late = first_on_host_ns > 0 && first_on_host_ns < kTimeLimitNs;
  const size_t count = std::erase_if(trace.events, [&](const Event& event) {
    return event.start_ns == 0 && (all_start_late || (host_starts_late && event.correlation != 0));
  });
  drop("events with a zero timestamp were left out", static_cast<int64_t>(count));
}

}  // namespace gapscope::formats
