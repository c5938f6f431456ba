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

bool rewrite(const Imports& imports, uintptr_t slot, void* replacement) {
  const bool is_sealed = imports.sealed_start <= slot && slot < imports.sealed_end;
  void* page = pointer_to<void>(page_of(slot));
  if (is_sealed && mprotect(page, 1, PROT_READ | PROT_WRITE) != 0) return false;
  std::atomic_ref(*pointer_to<void*>(slot)).store(replacement);
  if (is_sealed) mprotect(page, 1, PROT_READ);
  return true;
}

}  // namespace

void hook_imports(std::string_view library, std::span<ImportHook> hooks) {
  std::pair search(library, hooks);
  dl_iterate_phdr(
      [](dl_phdr_info* module, size_t /*size*/, void* data) {
        const auto& [prefix, wanted] = *static_cast<decltype(search)*>(data);
        const std::string_view path = module->dlpi_name;
        if (!path.substr(path.rfind('/') + 1).starts_with(prefix)) return 0;
        const Imports imports = imports_of(*module);
        for (const ElfW(Rela) & call : imports.calls) {
          const std::string_view name =
              imports.names + imports.symbols[ELF64_R_SYM(call.r_info)].st_name;
          for (ImportHook& hook : wanted) {
            if (name == hook.symbol &&
                rewrite(imports, module->dlpi_addr + call.r_offset, hook.replacement))
              ++hook.slots;
          }
        }
        return 0;
      },
      &search);
}

}  // namespace gapscope::collector
