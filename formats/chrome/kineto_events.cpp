#include "formats/chrome/kineto_events.h"

#include <algorithm>

#include "base/strings.h"
#include "formats/chrome/kineto_convolutions.h"
#include "formats/events/python_frames.h"
#include "formats/events/python_stacks.h"
#include "formats/events/torch_names.h"

namespace gapscope::formats {
namespace {

using Category = KinetoEvents::Category;

constexpr auto kCategories = std::to_array<std::pair<std::string_view, Category>>({
    {"cpu_op", Category::op},
    {"python_function", Category::python},
    {"cuda_runtime", Category::api},
    {"kernel", Category::kernel},
    {"cuda_driver", Category::api},
    {"gpu_memcpy", Category::copy},
    {"gpu_memset", Category::memset},
    {"user_annotation", Category::annotation},
    {"cuda_sync", Category::sync},
    {"overhead", Category::overhead},
    {"gpu_user_annotation", Category::ignored},
    {"cuda_event", Category::ignored},
    {"cuda_profiler_range", Category::ignored},
    {"Trace", Category::ignored},
    {"Operator", Category::op},
    {"Runtime", Category::api},
    {"Kernel", Category::kernel},
    {"Memcpy", Category::copy},
    {"Memset", Category::memset},
    {"xpu_runtime", Category::api},
    {"xpu_driver", Category::api},
    {"mtia_runtime", Category::api},
    {"privateuse1_runtime", Category::api},
    {"privateuse1_driver", Category::api},
});

bool is_stream_id(int64_t id) { return id >= 0 && id != UINT32_MAX; }

int64_t stream_number(const JsonRecord& record) {
  if (const auto stream = record.integer(Field::stream)) return *stream;
  if (const auto tid = record.integer(Field::tid)) return *tid;
  return number_after(record[Field::tid], "stream ").value_or(0);
}

}  // namespace

Category KinetoEvents::category_of(const JsonRecord& record) {
  const std::string_view name = record[Field::category];
  for (const auto& [known, category] : kCategories) {
    if (name == known) return category;
  }
  // The autograd profiler, before Kineto, had no categories.
  if (record[Field::pid] == "CPU functions") return Category::op;
  if (record[Field::pid] == "CUDA functions") return Category::legacy_kernel;
  return Category::foreign;
}

Event KinetoEvents::describe(Category category, const JsonRecord& record) {
  const std::string_view name = record[Field::name];
  switch (category) {
    case Category::op:
      return operator_event(is_torch_annotation(name) ? EventKind::range : EventKind::op, record);
    case Category::annotation: return operator_event(EventKind::range, record);
    case Category::python:
      if (name == "Python GC") {
        return {.label = builder_.label(EventKind::gc, name), .track = thread(record)};
      }
      return {.correlation = pack_call_site(builder_, record[Field::called_from]),
              .label = builder_.label(EventKind::call, without_address(name)),
              .track = thread(record)};
    case Category::api:
      return {.correlation = TraceBuilder::correlation(record.integer(Field::correlation)),
              .label = builder_.label(EventKind::api, without_api_version(name)),
              .track = thread(record)};
    case Category::kernel: return device_event(EventKind::kernel, record);
    case Category::copy: return device_event(EventKind::copy, record);
    case Category::memset: return device_event(EventKind::memset, record);
    case Category::legacy_kernel:
      builder_.trace.capture
          .warnings["the autograd profiler timed whole operators on the device, not kernels"] = 1;
      return {.label = builder_.label(EventKind::kernel, name),
              .track = lanes_.lane({0, 0, std::max<int64_t>(stream_number(record), 0)})};
    case Category::overhead:
      // A full launch queue is the program's wait, though CUPTI lists it as overhead.
      if (lanes_.number(record[Field::pid]) <= 0 || contains(name, "Command Buffer")) return {};
      return {.label = builder_.label(EventKind::range, Role::profiler, name),
              .track = thread(record)};
    case Category::sync: add_sync(record); return {};
    default: return {};
  }
}

Event KinetoEvents::operator_event(EventKind kind, const JsonRecord& record) {
  if (record[Field::name].ends_with(" (dynamo_timed)")) kind = EventKind::compile;
  Event event{.label = builder_.label(kind, record[Field::name]),
              .track = thread(record),
              .detail = detail(kind, record)};
  if (kind == EventKind::op) {
    event.correlation = TraceBuilder::sequence(record.integer(Field::sequence));
  }
  if (const std::string_view text = record[Field::call_stack]; !text.empty()) {
    const auto found = call_stacks_.find(text);
    event.stack = found != call_stacks_.end()
                      ? found->second
                      : call_stacks_[std::string(text)] = parse_call_stack(builder_, text);
  }
  return event;
}

Event KinetoEvents::device_event(EventKind kind, const JsonRecord& record) {
  return {.correlation = TraceBuilder::correlation(record.integer(Field::correlation)),
          .label = builder_.label(kind, record[Field::name]),
          .track = stream(record, stream_number(record)),
          .detail = detail(kind, record)};
}

DetailId KinetoEvents::detail(EventKind kind, const JsonRecord& record) {
  constexpr std::array kFields = {Field::shapes,     Field::dtypes,     Field::bytes,
                                  Field::grid,       Field::block,      Field::collective,
                                  Field::group_size, Field::group_name, Field::group_ranks};
  key_.clear();
  if (kind == EventKind::copy) key_ += record[Field::name];
  for (const Field field : kFields) {
    key_ += record[field];
    key_ += '\0';
  }
  if (key_.size() == kFields.size()) return {};
  const bool convolves = kind == EventKind::op && contains(record[Field::name], "conv");
  if (convolves) {
    for (const Field field : {Field::name, Field::strides, Field::concrete_inputs})
      (key_ += record[field]) += '\0';
  }
  if (const auto found = details_.find(key_); found != details_.end()) return found->second;

  Detail detail = kind == EventKind::copy ? copy_detail_from_name(record[Field::name]) : Detail{};
  detail.shapes = builder_.string(compact_shapes(record[Field::shapes]));
  detail.dtypes = builder_.string(torch_dtypes(record[Field::dtypes]));
  detail.bytes = TraceBuilder::bytes(record.integer(Field::bytes));
  detail.attributes = builder_.string(Attributes()
                                          .numbers("grid", record[Field::grid])
                                          .numbers("block", record[Field::block])
                                          .text("collective", record[Field::collective])
                                          .text("group", record[Field::group_name])
                                          .text("group_ranks", record[Field::group_ranks])
                                          .json());
  if (convolves) {
    const KinetoConvolution convolution = describe_convolution(record);
    detail.output_shapes = builder_.string(convolution.output_shapes);
    detail.output_dtypes = builder_.string(convolution.output_dtypes);
    if (convolution.is_channels_last) {
      detail.attributes = builder_.string(*convolution.is_channels_last ? R"({"channels_last":1})"
                                                                        : R"({"channels_last":0})");
    }
  }
  detail.collective_ranks = static_cast<int32_t>(
      std::clamp<int64_t>(record.integer(Field::group_size).value_or(0), 0, INT32_MAX));
  return details_[key_] = builder_.trace.details.intern(detail);
}

TrackId KinetoEvents::thread(const JsonRecord& record) {
  return lanes_.lane({lanes_.number(record[Field::pid]), lanes_.number(record[Field::tid])});
}

TrackId KinetoEvents::stream(const JsonRecord& record, int64_t number) {
  const int64_t pid = lanes_.number(record[Field::pid]);
  return lanes_.lane(
      {pid, number, std::max<int64_t>(record.integer(Field::device).value_or(pid), 0)});
}

void KinetoEvents::add_sync(const JsonRecord& record) {
  const std::string_view kind =
      record[record.has(Field::sync_kind) ? Field::sync_kind : Field::name];
  const int64_t own = stream_number(record);
  const int64_t awaited = record.integer(Field::awaited_stream).value_or(kUnknown);
  Sync sync{.process = static_cast<ProcessId>(stream(record, kUnknown)),
            .correlation = TraceBuilder::correlation(record.integer(Field::correlation))};
  if (kind == "Context Sync") {
    sync.kind = SyncKind::device;
  } else if (kind == "Stream Sync") {
    sync.kind = SyncKind::stream;
  } else if (kind == "Event Sync") {
    sync.kind = SyncKind::event;
  } else if (kind == "Stream Wait Event") {
    sync.kind = SyncKind::stream_wait;
  } else {
    return;
  }
  if (is_stream_id(own)) sync.stream = stream(record, own);
  if (is_stream_id(awaited)) sync.awaited_stream = stream(record, awaited);
  sync.record_correlation =
      std::max<int64_t>(record.integer(Field::record_correlation).value_or(0), 0);
  if (sync.correlation != 0) builder_.trace.syncs.push_back(sync);
}

}  // namespace gapscope::formats
