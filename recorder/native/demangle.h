#pragma once

#include <cxxabi.h>

#include <cstdlib>
#include <memory>
#include <string>
#include <string_view>

namespace gapscope::recorder {

/// A C++ symbol as its author wrote it; any other as it is.
inline std::string demangled(const char* symbol) {
  const std::unique_ptr<char, void (*)(void*)> text(
      std::string_view(symbol).starts_with("_Z")
          ? abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr)
          : nullptr,
      std::free);
  return text ? text.get() : symbol;
}

}  // namespace gapscope::recorder
