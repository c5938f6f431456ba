#include "recorder/xla/xla_decoder.h"

#include <fmt/format.h>

#include <protozero/exception.hpp>
#include <set>

#include "base/json_text.h"
#include "base/strings.h"
#include "base/text.h"
#include "formats/events/builder.h"
#include "formats/input/numbers.h"
#include "frameworks/devices/kernel_names.h"

namespace gapscope::recorder {
namespace {

constexpr size_t kMostPrograms = 2048;
constexpr size_t kMostLaunches = size_t{1} << 18U;
constexpr size_t kMostMessageBytes = size_t{64} << 20U;
/// For a program that was compiled before the recording began.
constexpr int64_t kUnknownProgramNs = 100'000;

bool is_time(int64_t ns) { return ns >= 0 && ns < kTimeLimitNs; }

std::string_view take_until(std::string_view& text, char end) {
  const std::string_view part = text.substr(0, text.find(end));
  text.remove_prefix(std::min(text.size(), part.size() + 1));
  return part;
}

/// From a range such as "XlaModule:#hlo_module=jit_f,program_id=3#".
std::string_view value_in(std::string_view range, std::string_view key) {
  const size_t at = range.find(key);
  if (at == std::string_view::npos) return {};
  range.remove_prefix(at + key.size());
  return range.substr(0, range.find_first_of(",#"));
}

std::string_view without_jit_prefix(std::string_view module) {
  for (const std::string_view prefix : {"jit_", "pjit_"}) {
    if (module.starts_with(prefix)) return module.substr(prefix.size());
  }
  return module;
}

std::string attributes_of_dispatch(uint32_t leaves, const ProgramCost& cost) {
  std::string json = fmt::format(R"({{"leaves":{})", leaves);
  const auto add = [&](std::string_view key, double count) {
    if (count >= 1)
      fmt::format_to(std::back_inserter(json), R"(,"{}":{})", key, static_cast<int64_t>(count));
  };
  add("flops", cost.work.flops);
  add("product_flops", cost.work.product_flops);
  add("bytes_accessed", cost.work.bytes);
  add("unknown_trips", cost.work.has_unknown_trips ? 1 : 0);
  add("copied_bytes", cost.donation.copied_bytes);
  add("undonated_bytes", cost.donation.undonated_bytes);
  return json + "}";
}

}  // namespace

StringId XlaDecoder::id_of_arrays(std::string_view arrays) {
  const StringId id = seen_arrays_.intern(arrays);
  if (index_of(id) < array_texts_.size()) return id;
  ArrayTexts& texts = array_texts_.emplace_back();
  std::vector<std::string> shapes;
  std::vector<std::string> dtypes;
  while (!arrays.empty()) {
    std::string_view array = take_until(arrays, ';');
    dtypes.push_back(json_string(valid_utf8(take_until(array, ':'))));
    std::vector<int64_t>& sizes = texts.sizes.emplace_back();
    while (!array.empty())
      sizes.push_back(formats::parse_integer(take_until(array, ',')).value_or(kUnknown));
    shapes.push_back(fmt::format("[{}]", fmt::join(sizes, ",")));
  }
  texts.shapes = trace_->strings.intern(fmt::format("[{}]", fmt::join(shapes, ",")));
  texts.dtypes = trace_->strings.intern(fmt::format("[{}]", fmt::join(dtypes, ",")));
  return id;
}

bool XlaDecoder::add(int32_t tid, const spool::XlaDispatchRecord& record, RecordBytes rest) {
  if (!is_time(record.end_ns) || record.end_ns < record.time_ns) return false;
  const std::string name = valid_utf8(rest.take_padded(record.name_bytes));
  const Role role = record.role == Role::compiled_call || record.role == Role::data_loading
                        ? record.role
                        : Role::none;
  const Dispatch dispatch{.event = {.start_ns = record.time_ns,
                                    .duration_ns = record.end_ns - record.time_ns,
                                    .label = trace_->label(EventKind::op, role, name),
                                    .track = thread_track_(tid),
                                    .stack = python_->call_site_at(record.user_position)},
                          .leaves = record.leaves,
                          .arguments = id_of_arrays(rest.take_padded(record.argument_bytes)),
                          .results = id_of_arrays(rest.take_padded(record.result_bytes)),
                          .marks = rest.take<CallMarks>()};
  if (!waiting_.empty() || (dispatch.marks && dispatch.marks->programs_so_far > latest_program_)) {
    waiting_.push_back(dispatch);
  } else {
    emit(dispatch);
  }
  return true;
}

void XlaDecoder::release_dispatches() {
  for (const Dispatch& dispatch : std::exchange(waiting_, {})) emit(dispatch);
}

void XlaDecoder::emit(const Dispatch& dispatch) {
  const ArrayTexts& arguments = array_texts_[index_of(dispatch.arguments)];
  const ArrayTexts& results = array_texts_[index_of(dispatch.results)];
  std::optional<ProgramCost> cost;
  if (dispatch.marks) {
    cost = index_.cost_of({trace_->name(dispatch.event.label), *dispatch.marks, &arguments.sizes,
                           arguments.sizes.size() == dispatch.leaves, &results.sizes});
  }
  trace_->events.push_back(dispatch.event);
  trace_->events.back().detail =
      trace_->details.intern({.shapes = arguments.shapes,
                              .dtypes = arguments.dtypes,
                              .output_shapes = results.shapes,
                              .output_dtypes = results.dtypes,
                              .attributes = trace_->strings.intern(attributes_of_dispatch(
                                  dispatch.leaves, cost.value_or(ProgramCost())))});
}

bool XlaDecoder::add(int32_t /*tid*/, const spool::XlaRunRecord& record, RecordBytes rest) {
  if (!is_time(record.end_ns) || record.handed_over_ns < record.time_ns ||
      record.handed_over_ns > record.end_ns ||
      formats::TraceBuilder::bytes(record.upload_bytes) == kUnknown) {
    return false;
  }
  ExecutorTimeline::Call call{.thread = thread_track_(record.tid)};
  if (record.name_bytes > 0) {
    const std::string name = valid_utf8(rest.take_padded(record.name_bytes));
    call.program = comparable_name(name);
    call.whole_label = trace_->label(EventKind::kernel, Role::none, "all of " + name);
    const auto latest = estimates_ns_.find({call.program, 0});
    call.estimated_ns = latest != estimates_ns_.end() ? latest->second : kUnknownProgramNs;
    if (record.compiled != 0) estimates_ns_[{call.program, record.signature}] = call.estimated_ns;
    const auto own = estimates_ns_.find({call.program, record.signature});
    if (own != estimates_ns_.end()) call.estimated_ns = own->second;
  }
  executor_.add_run(record, std::move(call));
  return true;
}

bool XlaDecoder::add(int32_t /*tid*/, const spool::XlaProgressRecord& record,
                     RecordBytes /*rest*/) {
  if (record.state > spool::XlaProgressRecord::State::earlier_just_finished) return false;
  executor_.add_progress(record);
  return true;
}

bool XlaDecoder::add(int32_t /*tid*/, const spool::XlaPieceRecord& record, RecordBytes rest) {
  if (message_.size() > kMostMessageBytes) return false;
  message_ += rest.take_padded(record.bytes);
  return true;
}

std::string XlaDecoder::take_message(uint64_t expected_bytes) {
  std::string message = std::exchange(message_, {});
  return message.size() == expected_bytes ? message : "";
}

bool XlaDecoder::add(int32_t /*tid*/, const spool::XlaProgramRecord& record, RecordBytes rest) {
  const std::string hlo = take_message(record.message_bytes);
  if (!is_time(record.estimated_ns)) return false;
  const std::string name = comparable_name(rest.take_padded(record.name_bytes));
  estimates_ns_[{name, 0}] = record.estimated_ns;
  latest_program_ = rest.take<uint64_t>().value_or(0);
  if (hlo.empty()) {
    trace_->capture.warn("a program's HLO was too large to keep, so its kernels have no lines");
    return true;
  }
  try {
    HloProgram program = read_hlo_program(hlo);
    index_.add(latest_program_, name, std::exchange(program.summary, {}));
    const auto key = programs_by_age_.emplace_back(program.name, program.id);
    programs_[key] = std::move(program);
  } catch (const protozero::exception&) {
    return false;
  }
  if (programs_by_age_.size() > kMostPrograms) {
    programs_.erase(programs_by_age_.front());
    programs_by_age_.pop_front();
  }
  return true;
}

bool XlaDecoder::add(int32_t /*tid*/, const spool::XlaWindowRecord& record, RecordBytes /*rest*/) {
  const std::string xspace = take_message(record.message_bytes);
  if (record.opens != 0) {
    executor_.open_window(record.time_ns);
    return true;
  }
  try {
    executor_.close_window(record.time_ns,
                           runs_among(read_thunks(xspace, record.wall_clock_lead_ns)));
    return true;
  } catch (const protozero::exception&) {
    executor_.close_window(record.time_ns, {});
    return false;
  }
}

const HloKernel* XlaDecoder::kernel_of(const Thunk& thunk) const {
  const auto program = programs_.find({std::string(thunk.program), thunk.program_id});
  if (program == programs_.end()) return nullptr;
  const auto kernel = program->second.kernels.find(kernel_key(thunk.instruction));
  return kernel != program->second.kernels.end() ? &kernel->second : nullptr;
}

Event XlaDecoder::describe(const Thunk& thunk, const HloKernel* kernel) {
  const std::string name = valid_utf8(thunk.instruction);
  Event event{.start_ns = thunk.start_ns, .duration_ns = thunk.end_ns - thunk.start_ns};
  event.label = trace_->label(
      EventKind::kernel, kernel != nullptr ? kernel->role : frameworks::kernel_class(name), name);
  formats::Attributes attributes;
  attributes.text("hlo_op", name).text("hlo_module", valid_utf8(thunk.program));
  Detail detail;
  if (kernel != nullptr) {
    attributes.text("operation", valid_utf8(kernel->operation)).count("flops", kernel->flops);
    detail.bytes = formats::TraceBuilder::bytes(kernel->bytes);
    if (!kernel->file.empty()) {
      event.stack = python_->users_line(kernel->file, kernel->function, kernel->line);
    }
  }
  detail.attributes = trace_->strings.intern(attributes.json());
  event.detail = trace_->details.intern(detail);
  return event;
}

void XlaDecoder::note_launch(uint32_t correlation, std::string_view range) {
  if (programs_.empty() || !starts_with_any(range, {"XlaModule:#", "Thunk:#"})) return;
  launches_.resize(kMostLaunches);
  Launch& launch = launches_[correlation % kMostLaunches];
  if (launch.correlation != correlation) launch = {correlation};
  if (range.starts_with("Thunk")) {
    launch.instruction = value_in(range, "hlo_op=");
  } else {
    launch.program = value_in(range, "hlo_module=");
    launch.program_id = formats::parse_integer(value_in(range, "program_id=")).value_or(0);
  }
}

void XlaDecoder::describe_gpu_kernel(uint32_t correlation, Event& event) {
  if (launches_.empty() || trace_->kind(event) != EventKind::kernel) return;
  const Launch& launch = launches_[correlation % kMostLaunches];
  if (launch.correlation != correlation) return;
  Thunk thunk{.program = launch.program, .program_id = launch.program_id};
  // A program that came through a plug-in may have been numbered anew.
  const auto first = programs_.lower_bound({launch.program, INT64_MIN});
  const auto last = programs_.upper_bound({launch.program, INT64_MAX});
  if (first != last && std::next(first) == last) thunk.program_id = first->first.second;
  // A graph has one range for all its kernels, and a library's kernel has a name of its own.
  for (const std::string_view name :
       {trace_->name(event.label), std::string_view(launch.instruction)}) {
    thunk.instruction = name;
    const HloKernel* kernel = kernel_of(thunk);
    if (kernel == nullptr || kernel->is_control_flow) continue;
    const Event described = describe(thunk, kernel);
    Detail detail = trace_->details[described.detail];
    // Both are JSON objects, and become one.
    const std::string_view own = trace_->strings[trace_->details[event.detail].attributes];
    const std::string_view added = trace_->strings[detail.attributes];
    if (!own.empty()) {
      detail.attributes = trace_->strings.intern(
          fmt::format("{},{}", own.substr(0, own.size() - 1), added.substr(1)));
    }
    event.detail = trace_->details.intern(detail);
    event.stack = described.stack;
    return;
  }
}

std::vector<ExecutorTimeline::Observed> XlaDecoder::runs_among(std::span<const Thunk> thunks) {
  struct Latest {
    size_t position;
    std::set<std::string_view> ran_once;
  };
  std::vector<ExecutorTimeline::Observed> runs;
  std::map<std::pair<int64_t, std::optional<int64_t>>, Latest> latest_runs;
  for (const Thunk& thunk : thunks) {
    if (thunk.instruction.empty()) {
      runs.push_back(
          {"", {{.start_ns = thunk.start_ns, .duration_ns = thunk.end_ns - thunk.start_ns}}});
      continue;
    }
    const HloKernel* kernel = kernel_of(thunk);
    auto [entry, is_new] = latest_runs.try_emplace({thunk.program_id, thunk.run_id});
    Latest& latest = entry->second;
    // With no id, a new run shows by repeating a kernel that is in no loop.
    const bool runs_once = !thunk.run_id && kernel != nullptr && kernel->runs_once;
    if (is_new || (runs_once && latest.ran_once.contains(thunk.instruction))) {
      latest = {runs.size()};
      runs.push_back({comparable_name(without_jit_prefix(thunk.program))});
    }
    if (runs_once) latest.ran_once.insert(thunk.instruction);
    if (kernel != nullptr ? !kernel->is_control_flow
                          : !starts_with_any(thunk.instruction, {"while", "cond", "call"})) {
      runs[latest.position].work.push_back(describe(thunk, kernel));
    }
  }
  std::erase_if(runs, [](const auto& run) { return run.work.empty(); });
  return runs;
}

}  // namespace gapscope::recorder
