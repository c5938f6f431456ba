// Stands in front of a function of a library that is loaded already. Unlike a symbol of ours, this
// works whether or not we were preloaded, and leaves a process that is not recorded as it is.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace gapscope::collector {

struct ImportHook {
  std::string_view symbol;
  void* hosts;
  void* replacement;
};

/// A pointer through which a library calls a function of another. Rewriting it leaves the
/// function's address, as the program may take it, the same.
struct ImportSlot {
  void** place;
  /// The loader has made its page read-only.
  bool is_sealed;
  void* hosts;
  void* replacement;

  [[nodiscard]] bool hook() const;
  /// Leaves a slot alone that a third party has taken since.
  void unhook() const;
};

/// Those of the libraries whose file names begin with `library`, in the order of `hooks`.
std::vector<ImportSlot> find_import_slots(std::string_view library,
                                          std::span<const ImportHook> hooks);

}  // namespace gapscope::collector
