#include "collector/torch/probe.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "collector/core/events.h"
#include "collector/core/safe_read.h"
#include "collector/core/session.h"
#include "collector/core/symbols.h"
#include "collector/core/threads.h"
#include "collector/python/frames.h"
#include "collector/python/probe.h"
#include "collector/torch/allocations.h"
#include "collector/torch/arguments.h"
#include "collector/torch/compiled_code.h"
#include "collector/torch/looks.h"
#include "collector/torch/padding_counts.h"
#include "collector/torch/passes.h"
#include "collector/torch/scripts.inc"
#include "collector/torch/setters.h"
#include "trace/spool/host.h"

namespace gapscope::collector::torch {
namespace {

/// Outside windows PyTorch calls us for one operator in this many, at random. That
/// finds new threads, and gives the operator count from which steps are counted.
constexpr int64_t kCountingStride = 512;

/// A real program's caches are colder than the calibration loop's, and our own work comes on top.
constexpr int64_t kCostPerObservingCost = 4;
constexpr int64_t kLeastOperatorCostNs = 400;
constexpr int64_t kMostOperatorCostNs = 2000;

/// What a range costs beyond an operator's price: it comes seldom, and finds cold caches.
constexpr int64_t kColdRangeNs = 3000;

// Written once, before any callback is in place.
std::optional<Functions> functions;
std::optional<Layout> layout;
bool examined = false;
/// Set while we attach to a PyTorch that has made no tensor yet.
bool has_just_loaded = false;

constinit std::mutex callbacks_mutex;
CallbackHandle range_callback = 0;
CallbackHandle counting_callback = 0;
CallbackHandle operator_callback = 0;
std::atomic<bool> attached{false};
std::atomic<bool> operators_wanted{false};
std::atomic<bool> counting_wanted{true};
std::atomic<int64_t> cost_ns{kLeastOperatorCostNs};

int64_t operator_cost_ns() { return cost_ns.load(std::memory_order_relaxed); }

std::string_view name_of(const RecordFunction* function) {
  return std::string_view(functions->name(function)).substr(0, kMaxNameBytes);
}

/// The operator that a thread's others are nested in. They have its line, unless Python has been
/// entered again, and so are spared the walk.
struct Outermost {
  const RecordFunction* function;
  const SpoolFile* spool;
  uintptr_t frame;
  spool::CodePosition position;
};
[[gnu::tls_model("initial-exec")]] thread_local Outermost outermost{};

spool::CodePosition position_of(const RecordFunction* function, Thread& thread) {
  const SpoolFile* spool = current_spool.load(std::memory_order_relaxed);
  if (outermost.spool == spool) {
    const bool same_frame =
        outermost.frame != 0 && outermost.frame == python::current_frame(thread);
    return same_frame ? outermost.position : python::user_position(thread);
  }
  const spool::CodePosition position = python::user_position(thread);
  outermost = {function, spool, python::current_frame(thread), position};
  return position;
}

void add_operators(Thread& thread, int64_t count) {
  thread.operators.add(count);
  if (thread.operators.get() >= operators_at_next_look.load(std::memory_order_relaxed))
    look_after_operator(thread.operators.get());
}

OwningPointer begin_operator(const RecordFunction* function) {
  if (compile_depth > 0) return {};
  Thread* thread = this_thread();
  if (thread == nullptr) return {};
  const std::string_view name = name_of(function);
  spool::BeginRecord record{.token = address_of(function),
                            .user_position = position_of(function, *thread),
                            .kind = EventKind::op,
                            .name_bytes = static_cast<uint32_t>(name.size())};
  add_operators(*thread, 1);
  thread->cost.events_ns.add(operator_cost_ns());
  std::byte* out = thread->events.reserve(sizeof(record) + spool::padded(name.size()) +
                                          sizeof(spool::ArgumentWord) + kMaxArgumentBytes);
  if (out == nullptr) return {};
  out = Stream::put_padded(out + sizeof(record), name);
  if (layout) {
    record.correlation = direct_read<int64_t>(address_of(function) + layout->sequence_number) + 1;
    const std::span<const Value> inputs = inputs_of(*layout, function);
    out = put_memory_order(*layout, name, inputs, out);
    out = put_arguments(*layout, inputs, out);
  }
  record.time_ns = spool::now_ns();  // last, so that our own work is not the operator's
  thread->events.commit(record, out);
  return {};
}

void end_operator(const RecordFunction* function, void* /*context*/) {
  if (compile_depth > 0) return;
  const spool::EndRecord record{.time_ns = spool::now_ns(), .token = address_of(function)};
  if (outermost.function == function) outermost = {};
  Thread* thread = this_thread();
  std::byte* out =
      thread != nullptr ? thread->events.reserve(sizeof(record) + kMaxArgumentBytes) : nullptr;
  if (out == nullptr) return;
  out += sizeof(record);
  if (layout) out = put_arguments(*layout, outputs_of(*layout, function), out);
  thread->events.commit(record, out);
}

OwningPointer count_operators(const RecordFunction* /*function*/) {
  if (compile_depth > 0) return {};
  Thread* thread = operators_wanted.load(std::memory_order_relaxed) ? nullptr : this_thread();
  if (thread != nullptr) {
    add_operators(*thread, kCountingStride);
    // Tells the sampler where a new thread's frames are.
    if (thread->interpreter_state.load(std::memory_order_relaxed) == 0)
      python::user_position(*thread);
  }
  return {};
}

OwningPointer begin_range(const RecordFunction* function) {
  if (compile_depth > 0) return {};
  const std::string_view name = name_of(function);
  begin_event(EventKind::range, name, address_of(function));
  if (Thread* thread = this_thread()) {
    thread->cost.hooks_ns.add(kColdRangeNs);
    if (name.starts_with("Optimizer.step#")) thread->step_marks.add(1);
  }
  return {};
}

void end_range(const RecordFunction* function, void* /*context*/) {
  if (compile_depth == 0) end_event(address_of(function));
}

void set_callback(CallbackHandle& handle, bool wanted, const Callback& callback) {
  if (wanted && handle == 0) handle = functions->add_global_callback(callback);
  if (!wanted && handle != 0) functions->remove_callback(std::exchange(handle, 0));
}

void update_callbacks() {
  const std::lock_guard lock(callbacks_mutex);
  const bool on = attached.load();
  const bool shapes = layout.has_value();
  set_callback(range_callback, on, Callback{begin_range, end_range}.in({Scope::user}));
  set_callback(counting_callback, on && counting_wanted.load(),
               Callback{count_operators, nullptr, 1.0 / kCountingStride}.in(
                   {Scope::function, Scope::backward}));
  set_callback(operator_callback, on && operators_wanted.load(),
               Callback{begin_operator, end_operator, 1, {}, shapes, shapes}.in(
                   {Scope::function, Scope::backward}));
}

void examine(void* library) {
  const std::optional<Functions> found = find_functions(library);
  const std::optional<Layout> calibrated = found ? calibrate(*found) : std::nullopt;
  const std::lock_guard lock(callbacks_mutex);
  functions = found;
  layout = calibrated;
  if (!layout) return;
  cost_ns.store(std::clamp(kCostPerObservingCost * layout->observing_ns, kLeastOperatorCostNs,
                           kMostOperatorCostNs));
}

void attach() {
  void* library = loaded_library();
  if (library == nullptr || attached.load()) return;
  start_looks_anew();
  if (!std::exchange(examined, true)) examine(library);
  watch_allocations(library, has_just_loaded);
  if (!functions) {
    return warn("this PyTorch lacks the callbacks that we need, so no operator was recorded");
  }
  if (!layout) warn("this PyTorch's tensors cannot be read, so operators have no shapes");
  attached.store(true);
  update_callbacks();
}

/// For a program without Python that was linked with libtorch.
void attach_if_linked() {
  // Asked for by name alone, a library that is not loaded is looked for on the disk.
  if (python::is_present() || collector::loaded_library("libtorch_cpu.so") == nullptr) return;
  activate();
  has_just_loaded = true;
  if (is_recording()) attach();
  has_just_loaded = false;
}

/// The libraries are loaded by the import of torch._C, and so are there at the next one.
bool attach_after_import(std::string_view module) {
  static bool is_expected = false;
  if (is_expected && is_loaded()) {
    is_expected = false;
    has_just_loaded = true;
    python::start_probes();
    has_just_loaded = false;
    return true;
  }
  if (module != "torch._C") return false;
  is_expected = true;
  return true;
}

void add_python_modules() {
  add_compiled_code_module();
  add_looks_module();
  add_padding_counts_module();
  add_passes_module();
  add_setters_module();
}

void detach() {
  attached.store(false);
  update_callbacks();
  stop_watching_allocations();
}

void record_operators(bool wanted) {
  operators_wanted.store(wanted);
  update_callbacks();
}

/// To count them, PyTorch draws anew at every node of a backward pass, which costs a small model 3%
/// of its step.
void keep_count_of_operators(bool wanted) {
  if (counting_wanted.exchange(wanted) != wanted) update_callbacks();
}

}  // namespace

bool is_loaded() { return loaded_library() != nullptr; }
const Layout* tensor_layout() { return layout ? &*layout : nullptr; }

bool is_attached() { return attached.load(); }

constinit const Probe kProbe{
    .excludes_process = is_compile_worker,
    .on_load = attach_if_linked,
    .finds_work = is_loaded,
    .attach = attach,
    .on_import = attach_after_import,
    .add_python_module = add_python_modules,
    .scripts = kScripts,
    .on_window = record_operators,
    .count_operators = keep_count_of_operators,
    .event_cost_ns = operator_cost_ns,
    .records_forked_child = is_attached,
    .detach = detach,
};

}  // namespace gapscope::collector::torch
