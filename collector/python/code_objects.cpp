#include "collector/python/code_objects.h"

#include <utf8cpp/utf8/unchecked.h>

#include "collector/core/hashing.h"
#include "collector/core/safe_read.h"
#include "collector/core/session.h"
#include "collector/python/scripts.h"
#include "trace/model/code_owner.h"

namespace gapscope::collector::python {
namespace {

constexpr size_t kMaxCharacters = 1024;
constexpr size_t kMaxTextBytes = 4 * kMaxCharacters;
constexpr size_t kMaxLineTableBytes = size_t{48} << 10U;
constexpr size_t kTypeOffset = 8;

/// The start that str and bytes objects share; the characters of bytes begin at `string_state`.
struct TextHeader {
  uint64_t references;
  uintptr_t type;
  uint64_t length;
  uint64_t hash;
  uint32_t string_state;
};

/// Writes a compact str as UTF-8, in place: its characters are first copied to the far end of
/// `out`, which has room for 2 * kMaxTextBytes. Returns the length.
uint32_t copy_string(const Layout& layout, uintptr_t address, std::byte* out) {
  const auto header = safe_read<TextHeader>(address);
  if (!header || header->type != address_of(api()->unicode_type)) return 0;
  const size_t width = (header->string_state >> 2U) & 7U;
  const bool compact = (header->string_state & 32U) != 0;
  const bool ascii = (header->string_state & 64U) != 0;
  if (!compact || (width != 1 && width != 2 && width != 4)) return 0;
  const std::byte* characters = out + kMaxTextBytes;
  const size_t bytes =
      safe_copy(address + static_cast<size_t>(ascii ? layout.ascii_data : layout.wide_data),
                out + kMaxTextBytes, std::min(header->length, kMaxCharacters) * width);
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

struct CodeFields {
  uintptr_t file;
  uintptr_t name;
  uintptr_t line_table;
  int32_t first_line;
};

std::optional<Owner> define(const Layout& layout, uint64_t key, const CodeFields& fields,
                            Stream& stream) {
  const auto table = safe_read<TextHeader>(fields.line_table);
  if (!table || table->type != address_of(api()->bytes_type)) return {};
  const size_t table_bytes = std::min(table->length, kMaxLineTableBytes);
  spool::CodeRecord record{
      .key = key, .python_minor = layout.minor_version, .first_line = fields.first_line};
  std::byte* out = stream.reserve(sizeof(record) + 3 * kMaxTextBytes + spool::padded(table_bytes));
  if (out == nullptr) return {};
  out += sizeof(record);
  record.file_bytes = copy_string(layout, fields.file, out);
  record.owner = owner_of_file({reinterpret_cast<char*>(out), record.file_bytes});
  out += spool::padded(record.file_bytes);
  record.function_bytes = copy_string(layout, fields.name, out);
  out += spool::padded(record.function_bytes);
  record.line_table_bytes = static_cast<uint32_t>(
      safe_copy(fields.line_table + offsetof(TextHeader, string_state), out, table_bytes));
  if (record.file_bytes == 0) return {};
  stream.commit(record, out + spool::padded(record.line_table_bytes));
  return record.owner;
}

}  // namespace

Owner owner_of_file(std::string_view file) {
  if (file.starts_with(kScriptFolder)) return Owner::profiler;
  // What exec() made, as a dataclass's methods or a kernel's launcher, works for its caller.
  if (file == "<string>" && !settings().runs_command_text) return Owner::standard_library;
  // From Python 3.13 on, the interpreter may put such a frame of its own under a constructor's.
  if (file == "__init__") return Owner::standard_library;
  for (const std::string& folder : settings().user_code_folders) {
    if (file.starts_with(folder)) return Owner::user;
  }
  return owner_of_path(file);
}

std::optional<Code> identify_code(const Layout& layout, uintptr_t address, uintptr_t header,
                                  Stream& stream) {
  if (direct_read<uintptr_t>(header + kTypeOffset) != address_of(api()->code_type)) return {};
  const auto field = [&](int offset) { return header + static_cast<size_t>(offset); };
  const CodeFields fields{direct_read<uintptr_t>(field(layout.code_file)),
                          direct_read<uintptr_t>(field(layout.code_name)),
                          direct_read<uintptr_t>(field(layout.code_line_table)),
                          direct_read<int32_t>(field(layout.code_first_line))};
  // Addresses are reused, so the key also covers what the object points to.
  uint64_t key = address;
  for (const uint64_t part :
       {fields.file, fields.name, fields.line_table, static_cast<uint64_t>(fields.first_line)}) {
    key = hash_combine(key, part);
  }
  Stream::KnownCode& known = stream.known_code(key);
  if (known.key != key) {
    const std::optional<Owner> owner = define(layout, key, fields, stream);
    if (!owner) return {};
    known = {key, *owner};
  }
  return Code{key, known.owner};
}

}  // namespace gapscope::collector::python
