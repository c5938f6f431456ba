#include "recorder/decode/sample_namer.h"

#include <sys/syscall.h>

#include "base/strings.h"
#include "base/text.h"
#include "frameworks/frameworks.h"
#include "frameworks/julia/frames.h"
#include "recorder/frames/julia_stack.h"
#include "recorder/native/demangle.h"
#include "trace/spool/julia_records.h"

namespace gapscope::recorder {
namespace {

constexpr size_t kMaxFunctionNameBytes = 240;

bool is_overhead(Activity activity) {
  return activity == Activity::framework_python || activity == Activity::framework_unsplit ||
         activity == Activity::bindings || activity == Activity::dispatcher ||
         activity == Activity::allocator;
}

/// What a thread can be blocked on in this line, or this function of the standard library.
Activity wait_in(const Frame& frame, std::string_view file, std::string_view source) {
  if (frame.owner == Owner::user && contains(source, "sleep(")) return Activity::sleep;
  if (frame.owner != Owner::standard_library) return Activity::blocked;
  if (contains_any(file, {"/threading.py", "/multiprocessing/synchronize.py"}))
    return Activity::lock;
  return contains_any(file, {"/selectors.py", "/socket.py", "/ssl.py", "/subprocess.py",
                             "/multiprocessing/connection.py", "/multiprocessing/popen_"})
             ? Activity::io
             : Activity::blocked;
}

/// gVisor tells that a thread is blocked, but neither its system call nor its registers.
bool hides_call(const spool::SampleRecord& record) {
  return record.system_call < 0 && record.registers[spool::kStackPointer] == 0;
}

Activity blocked_activity(const spool::SampleRecord& record, std::optional<Activity> native,
                          Activity by_python = Activity::blocked) {
  if (hides_call(record)) return by_python;
  // At an OpenMP barrier the thread waits for its share of a kernel that others still compute.
  if (record.system_call == SYS_futex && native == Activity::kernel) return Activity::kernel;
  if (record.system_call == SYS_futex && native == Activity::conversion)
    return Activity::conversion;
  // However a device's driver waits, it is no sleep or I/O of the program's.
  if (native == Activity::launch || native == Activity::communication ||
      native == Activity::data_loading || native == Activity::compile) {
    return *native;
  }
  switch (record.system_call) {
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_pause: return Activity::sleep;
    case SYS_select:
    case SYS_pselect6:
      return record.registers[spool::kFirstArgument] == 0 ? Activity::sleep : Activity::io;
    case SYS_futex:
    case SYS_flock: return Activity::lock;
    default: return Activity::io;
  }
}

Activity running_activity(Owner python_owner, std::optional<Activity> native) {
  if (native) return *native;
  switch (python_owner) {
    case Owner::framework: return Activity::framework_python;
    case Owner::profiler: return Activity::profiler;
    case Owner::native: return Activity::unknown;
    default: return Activity::user_python;
  }
}

bool awaits_pool(std::span<const frameworks::NativeMeaning> frames) {
  return std::ranges::find(frames, frameworks::NativeMeaning::Weight::hands_over,
                           &frameworks::NativeMeaning::weight) != frames.end();
}

}  // namespace

Sample SampleNamer::name(const spool::SampleRecord& record, RecordBytes stacks,
                         PythonFrames& python, AddressSpace& code) {
  Sample sample{.time_ns = record.time_ns,
                .blocked = record.state != spool::SampleRecord::State::running,
                .cost_ns = record.cost_ns};
  if (sample.blocked && hides_call(record)) {
    trace_->capture.warnings.try_emplace(
        "this system hides what a thread waits for, as gVisor does, so a wait that Python's stack "
        "does not explain is only called blocked; it may be one for another thread's kernels",
        1);
  }
  const AddressSpace::Loaded loaded = code.loaded();
  if (loaded.julia && !loaded.python) {
    name_julias(record, stacks, python, code, sample);
    return sample;
  }
  std::vector<FrameId> frames;
  RecordBytes positions(stacks.take_padded(record.python_frames * sizeof(spool::CodePosition)));
  while (const auto position = positions.take<spool::CodePosition>()) {
    if (const FrameId frame = python.frame_at(*position); is_set(frame)) frames.push_back(frame);
  }

  std::vector<FrameId> native_frames;
  std::vector<frameworks::NativeMeaning> meanings;
  code.unwind(record.registers, stacks.take_padded(record.stack_bytes),
              [&](AddressSpace::Location location) {
                const NativeFrame& native = native_frame(location);
                native_frames.push_back(native.frame);
                meanings.push_back(loaded.framework ? native.meaning : native.beside_numpy);
                if (native.meaning.runs_unobserved && record.between_windows != 0)
                  meanings.back() = {frameworks::NativeMeaning::Weight::own, Activity::dispatcher};
                if (!loaded.python) {
                  std::ranges::copy(compiled_->of_users_binary(location),
                                    std::back_inserter(frames));
                }
                return native.meaning.weight != frameworks::NativeMeaning::Weight::bytecode;
              });
  sample.stack = stack_of(frames);
  sample.native_stack = stack_of(native_frames);

  const Context context = context_of(sample.stack);
  std::optional<Activity> native = frameworks::native_activity(meanings);
  if (native == Activity::user_native) native = context.python.foreign;
  if (sample.blocked && native != Activity::conversion && frameworks::awaits_kernels(meanings)) {
    native = Activity::kernel;
  }
  if (!native && context.python.in_numpy && !loaded.framework) native = Activity::framework_python;
  if (context.python.enclosing != Activity::unknown && native != Activity::profiler) {
    sample.activity = context.python.enclosing;
  } else if (sample.blocked && native == Activity::dispatcher && awaits_pool(meanings)) {
    sample.activity = Activity::framework_unsplit;  // the pool's samples tell the rest
  } else {
    sample.activity = sample.blocked ? blocked_activity(record, native, context.wait)
                                     : running_activity(context.owner, native);
    if (!loaded.python && sample.activity == Activity::user_python) {
      sample.activity = Activity::user_native;
    }
    if (context.python.walk != frameworks::ListWalk::none && is_overhead(sample.activity)) {
      sample.activity = Activity::conversion;
    }
  }
  return sample;
}

void SampleNamer::name_julias(const spool::SampleRecord& record, RecordBytes stacks,
                              PythonFrames& python, AddressSpace& code, Sample& sample) {
  FrameId top_level{};
  std::vector<uint64_t> return_addresses;
  RecordBytes positions(stacks.take_padded(record.python_frames * sizeof(spool::CodePosition)));
  while (const auto position = positions.take<spool::CodePosition>()) {
    if (position->code_key == spool::kReturnAddressKey) {
      return_addresses.push_back(static_cast<uint64_t>(position->bytecode_offset));
    } else {
      top_level = python.frame_at(*position);
    }
  }
  std::vector<FrameId> all;
  std::vector<FrameId> julias;
  std::vector<FrameId> inner_frames;
  std::vector<frameworks::NativeMeaning> inner_meanings;
  for (const AddressSpace::Location location :
       julia_stack(record.registers, stacks.take_padded(record.stack_bytes), return_addresses, code,
                   *compiled_)) {
    if (const auto frames = compiled_->of_julia(location); !frames.empty()) {
      julias.insert(julias.end(), frames.begin(), frames.end());
      all.insert(all.end(), frames.begin(), frames.end());
      continue;
    }
    const NativeFrame& native = native_frame(location);
    all.push_back(native.frame);
    if (!julias.empty()) continue;
    inner_frames.push_back(native.frame);
    // Here, code outside every file is Julia's own that has not been listed yet.
    if (location.file != nullptr) inner_meanings.push_back(native.meaning);
  }
  if (is_set(top_level)) {
    julias.push_back(top_level);
    all.push_back(top_level);
  }
  sample.stack = stack_of(julias);
  sample.native_stack = stack_of(inner_frames);

  std::vector<frameworks::JuliaFrame> frames;
  for (const FrameId id : all) {
    const Frame& frame = trace_->frames[id];
    frames.push_back({trace_->strings[frame.file], trace_->strings[frame.function], frame.owner});
  }
  const std::optional<Activity> inner = frameworks::native_activity(inner_meanings);
  sample.activity = frameworks::julia_activity(
      frames, sample.blocked ? blocked_activity(record, inner) : inner, sample.blocked);
}

bool SampleNamer::may_await_child(const Sample& sample) {
  // With a timeout, the subprocess module sleeps between looks.
  if (sample.activity == Activity::sleep) return context_of(sample.stack).wait == Activity::io;
  return sample.activity == Activity::io || sample.activity == Activity::lock ||
         sample.activity == Activity::blocked || sample.activity == Activity::data_loading;
}

StackId SampleNamer::stack_of(std::span<const FrameId> frames) {
  StackId stack{};
  for (; !frames.empty(); frames = frames.first(frames.size() - 1)) {
    stack = trace_->push_frame(stack, frames.back());
  }
  return stack;
}

SampleNamer::Context SampleNamer::context_of(StackId stack) {
  // A caller's id is below its callees', so one pass in order fills the table.
  while (contexts_.size() <= index_of(stack)) {
    const StackNode& node = trace_->stacks[static_cast<StackId>(contexts_.size())];
    const Frame& frame = trace_->frames[node.frame];
    const std::string_view file = trace_->strings[frame.file];
    const std::string_view function = trace_->strings[frame.function];
    Context context = contexts_[index_of(node.caller)];
    context.python = frameworks::context_of({frame.owner, file, function}, context.python);
    if (frame.owner != Owner::standard_library || context.owner == Owner::native) {
      context.owner = frame.owner;
    }
    context.wait = wait_in(frame, file, trace_->strings[frame.source]);
    contexts_.push_back(context);
  }
  return contexts_[index_of(stack)];
}

const SampleNamer::NativeFrame& SampleNamer::native_frame(AddressSpace::Location location) {
  const ElfFile::Symbol symbol =
      location.file != nullptr ? location.file->symbol_at(location.address) : ElfFile::Symbol{};
  const auto [entry, is_new] = native_frames_.try_emplace({location.file, symbol.start});
  if (!is_new) return entry->second;
  const std::string path = location.file != nullptr ? location.file->path() : "[generated code]";
  const std::string function = demangled(symbol.name);
  if (path.ends_with("/libtorch_python.so") && location.file->is_stripped()) {
    trace_->capture.warnings.try_emplace(
        "this PyTorch's symbols are stripped, so its layers are approximate, and making tensors "
        "from lists counts as bindings, not as transfer",
        1);
  }
  StringPool& strings = trace_->strings;
  const Frame frame{strings.intern(valid_utf8(path)),
                    strings.intern(valid_utf8(function.substr(0, kMaxFunctionNameBytes)))};
  // In a Python process, code outside every file comes from oneDNN's or MKL's kernel generators.
  const frameworks::NativeMeaning generated{frameworks::NativeMeaning::Weight::own,
                                            Activity::kernel};
  if (location.file == nullptr) {
    return entry->second = {trace_->frames.intern(frame), generated, generated};
  }
  return entry->second = {trace_->frames.intern(frame), frameworks::meaning_of(path, function),
                          frameworks::meaning_beside_numpy(path, function)};
}

}  // namespace gapscope::recorder
