#include "collector/cupti/stack_keys.h"

#include <link.h>

#include <utility>

#include "collector/core/monitor.h"
#include "collector/core/safe_read.h"
#include "trace/spool/users_binary.h"

namespace gapscope::collector::cupti {
namespace {

constexpr size_t kMostDepths = 1024;
constexpr size_t kMostStacksAtOneDepth = 128;

}  // namespace

uint64_t StackKeys::key_of(std::span<const uintptr_t> stack, uint32_t function) {
  const uint64_t loads = library_loads.load(std::memory_order_relaxed);
  const std::vector<std::string> compiled = julias_objects_.take_new();
  for (const std::string& object : compiled) julia::add_code_ranges(object, julias_code_);
  if (std::exchange(loads_, loads) != loads || !compiled.empty() || seen_.size() > kMostDepths) {
    seen_.clear();
    list_users_code();
  }
  std::vector<Seen>& candidates = seen_[address_of(stack.data()) ^ uint64_t{function} << 48U];
  for (const Seen& seen : candidates) {
    const auto is_there = [&](const auto& word) { return stack[word.first] == word.second; };
    if (std::ranges::all_of(seen.words, is_there)) return seen.key;
  }
  Seen found = scan(stack);
  const uint64_t key = found.key;
  if (key != 0 && candidates.size() < kMostStacksAtOneDepth) candidates.push_back(std::move(found));
  return key;
}

StackKeys::Seen StackKeys::scan(std::span<const uintptr_t> stack) const {
  Seen seen;
  for (const Range range : users_code_) {
    for (size_t at = 0; at < stack.size(); ++at) {
      if (stack[at] - range.start >= range.bytes) continue;
      seen.words.emplace_back(at, stack[at]);
      seen.key = (seen.key ^ stack[at] ^ at << 48U) * 0x9e3779b97f4a7c15U;
      seen.key ^= seen.key >> 32U;
    }
  }
  return seen;
}

void StackKeys::list_users_code() {
  users_code_ = julias_code_;
  dl_iterate_phdr(
      [](dl_phdr_info* module, size_t /*size*/, void* list) {
        if (!may_be_users_binary(module->dlpi_name)) return 0;
        for (const ElfW(Phdr) & segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
          if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
          static_cast<std::vector<Range>*>(list)->push_back(
              {module->dlpi_addr + segment.p_vaddr, segment.p_memsz});
        }
        return 0;
      },
      &users_code_);
}

}  // namespace gapscope::collector::cupti
