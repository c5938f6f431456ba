#include "recorder/frames/julia_stack.h"

#include <algorithm>

namespace gapscope::recorder {

std::vector<AddressSpace::Location> julia_stack(const spool::Registers& registers,
                                                std::string_view copy,
                                                std::span<const uint64_t> return_addresses,
                                                AddressSpace& code, CompiledFrames& frames) {
  using Location = AddressSpace::Location;
  const auto is_julia = [&](Location location) { return !frames.of_julia(location).empty(); };
  std::vector<Location> callers;
  for (const uint64_t address : return_addresses) {
    if (const Location caller = code.locate(address - 1); caller.file != nullptr) {
      callers.push_back(caller);
    }
  }
  const bool callers_tell = std::ranges::any_of(callers, is_julia);

  std::vector<Location> stack;
  code.unwind(registers, copy, [&](Location location) {
    stack.push_back(location);
    return !callers_tell || !is_julia(location);
  });
  if (!callers_tell) return stack;
  const auto joint = stack.empty() ? callers.end() : std::ranges::find(callers, stack.back());
  stack.insert(stack.end(), joint != callers.end() ? joint + 1 : callers.begin(), callers.end());
  return stack;
}

}  // namespace gapscope::recorder
