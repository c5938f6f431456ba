#pragma once

#include <dlfcn.h>
#include <link.h>

#include <string>
#include <string_view>

namespace gapscope::collector {

/// Sets `target`, a pointer to a function or object, to the named symbol; false if it is absent.
template <typename Pointer>
bool find_symbol(void* library, const char* name, Pointer& target) {
  target = reinterpret_cast<Pointer>(dlsym(library, name));
  if (target == nullptr) dlerror();  // or the host's next dlerror() would report our miss
  return target != nullptr;
}

/// The handle of the loaded library whose file name begins so, whatever its version; or null.
inline void* loaded_library(std::string_view name) {
  std::pair<std::string_view, std::string> search(name, "");
  dl_iterate_phdr(
      [](dl_phdr_info* module, size_t /*size*/, void* data) {
        auto& [wanted, found] = *static_cast<decltype(search)*>(data);
        const std::string_view path = module->dlpi_name;
        if (!path.substr(path.rfind('/') + 1).starts_with(wanted)) return 0;
        found = path;
        return 1;
      },
      &search);
  if (search.second.empty()) return nullptr;
  void* library = dlopen(search.second.c_str(), RTLD_NOLOAD | RTLD_LAZY);
  if (library == nullptr) dlerror();
  return library;
}

}  // namespace gapscope::collector
