#include "collector/julia/probe.h"

#include <algorithm>

#include "collector/core/events.h"
#include "collector/core/language.h"
#include "collector/core/session.h"
#include "collector/core/symbols.h"
#include "collector/core/threads.h"
#include "collector/julia/code_objects.h"
#include "collector/julia/frames.h"
#include "collector/julia/matrix_products.h"
#include "collector/python/probe.h"
#include "collector/sampler/new_threads.h"
#include "trace/model/code_owner.h"
#include "trace/spool/host.h"
#include "trace/spool/julia_records.h"

// Null in a process without Julia, which a dlsym that fails would take far longer to tell.
extern "C" [[gnu::weak, gnu::visibility("default")]] int jl_is_initialized();

namespace gapscope::collector::julia {
namespace {

constexpr uint64_t kCollectionToken = 1;
constexpr size_t kPieceBytes = size_t{16} << 10U;
/// The recorder keeps every object in memory.
constexpr uint64_t kMostCodeBytes = uint64_t{1} << 30U;

/// A blocked thread has no frame pointer to follow, and libuv keeps large arrays on the stack.
constexpr Language kJulia{.read_stack = read_stack, .blocked_stack_bytes = size_t{32} << 10U};

// Both are the monitor's, for one spool.
constinit CodeObjects objects;
uint64_t spooled_bytes = 0;

void before_collection(int kind) {
  constexpr int kFull = 1;  // JL_GC_FULL
  begin_event(EventKind::gc, kind == kFull ? "gc full" : "gc", kCollectionToken);
}

void after_collection(int /*kind*/) { end_event(kCollectionToken); }

bool watch_collections() {
  void (*set_before)(void (*)(int), int) = nullptr;
  void (*set_after)(void (*)(int), int) = nullptr;
  if (!find_symbol(RTLD_DEFAULT, "jl_gc_set_cb_pre_gc", set_before) ||
      !find_symbol(RTLD_DEFAULT, "jl_gc_set_cb_post_gc", set_after)) {
    return false;
  }
  set_before(before_collection, 1);
  set_after(after_collection, 1);
  return true;
}

/// Julia starts itself again to precompile each package.
bool only_precompiles() {
  std::array<char, 4096> command{};
  return contains(spool::read_small_file("/proc/self/cmdline", command), "--output-ji");
}

void warn_from(Stream& stream, std::string_view message) {
  stream.append(spool::WarningRecord{.message_bytes = message.size()}, message);
}

bool is_attached() { return current_language.load(std::memory_order_relaxed) == &kJulia; }

void attach() {
  if (jl_is_initialized == nullptr || python::is_present() || only_precompiles()) return;
  // libjulia only passes calls on to this library, and has loaded it by now.
  void* runtime = loaded_library("libjulia-internal.so");
  void* runtimes_code = nullptr;
  const bool is_ready =
      runtime != nullptr && find_symbol(runtime, "ijl_is_initialized", runtimes_code);
  if (is_ready && jl_is_initialized() == 0) current_language.store(&kJulia);
  activate_with_native_work();
  if (!is_recording()) return current_language.store(&kNoLanguage);
  if (!is_attached()) {
    return warn("this Julia does not start as expected, so its lines were not recorded");
  }
  export_value("ENABLE_GDBLISTENER", "1");
  sampler::watch_new_threads(sampler::ThreadOrigin::language, runtimes_code);
  find_top_level(runtime);
  if (!CodeObjects::find_list())
    warn("this Julia lists no compiled code, so samples have no lines");
  if (!watch_collections()) warn("Julia's garbage collections could not be recorded");
}

void reset() {
  objects = {};
  spooled_bytes = 0;
}

void tick(Stream& stream) {
  if (!is_attached()) return;
  if (const char* problem = watch_products()) warn_from(stream, problem);
  for (const std::string& object : objects.take_new()) {
    if (spooled_bytes > kMostCodeBytes) return;
    for (size_t offset = 0; offset < object.size(); offset += kPieceBytes) {
      const std::string_view piece = std::string_view(object).substr(offset, kPieceBytes);
      stream.append(spool::JuliaCodeRecord{.object_bytes = object.size(),
                                           .offset_bytes = static_cast<uint32_t>(offset),
                                           .piece_bytes = static_cast<uint32_t>(piece.size())},
                    piece);
    }
    spooled_bytes += object.size();
    if (spooled_bytes > kMostCodeBytes) {
      warn_from(stream, "Julia compiled over 1 GiB of code, and what came later has no lines");
    }
  }
}

}  // namespace

constinit const Probe kProbe{
    .on_load = attach,
    .reset = reset,
    .on_tick = tick,
};

}  // namespace gapscope::collector::julia
