#include "recorder/decode/process_decoder.h"

#include "base/text.h"
#include "formats/events/builder.h"
#include "frameworks/frameworks.h"
#include "trace/model/process_groups.h"
#include "trace/model/process_stops.h"
#include "trace/model/sample_rows.h"

namespace gapscope::recorder {
namespace {

/// A long window is stored in pieces, so that a reader of a live trace sees most of it.
constexpr int64_t kWindowPieceNs = 250'000'000;

bool is_time(int64_t ns) { return ns >= 0 && ns < kTimeLimitNs; }

/// Gives the last sample a row for each that it stands for, so that all rows weigh the same.
void repeat_last_sample(const spool::SampleRecord& record, std::vector<Sample>& samples) {
  constexpr uint32_t kMostMissed = 2500;
  const Sample taken = samples.back();
  samples.pop_back();
  for (int64_t back = std::min(record.missed, kMostMissed); back >= 0; --back) {
    Sample copy = taken;
    copy.time_ns = std::max<int64_t>(0, taken.time_ns - back * record.missed_spacing_ns);
    copy.cost_ns = 0;
    samples.insert(samples.end(), std::min(record.left_out, kMostSampleRows - 1) + 1, copy);
  }
  samples.back().cost_ns = taken.cost_ns;
}

/// The attributes of a convolution, or nothing.
std::string_view take_memory_order(RecordBytes& arguments) {
  using Tag = spool::ArgumentWord::Tag;
  const auto word = RecordBytes(arguments).take<spool::ArgumentWord>();
  if (!word || (word->tag != Tag::channels_first && word->tag != Tag::channels_last)) return {};
  arguments.take<spool::ArgumentWord>();
  return word->tag == Tag::channels_last ? R"({"channels_last":1})" : R"({"channels_last":0})";
}

}  // namespace

ProcessDecoder::ProcessDecoder(DecodingContext& context, ProcessId process, int64_t inner_pid)
    : context_(&context),
      trace_(&context.trace),
      process_(process),
      inner_pid_(inner_pid),
      python_(context.trace, context.sources),
      code_(context.files),
      cuda_(context.trace, process, {context.trace, context.sources, python_, code_},
            [this](int64_t tid) { return thread(tid).track; }),
      xla_(context.trace, process, python_, [this](int64_t tid) { return thread(tid).track; }),
      julia_(context.trace, context.compiled, code_),
      memory_(context.trace, process, python_) {
  for (const TrackId id : trace_->tracks.ids()) {
    const Track& track = trace_->tracks[id];
    if (track.process == process && track.kind == TrackKind::thread) {
      threads_[track.number].track = id;
    }
  }
}

ProcessDecoder::Thread& ProcessDecoder::thread(int64_t tid) {
  // The main thread is known by having its process's number.
  if (inner_pid_ != 0 && tid == inner_pid_) tid = trace_->processes[process_].pid;
  if (last_thread_ != nullptr && last_thread_->first == tid) return last_thread_->second;
  last_thread_ = &*threads_.try_emplace(tid).first;
  Thread& found = last_thread_->second;
  if (!is_set(found.track)) {
    const bool is_main = tid == trace_->processes[process_].pid;
    found.track =
        trace_->tracks.add({process_, TrackKind::thread, tid, kUnknown, is_main ? "main" : ""});
  }
  return found;
}

void ProcessDecoder::decode(int32_t tid, std::string_view records) {
  while (!records.empty()) {
    const auto header = RecordBytes(records).take<spool::RecordHeader>();
    const bool whole =
        header && header->bytes >= sizeof(*header) && header->bytes <= records.size();
    current_record_ = records.substr(0, whole ? header->bytes : records.size());
    records.remove_prefix(current_record_.size());
    if (!whole || !decode_record(tid, header->type, current_record_)) {
      trace_->capture.warn("damaged records in the spool were skipped");
    }
  }
}

template <typename CudaRecord>
bool ProcessDecoder::add([[maybe_unused]] int32_t tid, const CudaRecord& record, RecordBytes rest) {
  using enum spool::RecordType;
  constexpr spool::RecordType kType = CudaRecord::kType;
  if (kType == cuda_status || kType == cuda_clock || kType == cuda_name || kType == cuda_stack) {
    definitions_ += current_record_;
  }
  const size_t events_before = trace_->events.size();
  const bool made_sense = cuda_.add(record, rest);
  if constexpr (kType == cuda_site) {
    for (const OpenEvent& open : thread(tid).open) {
      xla_.note_launch(static_cast<uint32_t>(record.correlation), trace_->name(open.event.label));
    }
  } else if constexpr (kType == cuda_work) {
    if (trace_->events.size() > events_before)
      xla_.describe_gpu_kernel(record.correlation, trace_->events.back());
  }
  return made_sense;
}

template <typename Record>
bool ProcessDecoder::decode_as(int32_t tid, std::string_view record) {
  RecordBytes bytes(record);
  const std::optional<Record> fixed = bytes.take<Record>();
  if (!fixed) return false;
  if constexpr (requires { fixed->time_ns; }) {
    if (!is_time(fixed->time_ns)) return false;
    latest_ns_ = std::max(latest_ns_, fixed->time_ns);
  }
  if constexpr (requires { xla_.add(tid, *fixed, bytes); }) {
    return xla_.add(tid, *fixed, bytes);
  } else {
    return add(tid, *fixed, bytes);
  }
}

bool ProcessDecoder::decode_record(int32_t tid, spool::RecordType type, std::string_view record) {
  switch (type) {
    case spool::RecordType::begin: return decode_as<spool::BeginRecord>(tid, record);
    case spool::RecordType::end: return decode_as<spool::EndRecord>(tid, record);
    case spool::RecordType::event: return decode_as<spool::EventRecord>(tid, record);
    case spool::RecordType::scope: return decode_as<spool::ScopeRecord>(tid, record);
    case spool::RecordType::code: return decode_as<spool::CodeRecord>(tid, record);
    case spool::RecordType::sample: return decode_as<spool::SampleRecord>(tid, record);
    case spool::RecordType::clock: return decode_as<spool::ClockRecord>(tid, record);
    case spool::RecordType::window: return decode_as<spool::WindowRecord>(tid, record);
    case spool::RecordType::stop: return decode_as<spool::StopRecord>(tid, record);
    case spool::RecordType::module: return decode_as<spool::ModuleRecord>(tid, record);
    case spool::RecordType::warning: return decode_as<spool::WarningRecord>(tid, record);
    case spool::RecordType::cuda_status: return decode_as<spool::CudaStatusRecord>(tid, record);
    case spool::RecordType::cuda_clock: return decode_as<spool::CudaClockRecord>(tid, record);
    case spool::RecordType::cuda_name: return decode_as<spool::CudaNameRecord>(tid, record);
    case spool::RecordType::cuda_device: return decode_as<spool::CudaDeviceRecord>(tid, record);
    case spool::RecordType::cuda_call: return decode_as<spool::CudaCallRecord>(tid, record);
    case spool::RecordType::cuda_work: return decode_as<spool::CudaWorkRecord>(tid, record);
    case spool::RecordType::cuda_sync: return decode_as<spool::CudaSyncRecord>(tid, record);
    case spool::RecordType::cuda_problem: return decode_as<spool::CudaProblemRecord>(tid, record);
    case spool::RecordType::cuda_site: return decode_as<spool::CudaSiteRecord>(tid, record);
    case spool::RecordType::cuda_stack: return decode_as<spool::CudaStackRecord>(tid, record);
    case spool::RecordType::nvtx: return decode_as<spool::NvtxRecord>(tid, record);
    case spool::RecordType::xla_dispatch: return decode_as<spool::XlaDispatchRecord>(tid, record);
    case spool::RecordType::xla_run: return decode_as<spool::XlaRunRecord>(tid, record);
    case spool::RecordType::xla_progress: return decode_as<spool::XlaProgressRecord>(tid, record);
    case spool::RecordType::xla_piece: return decode_as<spool::XlaPieceRecord>(tid, record);
    case spool::RecordType::xla_program: return decode_as<spool::XlaProgramRecord>(tid, record);
    case spool::RecordType::xla_window: return decode_as<spool::XlaWindowRecord>(tid, record);
    case spool::RecordType::memory: return decode_as<spool::MemoryRecord>(tid, record);
    case spool::RecordType::memory_module: return decode_as<spool::MemoryModuleRecord>(tid, record);
    case spool::RecordType::memory_ending: return decode_as<spool::MemoryEndingRecord>(tid, record);
    case spool::RecordType::julia_code: return decode_as<spool::JuliaCodeRecord>(tid, record);
    case spool::RecordType::julia_product: return decode_as<spool::JuliaProductRecord>(tid, record);
  }
  return false;
}

ProcessDecoder::KnownName ProcessDecoder::known_name(EventKind kind, std::string_view bytes) {
  if (kind == EventKind::range) return {context_->ranges.label_of(valid_utf8(bytes))};
  if (kind != EventKind::op) return {frameworks::label_in(*trace_, kind, valid_utf8(bytes))};
  const size_t id = index_of(operator_bytes_.intern(bytes));
  if (id >= operator_names_.size()) operator_names_.resize(id + 1);
  KnownName& known = operator_names_[id];
  if (!is_set(known.label)) {
    const std::string name = valid_utf8(bytes);
    known = {frameworks::label_in(*trace_, kind, name),
             frameworks::traits_of_operator(name).type != frameworks::OperatorClass::none};
  }
  return known;
}

bool ProcessDecoder::add(int32_t tid, const spool::BeginRecord& record, RecordBytes rest) {
  if (index_of(record.kind) >= kValueCount<EventKind>) return false;
  Thread& owner = thread(tid);
  const KnownName name = known_name(record.kind, rest.take_padded(record.name_bytes));
  const Event event{.start_ns = record.time_ns,
                    .correlation = record.correlation,
                    .label = name.label,
                    .track = owner.track,
                    .stack = python_.call_site_at(record.user_position)};
  OpenEvent open{record.token, event};
  if (const std::string_view order = take_memory_order(rest); !order.empty())
    open.attributes = trace_->strings.intern(order);
  open.is_linked = name.has_tensors && std::ranges::none_of(owner.open, &OpenEvent::is_linked);
  open.inputs = context_->arguments.of(rest.rest(), open.is_linked ? &open.tensors : nullptr);
  open_event(owner, std::move(open));
  return true;
}

bool ProcessDecoder::add(int32_t tid, const spool::NvtxRecord& record, RecordBytes rest) {
  std::string_view name = rest.take_padded(record.name_bytes);
  // PyTorch's emit_nvtx numbers every range, which would give each a label of its own.
  name = name.substr(0, std::min(name.find(", seq = "), name.find(", op_id = ")));
  const std::string domain = valid_utf8(rest.take_padded(record.domain_bytes));
  Thread& owner = thread(tid);
  const OpenEvent open{
      .token = record.token,
      .event = {.start_ns = record.time_ns,
                .label = context_->ranges.label_of(valid_utf8(name)),
                .track = owner.track,
                .stack = python_.call_site_at(record.user_position)},
      .attributes = trace_->strings.intern(formats::Attributes().text("domain", domain).json())};
  if (record.token == 0) {
    emit(open, record.time_ns, {});
  } else {
    open_event(owner, open);
  }
  return true;
}

bool ProcessDecoder::add(int32_t tid, const spool::EventRecord& record, RecordBytes rest) {
  if (index_of(record.kind) >= kValueCount<EventKind> || runs_on_device(record.kind) ||
      index_of(record.role) >= kValueCount<Role> || !is_time(record.end_ns)) {
    return false;
  }
  const std::string name = valid_utf8(rest.take_padded(record.name_bytes));
  const std::string attributes = valid_utf8(rest.take_padded(record.attribute_bytes));
  const std::string_view file = rest.take_padded(record.file_bytes);
  const std::string_view function = rest.take_padded(record.function_bytes);
  // A negative line says that no line of the user's is the cause.
  StackId stack{};
  if (record.line >= 0) {
    stack = file.empty() ? python_.call_site_at(record.user_position)
                         : python_.users_line(file, function, record.line);
  }
  trace_->events.push_back(
      {.start_ns = record.time_ns,
       .duration_ns = std::max<int64_t>(0, record.end_ns - record.time_ns),
       .label = trace_->label(record.kind, record.role, name),
       .track = thread(tid).track,
       .stack = stack,
       .detail = trace_->details.intern({.bytes = formats::TraceBuilder::bytes(record.bytes),
                                         .attributes = trace_->strings.intern(attributes)})});
  note_membership(*trace_, trace_->events.back());
  return true;
}

bool ProcessDecoder::add(int32_t tid, const spool::ScopeRecord& record, RecordBytes rest) {
  if (index_of(record.role) >= kValueCount<Role> || !is_time(record.end_ns)) return false;
  const std::string name = valid_utf8(rest.take_padded(record.name_bytes));
  OpenEvent scope{.event = {.start_ns = record.time_ns,
                            .correlation = record.correlation,
                            .label = trace_->label(EventKind::scope, record.role, name),
                            .track = thread(tid).track,
                            .stack = python_.call_site_at(record.user_position)}};
  if (!rest.rest().empty()) scope.inputs = context_->arguments.of(rest.rest(), nullptr);
  emit(scope, record.end_ns, {});
  return true;
}

void ProcessDecoder::open_event(Thread& owner, OpenEvent open) {
  if (const auto early = early_ends_.find(open.token); early != early_ends_.end()) {
    const int64_t end_ns = early->second;
    early_ends_.erase(early);
    if (end_ns >= open.event.start_ns) return emit(open, end_ns, {});
  }
  // The same token still open means that its end was dropped, and its duration is not known.
  std::erase_if(owner.open, [&](const OpenEvent& other) { return other.token == open.token; });
  owner.open.push_back(std::move(open));
}

bool ProcessDecoder::add(int32_t tid, const spool::EndRecord& record, RecordBytes rest) {
  if (close_event(thread(tid), record, rest.rest())) return true;
  for (auto& [other_tid, other] : threads_) {
    if (close_event(other, record, rest.rest())) return true;
  }
  early_ends_[record.token] = record.time_ns;
  return true;
}

bool ProcessDecoder::close_event(Thread& owner, const spool::EndRecord& record,
                                 std::string_view outputs) {
  for (auto open = owner.open.rbegin(); open != owner.open.rend(); ++open) {
    if (open->token != record.token || open->event.start_ns > record.time_ns) continue;
    std::vector<TensorUse> returned;
    emit(*open, record.time_ns,
         context_->arguments.of(outputs, open->is_linked ? &returned : nullptr));
    links_.add_operator(context_->stored_events + std::ssize(trace_->events) - 1,
                        trace_->events.back(), open->tensors, returned);
    owner.open.erase(std::next(open).base());
    return true;
  }
  return false;
}

void ProcessDecoder::emit(const OpenEvent& open, int64_t end_ns, ArgumentTexts::Texts outputs) {
  Event& event = trace_->events.emplace_back(open.event);
  event.duration_ns = std::max<int64_t>(0, end_ns - event.start_ns);
  event.detail = trace_->details.intern({.shapes = open.inputs.shapes,
                                         .dtypes = open.inputs.dtypes,
                                         .output_shapes = outputs.shapes,
                                         .output_dtypes = outputs.dtypes,
                                         .attributes = open.attributes});
}

bool ProcessDecoder::add(int32_t /*tid*/, const spool::SampleRecord& record, RecordBytes rest) {
  Thread& sampled = thread(record.tid);
  if (record.state == spool::SampleRecord::State::still_blocked) {
    if (sampled.last_blocked) {
      trace_->samples.emplace_back(*sampled.last_blocked).time_ns = record.time_ns;
      charge_start_ups(sampled, trace_->samples.back());
      repeat_last_sample(record, trace_->samples);
    }
    return true;
  }
  Sample& sample =
      trace_->samples.emplace_back(context_->samples.name(record, rest, python_, code_));
  sample.track = sampled.track;
  // Beside a GPU, the backward pass runs on a thread of its own while its caller waits.
  if (sample.activity == Activity::lock && cuda_.has_started() &&
      context_->samples.runs_backward(sample.stack)) {
    sample.activity = Activity::autograd;
  }
  // The idle threads of TensorFlow's pools would outnumber all other samples.
  const bool idles = sample.activity == Activity::lock || sample.activity == Activity::sleep;
  if (idles && !is_set(sample.stack) && code_.loaded().tensorflow) {
    trace_->samples.pop_back();
    sampled.last_blocked.reset();
    return true;
  }
  if (sample.blocked) {
    sampled.last_blocked = sample;
    charge_start_ups(sampled, sample);
  }
  if (const FrameId line = trace_->stacks[sample.stack].user_frame;
      is_set(line) && record.time_ns > last_line_ns_ &&
      (!sample.blocked || trace_->tracks[sample.track].number == trace_->processes[process_].pid)) {
    last_line_ = line;
    last_line_ns_ = record.time_ns;
  }
  if (context_->samples.is_workers(sample.stack)) {
    trace_->processes[process_].role = ProcessRole::worker;
  }
  repeat_last_sample(record, trace_->samples);
  return true;
}

void ProcessDecoder::charge_start_ups(Thread& waiting, Sample& sample) {
  if (!context_->samples.may_await_child(sample)) return;
  const Process& process = trace_->processes[process_];
  sample.cost_ns =
      context_->start_ups.take(waiting.start_ups, process.pid, process.start_ns, sample.time_ns);
}

bool ProcessDecoder::add(int32_t /*tid*/, const spool::StopRecord& record, RecordBytes /*rest*/) {
  if (!is_time(record.since_ns) || record.since_ns >= record.time_ns) return false;
  add_stop(*trace_, {process_, record.since_ns, record.time_ns});
  return true;
}

bool ProcessDecoder::add(int32_t /*tid*/, const spool::ClockRecord& record, RecordBytes /*rest*/) {
  if (!is_time(record.cpu_ns) || !is_time(record.run_queue_ns) || !is_time(record.operators)) {
    return false;
  }
  trace_->thread_clocks.push_back({record.time_ns, thread(record.tid).track, record.cpu_ns,
                                   record.run_queue_ns, record.operators});
  if (window_start_ns_ && record.time_ns - *window_start_ns_ >= kWindowPieceNs) {
    trace_->windows.push_back({process_, *window_start_ns_, record.time_ns});
    window_start_ns_ = record.time_ns;
  }
  return true;
}

bool ProcessDecoder::add(int32_t /*tid*/, const spool::WindowRecord& record, RecordBytes /*rest*/) {
  if (window_start_ns_) trace_->windows.push_back({process_, *window_start_ns_, record.time_ns});
  if (!window_start_ns_) links_.forget_at(record.time_ns);
  window_start_ns_ = record.opens != 0 ? std::optional(record.time_ns) : std::nullopt;
  return true;
}

bool ProcessDecoder::add(int32_t /*tid*/, const spool::WarningRecord& record, RecordBytes rest) {
  trace_->capture.warn(valid_utf8(rest.take_padded(record.message_bytes)));
  return true;
}

bool ProcessDecoder::add(int32_t /*tid*/, const spool::CodeRecord& record, RecordBytes rest) {
  if (python_.define(record, rest)) definitions_ += current_record_;
  return true;
}

bool ProcessDecoder::add(int32_t /*tid*/, const spool::ModuleRecord& record, RecordBytes rest) {
  const std::string_view path = rest.take_padded(record.path_bytes);
  code_.add_module(record, path);
  cuda_.note_library(path);
  definitions_ += current_record_;
  return true;
}

bool ProcessDecoder::add(int32_t /*tid*/, const spool::MemoryRecord& record, RecordBytes rest) {
  return memory_.add(record, rest);
}

bool ProcessDecoder::add(int32_t /*tid*/, const spool::MemoryModuleRecord& record,
                         RecordBytes rest) {
  definitions_ += current_record_;
  return memory_.add(record, rest);
}

bool ProcessDecoder::add(int32_t /*tid*/, const spool::MemoryEndingRecord& record,
                         RecordBytes /*rest*/) {
  return memory_.add(record);
}

bool ProcessDecoder::add(int32_t /*tid*/, const spool::JuliaCodeRecord& record, RecordBytes rest) {
  return julia_.add(record, rest);
}

bool ProcessDecoder::add(int32_t tid, const spool::JuliaProductRecord& record, RecordBytes rest) {
  return julia_.add(thread(tid).track, record, rest);
}

std::vector<int64_t> ProcessDecoder::left_open() const {
  std::vector<int64_t> numbers = {window_start_ns_.value_or(kUnknown)};
  for (const auto& [tid, each] : threads_) {
    for (const OpenEvent& open : each.open) {
      numbers.insert(numbers.end(), {tid, static_cast<int64_t>(open.token), open.event.start_ns,
                                     open.event.correlation, static_cast<int64_t>(open.event.label),
                                     static_cast<int64_t>(open.event.stack)});
    }
  }
  return numbers;
}

void ProcessDecoder::reopen(std::span<const int64_t> numbers) {
  constexpr size_t kEach = 6;
  if (numbers.empty()) return;
  if (is_time(numbers[0])) window_start_ns_ = numbers[0];
  for (auto event = numbers.subspan(1); event.size() >= kEach; event = event.subspan(kEach)) {
    const auto label = static_cast<LabelId>(event[4]);
    const auto stack = static_cast<StackId>(event[5]);
    if (!is_time(event[2]) || index_of(label) >= trace_->labels.id_limit() ||
        index_of(stack) >= trace_->stacks.id_limit())
      continue;  // a full trace stores no new ones
    Thread& owner = thread(event[0]);
    owner.open.push_back(
        {static_cast<uint64_t>(event[1]), {event[2], 0, event[3], label, owner.track, stack}});
  }
}

void ProcessDecoder::finish(int64_t end_ns) {
  for (auto& [tid, each] : threads_) {
    for (const OpenEvent& open : std::exchange(each.open, {})) emit(open, end_ns, {});
  }
  add(0, spool::WindowRecord{.time_ns = end_ns}, RecordBytes({}));
  memory_.release(true);
  cuda_.finish();
  xla_.finish(end_ns);
}

}  // namespace gapscope::recorder
