#include "frameworks/julia/frames.h"

#include "trace/model/julia_source.h"

namespace gapscope::frameworks {
namespace {

bool is_base(const JuliaFrame& frame, std::initializer_list<std::string_view> prefixes) {
  return frame.owner == Owner::standard_library && starts_with_any(frame.function, prefixes);
}

/// The runtime's exported functions begin with "ijl_".
bool is_runtime(const JuliaFrame& frame, std::initializer_list<std::string_view> parts) {
  return frame.owner == Owner::native && contains(frame.file, "/libjulia-internal") &&
         contains_any(frame.function, parts);
}

bool loads(const JuliaFrame& frame) {
  return is_base(frame, {"require", "_require", "__require"}) ||
         is_runtime(frame, {"julia_init", "jl_init_", "jl_restore_", "jl_module_run_initializer"});
}

bool compiles(const JuliaFrame& frame) {
  return is_base(frame, {"typeinf", "abstract_call", "abstract_eval"}) ||
         (frame.owner == Owner::native &&
          contains_any(frame.file, {"/libLLVM", "/libjulia-codegen"})) ||
         julia_package_of(frame.file) == "GPUCompiler" ||
         is_runtime(frame, {"jl_type_infer", "jl_compile_method_internal", "jl_parse", "jl_expand",
                            "jl_lower", "jl_fl_lower", "jl_macroexpand", "fl_apply", "apply_cl",
                            "jl_method_def"});
}

bool collects(const JuliaFrame& frame) {
  return is_runtime(frame, {"jl_gc_collect", "safepoint_wait_gc", "gc_threadfun"});
}

/// Julia's kernels are Julia code, so they are known by where they are written.
bool works_on_arrays(const JuliaFrame& frame) {
  if (frame.owner == Owner::framework) return julia_package_of(frame.file) == "NNlib";
  if (frame.owner != Owner::standard_library) return false;
  const std::string_view name = frame.file.substr(frame.file.rfind('/') + 1);
  return name == "broadcast.jl" || name == "reducedim.jl" ||
         contains_any(frame.file, {"/LinearAlgebra/", "/SparseArrays/", "/Statistics/"});
}

Activity waiting_activity(std::span<const JuliaFrame> frames, Activity of_system_call) {
  bool in_scheduler = false;
  for (const JuliaFrame& frame : frames) {
    if (is_base(frame, {"sleep", "systemsleep"})) return Activity::sleep;
    if (is_base(frame, {"uv_write", "wait_readnb", "readbytes", "readuntil"})) return Activity::io;
    in_scheduler = in_scheduler || is_runtime(frame, {"jl_task_get_next"});
  }
  // Whatever a task waits for, its thread waits in the event loop.
  return in_scheduler ? Activity::lock : of_system_call;
}

Activity running_activity(std::span<const JuliaFrame> frames) {
  bool allocates = false;
  bool in_array_code = false;
  std::optional<Activity> of_package;
  for (const JuliaFrame& frame : frames) {
    if (frame.owner == Owner::user) {
      of_package = of_package.value_or(Activity::user_native);
      break;
    }
    allocates = allocates || is_runtime(frame, {"alloc"});
    in_array_code = in_array_code || (!of_package && works_on_arrays(frame));
    if (of_package) continue;
    if (frame.owner == Owner::library) of_package = Activity::user_native;
    if (frame.owner == Owner::framework) {
      of_package = is_julias_autodiff(julia_package_of(frame.file)) ? Activity::autograd
                                                                    : Activity::framework_unsplit;
    }
  }
  if (in_array_code) return allocates ? Activity::allocator : Activity::kernel;
  return of_package.value_or(Activity::unknown);
}

}  // namespace

std::string_view julia_function_in(std::string_view symbol) {
  if (!starts_with_any(symbol, {"julia_", "japi1_", "japi3_", "jfptr_", "jlcapi_"})) return {};
  symbol.remove_prefix(symbol.find('_') + 1);
  const size_t number = symbol.rfind('_');
  const bool is_numbered = number != std::string_view::npos && number + 1 < symbol.size() &&
                           symbol[number + 1] >= '0' && symbol[number + 1] <= '9';
  return is_numbered ? symbol.substr(0, number) : "";
}

Activity julia_activity(std::span<const JuliaFrame> frames, std::optional<Activity> inner,
                        bool is_blocked) {
  if (inner == Activity::profiler) return *inner;
  const auto up_to_users = std::ranges::find(frames, Owner::user, &JuliaFrame::owner);
  if (std::any_of(frames.begin(), up_to_users, loads)) return Activity::importing;
  if (std::ranges::any_of(frames, collects)) return Activity::gc;
  if (std::ranges::any_of(frames, compiles)) return Activity::compile;
  if (is_blocked) return waiting_activity(frames, inner.value_or(Activity::blocked));
  // An idle thread spins for a while before it sleeps.
  if (const Activity waiting = waiting_activity({frames.begin(), up_to_users}, Activity::unknown);
      waiting != Activity::unknown) {
    return waiting;
  }
  if (inner && inner != Activity::user_native) return *inner;
  return running_activity(frames);
}

}  // namespace gapscope::frameworks
