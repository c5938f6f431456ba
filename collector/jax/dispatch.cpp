#include "collector/jax/dispatch.h"

#include <utility>

#include "collector/core/events.h"
#include "collector/core/hashing.h"
#include "collector/core/monitor.h"
#include "collector/core/scopes.h"
#include "collector/core/session.h"
#include "collector/core/threads.h"
#include "collector/jax/call_hook.h"
#include "collector/jax/census.h"
#include "collector/jax/executor.h"
#include "collector/jax/kernel_windows.h"
#include "collector/jax/uploaded_arrays.h"
#include "collector/jax/uploads.h"
#include "collector/python/frames.h"
#include "trace/spool/host.h"

namespace gapscope::collector::jax {
namespace {

/// Functions whose next calls are only counted. JAX's dispatch fills the processor's caches, so
/// even reading the clock and asking `is_wanted` would cost the shortest calls several percent.
class SkippedFunctions {
 public:
  bool skips(Object* function) {
    if (functions_[index_of(function)] != function) return false;
    const int left = calls_left_.load(std::memory_order_relaxed) - 1;
    calls_left_.store(left, std::memory_order_relaxed);
    return left > 0;
  }
  void add(Object* function) {
    functions_[index_of(function)] = function;
    if (calls_left_.load(std::memory_order_relaxed) <= 0)
      calls_left_.store(kCallsBetweenLooks, std::memory_order_relaxed);
  }
  void remove(Object* function) {
    if (functions_[index_of(function)] == function) functions_[index_of(function)] = nullptr;
  }

  void clear() { functions_.fill(nullptr); }
  /// From another thread. A call at the same moment may undo it.
  void skip_no_more() { calls_left_.store(0, std::memory_order_relaxed); }

 private:
  static constexpr int kCallsBetweenLooks = 256;
  static constexpr unsigned kIndexBits = 6;

  static size_t index_of(Object* function) {
    return hash_combine(0, address_of(function)) >> (64 - kIndexBits);
  }

  std::atomic<int> calls_left_{0};
  std::array<Object*, size_t{1} << kIndexBits> functions_{};
};
constinit SkippedFunctions skipped;
constinit ScopeLimiter scope_limiter;

/// A training call is a step, and is counted however short it is.
bool wants_scope(const Dispatch& call, Thread& thread) {
  const Function* function = call.outer == nullptr ? recall(call.function) : nullptr;
  return function != nullptr && function->scope_role != Role::none &&
         (function->scope_role == Role::training_call ||
          scope_limiter.admits(thread, call.start_ns));
}

[[gnu::noinline]] void end_scope(const Dispatch& call) {
  const Function* function = recall(call.function);
  Thread* thread = is_recording() ? this_thread() : nullptr;
  if (thread == nullptr || function == nullptr || function->scope_role == Role::none) return;
  record_scope(*thread,
               {.time_ns = call.start_ns,
                .user_position = python::user_position(*thread),
                .role = function->scope_role},
               function->name());
}

bool is_wanted(const Dispatch& call) {
  if (window_is_open.load(std::memory_order_relaxed) || kernel_windows::is_open()) return true;
  if (budget_is_in_debt.load(std::memory_order_relaxed)) return false;
  // Runs queued behind a heavy one are needed too, or a wait for them would find nothing.
  return is_known_as_heavy(call.function) || executor::is_busy_for_long() ||
         kernel_windows::is_due(call.start_ns);
}

[[gnu::always_inline]] inline void count_call(Thread& thread, int64_t cost_ns) {
  thread.operators.add(1);
  thread.cost.hooks_ns.add(cost_ns);
}

[[gnu::noinline]] void begin(Dispatch& call) {
  constexpr int64_t kLookingNs = 100;
  Thread* thread = is_recording() ? this_thread() : nullptr;
  if (thread == nullptr) return call_hook::unhook_if_resting(call.function);
  count_call(*thread, kLookingNs);
  call.start_ns = spool::now_ns();
  call.is_timed = true;
  if (thread->interpreter_state.load(std::memory_order_relaxed) == 0)
    python::user_position(*thread);
  call.has_scope = wants_scope(call, *thread);
  if (!is_wanted(call))
    return call.has_scope ? skipped.remove(call.function) : skipped.add(call.function);
  skipped.clear();
  call.described = look_up(call.function);
  executor::poll();
  call.cost_ns = spool::now_ns() - call.start_ns;
  // Inside another call, this one is usually being traced and runs nothing.
  if (call.outer == nullptr || kernel_windows::is_open()) {
    kernel_windows::before_dispatch(*call.described);
  }
  if (call.described->is_heavy) call.start_cpu_ns = spool::clock_ns(CLOCK_THREAD_CPUTIME_ID);
  call.start_ns = spool::now_ns();
}

/// Waking the executor often costs the caller its core, and a full queue makes it wait. The time
/// that it did not run is then the executor's.
int64_t handed_over_ns(const Dispatch& call, int64_t end_ns) {
  if (call.start_cpu_ns == 0 || call.compiled) return end_ns;
  const int64_t cpu_ns = spool::clock_ns(CLOCK_THREAD_CPUTIME_ID) - call.start_cpu_ns;
  return std::min(end_ns, call.start_ns + cpu_ns);
}

CallIdentity record(const Dispatch& call, Thread& thread, Object* result, int64_t end_ns) {
  spool::XlaRunRecord run{.time_ns = call.start_ns,
                          .end_ns = end_ns,
                          .handed_over_ns = handed_over_ns(call, end_ns),
                          .tid = thread.tid.load(std::memory_order_relaxed),
                          .compiled = call.compiled ? 1U : 0U};
  const SavedError saved;
  const Function function = call.compiled ? look_up(call.function) : *call.described;
  Leaves arguments;
  Leaves results;
  add_arguments(call, arguments);
  results.add(result);
  const bool has_values = results.outer_arrays()[0] != nullptr;
  if (has_values && call.outer != nullptr) call.outer->encloses_a_run = true;
  const CallIdentity identity = identity_of(call, function, arguments, results);
  // As the recorder's CallMarks, by which it tells which program ran.
  const std::array<uint64_t, 4> marks{executor::programs_so_far(), call.program, identity.shapes,
                                      identity.others};
  thread.events.append(
      spool::XlaDispatchRecord{.time_ns = call.start_ns,
                               .end_ns = end_ns,
                               .user_position = python::user_position(thread),
                               .role = function.role,
                               .leaves = arguments.count(),
                               .name_bytes = function.name_bytes,
                               .argument_bytes = static_cast<uint32_t>(arguments.shapes().size()),
                               .result_bytes = static_cast<uint32_t>(results.shapes().size())},
      function.name(), arguments.shapes(), results.shapes(),
      std::string_view(reinterpret_cast<const char*>(&marks),
                       identity.first_result != nullptr ? sizeof(marks) : 0));

  if (!has_values) return identity;  // it was only traced
  if (const std::vector<Object*> uploaded = uploaded_by(call, arguments); !uploaded.empty()) {
    // Inside the dispatch, so that it is not taken to enclose it; beside a compile, of no length.
    run.upload_bytes = record_uploads("NumPy argument", uploaded,
                                      call.compiled ? end_ns - 1 : call.start_ns + 1, end_ns - 1);
    run.handed_over_ns = end_ns;
  }
  run.signature = std::hash<std::string_view>()(arguments.shapes());
  executor::add_run(run, function, results,
                    kernel_windows::is_open() || function.is_heavy || call.compiled);
  return identity;
}

std::optional<CallIdentity> end_recorded(const Dispatch& call, Object* result) {
  const int64_t end_ns = spool::now_ns();
  skipped.clear();
  Thread* thread = is_recording() ? this_thread() : nullptr;
  if (thread == nullptr) return {};
  const CallIdentity identity = record(call, *thread, result, end_ns);
  thread->cost.add_timed_event(call.cost_ns + spool::now_ns() - end_ns);
  return identity;
}

[[gnu::noinline]] Object* end(const Dispatch& call, Object* result) {
  std::optional<CallIdentity> identity;
  if (call.described || call.compiled) {
    identity = end_recorded(call, result);
    result = unless_interrupted(result);
  }
  if (result == nullptr) return nullptr;
  // After a compile has told what the function is.
  if (call.has_scope) end_scope(call);
  census::after_call(call, result, identity);
  return unless_interrupted(result);
}

}  // namespace

CallIdentity identity_of(const Dispatch& call, const Function& function, const Leaves& arguments,
                         const Leaves& results) {
  // Without jit, or on JAX's slow path, the calls inside this one do the work.
  if (results.outer_arrays()[0] == nullptr || (call.encloses_a_run && !call.compiled)) return {};
  // A new function may have the address of one that has died.
  const std::hash<std::string_view> hash;
  uint64_t shapes = hash_combine(address_of(call.function), hash(function.name()));
  shapes = hash_combine(shapes, hash(results.shapes()));
  shapes = hash_combine(shapes, arguments.hash_of_shapes());
  return {shapes, arguments.hash_of_others(), results.outer_arrays()[0]};
}

// By this prefix the recorder knows that time under a function is the host's, not ours.
extern "C" [[gnu::visibility("default")]] Object* gapscope_calling_jax(Object* function,
                                                                       Object* const* values,
                                                                       size_t count_and_flag,
                                                                       Object* keyword_names) {
  constexpr int64_t kCountingNs = 20;
  Dispatch call;  // with braces, the compiler would clear all of `described`
  call.function = function;
  call.values = values;
  call.positional_count = python::positional_count(count_and_flag);
  call.keyword_names = keyword_names;
  call.outer = current_dispatch;
  Thread* thread = this_threads_slot;
  if (thread != nullptr && !window_is_open.load(std::memory_order_relaxed) &&
      skipped.skips(function)) {
    count_call(*thread, kCountingNs);
  } else {
    begin(call);
  }
  current_dispatch = &call;
  Object* result = call_hook::hosts_call(function, values, count_and_flag, keyword_names);
  current_dispatch = call.outer;
  return call.is_timed || call.compiled ? end(call, result) : result;
}

void look_at_next_call() { skipped.skip_no_more(); }

bool watch_dispatches(Object* jitted) { return call_hook::install(jitted, gapscope_calling_jax); }

}  // namespace gapscope::collector::jax
