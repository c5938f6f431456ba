// Whose code a source file is. Header-only and allocation-free: the collector uses it too.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <string_view>

#include "base/strings.h"
#include "trace/model/vocabulary.h"

namespace gapscope::inline trace {

/// The owner of a path given from the top of its package, as in "torch/nn/functional.py".
constexpr Owner owner_of_package_path(std::string_view path) {
  if (path.starts_with("gapscope/")) return Owner::profiler;
  return starts_with_any(path, {"torch/", "functorch/", "triton/", "jax/", "jaxlib/", "tensorflow/",
                                "keras/", "tf_keras/", "autograd/"})
             ? Owner::framework
             : Owner::library;
}

/// Inductor's cache may be anywhere, but its files are named like "ab/cab<49 more>.py".
constexpr bool is_inductors_file(std::string_view path) {
  constexpr size_t kKeyLength = 52;
  const size_t slash = path.rfind('/');
  const std::string_view name = path.substr(slash + 1);
  return contains(path, "/torchinductor_") ||
         (slash != std::string_view::npos && slash >= 2 && name.find('.') == kKeyLength &&
          name.substr(1, 2) == path.substr(slash - 2, 2));
}

/// Installed and generated code is not the user's; everything else is.
constexpr Owner owner_of_path(std::string_view path) {
  for (const std::string_view folder : {"/site-packages/", "/dist-packages/"}) {
    if (const size_t at = path.rfind(folder); at != std::string_view::npos) {
      return owner_of_package_path(path.substr(at + folder.size()));
    }
  }
  // Our package, where its wheel was only unpacked.
  if (path.substr(0, path.rfind('/') + 2).ends_with("/gapscope/_")) return Owner::profiler;
  if (is_inductors_file(path) ||
      contains_any(path, {"<eval_with_key>", "/__autograph_generated_file"}))
    return Owner::framework;
  if (contains_any(path, {"/lib/python3.", "/lib64/python3."}) ||
      starts_with_any(path, {"<frozen ", "<shim>"})) {
    return Owner::standard_library;
  }
  return Owner::user;
}

}  // namespace gapscope::inline trace
