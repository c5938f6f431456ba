#include "frameworks/native_frames.h"

#include <charconv>
#include <string>

#include "base/strings.h"
#include "frameworks/devices/runtimes.h"
#include "frameworks/frameworks.h"
#include "frameworks/numpy/frames.h"

namespace gapscope::frameworks {
namespace {

using Weight = NativeMeaning::Weight;

/// The demangler refuses very long symbols, as those of many kernels' loops are. Their name starts
/// with its parts, each behind its length.
std::string name_in_symbol(std::string_view symbol) {
  std::string name;
  for (size_t at = symbol.find_first_not_of("_ZNKL"), length = 0; at < symbol.size();
       at += length) {
    const auto [part, error] = std::from_chars(&symbol[at], symbol.data() + symbol.size(), length);
    if (error != std::errc() || length > symbol.size()) break;
    at = static_cast<size_t>(part - symbol.data());
    name.append(name.empty() ? "" : "::").append(symbol.substr(at, length));
  }
  return name;
}

/// The qualified name alone, without return type, template arguments or parameters, all of which
/// mention classes that have nothing to do with the function's job.
std::string bare_name(std::string_view function) {
  if (function.starts_with("_Z")) return name_in_symbol(function);
  constexpr std::string_view kAnonymous = "(anonymous namespace)::";
  std::string name;
  int depth = 0;
  while (!function.empty()) {
    const char c = function.front();
    if (function.starts_with(kAnonymous)) {
      function.remove_prefix(kAnonymous.size());
      continue;
    }
    function.remove_prefix(1);
    if (c == '<' || c == '(' || c == '[' || c == '{') {
      ++depth;
    } else if (c == '>' || c == ')' || c == ']' || c == '}') {
      depth = std::max(0, depth - 1);
    } else if (depth == 0 && c == ' ' && !name.ends_with("operator") &&
               !starts_with_any(function, {"const", "&", "["})) {
      name.clear();  // that was the return type
    } else if (depth == 0) {
      name.push_back(c);
    }
  }
  return name;
}

bool is_math_library(std::string_view library) {
  return starts_with_any(library, {"libmkl", "libdnnl", "libgomp", "libomp", "libiomp", "libsleef",
                                   "libblis", "liblapack", "libarm_compute"}) ||
         contains(library, "blas");
}

}  // namespace

NativeMeaning meaning_of(std::string_view library_path, std::string_view function) {
  const std::string_view library = library_path.substr(library_path.rfind('/') + 1);
  const std::string name = bare_name(function);
  if (library == "libgapscope.so") {
    return name.starts_with("gapscope_calling_")
               ? NativeMeaning{Weight::neutral, Activity::profiler}
               : NativeMeaning{Weight::inclusive, Activity::profiler};
  }
  if (name.starts_with("_PyEval_EvalFrame") || name.starts_with("_TAIL_CALL_")) {
    return {Weight::bytecode};
  }
  if (const auto meaning = device_library_meaning(library)) return *meaning;
  if (is_numpy_library(library_path)) return {Weight::foreign};
  if (is_math_library(library)) return {Weight::own, Activity::kernel};
  for (const Framework* framework : all_frameworks()) {
    if (const auto meaning = framework->meaning_of({library_path, library, function, name}))
      return *meaning;
  }
  if (starts_with_any(library, {"libjemalloc", "libtcmalloc", "libmimalloc"}))
    return {Weight::heap};
  if (starts_with_any(library, {"libc.", "libstdc++", "libc++"})) {
    return {is_heap_function(name) ? Weight::heap : Weight::neutral};
  }
  const bool is_runtime = starts_with_any(library, {"libm.", "libpthread", "libgcc", "ld-linux",
                                                    "linux-vdso", "python", "libpython"}) ||
                          contains(library_path, "/lib-dynload/");
  return {is_runtime ? Weight::neutral : Weight::foreign};
}

NativeMeaning meaning_beside_numpy(std::string_view library_path, std::string_view function) {
  return is_numpy_library(library_path) ? numpy_meaning(library_path, bare_name(function))
                                        : meaning_of(library_path, function);
}

bool awaits_kernels(std::span<const NativeMeaning> frames) {
  return std::ranges::find(frames, Weight::awaits, &NativeMeaning::weight) != frames.end();
}

bool coordinates_threads(std::string_view library_path, std::string_view function) {
  return contains_any(library_path, {"/libgomp", "/libomp", "/libiomp"}) &&
         !contains(function, "invoke_microtask");
}

std::optional<Activity> native_activity(std::span<const NativeMeaning> frames) {
  // What a hook calls is the host's, but its own instructions are not.
  if (!frames.empty() && frames.front().activity == Activity::profiler) return Activity::profiler;
  // The outermost, so that what a conversion or the profiler calls stays theirs.
  std::optional<Activity> enclosing;
  for (const NativeMeaning& frame : frames) {
    if (frame.weight == Weight::inclusive && enclosing != Activity::profiler) {
      enclosing = frame.activity;
    }
  }
  if (enclosing) return enclosing;

  bool in_heap = false;
  bool nameless = false;
  bool foreign = false;
  for (const NativeMeaning& frame : frames) {
    in_heap = in_heap || frame.weight == Weight::heap;
    nameless = nameless || frame.weight == Weight::nameless;
    foreign = foreign || frame.weight == Weight::foreign;
    if (frame.activity == Activity::unknown) continue;
    if (in_heap) return Activity::allocator;
    if (frame.activity != Activity::kernel && !(nameless && frame.weight == Weight::kernel_host)) {
      return frame.activity;
    }
    const bool casts =
        std::ranges::find(frames, Weight::cast, &NativeMeaning::weight) != frames.end();
    if (casts) return Activity::conversion;
    return std::ranges::any_of(frames, &NativeMeaning::drives_device) ? Activity::operator_setup
                                                                      : Activity::kernel;
  }
  if (nameless) return Activity::unknown;  // it could be a kernel or overhead
  return foreign ? std::optional(Activity::user_native) : std::nullopt;
}

}  // namespace gapscope::frameworks
