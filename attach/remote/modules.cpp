#include "attach/remote/modules.h"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <sstream>

#include "trace/spool/host.h"
#include "trace/spool/python_layout.h"

namespace gapscope::attach {
namespace {

using spool::copy_field;

std::optional<RemoteModule> module_at(const RemoteProcess& process, uintptr_t start) {
  const auto header = copy_field<Elf64_Ehdr>(process, start, 0);
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_machine != EM_X86_64) return {};
  RemoteModule module{.extent = {start, 0}};
  for (const Elf64_Phdr& segment :
       process.array_at<Elf64_Phdr>(start + header.e_phoff, header.e_phnum)) {
    if (segment.p_type == PT_LOAD && module.extent.end == 0)
      module.load_bias = start - (segment.p_vaddr - segment.p_offset);
    const uintptr_t at = module.load_bias + segment.p_vaddr;
    const AddressRange range{at, at + segment.p_memsz};
    if (segment.p_type == PT_DYNAMIC) module.dynamic = range;
    if (segment.p_type != PT_LOAD) continue;
    module.extent.end = std::max(module.extent.end, range.end);
    if ((segment.p_flags & PF_X) != 0) module.code.push_back(range);
  }
  return module;
}

/// No header states it. The last chain of the hash table ends at the last symbol.
size_t count_hashed_symbols(const RemoteProcess& process, uintptr_t table) {
  struct Header {
    uint32_t buckets;
    uint32_t first_symbol;
    uint32_t filter_words;
    uint32_t filter_shift;
  };
  const auto header = copy_field<Header>(process, table, 0);
  const uintptr_t buckets_at = table + sizeof(header) + size_t{8} * header.filter_words;
  const auto buckets = process.array_at<uint32_t>(buckets_at, header.buckets);
  uint32_t last = buckets.empty() ? 0 : std::ranges::max(buckets);
  if (last < header.first_symbol) return 0;
  const uintptr_t chains_at = buckets_at + size_t{4} * header.buckets;
  for (uint32_t hash = 0; hash % 2 == 0; ++last) {
    if (process(chains_at + size_t{4} * (last - header.first_symbol), &hash, 4) != 4) return 0;
  }
  return last;
}

}  // namespace

MemoryMap memory_map_of(const RemoteProcess& process) {
  constexpr std::string_view kDeleted = " (deleted)";
  std::error_code ended;
  const std::string executable =
      std::filesystem::read_symlink("/proc/" + std::to_string(process.pid) + "/exe", ended);
  MemoryMap map;
  std::vector<uintptr_t> code_ends;
  std::istringstream lines(proc_text(process.pid, "maps"));
  // "start-end rwxp offset device inode    path"
  for (std::string line; std::getline(lines, line);) {
    const auto hex_at = [&](size_t at) {
      return spool::integer_or<uintptr_t>("0x" + line.substr(at, 16), 0);
    };
    const AddressRange range{hex_at(0), hex_at(line.find('-') + 1)};
    const std::string_view rights = spool::word_at(line, 1);
    std::string path = line.substr(std::min(line.find_first_of("/["), line.size()));
    if (path == "[stack]") map.main_stack = range;
    if (contains(rights, "x")) code_ends.push_back(range.end);
    const bool is_file = path.starts_with('/') && !path.starts_with("/dev/");
    if ((!is_file && path != "[vdso]") || !rights.ends_with('p') ||
        spool::word_at(line, 2) != "00000000")
      continue;
    if (std::optional<RemoteModule> module = module_at(process, range.start)) {
      module->is_executable = path == executable;
      if (path.ends_with(kDeleted)) path.resize(path.size() - kDeleted.size());
      module->path = is_file ? path : "linux-vdso.so.1";
      map.modules.push_back(std::move(*module));
    }
  }
  // A library may also be mapped as data, to print a backtrace.
  std::erase_if(map.modules, [&](const RemoteModule& module) {
    if (module.code.empty()) return true;
    const auto end = std::ranges::upper_bound(code_ends, module.code.front().start);
    return end == code_ends.end() || *end > module.extent.end + static_cast<size_t>(getpagesize());
  });
  std::ranges::stable_partition(map.modules, &RemoteModule::is_executable);
  return map;
}

void find_symbols(const RemoteProcess& process, const RemoteModule& module,
                  std::span<const std::string_view> names, RemoteSymbols& found) {
  std::map<int64_t, uint64_t> dynamic;
  for (const Elf64_Dyn& entry : process.array_at<Elf64_Dyn>(
           module.dynamic.start, (module.dynamic.end - module.dynamic.start) / sizeof(Elf64_Dyn)))
    dynamic.emplace(entry.d_tag, entry.d_un.d_val);
  // The loader has added the bias, unless it has not got there yet or the section is read-only.
  const auto address = [&](int64_t tag) {
    return dynamic[tag] + (module.extent.holds(dynamic[tag]) ? 0 : module.load_bias);
  };
  const size_t count = dynamic.contains(DT_GNU_HASH)
                           ? count_hashed_symbols(process, address(DT_GNU_HASH))
                           : copy_field<uint32_t>(process, address(DT_HASH), 4);
  std::vector<char> texts = process.array_at<char>(address(DT_STRTAB), dynamic[DT_STRSZ]);
  texts.push_back('\0');
  for (const Elf64_Sym& symbol : process.array_at<Elf64_Sym>(address(DT_SYMTAB), count)) {
    if (symbol.st_shndx == SHN_UNDEF || symbol.st_name >= texts.size()) continue;
    const std::string_view name = &texts[symbol.st_name];
    const uintptr_t start = module.load_bias + symbol.st_value;
    if (std::ranges::count(names, name) > 0)
      found.emplace(name, AddressRange{start, start + symbol.st_size});
  }
}

}  // namespace gapscope::attach
