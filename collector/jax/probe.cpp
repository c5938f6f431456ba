#include "collector/jax/probe.h"

#include <sys/resource.h>
#include <sys/sysinfo.h>

#include "collector/core/events.h"
#include "collector/jax/array_objects.h"
#include "collector/jax/call_hook.h"
#include "collector/jax/census.h"
#include "collector/jax/dispatch.h"
#include "collector/jax/executor.h"
#include "collector/jax/kernel_windows.h"
#include "collector/jax/scripts.inc"
#include "collector/jax/transfers.h"
#include "collector/jax/uploaded_arrays.h"
#include "collector/python/scripts.h"
#include "trace/spool/host.h"

namespace gapscope::collector::jax {
namespace {

using python::MethodDef;
using python::new_none;
using python::with_keywords;

constexpr const char* kUnexpectedLayout = "the type is not laid out as expected";

bool attached = false;

Object* ask_python_with(Object* /*self*/, Object* arguments) {
  Object* classify = nullptr;
  Object* describe = nullptr;
  if (api()->arg_parse_tuple(arguments, "OO", &classify, &describe) == 0) return nullptr;
  classify_values_with(classify);
  describe_functions_with(describe);
  attached = true;
  return new_none();
}

template <bool (*Watch)(Object*)>
Object* watch(Object* /*self*/, Object* arguments) {
  Object* watched = nullptr;
  if (api()->arg_parse_tuple(arguments, "O", &watched) == 0) return nullptr;
  return Watch(watched) ? new_none() : raise_error(kUnexpectedLayout);
}

Object* allow_direct_calls(Object* /*self*/, Object* arguments) {
  Object* newest = nullptr;
  if (api()->arg_parse_tuple(arguments, "O", &newest) == 0) return nullptr;
  call_hook::allow_direct_calls(newest);
  return new_none();
}

Object* dispatch_in_progress(Object* /*self*/, Object* arguments) {
  int64_t since_ns = 0;
  if (api()->arg_parse_tuple(arguments, "l", &since_ns) == 0) return nullptr;
  Dispatch* call = current_dispatch;
  if (call == nullptr) return new_none();
  call->note_running_at(since_ns);
  Object* values = objects.tuple_new(std::ssize(call->all_values()));
  if (values == nullptr) return nullptr;
  for (ssize_t next = 0; Object * value : call->all_values()) {
    api()->inc_ref(value);
    objects.tuple_set_item(values, next++, value);
  }
  return objects.py_build_value("ONOl", call->function, values,
                                call->keyword_names != nullptr ? call->keyword_names : api()->none,
                                call->start_ns);
}

Object* note_used_arguments(Object* /*self*/, Object* arguments) {
  Object* used = nullptr;
  Object* unused = nullptr;
  if (api()->arg_parse_tuple(arguments, "OO", &used, &unused) == 0) return nullptr;
  if (current_dispatch != nullptr) learn_used_arguments(*current_dispatch, used, unused);
  return unless_interrupted(new_none());
}

Object* before_compile(Object* /*self*/, Object* /*arguments*/) {
  if (current_dispatch != nullptr) {
    current_dispatch->compiled = true;
    current_dispatch->note_running_at(spool::now_ns());
  }
  kernel_windows::close();  // what is compiled may be too long for it
  return unless_interrupted(new_none());
}

Object* add_program(Object* /*self*/, Object* arguments) {
  const char* name = nullptr;
  int64_t estimated_ns = 0;
  Buffer hlo{};
  if (api()->arg_parse_tuple(arguments, "sly*", &name, &estimated_ns, &hlo) == 0) return nullptr;
  executor::add_program(std::string_view(name).substr(0, kMaxNameBytes), estimated_ns,
                        {reinterpret_cast<const char*>(hlo.data), static_cast<size_t>(hlo.bytes)});
  objects.buffer_release(&hlo);
  mark_functions_outdated();
  if (current_dispatch != nullptr) {
    // Those that were there before the recording are added from inside a call too.
    if (current_dispatch->compiled) current_dispatch->program = executor::programs_so_far();
    kernel_windows::before_dispatch(look_up(current_dispatch->function));
  }
  return unless_interrupted(new_none());
}

Object* watch_executor(Object* /*self*/, Object* /*arguments*/) {
  executor::is_watched = true;
  return new_none();
}

Object* drive_kernel_windows_with(Object* /*self*/, Object* arguments) {
  Object* open = nullptr;
  Object* close = nullptr;
  Object* peek = nullptr;
  if (api()->arg_parse_tuple(arguments, "OOO", &open, &close, &peek) == 0) return nullptr;
  kernel_windows::drive_with(open, close, peek);
  return new_none();
}

Object* take_censuses_with(Object* /*self*/, Object* arguments) {
  Object* take = nullptr;
  Object* array_type = nullptr;
  if (api()->arg_parse_tuple(arguments, "OO", &take, &array_type) == 0) return nullptr;
  census::drive_with(take, array_type);
  return new_none();
}

Object* take_last_census(Object* /*self*/, Object* /*arguments*/) {
  census::take_last();
  return unless_interrupted(new_none());
}

Object* note_footprint(Object* /*self*/, Object* arguments) {
  Footprint footprint;
  if (api()->arg_parse_tuple(arguments, "ll", &footprint.bytes, &footprint.temporary_bytes) == 0)
    return nullptr;
  census::note_footprint(footprint);
  return new_none();
}

Object* kept_by_others(Object* /*self*/, Object* arguments) {
  Object* arrays = nullptr;
  Object* candidates = nullptr;
  if (api()->arg_parse_tuple(arguments, "OO", &arrays, &candidates) == 0) return nullptr;
  return array_objects::kept_by_others(arrays, candidates);
}

Object* array_is_ready(Object* /*self*/, Object* arguments) {
  Object* array = nullptr;
  if (api()->arg_parse_tuple(arguments, "O", &array) == 0) return nullptr;
  return api()->bool_from_long(is_ready(array) == true ? 1 : 0);
}

Object* host_bytes(Object* /*self*/, Object* /*arguments*/) {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_AS, &limit);
  unsigned long bytes = limit.rlim_cur;
  if (struct sysinfo machine{}; sysinfo(&machine) == 0)
    bytes = std::min(bytes, (machine.totalram + machine.totalswap) * machine.mem_unit);
  return objects.py_build_value("k", bytes);
}

/// Collects what XLA's profiler still holds.
void flush() {
  executor::poll();
  kernel_windows::close();
  python::raise_interruption_soon();
}

Object* close_kernel_window(Object* /*self*/, Object* /*arguments*/) {
  flush();
  return unless_interrupted(new_none());
}

/// A short loop may be over before one of its calls is looked at.
void ask_for_census(Stream& /*stream*/) {
  if (census::is_due(spool::now_ns())) look_at_next_call();
}

void attach() { call_hook::rest(false); }

void detach() {
  call_hook::rest(true);
  look_at_next_call();
}

/// The one that _gapscope_jax_native.pyi describes.
void add_native_module() {
  if (!find_object_api()) return;
  static std::array functions = {MethodDef{"ask_python_with", ask_python_with},
                                 MethodDef{"watch_dispatches", watch<watch_dispatches>},
                                 MethodDef{"allow_direct_calls", allow_direct_calls},
                                 MethodDef{"watch_buffers", watch<watch_buffers>},
                                 with_keywords("wait", gapscope_calling_jax_wait),
                                 with_keywords("upload", gapscope_calling_jax_upload),

                                 MethodDef{"dispatch_in_progress", dispatch_in_progress},
                                 MethodDef{"note_used_arguments", note_used_arguments},
                                 MethodDef{"before_compile", before_compile},
                                 MethodDef{"add_program", add_program},
                                 MethodDef{"watch_executor", watch_executor},
                                 MethodDef{"drive_kernel_windows_with", drive_kernel_windows_with},
                                 MethodDef{"close_kernel_window", close_kernel_window},

                                 MethodDef{"take_censuses_with", take_censuses_with},
                                 MethodDef{"take_last_census", take_last_census},
                                 MethodDef{"note_footprint", note_footprint},
                                 MethodDef{"kept_by_others", kept_by_others},
                                 MethodDef{"is_ready", array_is_ready},

                                 MethodDef{"host_bytes", host_bytes},
                                 MethodDef{}};
  python::add_native_module("_gapscope_jax_native", functions.data());
}

}  // namespace

constinit const Probe kProbe{
    .attach = attach,
    .add_python_module = add_native_module,
    .scripts = kScripts,
    .on_tick = ask_for_census,
    .after_fork_in_child = kernel_windows::abandon,
    .records_forked_child = [] { return attached; },
    .flush = flush,
    .detach = detach,
};

}  // namespace gapscope::collector::jax
