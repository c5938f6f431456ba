#include "collector/core/import_slots.h"

#include <link.h>
#include <sys/mman.h>

#include <atomic>

#include "collector/core/safe_read.h"

namespace gapscope::collector {
namespace {

template <typename Value>
Value* pointer_to(uintptr_t address) {
  return static_cast<Value*>(memory_at(address, 0).iov_base);
}

struct Imports {
  const ElfW(Sym) * symbols = nullptr;
  const char* names = nullptr;
  std::span<const ElfW(Rela)> calls;
  /// The pages that the loader has made read-only.
  uintptr_t sealed_start = 0;
  uintptr_t sealed_end = 0;
};

uintptr_t page_of(uintptr_t address) { return address & -static_cast<uintptr_t>(getpagesize()); }

Imports imports_of(const dl_phdr_info& module) {
  Imports imports;
  uintptr_t calls = 0;
  size_t call_bytes = 0;
  for (const ElfW(Phdr) & segment : std::span(module.dlpi_phdr, module.dlpi_phnum)) {
    const uintptr_t start = module.dlpi_addr + segment.p_vaddr;
    if (segment.p_type == PT_GNU_RELRO) {
      imports.sealed_start = page_of(start);
      imports.sealed_end = page_of(start + segment.p_memsz);
    }
    if (segment.p_type != PT_DYNAMIC) continue;
    for (const auto* entry = pointer_to<ElfW(Dyn)>(start); entry->d_tag != DT_NULL; ++entry) {
      // The loader has added the base, unless the table is read-only.
      const uintptr_t value = entry->d_un.d_ptr;
      const uintptr_t address = value < module.dlpi_addr ? module.dlpi_addr + value : value;
      if (entry->d_tag == DT_SYMTAB) imports.symbols = pointer_to<ElfW(Sym)>(address);
      if (entry->d_tag == DT_STRTAB) imports.names = pointer_to<char>(address);
      if (entry->d_tag == DT_JMPREL) calls = address;
      if (entry->d_tag == DT_PLTRELSZ) call_bytes = value;
    }
  }
  if (imports.symbols != nullptr && imports.names != nullptr && calls != 0)
    imports.calls = {pointer_to<ElfW(Rela)>(calls), call_bytes / sizeof(ElfW(Rela))};
  return imports;
}

bool rewrite(const ImportSlot& slot, void* value) {
  void* page = pointer_to<void>(page_of(address_of(slot.place)));
  if (slot.is_sealed && mprotect(page, 1, PROT_READ | PROT_WRITE) != 0) return false;
  std::atomic_ref(*slot.place).store(value);
  if (slot.is_sealed) mprotect(page, 1, PROT_READ);
  return true;
}

void add_slots(const dl_phdr_info& module, const ImportHook& hook, std::vector<ImportSlot>& slots) {
  const Imports imports = imports_of(module);
  for (const ElfW(Rela) & call : imports.calls) {
    if (hook.symbol != imports.names + imports.symbols[ELF64_R_SYM(call.r_info)].st_name) continue;
    const uintptr_t place = module.dlpi_addr + call.r_offset;
    slots.push_back({pointer_to<void*>(place),
                     imports.sealed_start <= place && place < imports.sealed_end, hook.hosts,
                     hook.replacement});
  }
}

}  // namespace

bool ImportSlot::hook() const { return rewrite(*this, replacement); }

void ImportSlot::unhook() const {
  if (std::atomic_ref(*place).load() == replacement) rewrite(*this, hosts);
}

std::vector<ImportSlot> find_import_slots(std::string_view library,
                                          std::span<const ImportHook> hooks) {
  struct Search {
    std::string_view library;
    std::span<const ImportHook> hooks;
    std::vector<ImportSlot> slots;
  } search{library, hooks};
  dl_iterate_phdr(
      [](dl_phdr_info* module, size_t /*size*/, void* data) {
        auto& [prefix, wanted, slots] = *static_cast<Search*>(data);
        const std::string_view path = module->dlpi_name;
        if (!path.substr(path.rfind('/') + 1).starts_with(prefix)) return 0;
        for (const ImportHook& hook : wanted) add_slots(*module, hook, slots);
        return 0;
      },
      &search);
  return search.slots;
}

}  // namespace gapscope::collector
