#include "collector/jax/transfers.h"

#include <string>

#include "collector/core/events.h"
#include "collector/core/monitor.h"
#include "collector/core/session.h"
#include "collector/core/threads.h"
#include "collector/jax/census.h"
#include "collector/jax/dispatch.h"
#include "collector/jax/executor.h"
#include "collector/jax/kernel_windows.h"
#include "collector/jax/type_slots.h"
#include "collector/jax/uploaded_arrays.h"
#include "collector/jax/uploads.h"
#include "trace/spool/host.h"

namespace gapscope::collector::jax {
namespace {

/// A call that takes this long is recorded outside windows too.
constexpr int64_t kLongCallNs = 200 * kMicrosecondNs;

using GetBufferSlot = int (*)(Object*, Buffer*, int);
GetBufferSlot hosts_get_buffer = nullptr;

/// One way of reading is built on another, and only the outermost is recorded.
[[gnu::tls_model("initial-exec")]] thread_local bool in_transfer = false;

struct Transfer {
  int64_t start_ns = 0;  // 0 if it is not watched
  bool blocks = false;
};

bool is_wanted(int64_t duration_ns) {
  return window_is_open.load(std::memory_order_relaxed) || kernel_windows::is_open() ||
         duration_ns >= kLongCallNs;
}

bool any_is_unready(Object* arrays) {
  if ((objects.type_get_flags(type_of(arrays)) & 1UL << 25U) == 0) {  // Py_TPFLAGS_LIST_SUBCLASS
    return is_ready(arrays) == false;
  }
  const ssize_t count = objects.list_size(arrays);
  return count > 0 && (is_ready(objects.list_get_item(arrays, count - 1)) == false ||
                       is_ready(objects.list_get_item(arrays, 0)) == false);
}

[[gnu::noinline]] Transfer begin_wait(Object* awaited) {
  if (in_transfer || !is_recording() || awaited == nullptr) return {};
  in_transfer = true;
  bool blocks = executor::is_busy() && any_is_unready(awaited);
  if (blocks) {
    kernel_windows::before_wait();
    blocks = any_is_unready(awaited);
  }
  executor::poll();
  return {spool::now_ns(), blocks};
}

/// "float(jax.Array)" if JAX's `__float__` is the caller.
std::string name_of_read() {
  const Reference code = attribute(api()->eval_get_frame(), names.f_code);
  const Reference function = attribute(code.get(), names.co_name);
  const std::string_view name = text_of(function.get());
  if (name == "__array__") return "np.asarray(jax.Array)";
  if (name.size() > 4 && name.starts_with("__") && name.ends_with("__")) {
    return std::string(name.substr(2, name.size() - 4)) + "(jax.Array)";
  }
  return name == "tolist" ? "jax.Array.tolist" : "reading a jax.Array";
}

/// An empty `name` is worked out from the caller.
[[gnu::noinline]] void end_wait(Transfer wait, std::string_view name, bool succeeded) {
  const int64_t end_ns = spool::now_ns();
  in_transfer = false;
  Thread* thread = this_thread();
  if (!succeeded || thread == nullptr) return;
  if (wait.blocks) executor::poll_after_blocking(end_ns);
  if (wait.blocks || is_wanted(end_ns - wait.start_ns)) {
    record_event({.time_ns = wait.start_ns,
                  .end_ns = end_ns,
                  .bytes = -1,
                  .kind = EventKind::api,
                  .role = Role::synchronize},
                 name.empty() ? name_of_read() : name);
    thread->cost.add_timed_event(spool::now_ns() - end_ns);
  }
  census::after_wait(end_ns);
}

[[gnu::noinline]] Transfer begin_upload() {
  // A dispatch records the uploads of its own arguments.
  if (in_transfer || current_dispatch != nullptr || !is_recording()) return {};
  in_transfer = true;
  executor::poll();
  return {spool::now_ns()};
}

/// Returns its bytes, or 0 if it was not recorded.
int64_t record_upload(Transfer upload, int64_t end_ns, std::string_view name, Object* arguments,
                      Object* keywords, Object* result) {
  Thread* thread = this_thread();
  if (thread == nullptr || !is_wanted(end_ns - upload.start_ns)) return 0;
  Leaves sources;
  Leaves results(Leaves::Listing::all_arrays);
  for (ssize_t i = 0; i < objects.tuple_size(arguments); ++i) {
    sources.add(api()->tuple_get_item(arguments, i), static_cast<uint64_t>(i));
  }
  sources.add(keywords);
  if (sources.listed().empty()) return 0;
  results.add(result);
  const std::vector<Object*> uploaded = uploaded_by_device_put(sources, results);
  if (uploaded.empty() || results.outer_arrays()[0] == nullptr) return 0;
  const int64_t bytes = record_uploads(name, uploaded, upload.start_ns, end_ns);
  executor::add_run({.time_ns = upload.start_ns,
                     .end_ns = end_ns,
                     .handed_over_ns = end_ns,
                     .upload_bytes = bytes,
                     .tid = thread->tid.load(std::memory_order_relaxed)},
                    {.most_kernels = 0}, results, kernel_windows::is_open());
  thread->cost.add_timed_event(spool::now_ns() - end_ns);
  return bytes;
}

[[gnu::noinline]] void end_upload(Transfer upload, std::string_view name, Object* arguments,
                                  Object* keywords, Object* result) {
  const int64_t end_ns = spool::now_ns();
  in_transfer = false;
  if (result == nullptr) return;
  const int64_t bytes = record_upload(upload, end_ns, name, arguments, keywords, result);
  census::after_upload(result, bytes, end_ns);
}

struct Forwarded {
  std::string_view name;
  Object* function;
  Object* arguments;  // a new reference, or null with an error set
};

Forwarded unpack(Object* arguments) {
  const ssize_t count = objects.tuple_size(arguments);
  if (count < 2) return {.arguments = raise_error("a name and a function must come first")};
  return {text_of(api()->tuple_get_item(arguments, 0)), api()->tuple_get_item(arguments, 1),
          objects.tuple_get_slice(arguments, 2, count)};
}

}  // namespace

extern "C" [[gnu::visibility("default")]] int gapscope_calling_jax_wait_for_buffer(Object* array,
                                                                                   Buffer* buffer,
                                                                                   int flags) {
  const Transfer read = begin_wait(array);
  const int status = hosts_get_buffer(array, buffer, flags);
  if (read.start_ns != 0) end_wait(read, "np.asarray(jax.Array)", status == 0);
  python::raise_interruption_soon();  // NumPy would take an error to mean that there is no buffer
  return status;
}

Object* gapscope_calling_jax_wait(Object* /*self*/, Object* arguments, Object* keywords) {
  const Forwarded call = unpack(arguments);
  if (call.arguments == nullptr) return nullptr;
  const Transfer wait = begin_wait(
      objects.tuple_size(call.arguments) > 0 ? api()->tuple_get_item(call.arguments, 0) : nullptr);
  Object* result = objects.object_call(call.function, call.arguments, keywords);
  if (wait.start_ns != 0) end_wait(wait, call.name, result != nullptr);
  api()->dec_ref(call.arguments);
  return unless_interrupted(result);
}

Object* gapscope_calling_jax_upload(Object* /*self*/, Object* arguments, Object* keywords) {
  const Forwarded call = unpack(arguments);
  if (call.arguments == nullptr) return nullptr;
  const Transfer upload = begin_upload();
  Object* result = objects.object_call(call.function, call.arguments, keywords);
  if (upload.start_ns != 0) end_upload(upload, call.name, call.arguments, keywords, result);
  api()->dec_ref(call.arguments);
  return unless_interrupted(result);
}

bool watch_buffers(Object* type) {
  return replace_slot(type, TypeSlot::get_buffer, gapscope_calling_jax_wait_for_buffer,
                      hosts_get_buffer);
}

}  // namespace gapscope::collector::jax
