#include "collector/python/probe.h"

#include <mutex>
#include <utility>

#include "collector/core/events.h"
#include "collector/core/monitor.h"
#include "collector/core/own_tid.h"
#include "collector/core/safe_read.h"
#include "collector/core/session.h"
#include "collector/core/start_up_cost.h"
#include "collector/python/ctypes_lookups.h"
#include "collector/python/frames.h"
#include "collector/python/interpreter.h"
#include "collector/python/objects.h"
#include "collector/python/scripts.h"
#include "collector/python/scripts.inc"
#include "collector/python/spool_module.h"
#include "collector/sampler/new_threads.h"
#include "trace/model/no_python_frames.h"

namespace gapscope::collector::python {
namespace {

// All guarded by the GIL.
bool frames_checked = false;
bool frames_readable = false;
bool interpreter_probed = false;
bool inside_hook = false;
bool is_hook_installed = false;
Object* gc_callback = nullptr;
std::atomic<bool> main_thread_is_forking{false};

/// Keeps the interpreter from freeing its queue of pending calls while one is being added.
constinit std::mutex adding_call;
bool is_finalizing = false;

std::string_view text_at(Object* tuple, ssize_t index) {
  Object* item = api()->tuple_get_item(tuple, index);
  const char* text = item != nullptr ? api()->unicode_as_utf8(item) : nullptr;
  if (text == nullptr) api()->err_clear();
  return text != nullptr ? text : "";
}

Object* on_collection(Object* /*self*/, Object* arguments) {
  constexpr uint64_t kToken = 1;
  constexpr std::array<std::string_view, 3> kNames = {"gc generation 0", "gc generation 1",
                                                      "gc generation 2"};
  static bool has_begun = false;
  const std::string_view phase = text_at(arguments, 0);
  if (phase == "start") {
    Object* info = api()->tuple_get_item(arguments, 1);
    Object* number = info != nullptr ? api()->dict_get_item_string(info, "generation") : nullptr;
    const auto generation =
        static_cast<size_t>(number != nullptr ? api()->long_as_long(number) : 0);
    api()->err_clear();
    // Imports make hundreds of brief ones, each with a deep stack of code that is new to us.
    has_begun = generation > 0 || !is_importing.load();
    if (has_begun)
      begin_event(EventKind::gc, kNames[std::min(generation, kNames.size() - 1)], kToken);
  } else if (phase == "stop" && has_begun) {
    end_event(kToken);
  }
  return new_none();
}

/// Calls gc.callbacks.append or .remove with our callback.
bool change_gc_callbacks(const char* method) {
  static MethodDef definition{"gapscope_on_collection", on_collection};
  const Api& python = *api();
  if (gc_callback == nullptr) gc_callback = python.c_function_new_ex(&definition, nullptr, nullptr);
  Object* module = gc_callback != nullptr ? python.import_import_module("gc") : nullptr;
  Object* list = module != nullptr ? python.object_get_attr_string(module, "callbacks") : nullptr;
  Object* result =
      list != nullptr ? python.object_call_method(list, method, "O", gc_callback) : nullptr;
  for (Object* owned : {result, list, module}) python.dec_ref(owned);
  python.err_clear();
  return result != nullptr;
}

std::string why_unreadable() {
  if (layout_of_this_interpreter() != nullptr)
    return ", so there are no source lines: this build lays them out otherwise, or a sandbox "
           "refuses process_vm_readv";
  const std::string_view version = api()->get_version();
  const std::string name = "Python " + std::string(version.substr(0, version.find(' ')));
  return ", so there are no source lines or modules, nothing of JAX or torch.compile, and imports "
         "count as the program's work: " +
         (is_free_threaded() ? "this is a free-threaded " + name + "; use the build with the GIL"
                             : "this gapscope knows CPython 3.10 to 3.15, and this is " + name);
}

void probe_interpreter() {
  if (interpreter_probed || api()->is_initialized() == 0 || api()->eval_get_frame() == nullptr) {
    return;
  }
  interpreter_probed = true;
  if (!std::exchange(frames_checked, true)) frames_readable = enable_frames();
  if (!frames_readable) warn(std::string(kNoPythonFrames) + why_unreadable());
  repeat_permanent_warnings();
  if (!change_gc_callbacks("append")) warn("garbage collections could not be recorded");
  if (Thread* thread = this_thread()) user_position(*thread);
}

void on_import(std::string_view module) {
  imports.fetch_add(1, std::memory_order_relaxed);
  if (!any_probe(&Probe::on_import, module) && is_recording()) probe_interpreter();
  if (starts_scripts(module)) {
    const StartUpCost cost(StartUpCost::Of::recording);
    start_probes();
    if (is_recording()) run_scripts(module);
  }
}

int on_audit(const char* event, Object* arguments, void* data);

constexpr int kRawDomain = 0;
Allocator hosts_raw_allocator;
bool hook_predates_interpreter = false;

// Our hook's list entry was allocated before Python chose its allocator. Under `-X dev` that one
// would abort on it, so the entry is kept from it.
void release_unless_hook_entry(void* context, void* block) {
  if (block != nullptr && direct_read<AuditHook>(address_of(block) + sizeof(void*)) == on_audit) {
    api()->mem_set_allocator(kRawDomain, &hosts_raw_allocator);
  } else {
    hosts_raw_allocator.release(context, block);
  }
}

void on_finalization() {
  const std::lock_guard after_any_call(adding_call);
  is_finalizing = true;
  disable_frames();
  note_exit();  // after Ctrl-C, Python ends by the signal and no destructor runs
  if (!std::exchange(hook_predates_interpreter, false)) return;
  api()->mem_get_allocator(kRawDomain, &hosts_raw_allocator);
  Allocator filtering = hosts_raw_allocator;
  filtering.release = release_unless_hook_entry;
  api()->mem_set_allocator(kRawDomain, &filtering);
}

// Called for every audited operation of the process, id() among them: the miss must be quick.
int on_audit(const char* event, Object* arguments, void* /*data*/) {
  if (event[0] != 'i' && event[0] != 'c' && event[0] != 'o' && event[0] != 'e') return 0;
  if (inside_hook) return 0;
  inside_hook = true;
  const std::string_view name = event;
  if (name == "import") {
    on_import(text_at(arguments, 0));
  } else if (name == "exec" && is_recording()) {
    probe_interpreter();
  } else if (name == "os.fork" || name == "os.forkpty") {
    main_thread_is_forking.store(own_tid() == getpid());
  } else if (name == "ctypes.dlsym") {
    before_ctypes_lookup(api()->tuple_get_item(arguments, 0), text_at(arguments, 1));
  } else if (name == "cpython._PySys_ClearAuditHooks") {
    on_finalization();
  }
  inside_hook = false;
  return 0;
}

void look_for_idle_threads(Stream& /*stream*/) {
  constexpr int kTicksPerLook = 128;
  static int ticks = 0;
  ticks += tick_stride.load();
  if (ticks < kTicksPerLook) return;
  ticks = 0;
  find_frames_of_idle_threads();
}

void detach() {
  if (std::exchange(interpreter_probed, false)) change_gc_callbacks("remove");
}

/// Python 3.12 and later warn of a fork if they then find a second thread, and ours is no reason.
bool warns_of_threads_at_fork() {
  constexpr int kFirstThatWarns = 12;
  if (!is_present()) return false;
  static const Layout* const layout = layout_of_this_interpreter();
  return layout == nullptr || layout->minor_version >= kFirstThatWarns;
}

/// If this thread is inside such a Python's os.fork(), has `action` run once that has returned.
bool call_after_fork_returns(void (*action)()) {
  // Without the hook, any fork may be Python's.
  if ((!main_thread_is_forking.exchange(false) && is_hook_installed) || own_tid() != getpid())
    return false;
  if (!warns_of_threads_at_fork()) return false;
  const auto run = [](void* function) {
    reinterpret_cast<void (*)()>(function)();
    return 0;
  };
  return api()->add_pending_call(run, reinterpret_cast<void*>(action)) == 0;
}

}  // namespace

bool is_present() { return api() != nullptr; }

void watch_imports() {
  if (!is_present() || std::exchange(is_hook_installed, true)) return;
  hook_predates_interpreter = api()->is_initialized() == 0;
  api()->sys_add_audit_hook(on_audit, nullptr);
  sampler::watch_new_threads(sampler::ThreadOrigin::language,
                             reinterpret_cast<void*>(api()->is_initialized));
}

void watch_for_exit() {
  static MethodDef definition{"gapscope_on_exit", [](Object*, Object*) {
                                on_finalization();
                                return new_none();
                              }};
  static bool is_watching = false;
  if (is_watching) return;
  // Also what a recording's start imports, which then lets no other thread run.
  const Reference collector(api()->import_import_module("gc"));
  const Reference module(api()->import_import_module("atexit"));
  const Reference callback(api()->c_function_new_ex(&definition, nullptr, nullptr));
  is_watching = module && callback &&
                Reference(api()->object_call_method(module.get(), "register", "O", callback.get()));
  raise_interruption_soon();
}

void start_probes() {
  const StartUpCost cost(StartUpCost::Of::recording);
  activate();
  if (!is_recording()) return;
  call_probes(&Probe::attach);
  run_scripts();
}

void call_on_main_thread(int (*action)(void*)) {
  const std::lock_guard lock(adding_call);
  if (!is_finalizing) api()->add_pending_call(action, nullptr);
}

constinit const Probe kProbe{
    .on_load = watch_imports,
    .finds_work = is_present,
    .attach = probe_interpreter,
    .add_python_module = add_spool_module,
    .scripts = kScripts,
    .on_tick = look_for_idle_threads,
    .forbids_thread_at_fork = warns_of_threads_at_fork,
    .delays_thread_after_fork = call_after_fork_returns,
    .detach = detach,
};

}  // namespace gapscope::collector::python
