#include "frameworks/numpy/frames.h"

#include "base/strings.h"

namespace gapscope::frameworks {
namespace {

using Weight = NativeMeaning::Weight;

/// A loop over elements is named for their type, as FLOAT_add is.
bool is_loop(std::string_view name) {
  const std::string_view type = name.substr(0, name.find('_'));
  const bool is_typed = type.size() >= 3 && type.size() < name.size() &&
                        std::ranges::all_of(type, [](char c) { return c >= 'A' && c <= 'Z'; });
  if (is_typed) return !name.ends_with("etitem");
  return starts_with_any(
             name, {"simd_", "run_", "np::", "hwy::", "__svml", "avx", "AVX", "npy_fast",
                    "_aligned_", "_contig_", "_strided_", "_cast_", "raw_array_assign", "mapiter_",
                    "npyiter_copy_", "npyiter_buffered_"}) ||
         contains_any(name, {"sort", "select", "pairwise_sum", "sum_of_products", "cblas_", "_SSE",
                             "_AVX", "_X86_V", "_FMA", "PyArray_Where", "PyArray_TakeFrom",
                             "count_nonzero", "clip"});
}

}  // namespace

bool is_numpy_library(std::string_view path) {
  return contains_any(path, {"/numpy/", "/numpy.libs/"});
}

NativeMeaning numpy_meaning(std::string_view path, std::string_view name) {
  if (contains(path, "/numpy.libs/")) return {Weight::own, Activity::kernel};
  if (name.empty()) return {Weight::foreign};
  // The others hold random numbers, FFTs and linear algebra, behind thin bindings.
  if (!contains(path, "/_multiarray_umath")) {
    return {Weight::own, contains(name, "yx_") ? Activity::bindings : Activity::kernel};
  }
  if (name.starts_with("PyArray_AssignFromCache")) return {Weight::inclusive, Activity::conversion};
  if (is_loop(name)) return {Weight::own, Activity::kernel};
  if (contains_any(name, {"alloc", "free", "PyDataMem"})) return {Weight::own, Activity::allocator};
  // Its scalar functions work for whichever loop calls them.
  if (name.starts_with("npy_")) return {};
  return {Weight::own, Activity::dispatcher};
}

}  // namespace gapscope::frameworks
