#include "recorder/frames/line_table.h"

namespace gapscope::recorder {
namespace {

// In both formats an instruction may have no line; it then counts for the line before it.

/// Python 3.10: pairs of a bytecode length and a line change.
int64_t line_change_in_pairs(std::string_view table, int64_t offset, bool& found) {
  constexpr int8_t kNoLine = -128;
  int64_t change = 0;
  for (size_t at = 0; at + 1 < table.size() && !found; at += 2) {
    if (static_cast<int8_t>(table[at + 1]) != kNoLine) change += static_cast<int8_t>(table[at + 1]);
    offset -= static_cast<uint8_t>(table[at]);
    found = offset < 0;
  }
  return change;
}

int64_t signed_varint(std::string_view bytes) {
  uint32_t value = 0;
  for (size_t at = 0; at < bytes.size() && at < 5; ++at) {
    const auto byte = static_cast<uint8_t>(bytes[at]);
    value |= (byte & 63U) << (6 * at);
    if ((byte & 64U) == 0) break;
  }
  const int64_t magnitude = value >> 1U;
  return (value & 1U) != 0 ? -magnitude : magnitude;
}

/// Python 3.11 on: entries begin with a byte 1ffffnnn, for a form and a count of instructions.
int64_t line_change_in_locations(std::string_view table, int64_t offset, bool& found) {
  int64_t change = 0;
  for (size_t at = 0; at < table.size() && !found; ++at) {
    const auto head = static_cast<uint8_t>(table[at]);
    if ((head & 128U) == 0) continue;
    const unsigned form = (head >> 3U) & 15U;
    if (form == 11 || form == 12) change += form - 10;
    if (form == 13 || form == 14) change += signed_varint(table.substr(at + 1));
    offset -= int64_t{2} * ((head & 7U) + 1);
    found = offset < 0;
  }
  return change;
}

}  // namespace

int32_t line_at(int python_minor, std::string_view line_table, int32_t first_line,
                int64_t bytecode_offset) {
  if (bytecode_offset < 0) return first_line;  // the frame has not started yet
  bool found = false;
  const int64_t change = python_minor <= 10
                             ? line_change_in_pairs(line_table, bytecode_offset, found)
                             : line_change_in_locations(line_table, bytecode_offset, found);
  return found ? static_cast<int32_t>(first_line + change) : 0;
}

}  // namespace gapscope::recorder
