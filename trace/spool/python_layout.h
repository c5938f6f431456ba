// Where CPython keeps its threads, frames and strings, for reading them without its help: in the
// program by the collector, and from outside by `attach`. The interpreter may be in any state, so
// memory is read through a `copy(address, out, bytes)` that returns how much it could read.
#pragma once

#include <utf8cpp/utf8/unchecked.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

#include "trace/model/code_owner.h"

namespace gapscope::inline trace::spool {

/// Byte offsets into the interpreter's private structures; kAbsent where a version has no such
/// field.
struct PythonLayout {
  static constexpr int kAbsent = -1;
  int minor_version;
  int state_frame;    // the thread state's current frame, or its C frame
  int c_frame_frame;  // the C frame's current frame
  int frame_code;
  int frame_previous;
  int frame_instruction;  // a pointer into the bytecode; in 3.10, an index
  int code_first_line;
  int code_file;
  int code_name;
  int code_line_table;
  int code_bytecode;
  int ascii_data;  // where a compact string's characters begin
  int wide_data;
  /// These two are absent where they differ between patch releases, which then state them.
  int runtime_main_interpreter;
  int interpreter_threads;
  int state_thread_id;
};

/// Null for a version that we do not know.
inline const PythonLayout* python_layout(int minor_version) {
  constexpr int kAbsent = PythonLayout::kAbsent;
  static constexpr std::array<PythonLayout, 6> kLayouts = {{
      {10, 24, kAbsent, 32, 24, 96, 40, 104, 112, 120, kAbsent, 48, 72, 40, 8, 176},
      {11, 56, 8, 32, 48, 56, 72, 112, 128, 136, 184, 48, 72, 48, 16, 152},
      {12, 56, 0, 0, 8, 56, 68, 112, 128, 136, 192, 40, 56, 48, 72, 136},
      {13, 72, kAbsent, 0, 8, 56, 68, 112, 128, 136, 200, 40, 56, kAbsent, kAbsent, 152},
      {14, 72, kAbsent, 0, 8, 56, 68, 112, 128, 136, 208, 40, 56, kAbsent, kAbsent, 152},
      {15, 72, kAbsent, 0, 8, 56, 68, 112, 128, 136, 208, 40, 56, kAbsent, kAbsent, 176},
  }};
  const auto* found = std::ranges::find(kLayouts, minor_version, &PythonLayout::minor_version);
  return found != kLayouts.end() ? found : nullptr;
}

/// How much of a frame, and of a code object, holds every field that we read.
constexpr size_t kPythonFrameBytes = 104;
constexpr size_t kPythonCodeBytes = 144;
constexpr size_t kMostPythonCharacters = 1024;
constexpr size_t kMostPythonTextBytes = 4 * kMostPythonCharacters;
constexpr size_t kMostLineTableBytes = size_t{48} << 10U;

/// A field of an object that has been copied, or is known to be good.
template <typename Value>
Value field_at(const void* object, int offset) {
  Value value{};
  std::memcpy(&value, static_cast<const std::byte*>(object) + offset, sizeof(value));
  return value;
}

/// 0 if it cannot be read.
template <typename Value = uintptr_t, typename Copy>
Value copy_field(const Copy& copy, uintptr_t object, int offset) {
  Value value{};
  const uintptr_t address = object + static_cast<size_t>(offset);
  return object != 0 && copy(address, &value, sizeof(value)) == sizeof(value) ? value : Value{};
}

struct FrameFields {
  uintptr_t code;
  uintptr_t previous;
  int64_t bytecode_offset;
};

inline FrameFields frame_fields(const PythonLayout& layout, const void* frame) {
  // From 3.14 the low bits are tags.
  const uintptr_t code = field_at<uintptr_t>(frame, layout.frame_code) & ~uintptr_t{7};
  return {code, field_at<uintptr_t>(frame, layout.frame_previous),
          layout.code_bytecode == PythonLayout::kAbsent
              ? int64_t{2} * field_at<int32_t>(frame, layout.frame_instruction)
              : static_cast<int64_t>(field_at<uintptr_t>(frame, layout.frame_instruction) - code -
                                     static_cast<size_t>(layout.code_bytecode))};
}

template <typename ReadPointer>
uintptr_t top_frame(const PythonLayout& layout, uintptr_t state, const ReadPointer& read_pointer) {
  const uintptr_t first =
      state != 0 ? read_pointer(state + static_cast<size_t>(layout.state_frame)) : 0;
  if (first == 0 || layout.c_frame_frame == PythonLayout::kAbsent) return first;
  return read_pointer(first + static_cast<size_t>(layout.c_frame_frame));
}

/// Calls `visit` with a thread state's frames, innermost first, until it returns false.
template <typename Copy, typename Visit>
void for_each_python_frame(const PythonLayout& layout, uintptr_t state, const Copy& copy,
                           const Visit& visit) {
  constexpr size_t kMostFrames = 512;
  std::array<std::byte, kPythonFrameBytes> bytes{};
  uintptr_t frame = top_frame(layout, state, [&](uintptr_t at) { return copy_field(copy, at, 0); });
  for (size_t depth = 0; frame != 0 && depth < kMostFrames; ++depth) {
    if (copy(frame, bytes.data(), bytes.size()) != bytes.size()) return;
    const FrameFields fields = frame_fields(layout, bytes.data());
    if (!visit(fields)) return;
    frame = fields.previous;
  }
}

/// Calls `visit(tid, state)` for the main interpreter's threads; `runtime` is where _PyRuntime is.
/// A state that waits for its thread to start bears the id of its maker, whose own comes later.
template <typename Copy, typename Visit>
void for_each_python_thread(const PythonLayout& layout, uintptr_t runtime, const Copy& copy,
                            const Visit& visit) {
  constexpr int kStatedFirstInterpreter = 40;  // in _Py_DebugOffsets; the main one follows it
  constexpr int kStatedThreads = 72;
  constexpr int kNextState = 8;
  constexpr int kTidInPthread = 0x2d0;  // in glibc
  constexpr size_t kMostThreads = 1024;
  const bool is_stated = layout.interpreter_threads == PythonLayout::kAbsent;
  const uintptr_t interpreter =
      copy_field(copy, runtime,
                 is_stated ? copy_field<int>(copy, runtime, kStatedFirstInterpreter) + 8
                           : layout.runtime_main_interpreter);
  uintptr_t state = copy_field(
      copy, interpreter,
      is_stated ? copy_field<int>(copy, runtime, kStatedThreads) : layout.interpreter_threads);
  for (size_t count = 0; state != 0 && count < kMostThreads; ++count) {
    const uintptr_t pthread = copy_field(copy, state, layout.state_thread_id);
    if (const auto tid = copy_field<int32_t>(copy, pthread, kTidInPthread); tid > 0)
      visit(tid, state);
    state = copy_field(copy, state, kNextState);
  }
}

struct CodeFields {
  uintptr_t file;
  uintptr_t name;
  uintptr_t line_table;
  int32_t first_line;
  auto operator<=>(const CodeFields&) const = default;
};

/// Nothing if it is some other object.
inline std::optional<CodeFields> code_fields(const PythonLayout& layout, uintptr_t code_type,
                                             const void* object) {
  constexpr int kType = 8;
  if (field_at<uintptr_t>(object, kType) != code_type) return {};
  return CodeFields{field_at<uintptr_t>(object, layout.code_file),
                    field_at<uintptr_t>(object, layout.code_name),
                    field_at<uintptr_t>(object, layout.code_line_table),
                    field_at<int32_t>(object, layout.code_first_line)};
}

/// The start that str and bytes objects share; the characters of bytes begin at `string_state`.
struct TextHeader {
  uint64_t references;
  uintptr_t type;
  uint64_t length;
  uint64_t hash;
  uint32_t string_state;
};

/// Writes a compact str as UTF-8, in place: its characters are first copied to the far end of
/// `out`, which has room for 2 * kMostPythonTextBytes. Returns the length.
template <typename Copy>
uint32_t copy_python_string(const PythonLayout& layout, uintptr_t string_type, uintptr_t address,
                            const Copy& copy, std::byte* out) {
  const auto header = copy_field<TextHeader>(copy, address, 0);
  const size_t width = (header.string_state >> 2U) & 7U;
  const bool compact = (header.string_state & 32U) != 0;
  const bool ascii = (header.string_state & 64U) != 0;
  if (header.type != string_type || !compact || (width != 1 && width != 2 && width != 4)) return 0;
  std::byte* characters = out + kMostPythonTextBytes;
  const size_t bytes =
      copy(address + static_cast<size_t>(ascii ? layout.ascii_data : layout.wide_data), characters,
           std::min(header.length, kMostPythonCharacters) * width);
  auto* next = reinterpret_cast<uint8_t*>(out);
  for (size_t at = 0; at + width <= bytes; at += width) {
    uint32_t character = 0;
    std::memcpy(&character, characters + at, width);
    if (character >= 0xdc80 && character <= 0xdcff) {
      *next++ = static_cast<uint8_t>(character);  // Python's escape for a file name's raw byte
    } else {
      next = utf8::unchecked::append(character, next);
    }
  }
  return static_cast<uint32_t>(next - reinterpret_cast<uint8_t*>(out));
}

/// How the file name of the collector's embedded code begins.
constexpr std::string_view kScriptFolder = "<gapscope>/";

/// Whether the program was given with `python -c`; its words are each ended by a zero.
constexpr bool runs_command_text(std::string_view words) {
  for (size_t end = 0; (end = words.find('\0')) != std::string_view::npos;) {
    const std::string_view word = words.substr(0, end);
    words.remove_prefix(end + 1);
    if (word.ends_with(".py") || word == "-m") break;
    // A spawned worker is started that way too, and then runs the program's files.
    if (word.starts_with('-') && !word.starts_with("--") && word.ends_with('c'))
      return !words.starts_with("from multiprocessing.");
  }
  return false;
}

template <typename Folders>
Owner owner_of_python_file(std::string_view file, bool is_command_text, const Folders& user_code) {
  if (file.starts_with(kScriptFolder)) return Owner::profiler;
  // What exec() made, as a dataclass's methods or a kernel's launcher, works for its caller.
  if (file == "<string>" && !is_command_text) return Owner::standard_library;
  // From Python 3.13 on, the interpreter may put such a frame of its own under a constructor's.
  if (file == "__init__") return Owner::standard_library;
  for (const std::string_view folder : user_code) {
    if (file.starts_with(folder)) return Owner::user;
  }
  return owner_of_path(file);
}

}  // namespace gapscope::inline trace::spool
