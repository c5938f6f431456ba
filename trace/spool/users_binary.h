// Whose code an executable or library is. Header-only: the collector uses it too.
#pragma once

#include "base/strings.h"

namespace gapscope::inline trace {

/// Whether the file could hold the user's own code: it is not the system's, NVIDIA's or a
/// package's.
constexpr bool may_be_users_binary(std::string_view path) {
  return !starts_with_any(path, {"/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/", "linux-vdso"}) &&
         !contains_any(path, {"/site-packages/", "/dist-packages/"}) &&
         !starts_with_any(path.substr(path.rfind('/') + 1),
                          {"libcuda.", "libcudart.", "libcupti.", "libcublas", "libcudnn",
                           "libnccl.", "libtorch", "libc10", "libpython", "libgapscope."});
}

}  // namespace gapscope::inline trace
