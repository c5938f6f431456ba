// Whose code a Julia source file is. Header-only and allocation-free: the collector uses it too.
#pragma once

#include "trace/model/code_owner.h"

namespace gapscope::inline trace {

/// Pkg installs into "packages/NAME/SLUG/", with a slug of five characters. Empty for other paths.
constexpr std::string_view julia_package_of(std::string_view path) {
  constexpr std::string_view kFolder = "/packages/";
  constexpr size_t kSlugLength = 5;
  const size_t at = path.rfind(kFolder);
  if (at == std::string_view::npos) return {};
  path.remove_prefix(at + kFolder.size());
  const size_t slash = path.find('/');
  const bool has_slug =
      slash != std::string_view::npos && path.find('/', slash + 1) == slash + 1 + kSlugLength;
  return has_slug ? path.substr(0, slash) : "";
}

constexpr bool is_julias_autodiff(std::string_view package) {
  return starts_with_any(package, {"Zygote", "ChainRules", "Enzyme", "Mooncake", "Tracker"});
}

/// `native` for what is no Julia source.
constexpr Owner owner_of_julia_source(std::string_view path) {
  if (path == "none" || path.starts_with("REPL["))
    return Owner::user;  // `julia -e`, and the prompt
  if (!path.ends_with(".jl")) return Owner::native;
  if (const std::string_view package = julia_package_of(path); !package.empty()) {
    const bool is_framework =
        is_julias_autodiff(package) ||
        starts_with_any(package, {"Flux", "Lux", "NNlib", "Optimisers", "Functors", "CUDA", "cuDNN",
                                  "GPUArrays", "KernelAbstractions"});
    return is_framework ? Owner::framework : Owner::library;
  }
  // Base's files have relative paths.
  return !path.starts_with('/') || contains(path, "/share/julia/") ? Owner::standard_library
                                                                   : Owner::user;
}

}  // namespace gapscope::inline trace
