#include "recorder/native/debug_lines.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <filesystem>
#include <optional>

namespace gapscope::recorder {
namespace {

std::optional<Dwarf_Die> unit_holding(Dwarf* dwarf, uint64_t address) {
  Dwarf_Die unit{};
  if (dwarf_addrdie(dwarf, address, &unit) != nullptr) return unit;
  // Clang writes no index of addresses.
  for (Dwarf_CU* next = nullptr;
       dwarf_get_units(dwarf, next, &next, nullptr, nullptr, &unit, nullptr) == 0;) {
    if (dwarf_haspc(&unit, address) > 0) return unit;
  }
  return {};
}

/// The functions around the address, inlined or not, innermost first.
std::vector<Dwarf_Die> functions_around(Dwarf_Die& unit, uint64_t address) {
  std::vector<Dwarf_Die> functions;
  Dwarf_Die* lexical = nullptr;
  Dwarf_Die* scopes = nullptr;
  // The first list goes on where an inlined function was defined, not where it was called.
  const int count =
      dwarf_getscopes(&unit, address, &lexical) > 0 ? dwarf_getscopes_die(lexical, &scopes) : 0;
  for (int at = 0; at < count; ++at) {
    const int tag = dwarf_tag(&scopes[at]);
    if (tag == DW_TAG_inlined_subroutine || tag == DW_TAG_subprogram)
      functions.push_back(scopes[at]);
    if (tag == DW_TAG_subprogram) break;
  }
  std::free(lexical);
  std::free(scopes);
  return functions;
}

Dwarf_Word number_in(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute{};
  Dwarf_Word value = 0;
  dwarf_formudata(dwarf_attr(&entry, name, &attribute), &value);
  return value;
}

std::string full_path(Dwarf_Die& unit, const char* file) {
  if (file == nullptr) return "";
  Dwarf_Attribute attribute{};
  const char* folder = dwarf_formstring(dwarf_attr(&unit, DW_AT_comp_dir, &attribute));
  return (std::filesystem::path(folder != nullptr ? folder : "") / file).lexically_normal();
}

}  // namespace

DebugLines::DebugLines(Elf* file)
    : dwarf_(file != nullptr ? dwarf_begin_elf(file, DWARF_C_READ, nullptr) : nullptr, dwarf_end) {}

std::vector<DebugLines::Line> DebugLines::at(uint64_t address) const {
  std::optional<Dwarf_Die> unit = dwarf_ ? unit_holding(dwarf_.get(), address) : std::nullopt;
  Dwarf_Line* row = unit ? dwarf_getsrc_die(&*unit, address) : nullptr;
  if (!unit || row == nullptr) return {};
  std::vector<Line> lines = {{full_path(*unit, dwarf_linesrc(row, nullptr, nullptr))}};
  dwarf_lineno(row, &lines.back().number);

  Dwarf_Files* files = nullptr;
  dwarf_getsrcfiles(&*unit, &files, nullptr);
  for (Dwarf_Die& function : functions_around(*unit, address)) {
    if (const char* name = dwarf_diename(&function)) lines.back().function = name;
    if (dwarf_tag(&function) != DW_TAG_inlined_subroutine) break;
    const char* file = dwarf_filesrc(files, number_in(function, DW_AT_call_file), nullptr, nullptr);
    lines.push_back(
        {full_path(*unit, file), "", static_cast<int>(number_in(function, DW_AT_call_line))});
  }
  return lines;
}

}  // namespace gapscope::recorder
