#include "collector/python/frames.h"

#include <algorithm>
#include <span>

#include "collector/core/hashing.h"
#include "collector/core/language.h"
#include "collector/core/safe_read.h"
#include "collector/python/code_objects.h"

namespace gapscope::collector::python {
namespace {

constexpr size_t kFrameBytes = spool::kPythonFrameBytes;
constexpr size_t kPageBytes = 4096;

std::atomic<const Layout*> verified_layout{nullptr};

uintptr_t at(uintptr_t object, int offset) { return object + static_cast<size_t>(offset); }

using spool::FrameFields;

/// `frame` is readable for kFrameBytes.
FrameFields fields_of(const Layout& layout, uintptr_t frame) {
  return spool::frame_fields(layout, memory_at(frame, kFrameBytes).iov_base);
}

uintptr_t pointer_or_null(uintptr_t address) { return safe_read<uintptr_t>(address).value_or(0); }

/// Safe access to frames. Callers usually lie just below their callees, so one system call that
/// also fetches what precedes a frame serves several.
class FrameWindow {
 public:
  /// Where a copy of the frame is, or 0.
  uintptr_t fetch(uintptr_t frame) {
    if (frame < start_ || frame - start_ + kFrameBytes > bytes_) {
      const size_t before = std::min(frame % kPageBytes, copy_.size() - kFrameBytes);
      start_ = frame - before;
      bytes_ = safe_copy(start_, copy_.data(), before + kFrameBytes);
      if (bytes_ != before + kFrameBytes) return 0;
    }
    return address_of(copy_.data()) + (frame - start_);
  }

 private:
  uintptr_t start_ = 0;
  size_t bytes_ = 0;
  std::array<std::byte, 2048> copy_;
};

/// What lies among our callers on this thread's stack is read without a system call.
uintptr_t pointer_nearby_or_null(uintptr_t address) {
  const Thread* self = this_threads_slot;
  const uintptr_t here = address_of(__builtin_frame_address(0));
  const bool is_nearby = self != nullptr && self->stack_low <= here && here < address &&
                         address < self->stack_high &&
                         self->stack_high - address >= sizeof(uintptr_t);
  return is_nearby ? direct_read<uintptr_t>(address) : pointer_or_null(address);
}

/// Calls `visit(address, copy, fields)` for at most so many frames, innermost first.
template <typename Visit>
void walk_safely(const Layout& layout, uintptr_t state, size_t most, const Visit& visit) {
  FrameWindow window;
  uintptr_t frame = top_frame(layout, state, pointer_nearby_or_null);
  for (size_t visited = 0; frame != 0 && visited < most; ++visited) {
    const uintptr_t copy = window.fetch(frame);
    if (copy == 0) break;
    const FrameFields fields = fields_of(layout, copy);
    if (fields.code != 0) visit(frame, copy, fields);
    frame = fields.previous;
  }
}

/// Of its place and its first words, among which every version has the code and the globals.
uint64_t hash_of_frame(uintptr_t frame, uintptr_t copy) {
  uint64_t hash = frame;
  for (const uint64_t word : direct_read<std::array<uint64_t, 7>>(copy))
    hash = hash_combine(hash, word);
  return hash | uint64_t{1} << 63U;
}

/// Whether our reading of the top frame gives the objects that the public API gives.
bool agrees_with_api(const Layout& layout) {
  const Api& python = *api();
  Object* frame = python.eval_get_frame();
  Object* code = frame != nullptr ? python.object_get_attr_string(frame, "f_code") : nullptr;
  if (code == nullptr) return false;
  bool agrees = false;
  walk_safely(layout, address_of(python.gil_state_get_this_thread_state()), 1,
              [&](uintptr_t /*frame*/, uintptr_t /*copy*/, const FrameFields& fields) {
                agrees = fields.code == address_of(code);
              });
  for (const auto& [name, offset] :
       {std::pair("co_filename", layout.code_file), {"co_linetable", layout.code_line_table}}) {
    Object* value = python.object_get_attr_string(code, name);
    agrees = agrees && pointer_or_null(at(address_of(code), offset)) == address_of(value);
    python.dec_ref(value);
  }
  python.dec_ref(code);
  return agrees;
}

/// Turns the code addresses of the frames that have a hash into keys, or into 0 if they are bad.
void identify_frames(const Layout& layout, std::span<spool::CodePosition> positions,
                     std::span<const uint64_t> hashes, Stream& stream) {
  // In small batches, because a signal handler may have little stack.
  constexpr size_t kBatch = 16;
  std::array<iovec, kBatch> sources;
  std::array<uint8_t, kBatch> depths;
  std::array<std::array<std::byte, spool::kPythonCodeBytes>, kBatch> headers;
  for (size_t next = 0;;) {
    size_t wanted = 0;
    for (; next < positions.size() && wanted < kBatch; ++next) {
      if (hashes[next] == 0) continue;
      depths[wanted] = static_cast<uint8_t>(next);
      sources[wanted++] = memory_at(positions[next].code_key, spool::kPythonCodeBytes);
    }
    if (wanted == 0) return;
    const size_t got = safe_gather({sources.data(), wanted}, headers.data(), sizeof(headers)) /
                       spool::kPythonCodeBytes;
    for (size_t i = 0; i < got; ++i) {
      uint64_t& key = positions[depths[i]].code_key;
      const auto code = identify_code(layout, key, address_of(&headers[i]), stream);
      key = code ? code->key : 0;
      // A notebook's next cell may have all the addresses of the last.
      if (code && code->owner != Owner::user)
        stream.known_frame(hashes[depths[i]]) = {hashes[depths[i]], key};
    }
    if (got == wanted) continue;
    positions[depths[got]].code_key = 0;
    next = size_t{depths[got]} + 1;
  }
}

/// The thread may even be halfway through pushing a frame. Reading a code object safely takes a
/// microsecond, which is spared for the frames that earlier samples had too.
size_t read_stack(const Thread& thread, Stream& stream, const spool::Registers& /*registers*/,
                  Frames positions) {
  const Layout* layout = verified_layout.load(std::memory_order_acquire);
  if (layout == nullptr) return 0;
  std::array<uint64_t, kMaxFrames> hashes;
  size_t depth = 0;
  walk_safely(*layout, thread.interpreter_state.load(), positions.size(),
              [&](uintptr_t frame, uintptr_t copy, const FrameFields& fields) {
                const uint64_t hash = hash_of_frame(frame, copy);
                const Stream::KnownFrame known = stream.known_frame(hash);
                hashes[depth] = known.hash == hash ? 0 : hash;
                positions[depth++] = {known.hash == hash ? known.code_key : fields.code,
                                      fields.bytecode_offset};
              });
  const std::span walked = positions.first(depth);
  identify_frames(*layout, walked, hashes, stream);
  return depth - std::ranges::remove(walked, 0U, &spool::CodePosition::code_key).size();
}

struct UserFrame {
  spool::CodePosition position;
  uintptr_t code;
};

[[gnu::always_inline]] inline UserFrame find_user_frame(Thread& thread) {
  const Layout* layout = verified_layout.load(std::memory_order_acquire);
  if (layout == nullptr) return {};
  const uintptr_t state = address_of(api()->gil_state_get_this_thread_state());
  thread.interpreter_state.store(state, std::memory_order_relaxed);
  for (uintptr_t frame = top_frame(*layout, state, direct_read<uintptr_t>); frame != 0;) {
    const FrameFields fields = fields_of(*layout, frame);
    if (fields.code != 0) {
      const auto code = identify_code(*layout, fields.code, fields.code, thread.events);
      if (code && code->owner == Owner::user)
        return {{code->key, fields.bytecode_offset}, fields.code};
    }
    frame = fields.previous;
  }
  return {};
}

constexpr Language kPython{
    .user_position = user_position, .find_frames = find_frames, .read_stack = read_stack};

}  // namespace

bool enable_frames() {
  const Layout* layout = layout_of_this_interpreter();
  const bool agrees = layout != nullptr && agrees_with_api(*layout);
  api()->err_clear();
  verified_layout.store(agrees ? layout : nullptr);
  if (agrees) current_language.store(&kPython);
  return agrees;
}

void disable_frames() { verified_layout.store(nullptr); }

void find_frames(Thread& thread) {
  if (verified_layout.load(std::memory_order_acquire) == nullptr) return;
  thread.interpreter_state.store(address_of(api()->gil_state_get_this_thread_state()),
                                 std::memory_order_relaxed);
}

void find_frames_of_idle_threads() {
  const Layout* layout = verified_layout.load(std::memory_order_acquire);
  const auto is_unknown = [](const Thread* thread) {
    return thread->tid.load() > 0 && !thread->is_pooled.load() &&
           thread->interpreter_state.load() == 0;
  };
  if (layout == nullptr || std::ranges::none_of(thread_slots(), is_unknown)) return;
  spool::for_each_python_thread(*layout, address_of(api()->runtime), safe_copy,
                                [&](int32_t tid, uintptr_t state) {
                                  for (Thread* thread : thread_slots()) {
                                    if (thread->tid.load() == tid && is_unknown(thread) &&
                                        top_frame(*layout, state, pointer_or_null) != 0)
                                      thread->interpreter_state.store(state);
                                  }
                                });
}

uintptr_t current_frame(const Thread& thread) {
  const Layout* layout = verified_layout.load(std::memory_order_acquire);
  const uintptr_t state = thread.interpreter_state.load(std::memory_order_relaxed);
  return layout != nullptr ? top_frame(*layout, state, direct_read<uintptr_t>) : 0;
}

spool::CodePosition user_position(Thread& thread) { return find_user_frame(thread).position; }

spool::CodePosition position_of(CodePoint point, Thread& thread) {
  const Layout* layout = verified_layout.load(std::memory_order_acquire);
  const uintptr_t address = address_of(point.code);
  const auto code =
      layout != nullptr ? identify_code(*layout, address, address, thread.events) : std::nullopt;
  return code ? spool::CodePosition{code->key, point.bytecode_offset} : spool::CodePosition{};
}

CodePoint user_code_point(Thread& thread) {
  const UserFrame frame = find_user_frame(thread);
  return {static_cast<Object*>(memory_at(frame.code, 0).iov_base), frame.position.bytecode_offset};
}

}  // namespace gapscope::collector::python
