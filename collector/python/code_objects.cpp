#include "collector/python/code_objects.h"

#include "collector/core/hashing.h"
#include "collector/core/safe_read.h"
#include "collector/core/session.h"

namespace gapscope::collector::python {
namespace {

using spool::CodeFields;
using spool::TextHeader;

uint32_t copy_string(const Layout& layout, uintptr_t address, std::byte* out) {
  return spool::copy_python_string(layout, address_of(api()->unicode_type), address, safe_copy,
                                   out);
}

std::optional<Owner> define(const Layout& layout, uint64_t key, const CodeFields& fields,
                            Stream& stream) {
  const auto table = safe_read<TextHeader>(fields.line_table);
  if (!table || table->type != address_of(api()->bytes_type)) return {};
  const size_t table_bytes = std::min(table->length, spool::kMostLineTableBytes);
  spool::CodeRecord record{
      .key = key, .python_minor = layout.minor_version, .first_line = fields.first_line};
  std::byte* out =
      stream.reserve(sizeof(record) + 3 * spool::kMostPythonTextBytes + spool::padded(table_bytes));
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
  return spool::owner_of_python_file(file, settings().runs_command_text,
                                     settings().user_code_folders);
}

std::optional<Code> identify_code(const Layout& layout, uintptr_t address, uintptr_t header,
                                  Stream& stream) {
  const std::optional<CodeFields> found = spool::code_fields(
      layout, address_of(api()->code_type), memory_at(header, spool::kPythonCodeBytes).iov_base);
  if (!found) return {};
  const CodeFields& fields = *found;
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
