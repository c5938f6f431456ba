#include "recorder/native/elf_file.h"

#include <gelf.h>
#include <sys/auxv.h>

#include <algorithm>
#include <cstring>

#include "base/open_below.h"

namespace gapscope::recorder {
namespace {

/// The kernel's clock code has no file, but every process has the same copy.
std::vector<char> our_vdso() {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const auto* image = reinterpret_cast<const char*>(getauxval(AT_SYSINFO_EHDR));
  if (image == nullptr) return {};
  const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(image);
  return {image, image + header.e_shoff + size_t{header.e_shnum} * header.e_shentsize};
}

template <typename Visit>
void for_each_section(Elf* file, const Visit& visit) {
  for (Elf_Scn* section = nullptr;
       file != nullptr && (section = elf_nextscn(file, section)) != nullptr;) {
    if (GElf_Shdr header{}; gelf_getshdr(section, &header) != nullptr) visit(section, header);
  }
}

}  // namespace

ElfFile::ElfFile(std::string path, const std::string& root) : path_(std::move(path)) {
  elf_version(EV_CURRENT);
  const FileDescriptor file = open_below(root, path_);
  if (file) elf_.reset(elf_begin(file.get(), ELF_C_READ_MMAP, nullptr));
  if (path_ == "linux-vdso.so.1") {
    image_ = our_vdso();
    elf_.reset(elf_memory(image_.data(), image_.size()));
  }
  if (!elf_) return;
  size_t file_bytes = 0;
  const char* image = elf_rawfile(elf_.get(), &file_bytes);
  elf_cntl(elf_.get(), ELF_C_FDDONE);
  GElf_Phdr segment{};
  for (int i = 0; image != nullptr && gelf_getphdr(elf_.get(), i, &segment) != nullptr; ++i) {
    if (segment.p_type == PT_GNU_EH_FRAME) unwind_index_ = segment.p_vaddr;
    if (segment.p_type == PT_LOAD && segment.p_offset <= file_bytes) {
      const std::string_view whole(image, file_bytes);
      segments_.push_back({segment.p_vaddr, whole.substr(segment.p_offset, segment.p_filesz)});
    }
  }
}

ElfFile::ElfFile(Generated object)
    : path_("[compiled by Julia]"),
      image_(object.bytes.begin(), object.bytes.end()),
      is_generated_(true) {
  elf_version(EV_CURRENT);
  elf_.reset(elf_memory(image_.data(), image_.size()));
}

std::vector<ElfFile::Range> ElfFile::code_sections() const {
  std::vector<Range> ranges;
  for_each_section(elf_.get(), [&](Elf_Scn* /*section*/, const GElf_Shdr& header) {
    const Range range{header.sh_addr, header.sh_addr + header.sh_size};
    if ((header.sh_flags & SHF_EXECINSTR) != 0 && range.start < range.end) ranges.push_back(range);
  });
  return ranges;
}

/// In an object, a symbol's value counts from its section.
uint64_t ElfFile::address_of(const Elf64_Sym& symbol) const {
  GElf_Shdr section{};
  if (is_generated_) gelf_getshdr(elf_getscn(elf_.get(), symbol.st_shndx), &section);
  return symbol.st_value + ((section.sh_flags & SHF_ALLOC) != 0 ? section.sh_addr : 0);
}

/// The compiler leaves this to the debugger, and libdw leaves it to its caller.
void ElfFile::relocate_debug_sections() {
  for_each_section(elf_.get(), [&](Elf_Scn* section, const GElf_Shdr& header) {
    GElf_Shdr target_header{};
    Elf_Scn* target = header.sh_type == SHT_RELA ? elf_getscn(elf_.get(), header.sh_info) : nullptr;
    if (gelf_getshdr(target, &target_header) == nullptr || target_header.sh_type != SHT_PROGBITS ||
        (target_header.sh_flags & SHF_ALLOC) != 0) {
      return;
    }
    Elf_Data* bytes = elf_getdata(target, nullptr);
    Elf_Data* symbols = elf_getdata(elf_getscn(elf_.get(), header.sh_link), nullptr);
    Elf_Data* relocations = elf_getdata(section, nullptr);
    if (bytes == nullptr || bytes->d_buf == nullptr) return;
    GElf_Rela relocation{};
    for (int i = 0; gelf_getrela(relocations, i, &relocation) != nullptr; ++i) {
      const uint64_t type = GELF_R_TYPE(relocation.r_info);
      const size_t width = type == R_X86_64_64 ? 8 : 4;
      GElf_Sym symbol{};
      if ((type != R_X86_64_64 && type != R_X86_64_32) || bytes->d_size < width ||
          relocation.r_offset > bytes->d_size - width ||
          gelf_getsym(symbols, static_cast<int>(GELF_R_SYM(relocation.r_info)), &symbol) ==
              nullptr) {
        continue;
      }
      const uint64_t value = address_of(symbol) + static_cast<uint64_t>(relocation.r_addend);
      std::memcpy(static_cast<char*>(bytes->d_buf) + relocation.r_offset, &value, width);
    }
  });
}

std::vector<DebugLines::Line> ElfFile::lines_at(uint64_t address) {
  if (!lines_) {
    if (is_generated_) relocate_debug_sections();
    lines_.emplace(elf_.get());
  }
  return lines_->at(address);
}

void ElfFile::read_symbols() {
  std::vector<Symbol>& symbols = symbols_.emplace();
  for_each_section(elf_.get(), [&](Elf_Scn* section, const GElf_Shdr& header) {
    if (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM) return;
    has_full_symbols_ = has_full_symbols_ || header.sh_type == SHT_SYMTAB;
    Elf_Data* data = elf_getdata(section, nullptr);
    GElf_Sym symbol{};
    for (int i = 0; data != nullptr && gelf_getsym(data, i, &symbol) != nullptr; ++i) {
      if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF) continue;
      if (const char* name = elf_strptr(elf_.get(), header.sh_link, symbol.st_name)) {
        symbols.push_back({address_of(symbol), symbol.st_size, name});
      }
    }
  });
  std::ranges::sort(symbols, {}, &Symbol::start);
}

ElfFile::Symbol ElfFile::symbol_at(uint64_t address) {
  if (!symbols_) read_symbols();
  const auto after = std::ranges::upper_bound(*symbols_, address, {}, &Symbol::start);
  if (after == symbols_->begin()) return {};
  const Symbol& symbol = *std::prev(after);
  // Assembly routines often state no size; they then reach to the next symbol.
  const bool holds =
      symbol.bytes == 0 ? after != symbols_->end() : address < symbol.start + symbol.bytes;
  return holds ? symbol : Symbol{};
}

std::string_view ElfFile::bytes_at(uint64_t address) const {
  for (const Segment& segment : segments_) {
    if (address - segment.address < segment.bytes.size()) {
      return segment.bytes.substr(address - segment.address);
    }
  }
  return {};
}

}  // namespace gapscope::recorder
