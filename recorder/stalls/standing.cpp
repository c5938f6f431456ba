#include "recorder/stalls/standing.h"

#include "base/strings.h"
#include "frameworks/libraries/frame_signs.h"

namespace gapscope::recorder {
namespace {

using analyzers::StalledOn;

constexpr size_t kMostStackFrames = 24;

/// From the innermost frame to the user's.
template <typename Test>
bool any_frame_under_users(const Trace& trace, StackId stack, const Test& test) {
  for (; is_set(stack); stack = trace.stacks[stack].caller) {
    const Frame& frame = trace.frames[trace.stacks[stack].frame];
    if (frame.owner == Owner::user) break;
    if (test(trace.strings[frame.file], trace.strings[frame.function])) return true;
  }
  return false;
}

std::string native_frame_of(const Trace& trace, StackId stack) {
  for (; is_set(stack); stack = trace.stacks[stack].caller) {
    const Frame& frame = trace.frames[trace.stacks[stack].frame];
    const std::string_view path = trace.strings[frame.file];
    const std::string_view library = path.substr(path.rfind('/') + 1);
    if (is_set(frame.function) && !starts_with_any(library, {"libc.so", "libc-", "libpthread"}))
      return std::string(trace.strings[frame.function]) + " in " + std::string(library);
  }
  return "";
}

bool awaits_python_lock(const Trace& trace, const Sample& sample) {
  return starts_with_any(native_frame_of(trace, sample.native_stack),
                         {"PyThread_acquire_lock", "_PySemaphore_", "_PyParkingLot_"});
}

StalledOn awaited_in(const Trace& trace, const Sample& sample) {
  const auto is_in = [&](std::string_view module, std::string_view name = "") {
    return any_frame_under_users(trace, sample.stack,
                                 [&](std::string_view file, std::string_view function) {
                                   return file.ends_with(module) && function.ends_with(name);
                                 });
  };
  if (sample.activity == Activity::communication) return StalledOn::collective;
  if (sample.activity == Activity::launch) return StalledOn::device;
  if (any_frame_under_users(trace, sample.stack,
                            [](std::string_view file, std::string_view) {
                              return frameworks::is_loader_code(file);
                            }) &&
      !frameworks::makes_batch(trace, sample.stack))
    return StalledOn::loader;
  if (is_in("/queue.py") || is_in("/multiprocessing/queues.py")) return StalledOn::queue;
  if (is_in("/threading.py", "join")) return StalledOn::thread;
  switch (sample.activity) {
    case Activity::lock: return StalledOn::lock;
    case Activity::io: return StalledOn::read;
    case Activity::sleep: return StalledOn::sleep;
    default: return awaits_python_lock(trace, sample) ? StalledOn::lock : StalledOn::unknown;
  }
}

}  // namespace

analyzers::StalledThread standing_of(const Trace& trace, const Sample& sample) {
  analyzers::StalledThread thread{
      .tid = trace.tracks[sample.track].number,
      .makes_batch = frameworks::makes_batch(trace, sample.stack),
      .waits_for = awaited_in(trace, sample),
      .place = analyzers::location_of(trace, trace.stacks[sample.stack].user_frame),
      .native_frame = native_frame_of(trace, sample.native_stack)};
  for (StackId at = sample.stack; is_set(at) && thread.stack.size() < kMostStackFrames;
       at = trace.stacks[at].caller)
    thread.stack.push_back(analyzers::location_of(trace, trace.stacks[at].frame));
  return thread;
}

bool may_be_users(const Trace& trace, const Sample& sample) {
  return is_set(sample.stack) ? is_set(trace.stacks[sample.stack].user_frame)
                              : awaits_python_lock(trace, sample);
}

bool awaits_children(const Trace& trace, const Sample& sample) {
  return any_frame_under_users(trace, sample.stack, [](std::string_view file, std::string_view) {
    return contains_any(
        file, {"/multiprocessing/spawn.py", "/multiprocessing/popen_", "/multiprocessing/pool.py",
               "/concurrent/futures/", "/subprocess.py"});
  });
}

bool is_meant_to_wait(const Trace& trace, const Sample& sample) {
  const Frame& users = trace.frames[trace.stacks[sample.stack].user_frame];
  const std::string source = " " + std::string(trace.strings[users.source]);
  if (!is_set(users.file) ||
      contains_any(source, {" input(", "=input(", "(input(", "os.system(", "plt.show("}))
    return true;
  const auto waits_by_design = [](std::string_view file, std::string_view /*function*/) {
    return contains_any(file, {"/subprocess.py", "/pdb.py", "/bdb.py", "/matplotlib/", "/gradio/",
                               "/socketserver.py"});
  };
  if (any_frame_under_users(trace, sample.stack, waits_by_design)) return true;
  return is_serving(trace, sample);
}

bool is_serving(const Trace& trace, const Sample& sample) {
  using enum frameworks::Sign;
  for (StackId at = sample.stack; is_set(at); at = trace.stacks[at].caller) {
    const Frame& frame = trace.frames[trace.stacks[at].frame];
    const frameworks::SignSet signs = frameworks::signs_of(trace, frame);
    if (signs.has(serves) || signs.has(accepts) || signs.has(event_loop) ||
        signs.has(native_event_loop))
      return true;
    // A notebook's cell runs inside an event loop.
    if (frame.owner == Owner::user) break;
  }
  return false;
}

}  // namespace gapscope::recorder
