// The executable and libraries of another process. They are read from its memory, since their files
// may lie in a container, or have been upgraded since it began.
#pragma once

#include <map>
#include <span>

#include "attach/remote/process.h"

namespace gapscope::attach {

struct AddressRange {
  uintptr_t start = 0;
  uintptr_t end = 0;

  [[nodiscard]] bool holds(uintptr_t address) const { return start <= address && address < end; }
};

struct RemoteModule {
  std::string path;
  uintptr_t load_bias = 0;
  AddressRange extent;
  std::vector<AddressRange> code;
  AddressRange dynamic;
  bool is_executable = false;

  [[nodiscard]] std::string_view name() const {
    return std::string_view(path).substr(path.rfind('/') + 1);
  }
};

struct MemoryMap {
  /// The executable comes first.
  std::vector<RemoteModule> modules;
  AddressRange main_stack;
};

MemoryMap memory_map_of(const RemoteProcess& process);

using RemoteSymbols = std::map<std::string, AddressRange, std::less<>>;

/// Adds those of `names` that the module exports, unless `found` has them.
void find_symbols(const RemoteProcess& process, const RemoteModule& module,
                  std::span<const std::string_view> names, RemoteSymbols& found);

}  // namespace gapscope::attach
