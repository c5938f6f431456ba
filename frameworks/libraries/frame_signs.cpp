#include "frameworks/libraries/frame_signs.h"

#include <algorithm>
#include <initializer_list>

#include "base/strings.h"

namespace gapscope::frameworks {
namespace {

bool is_any(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

/// "evaluate" for "Trainer._evaluate".
std::string_view plain_name_of(std::string_view function) {
  function.remove_prefix(function.rfind('.') + 1);
  if (!function.ends_with("__"))
    function.remove_prefix(std::min(function.find_first_not_of('_'), function.size()));
  return function;
}

bool writes_state(std::string_view file, std::string_view name, std::string_view source) {
  if (contains_any(source, {"pickle.dump(", "joblib.dump("})) return true;
  if (contains_any(file, {"/orbax/", "torch/distributed/checkpoint/"}))
    return contains(name, "save");
  if (file.ends_with("flax/serialization.py"))
    return is_any(name, {"to_bytes", "msgpack_serialize"});
  return starts_with_any(name, {"save", "legacy_save", "tree_serialise"}) &&
         contains_any(file, {"torch/serialization.py", "/safetensors/", "numpy/lib/",
                             "/keras/src/saving/", "/equinox/", "tensorflow/python/checkpoint/"});
}

/// A library has many a `validate_inputs` and `evaluate_actions`, so its names must fit whole.
bool names_evaluation(std::string_view name, Owner owner) {
  if (is_any(name, {"evaluate", "evaluate_policy", "evaluation_loop", "eval_step", "test_step",
                    "validation_step", "run_evaluate", "evaluation_step"}))
    return true;
  return owner == Owner::user && !contains(name, "train") &&
         (is_any(name, {"test", "estimate_loss", "test_model", "test_epoch", "test_loop"}) ||
          starts_with_any(name, {"eval", "valid", "val_", "run_eval", "run_valid"}) ||
          contains(name, "accuracy"));
}

bool names_loading(std::string_view name, Owner owner) {
  return owner == Owner::user &&
         (is_any(name, {"batches", "__getitem__"}) ||
          starts_with_any(name, {"get_batch", "next_batch", "make_batch", "sample_batch",
                                 "load_batch", "load_image", "collate", "augment"}));
}

bool calls_model(std::string_view file, std::string_view name) {
  if (file.ends_with("torch/nn/modules/module.py")) return name == "call_impl";
  return (file.ends_with("flax/linen/module.py") && name == "apply") ||
         (name == "__call__" && contains_any(file, {"/flax/nnx/nn/", "/equinox/nn/"}));
}

}  // namespace

SignSet signs_of(const Trace& trace, const Frame& frame) {
  const std::string_view file = trace.strings[frame.file];
  const std::string_view source = trace.strings[frame.source];
  const std::string_view name = plain_name_of(trace.strings[frame.function]);
  const bool is_programs = frame.owner == Owner::user || frame.owner == Owner::library;
  const bool is_standard = frame.owner == Owner::standard_library;
  SignSet signs;
  signs.set(Sign::writes_state, writes_state(file, name, source));
  signs.set(Sign::named_saving,
            is_programs && (starts_with_any(name, {"save", "dump_checkpoint"}) ||
                            is_any(name, {"checkpoint", "write_checkpoint"})));
  signs.set(Sign::named_evaluation, names_evaluation(name, frame.owner));
  signs.set(Sign::named_rollout,
            is_programs && (contains(name, "rollout") ||
                            starts_with_any(name, {"collect_traj", "collect_exp", "collect_episode",
                                                   "play_episode", "self_play"})));
  signs.set(Sign::named_loading, names_loading(name, frame.owner));
  signs.set(Sign::environment, (is_any(name, {"step", "reset"}) &&
                                contains_any(file, {"/gymnasium/", "/gym/", "/vec_env/"})) ||
                                   contains_any(source, {"env.step(", "envs.step("}));
  signs.set(Sign::forward, calls_model(file, name));
  signs.set(Sign::backward, contains(file, "torch/autograd/") && contains(name, "backward"));
  signs.set(Sign::generates, starts_with_any(name, {"generate", "greedy", "translate"}) ||
                                 contains_any(source, {".generate(", ".transcribe("}));
  signs.set(Sign::draws_samples, contains_any(file, {"numpyro/infer/mcmc.py", "/blackjax/"}));
  signs.set(Sign::serves, name == "serve_forever");
  signs.set(Sign::accepts, is_standard && file.ends_with("/socket.py") && name == "accept");
  signs.set(Sign::receives,
            (is_standard && file.ends_with("/queue.py") && name == "get") ||
                (is_standard && file.ends_with("/socket.py") && name == "readinto") ||
                contains_any(source, {".recv(", ".recv_", ".get()"}));
  signs.set(Sign::event_loop,
            is_standard && file.ends_with("/asyncio/base_events.py") && name == "run_once");
  signs.set(Sign::native_event_loop,
            (name == "run" && contains_any(file, {"/asyncio/runners.py", "/uvloop/"})) ||
                contains_any(source, {".run_forever(", ".run_until_complete("}));
  signs.set(Sign::starts_worker, is_standard && name.starts_with("bootstrap"));
  return signs;
}

bool is_comprehension(std::string_view function) {
  return is_any(plain_name_of(function), {"<listcomp>", "<dictcomp>", "<setcomp>", "<genexpr>"});
}

bool is_plumbing(std::string_view file, std::string_view function) {
  const std::string_view name = plain_name_of(function);
  return is_any(name,
                {"call_impl", "wrapped_call_impl", "__call__", "inner", "fn", "decorate_context",
                 "use_grad", "run", "reraise_with_filtered_traceback", "cache_miss"}) ||
         contains(name, "wrap") || is_comprehension(function) || file.ends_with("contextlib.py") ||
         starts_with_any(function, {"<built-in", "nn.Module: "}) ||
         name.starts_with("call_with_frames");
}

bool is_loader_code(std::string_view file) {
  return contains_any(file, {"torch/utils/data/dataloader.py", "torch/utils/data/_utils/"});
}

bool makes_batch(const Trace& trace, StackId stack) {
  for (; is_set(stack); stack = trace.stacks[stack].caller) {
    const Frame& frame = trace.frames[trace.stacks[stack].frame];
    if (trace.strings[frame.file].ends_with("torch/utils/data/_utils/fetch.py")) return true;
  }
  return false;
}

// The GIL is a condition variable, while Python's own locks are semaphores.
bool awaits_gil(const Trace& trace, const Sample& sample) {
  if (!sample.blocked || sample.activity != Activity::lock) return false;
  bool is_in_condition = false;
  for (StackId at = sample.native_stack; is_set(at); at = trace.stacks[at].caller) {
    const Frame& frame = trace.frames[trace.stacks[at].frame];
    std::string_view library = trace.strings[frame.file];
    library.remove_prefix(library.rfind('/') + 1);
    if (!starts_with_any(library, {"libc.so", "libc-", "libpthread"}))
      return is_in_condition && starts_with_any(library, {"python", "libpython"});
    is_in_condition = is_in_condition || contains(trace.strings[frame.function], "pthread_cond_");
  }
  return false;
}

std::optional<ModuleName> module_of(const Trace& trace, LabelId label) {
  constexpr std::string_view kTraced = "nn.Module: ";
  const Label& call = trace.labels[label];
  std::string_view name = trace.name(label);
  if (call.kind == EventKind::call && name.starts_with(kTraced)) {
    name.remove_prefix(kTraced.size());
    return ModuleName{name, name.substr(0, name.rfind('_')), true};
  }
  const size_t open = name.rfind(" (");
  const bool is_module = call.role == Role::module || call.role == Role::training_pass ||
                         call.role == Role::inference_pass;
  if (!is_module || open == std::string_view::npos || !name.ends_with(')')) return {};
  return ModuleName{name.substr(0, open), name.substr(open + 2, name.size() - open - 3)};
}

}  // namespace gapscope::frameworks
