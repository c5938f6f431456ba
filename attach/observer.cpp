#include "attach/observer.h"

#include <fmt/format.h>

#include "attach/remote/stopped_thread.h"
#include "base/error.h"
#include "process/tree.h"
#include "trace/spool/blocked_thread.h"
#include "trace/spool/job_place.h"

namespace gapscope::attach {
namespace {

using spool::SampleRecord;

constexpr int64_t kObservingPeriodNs = 8 * kMillisecondNs;
/// Threads without Python are many, and are looked at only to see whether the process works.
constexpr int64_t kLooksPerListing = 32;
constexpr size_t kCopiedStackBytes = size_t{12} << 10U;
constexpr size_t kMostCopiedFrames = 128;

spool::Registers in_dwarf_order(const user_regs_struct& r) {
  return {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8,
          r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip};
}

std::string_view read_thread_file(pid_t pid, pid_t tid, const char* name, std::span<char> buffer) {
  return spool::read_small_file(fmt::format("/proc/{}/task/{}/{}", pid, tid, name).c_str(), buffer);
}

spool::ClockRecord clock_of(pid_t pid, pid_t tid) {
  std::array<char, 128> buffer{};
  const std::string_view times = read_thread_file(pid, tid, "schedstat", buffer);
  return {.time_ns = spool::now_ns(),
          .tid = tid,
          .cpu_ns = spool::integer_or<int64_t>(times, 0),
          .run_queue_ns = spool::integer_or<int64_t>(spool::word_at(times, 1), 0)};
}

}  // namespace

Observer::Observer(const RemoteProcess& process, const RemotePython& python,
                   const std::filesystem::path& spool_folder, std::vector<std::string> user_code,
                   int64_t start_ns)
    : process_(&process),
      python_(&python),
      user_code_(std::move(user_code)),
      file_(spool::SpoolFile::create(spool_folder)) {
  if (file_ == nullptr) {
    throw InputError(
        fmt::format("cannot create a file in {}; free some space there", spool_folder.string()));
  }
  spool::FileHeader& header = file_->header();
  header.pid = process.pid;
  header.parent_pid = process.parent_pid;
  header.start_ticks = process.identity.start_ticks;
  header.start_ns = start_ns;
  header.rank = spool::job_place([&](const char* name) { return process.variable(name); }).rank;
  header.windowed = 1;
  process.command.copy(header.command.data(), header.command.size());
  file_->publish();
}

Observer::~Observer() {
  file_->header().exit_ns.store(spool::now_ns());
  file_->header().closed.store(1);
  file_->detach();
}

template <typename Record>
void Observer::append(Record record, std::initializer_list<std::string_view> parts) {
  size_t bytes = sizeof(record);
  for (const std::string_view part : parts) bytes += spool::padded(part.size());
  if (chunk_ == nullptr || chunk_->committed_bytes.load() + bytes > chunk_->records.size()) {
    if (chunk_ != nullptr) file_->seal(*chunk_);
    file_->allow_growth();
    chunk_ = file_->claim_chunk(1, chunks_++, process_->pid);
  }
  if (chunk_ == nullptr || bytes > chunk_->records.size()) return file_->count_drop();
  record.header = {Record::kType, static_cast<uint32_t>(bytes)};
  std::byte* out = chunk_->records.data() + chunk_->committed_bytes.load();
  std::memcpy(out, &record, sizeof(record));
  out += sizeof(record);
  for (const std::string_view part : parts) {
    part.copy(reinterpret_cast<char*>(out), part.size());
    out += spool::padded(part.size());
  }
  chunk_->committed_bytes += static_cast<uint32_t>(bytes);
}

void Observer::warn(std::string_view message) {
  append(spool::WarningRecord{.message_bytes = message.size()}, {message});
}

void Observer::look() {
  if (spool::now_ns() < look_due_ns_) return;
  const bool sees_all = looks_++ % kLooksPerListing == 0;
  if (sees_all) list_modules_and_threads();
  std::map<pid_t, uintptr_t> states = python_->thread_states(*process_);
  for (auto& [tid, thread] : threads_) {
    const uintptr_t state = states[thread.inner_tid];
    if (state == 0 && !sees_all) continue;
    const bool has_run = read_clock(tid, thread, tid == process_->pid || (sees_all && state != 0));
    if (state != 0 || has_run) sample(tid, thread, state);
  }
  look_due_ns_ = spool::now_ns() + kObservingPeriodNs;
}

void Observer::list_modules_and_threads() {
  for (const RemoteModule& module : memory_map_of(*process_).modules) {
    if (!modules_.insert(module.extent.start).second) continue;
    append(
        spool::ModuleRecord{
            {}, module.load_bias, module.extent.start, module.extent.end, module.path.size()},
        {module.path});
  }
  std::map<pid_t, Watched> alive;
  for (const pid_t tid : process::threads_of(process_->pid)) {
    Watched& thread = alive[tid] = threads_[tid];
    if (thread.inner_tid == 0)
      thread.inner_tid = inner_id(proc_text(process_->pid, fmt::format("task/{}/status", tid)));
  }
  threads_ = std::move(alive);
}

bool Observer::read_clock(pid_t tid, Watched& thread, bool even_if_idle) {
  const spool::ClockRecord clock = clock_of(process_->pid, tid);
  const bool has_run = thread.cpu_ns >= 0 && clock.cpu_ns > thread.cpu_ns;
  if (clock.cpu_ns < thread.cpu_ns) return false;  // it has just ended
  if (has_run || even_if_idle) append(clock);
  thread.cpu_ns = clock.cpu_ns;
  return has_run;
}

void Observer::sample(pid_t tid, Watched& thread, uintptr_t state) {
  SampleRecord record{.time_ns = spool::now_ns(), .tid = tid, .system_call = -1};
  const bool is_blocked = spool::find_blocked_state(
      [&](const char* name, std::span<char> buffer) {
        return read_thread_file(process_->pid, tid, name, buffer);
      },
      record);
  if (is_blocked && thread.cpu_ns == thread.blocked_at_cpu_ns) {
    record.state = SampleRecord::State::still_blocked;
    return append(record);
  }
  std::vector<spool::CodePosition> frames;
  std::string stack(kCopiedStackBytes, '\0');
  const auto copy_stacks = [&] {
    frames = frames_of(state);
    stack.resize((*process_)(record.registers[spool::kStackPointer], stack.data(), stack.size()));
  };
  if (is_blocked) {
    record.state = SampleRecord::State::blocked;
    copy_stacks();
    if (clock_of(process_->pid, tid).cpu_ns != thread.cpu_ns) return;  // the copy may be torn
    thread.blocked_at_cpu_ns = thread.cpu_ns;
  } else {
    const StopResult stop = while_stopped(tid, [&](const user_regs_struct& registers) {
      record.registers = in_dwarf_order(registers);
      copy_stacks();
    });
    if (stop == StopResult::busy) return;
    // Under a debugger, Python's frames are still to be had.
    if (stop == StopResult::forbidden) copy_stacks();
  }
  record.python_frames = static_cast<uint32_t>(frames.size());
  record.stack_bytes = static_cast<uint32_t>(stack.size());
  append(record,
         {{reinterpret_cast<const char*>(frames.data()), std::span(frames).size_bytes()}, stack});
}

std::vector<spool::CodePosition> Observer::frames_of(uintptr_t state) {
  std::vector<spool::CodePosition> frames;
  spool::for_each_python_frame(*python_->layout, state, *process_, [&](spool::FrameFields frame) {
    if (const uint64_t key = key_of_code(frame.code))
      frames.push_back({key, frame.bytecode_offset});
    return frames.size() < kMostCopiedFrames;
  });
  return frames;
}

std::string Observer::string_at(uintptr_t address) const {
  std::string text(2 * spool::kMostPythonTextBytes, '\0');
  text.resize(spool::copy_python_string(*python_->layout, python_->symbol("PyUnicode_Type").start,
                                        address, *process_,
                                        reinterpret_cast<std::byte*>(text.data())));
  return text;
}

uint64_t Observer::key_of_code(uintptr_t address) {
  const auto object =
      spool::copy_field<std::array<std::byte, spool::kPythonCodeBytes>>(*process_, address, 0);
  const auto fields =
      spool::code_fields(*python_->layout, python_->symbol("PyCode_Type").start, object.data());
  if (!fields) return 0;
  if (const auto known = code_keys_.find(*fields); known != code_keys_.end()) return known->second;
  const std::string file = string_at(fields->file);
  if (file.empty()) return 0;
  const std::string function = string_at(fields->name);
  const std::vector<char> lines = process_->array_at<char>(
      fields->line_table + offsetof(spool::TextHeader, string_state),
      std::min(spool::copy_field<spool::TextHeader>(*process_, fields->line_table, 0).length,
               spool::kMostLineTableBytes));
  const uint64_t key = code_keys_.size() + 1;
  append(spool::CodeRecord{.key = key,
                           .python_minor = python_->layout->minor_version,
                           .first_line = fields->first_line,
                           .owner = spool::owner_of_python_file(
                               file, spool::runs_command_text(process_->command), user_code_),
                           .file_bytes = static_cast<uint32_t>(file.size()),
                           .function_bytes = static_cast<uint32_t>(function.size()),
                           .line_table_bytes = static_cast<uint32_t>(lines.size())},
         {file, function, {lines.data(), lines.size()}});
  return code_keys_[*fields] = key;
}

}  // namespace gapscope::attach
