#include "collector/julia/code_objects.h"

#include <elf.h>

#include <algorithm>
#include <atomic>
#include <utility>

#include "collector/core/safe_read.h"
#include "collector/core/symbols.h"

namespace gapscope::collector::julia {
namespace {

constexpr uint64_t kLargestObjectBytes = uint64_t{64} << 20U;
constexpr size_t kMostEntriesAtOnce = size_t{1} << 20U;

struct Descriptor {
  uint32_t version;
  uint32_t action;
  uintptr_t relevant_entry;
  std::atomic<uintptr_t> first_entry;
};

struct Entry {
  uintptr_t next;
  uintptr_t previous;
  uintptr_t object;
  uint64_t object_bytes;
};

std::atomic<const Descriptor*> list{nullptr};

}  // namespace

bool CodeObjects::find_list() {
  void* compiler = loaded_library("libjulia-codegen.so");
  const Descriptor* found = nullptr;
  if (compiler == nullptr || !find_symbol(compiler, "__jit_debug_descriptor", found) ||
      found->version != 1) {
    return false;
  }
  list.store(found);
  return true;
}

std::vector<std::string> CodeObjects::take_new() {
  const Descriptor* descriptor = list.load(std::memory_order_relaxed);
  if (descriptor == nullptr) return {};
  uintptr_t address = descriptor->first_entry.load();
  const uintptr_t known = std::exchange(newest_entry_, address);
  std::vector<std::string> objects;
  // Entries are added in front. They are freed only as the process ends, hence the safe reads.
  for (size_t seen = 0; address != known && address != 0 && seen < kMostEntriesAtOnce; ++seen) {
    const std::optional<Entry> entry = safe_read<Entry>(address);
    if (!entry) break;
    std::string object(entry->object_bytes <= kLargestObjectBytes ? entry->object_bytes : 0, '\0');
    if (safe_copy(entry->object, object.data(), object.size()) == object.size() &&
        object.size() >= sizeof(Elf64_Ehdr) && object.starts_with(ELFMAG)) {
      objects.push_back(std::move(object));
    }
    address = entry->next;
  }
  std::ranges::reverse(objects);
  return objects;
}

void add_code_ranges(const std::string& object, std::vector<CodeRange>& ranges) {
  constexpr uintptr_t kNearBytes = 4096;
  const auto file = direct_read<Elf64_Ehdr>(address_of(object.data()));
  if (file.e_shoff > object.size()) return;
  const size_t sections =
      std::min<size_t>(file.e_shnum, (object.size() - file.e_shoff) / sizeof(Elf64_Shdr));
  for (size_t index = 0; index < sections; ++index) {
    const auto section = direct_read<Elf64_Shdr>(address_of(object.data()) + file.e_shoff +
                                                 index * sizeof(Elf64_Shdr));
    if ((section.sh_flags & SHF_EXECINSTR) == 0 || section.sh_size == 0) continue;
    if (!ranges.empty() &&
        section.sh_addr - (ranges.back().start + ranges.back().bytes) < kNearBytes) {
      ranges.back().bytes = section.sh_addr + section.sh_size - ranges.back().start;
    } else {
      ranges.push_back({section.sh_addr, section.sh_size});
    }
  }
}

}  // namespace gapscope::collector::julia
